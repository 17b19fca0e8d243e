package localfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

type FileWriter struct {
	File             *os.File
	written, started int64
}

func (w *FileWriter) Write(data []byte) (int, error) {
	const writeBackBytes = 4 << 20
	n, err := w.File.Write(data)
	if w.written += int64(n); w.written-w.started >= writeBackBytes {
		// Only a hint, which lets the disk work while we do. Commit waits and reports.
		_ = unix.SyncFileRange(int(w.File.Fd()), w.started, w.written-w.started, unix.SYNC_FILE_RANGE_WRITE)
		w.started = w.written
	}
	return n, err
}

func (w *FileWriter) Commit() error { return errors.Join(w.File.Sync(), w.File.Close()) }

func (w *FileWriter) Abort() { _ = w.File.Close() }
