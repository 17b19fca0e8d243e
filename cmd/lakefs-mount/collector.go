package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// ballast counts as live, which spaces out the collections of a small heap. It is never touched, and takes no memory.
var ballast []byte

// tuneCollector lets a small command end before its first collection. After that, it keeps garbage
// from doubling what a command holds, which is mostly buffers and takes no time to scan.
func tuneCollector() {
	const firstPercent, laterPercent, ballastBytes, softLimit = 400, 40, 32 << 20, 352 << 20
	limit := func() {
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(softLimit + int64(len(ballast)))
		}
	}
	if os.Getenv("GOGC") != "" {
		limit()
		return
	}
	debug.SetGCPercent(firstPercent)
	runtime.AddCleanup(new(*int), func(struct{}) {
		debug.SetGCPercent(laterPercent)
		ballast = make([]byte, ballastBytes)
		limit()
	}, struct{}{})
}
