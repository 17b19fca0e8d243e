package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/storage/output"
)

// localSite is a folder of this machine.
type localSite struct {
	folder foreign.Folder
	locked *os.File
	batch  *output.Batch // the new files have no names until just before the commit
	made   []string      // the new files and folders, each after its parent
}

func (d *destination) openLocal(ctx context.Context) (site, error) {
	dir := localfs.RealPath(d.folder.String())
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, d.refuse(notAFolder)
	}
	d.folder = foreign.Local(dir)
	s := &localSite{folder: d.folder}
	err := s.makeFolder(dir)
	if err == nil {
		s.locked, err = os.Open(dir)
	}
	if err == nil {
		err = s.lock(ctx, func() { d.notice("waiting for another export to %s", d.name) })
	}
	if err == nil {
		err = s.makeFolder(dir) // an export that failed meanwhile has removed it
	}
	if err != nil {
		_ = s.discard(ctx)
		s.close()
		return nil, fmt.Errorf("cannot write to %s: %w", d.name, err)
	}
	s.batch = output.NewBatch(dir)
	return s, nil
}

// lock only spares exports a conflict. Where folders cannot be locked, the log still lets just one of them commit.
func (s *localSite) lock(ctx context.Context, tell func()) error {
	const pause, patience = 10 * time.Millisecond, time.Second
	for waited := pause; errors.Is(syscall.Flock(int(s.locked.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); waited += pause {
		if waited == patience {
			tell()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil
}

func (s *localSite) discard(context.Context) error {
	if s.batch != nil {
		s.batch.Close()
	}
	for _, path := range slices.Backward(s.made) {
		_ = os.Remove(path) // a folder stays if someone else has used it
	}
	return nil
}

func (s *localSite) close() {
	if s.batch != nil {
		s.batch.Close()
	}
	if s.locked != nil {
		_ = s.locked.Close()
	}
}

func (s *localSite) scratchDir() (string, error) { return s.folder.String(), nil }

func (s *localSite) add(_ context.Context, name string, fill func(io.Writer) error, check func(*os.File) error) error {
	return s.batch.Add(name, time.Time{}, fill, check)
}

// remove takes a partition's folder with its last file, since the name holds a value.
func (s *localSite) remove(_ context.Context, names []string) error {
	changed := map[string]bool{}
	for _, name := range names {
		if err := os.Remove(s.folder.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		dir := filepath.Dir(name)
		for ; dir != "."; dir = filepath.Dir(dir) {
			if err := syscall.Rmdir(s.folder.Path(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				break
			}
		}
		changed[dir] = true
	}
	for dir := range changed {
		if err := localfs.SyncFolder(s.folder.Path(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (s *localSite) makeFolder(path string) error {
	err := os.Mkdir(path, 0o777)
	if errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		if err = s.makeFolder(filepath.Dir(path)); err == nil {
			err = os.Mkdir(path, 0o777)
		}
	}
	if err == nil {
		s.made = append(s.made, path)
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// reserve prepares for a new file, and returns its whole path.
func (s *localSite) reserve(name string) (string, error) {
	path := s.folder.Path(name)
	err := s.makeFolder(filepath.Dir(path))
	s.made = append(s.made, path)
	return path, err
}

// sync makes the way to each new file durable, also through folders that a crashed export has left.
func (s *localSite) sync() error {
	defer s.batch.Close()
	if err := s.batch.Place(s.reserve); err != nil {
		return err
	}
	log := s.folder.Path(delta.LogDir)
	if err := s.makeFolder(log); err != nil {
		return err
	}
	isSynced := map[string]bool{}
	for _, path := range append(slices.Clip(s.made), log) {
		for dir := filepath.Dir(path); !isSynced[dir]; dir = filepath.Dir(dir) {
			if err := localfs.SyncFolder(dir); err != nil {
				return err
			}
			if isSynced[dir] = true; len(dir) <= len(s.folder.String()) {
				break
			}
		}
	}
	return nil
}
