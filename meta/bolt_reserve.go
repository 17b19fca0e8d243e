package meta

import (
	"crypto/rand"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	reserveName  = "reserve"
	reserveBytes = 256 << 10
)

// SetReserve implements kv.Store.
func (s *BoltStore) SetReserve(kept bool) {
	const blockBytes = 512
	path := s.beside(reserveName)
	var stat unix.Stat_t
	if kept && unix.Lstat(path, &stat) == nil && min(stat.Size, stat.Blocks*blockBytes) >= reserveBytes {
		return
	}
	_ = os.Remove(path) // a short reserve may be another user's
	if !kept {
		return
	}
	file, err := s.lock.Lake.Create(path, os.O_WRONLY)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	if unix.Fallocate(int(file.Fd()), 0, 0, reserveBytes) != nil {
		_, _ = io.CopyN(file, rand.Reader, reserveBytes) // zeros might be compressed away
	}
}
