package versions

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/storage"
)

// logNotes is a folder with a file for each log outside the lake, which holds its path.
func (l *Lake) logNotes() string { return filepath.Join(l.dir, metaFolder, "logs") }

// NoteLog tells later purges of a file to which a mount logs, since a refusal quotes values.
// It does nothing for someone who may not write to the lake, whose mount takes no input.
func (l *Lake) NoteLog(path string) {
	path = storage.RealPath(path)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		l.notePath(l.logNotes(), path)
	}
}

// searchLogs names those that have a term. They are the user's, and may have other programs' lines, so it changes none.
func (l *Lake) searchLogs(terms *purge.Terms, left *leftovers) {
	notes, _ := os.ReadDir(l.logNotes()) // there need be none
	for _, note := range notes {
		path, err := os.ReadFile(filepath.Join(l.logNotes(), note.Name()))
		if err != nil || string(path) == storage.RealPath(filepath.Join(l.dir, LogFile)) {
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

// emptyLog empties the lake's own log in place, as a mount may have it open.
func (l *Lake) emptyLog() error {
	log, err := os.OpenFile(filepath.Join(l.dir, LogFile), os.O_WRONLY|os.O_TRUNC|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return log.Close()
}
