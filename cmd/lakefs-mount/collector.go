package main

import (
	"os"
	"runtime/debug"
)

// ballast counts as live, so a small command ends before its first collection. It is never touched, and takes no memory.
var ballast []byte

// tuneCollector keeps garbage from doubling what a command holds. That is mostly buffers, which take no time to scan.
func tuneCollector() {
	const ballastBytes, garbagePercent, softLimit = 32 << 20, 40, 352 << 20
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, ballastBytes)
		debug.SetGCPercent(garbagePercent)
		debug.SetMemoryLimit(softLimit + int64(len(ballast)))
	}
}
