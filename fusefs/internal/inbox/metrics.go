package inbox

import "lakefs-mount/internal/base/metrics"

var (
	outcomes   = metrics.NewCounter("commits_total", "Inputs handed to write/, by what became of them.", "operation", "outcome")
	commitTime = metrics.NewHistogram("commit_duration_seconds", "Time from an input's end to its outcome, waiting included.", "operation")
)

const (
	outcomeCommitted = "committed"
	outcomeUnchanged = "unchanged"
	outcomeRefused   = "refused"
	outcomeFailed    = "failed"
)

// showOutcomes starts each count at 0, so that an alert sees the first failure.
func showOutcomes() {
	for _, operation := range []string{appendFolder, upsertFolder, deleteFolder, overwriteFolder} {
		for _, outcome := range []string{outcomeCommitted, outcomeUnchanged, outcomeRefused, outcomeFailed} {
			outcomes.Add(0, operation, outcome)
		}
	}
}

func (s *submission) count(outcome string) { outcomes.Add(1, s.destination.folder(), outcome) }
