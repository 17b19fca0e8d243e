package maintain

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/storage/localfs"
)

// searchLogs names those that have a term. They are the user's, and may have other programs' lines, so it changes none.
func searchLogs(l *lake.Lake, terms *purge.Terms, left *leftovers) {
	notes, _ := os.ReadDir(l.LogNotes()) // there need be none
	for _, note := range notes {
		path, err := os.ReadFile(filepath.Join(l.LogNotes(), note.Name()))
		if err != nil || string(path) == localfs.RealPath(filepath.Join(l.Dir, lake.LogFile)) {
			continue
		}
		if quotes, err := logHas(string(path), terms); quotes {
			left.add("%s, a mount's log, which quotes a purged value; empty or remove it, and its rotated copies", path)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			left.add("%s, a mount's log, which cannot be searched (%v); remove it, or purge as a user who may read it", path, err)
		}
	}
}

func logHas(path string, terms *purge.Terms) (bool, error) {
	log, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe
	if err != nil {
		return false, err
	}
	defer func() { _ = log.Close() }()
	info, err := log.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false, err
	}
	return terms.AreInStream(io.LimitReader(log, info.Size()))
}
