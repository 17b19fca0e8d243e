package view

import (
	"sync"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// descriptors bounds the stored objects and the pieces that all Readers hold open. It leaves most of the process's limit to other work.
var descriptors = sync.OnceValue(func() *localfs.Pool {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // the usual limit will do
	return &localfs.Pool{Capacity: int64(min(limit.Cur/4, 1024))}
})

// uncachedEntries bounds, in bytes, the open pieces that the cache had no room for. They take disk or memory until they are closed.
var uncachedEntries = &localfs.Pool{Capacity: 192 << 20}

// leastUncachedBytes is what such a piece counts for at least, which bounds their number.
const leastUncachedBytes = 4 << 20
