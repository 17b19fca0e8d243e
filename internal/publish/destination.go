package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"lakefs-mount/internal/delta"
	"lakefs-mount/internal/foreign"
	"lakefs-mount/internal/storage"
)

// RefusedError says why a folder cannot be published to.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

// destination is the table's folder during one export.
type destination struct {
	*Options
	name   string // as the user gave it
	folder foreign.Folder
	locked *os.File

	mutex sync.Mutex
	made  []string // the files and folders that no commit names yet, each after its parent
}

func (d *destination) refuse(format string, args ...any) error {
	return RefusedError(d.name + " " + fmt.Sprintf(format, args...) + ", or export to another folder")
}

func openDestination(ctx context.Context, dir string, options *Options) (*destination, error) {
	d := &destination{Options: options, name: dir, folder: foreign.Folder(storage.RealPath(dir))}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, d.refuse("is not a folder; remove it")
	}
	err := d.makeFolder(string(d.folder))
	if err == nil {
		d.locked, err = os.Open(string(d.folder))
	}
	if err == nil {
		err = d.lock(ctx)
	}
	if err != nil {
		d.close()
		return nil, fmt.Errorf("cannot write to %s: %w", dir, err)
	}
	return d, nil
}

// lock only spares exports a conflict. Where folders cannot be locked, the log still lets just one of them commit.
func (d *destination) lock(ctx context.Context) error {
	const pause, patience = 10 * time.Millisecond, time.Second
	for waited := pause; errors.Is(syscall.Flock(int(d.locked.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); waited += pause {
		if waited == patience {
			d.notice("waiting for another export to %s", d.name)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil
}

// close removes whatever was not committed.
func (d *destination) close() {
	for _, path := range slices.Backward(d.made) {
		_ = os.Remove(path) // a folder stays if someone else has used it
	}
	if d.locked != nil {
		_ = d.locked.Close()
	}
}

func (d *destination) makeFolder(path string) error {
	err := os.Mkdir(path, 0o777)
	if errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		if err = d.makeFolder(filepath.Dir(path)); err == nil {
			err = os.Mkdir(path, 0o777)
		}
	}
	if err == nil {
		d.made = append(d.made, path)
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// reserve prepares for a new file, and returns its whole path.
func (d *destination) reserve(name string) (string, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	path := d.folder.Path(name)
	err := d.makeFolder(filepath.Dir(path))
	d.made = append(d.made, path)
	return path, err
}

// syncFolders makes the way to each new file durable, also through folders that a crashed export has left.
func (d *destination) syncFolders() error {
	log := d.folder.Path(delta.Marker)
	if err := d.makeFolder(log); err != nil {
		return err
	}
	isSynced := map[string]bool{}
	for _, path := range append(slices.Clip(d.made), log) {
		for dir := filepath.Dir(path); !isSynced[dir]; dir = filepath.Dir(dir) {
			if err := storage.SyncFolder(dir); err != nil {
				return err
			}
			if isSynced[dir] = true; len(dir) <= len(d.folder) {
				break
			}
		}
	}
	return nil
}
