package lake

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"lakefs-mount/internal/storage/localfs"
)

// NotedLogs returns the paths that NoteLog has recorded.
func (l *Lake) NotedLogs() []string { return l.notedPaths(logNotes) }

// NoteLog records the path of a mount's log so that later purges can warn about it, since a log quotes refused values.
// It does nothing for a user who may not write to the lake, as that user's mount takes no input.
func (l *Lake) NoteLog(path string) {
	path = localfs.RealPath(path)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		l.notePath(logNotes, path)
	}
}

// OpenLog opens the lake's own log for appending. The log quotes refused values, so only the lake's writers get access to it.
func OpenLog(lakeDir string) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_APPEND | syscall.O_NOFOLLOW | syscall.O_NONBLOCK // a pipe would block the open
	path := filepath.Join(lakeDir, LogFile)
	log, err := os.OpenFile(path, flags|os.O_CREATE|os.O_EXCL, localfs.PrivateFile)
	if err == nil {
		if granted, _, err := localfs.Lake(lakeDir).Access(); err == nil {
			granted.ForWriters().Apply(log)
		}
		return log, nil
	}
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	return os.OpenFile(path, flags, 0)
}

// EmptyLog empties the lake's own log in place, as a mount may have it open.
func (l *Lake) EmptyLog() error {
	log, err := os.OpenFile(filepath.Join(l.Dir, LogFile), os.O_WRONLY|os.O_TRUNC|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return localfs.IgnoreMissing(err)
	}
	return log.Close()
}
