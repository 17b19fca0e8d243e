package lake

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"lakefs-mount/internal/storage/localfs"
)

// LogNotes is a folder with a file for each log outside the lake, which holds its path.
func (l *Lake) LogNotes() string { return filepath.Join(l.Dir, MetaFolder, "logs") }

// NoteLog tells later purges of a file to which a mount logs, since a refusal quotes values.
// It does nothing for someone who may not write to the lake, whose mount takes no input.
func (l *Lake) NoteLog(path string) {
	path = localfs.RealPath(path)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		l.notePath(l.LogNotes(), path)
	}
}

// EmptyLog empties the lake's own log in place, as a mount may have it open.
func (l *Lake) EmptyLog() error {
	log, err := os.OpenFile(filepath.Join(l.Dir, LogFile), os.O_WRONLY|os.O_TRUNC|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return log.Close()
}
