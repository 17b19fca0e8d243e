package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage/export"
	"lakefs-mount/internal/storage/localfs"
)

var hiddenName = base.LazyRegexp(`^\.partial-[A-Z2-7]{26}$`)

// createLocked locks the file or folder that create makes, so that no sweep removes it. It starts again if a sweep was faster.
func createLocked(create func() (*os.File, error)) (*os.File, error) {
	for {
		file, err := create()
		if err != nil {
			return nil, err
		}
		// Where the filesystem has no locks, a sweep gets none either.
		if err := localfs.Lock(file, localfs.LockIfFree); !errors.Is(err, localfs.ErrLocked) && !isGone(file.Name()) {
			return file, nil
		}
		_ = file.Close()
	}
}

func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// lockAbandoned opens and locks a file or folder. It returns nil if the writer still holds the lock.
func lockAbandoned(path string, isFolder bool) *os.File {
	access := os.O_RDWR // which NFS needs for the lock
	if isFolder {
		access = os.O_RDONLY | unix.O_DIRECTORY
	}
	file, err := os.OpenFile(path, access|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	if localfs.Lock(file, localfs.LockIfFree) != nil || isGone(path) {
		_ = file.Close()
		return nil
	}
	return file
}

// sweep removes the hidden files and folders that killed exports have left in a folder, as far as it may.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if !hiddenName().MatchString(e.Name()) {
			continue
		}
		path := filepath.Join(dir, e.Name())
		if locked := lockAbandoned(path, e.IsDir()); locked != nil {
			removeHidden(path, e.IsDir())
			_ = locked.Close()
		}
	}
}

func removeHidden(path string, isFolder bool) {
	if !isFolder {
		_ = os.Remove(path)
		return
	}
	// On NFS, another machine sees only the lock of the in-progress file, not the lock of the folder.
	entries, _ := os.ReadDir(path)
	for _, e := range entries {
		if export.IsInProgress(e.Name()) {
			locked := lockAbandoned(filepath.Join(path, e.Name()), false)
			if locked == nil {
				return
			}
			_ = locked.Close()
		}
	}
	// If the writer is alive after all, the rename makes it fail rather than publish a half-removed folder.
	if doomed := localfs.TemporaryPath(filepath.Dir(path)); os.Rename(path, doomed) == nil {
		_ = os.RemoveAll(doomed)
	}
}
