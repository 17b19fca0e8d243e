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

// SpillFolder is a local folder for temporary files that need names. It is locked while it is in use.
type SpillFolder struct{ *os.File }

// NewSpillFolder makes one in parent, where it first frees those of processes that were killed.
func NewSpillFolder(parent string) (SpillFolder, error) {
	_ = RemoveAbandonedSpills(parent) // those of other users stay
	dir, err := os.MkdirTemp(parent, spillPrefix)
	if err != nil {
		return SpillFolder{}, err
	}
	folder, err := lockFolder(dir)
	if lake := LakeOf(parent); err == nil && lake.Exists() {
		lake.GiveToWriters(folder.File) // they must be able to free it if this process is killed
	}
	return folder, err
}

func lockFolder(dir string) (SpillFolder, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return SpillFolder{}, err
	}
	if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = folder.Close()
	}
	return SpillFolder{folder}, err
}

// RemoveAbandonedSpills frees the spill folders that nobody has locked. One that is empty may be about to be, so it must be a minute old.
func RemoveAbandonedSpills(parent string) (failure error) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), spillPrefix) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		files, _ := os.ReadDir(dir)
		if info, err := entry.Info(); err == nil && (len(files) > 0 || time.Since(info.ModTime()) > time.Minute) {
			if folder, err := lockFolder(dir); err == nil {
				failure = errors.Join(failure, os.RemoveAll(dir), folder.Close())
			} else if errors.Is(err, fs.ErrPermission) {
				failure = errors.Join(failure, err)
			}
		}
	}
	return failure
}

// Remove ends the folder.
func (f SpillFolder) Remove() {
	_ = os.RemoveAll(f.Name()) // nothing in it is needed again
	_ = f.Close()
}
