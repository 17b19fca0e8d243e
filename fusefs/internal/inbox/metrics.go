package inbox

import (
	"errors"

	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/versions"
)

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

func (c *submission) countResult(result versions.Result) {
	outcome := outcomeCommitted
	if result.Repeated || result.Unchanged {
		outcome = outcomeUnchanged
	}
	outcomes.Add(1, c.destination.folder(), outcome)
}

func (c *submission) countError(kind error) {
	outcome := outcomeFailed
	if errors.Is(kind, ErrRefused) {
		outcome = outcomeRefused
	}
	outcomes.Add(1, c.destination.folder(), outcome)
}
