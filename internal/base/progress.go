package base

import "sync"

// CountProgress returns a function that adds to the work done, and reports the sum. It is safe for concurrent use, and report may be nil.
func CountProgress(report func(done, total int64), total int64) (advance func(n int64)) {
	var mutex sync.Mutex
	var done int64
	return func(n int64) {
		mutex.Lock()
		defer mutex.Unlock()
		if done += n; report != nil {
			report(min(done, total), total)
		}
	}
}
