package localfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const spillPrefix = "lakefs-mount-sql-"

// SpillFolder is a folder for temporary files that need names. It is locked while it is in use.
type SpillFolder struct{ *os.File }

// NewSpillFolder makes a spill folder in parent, after removing the spill folders of killed processes there.
func NewSpillFolder(parent string) (SpillFolder, error) {
	_ = RemoveAbandonedSpills(parent) // the folders of other users stay
	dir, err := os.MkdirTemp(parent, spillPrefix)
	if err != nil {
		return SpillFolder{}, err
	}
	folder, err := lockSpillFolder(dir)
	if lake := lakeOf(parent); err == nil && lake.Exists() {
		lake.giveToWriters(folder.File) // they must be able to remove it if this process is killed
	}
	return folder, err
}

func lockSpillFolder(dir string) (SpillFolder, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return SpillFolder{}, err
	}
	if err = Lock(folder, LockIfFree); err != nil {
		_ = folder.Close()
	}
	return SpillFolder{folder}, err
}

// RemoveAbandonedSpills removes the spill folders that nobody has locked.
// An empty folder may be about to be locked by its creator, so it is removed only when it is a minute old.
func RemoveAbandonedSpills(parent string) (failure error) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), spillPrefix) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		files, _ := os.ReadDir(dir)
		if info, err := entry.Info(); err == nil && (len(files) > 0 || time.Since(info.ModTime()) > time.Minute) {
			if folder, err := lockSpillFolder(dir); err == nil {
				failure = errors.Join(failure, os.RemoveAll(dir), folder.Close())
			} else if errors.Is(err, fs.ErrPermission) {
				failure = errors.Join(failure, err)
			}
		}
	}
	return failure
}

// Remove deletes the folder with its files, and releases its lock.
func (f SpillFolder) Remove() {
	_ = os.RemoveAll(f.Name()) // nothing in it is needed again
	_ = f.Close()
}
