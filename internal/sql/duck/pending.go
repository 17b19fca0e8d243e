//go:build cgo

package duck

import (
	"time"

	db "github.com/duckdb/duckdb-go-bindings"
)

// start runs the statement until its result can be fetched. DuckDB's own loop for that spins while another thread has the
// only task, as in a scan of a text file, and so takes a core from the goroutines that parse the file.
func (q *query) start(result *db.Result) error {
	const spinFor, pause = 10 * time.Millisecond, 500 * time.Microsecond // a short statement never sleeps
	var pending db.PendingResult
	defer db.DestroyPending(&pending)
	if db.PendingPreparedStreaming(q.statement, &pending) != db.StateSuccess {
		return errorOf(db.PendingError(pending), q.sql)
	}
	for began := time.Now(); ; {
		switch db.PendingExecuteTask(pending) {
		case db.PendingStateError:
			return errorOf(db.PendingError(pending), q.sql)
		case db.PendingStateNoTasksAvailable:
			if time.Since(began) > spinFor {
				time.Sleep(pause)
			}
		case db.PendingStateResultReady:
			if db.ExecutePending(pending, result) != db.StateSuccess {
				return errorOf(db.ResultError(result), q.sql)
			}
			return nil
		}
	}
}
