package metrics

// The metrics that the mount and the catalog both have.
var (
	RequestTime = NewHistogram("request_duration_seconds", "Requests from the kernel or from engines, by the time to work out their answers.", "operation")
	Commits     = NewCounter("commits_total", "Inputs handed to write/, or writes through the catalog, by what became of them.", "operation", "outcome")
	CommitTime  = NewHistogram("commit_duration_seconds", "Time from an input's end, or a request's start, to its outcome, waiting included.", "operation")
)

// The outcomes of Commits.
const (
	Committed = "committed"
	Unchanged = "unchanged"
	Refused   = "refused"
	Failed    = "failed"
)

// ShowCommits starts each count of some operations at 0, so that an alert sees the first failure.
func ShowCommits(operations ...string) {
	for _, operation := range operations {
		for _, outcome := range []string{Committed, Unchanged, Refused, Failed} {
			Commits.Add(0, operation, outcome)
		}
	}
}
