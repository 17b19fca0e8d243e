package sqlrun

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/versions"
)

const spillPrefix = "lakefs-mount-sql-"

// spillFolder is where DuckDB puts what does not fit in memory. It is locked while it is in use.
type spillFolder struct{ *os.File }

func newSpillFolder(lake *versions.Lake) (spillFolder, error) {
	if versions.IsLake(lake.Dir()) && storage.MakeWritableFolder(lake.ScratchDir()) == nil {
		if folder, err := spillFolderIn(lake.ScratchDir()); err == nil {
			return folder, nil
		}
	}
	return spillFolderIn(os.TempDir()) // the lake is not on disk yet, or is not ours to write
}

func spillFolderIn(parent string) (spillFolder, error) {
	removeAbandoned(parent)
	dir, err := os.MkdirTemp(parent, spillPrefix)
	if err != nil {
		return spillFolder{}, err
	}
	return lockFolder(dir)
}

func lockFolder(dir string) (spillFolder, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return spillFolder{}, err
	}
	if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = folder.Close()
	}
	return spillFolder{folder}, err
}

// removeAbandoned frees the folders of processes that were killed. A new one may not be locked yet.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), spillPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			if folder, err := lockFolder(filepath.Join(parent, entry.Name())); err == nil {
				folder.remove()
			}
		}
	}
}

func (f spillFolder) remove() {
	_ = os.RemoveAll(f.Name()) // nothing in it is needed again
	_ = f.Close()
}
