package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// ballast counts as live heap, which makes collections of a small heap rarer. It is never touched, so
// it takes no physical memory.
var ballast []byte

// tuneGC lets a small command end before its first garbage collection. After that it collects often,
// which keeps peak memory low and is cheap, because the heap is mostly buffers with no pointers.
func tuneGC() {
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
