package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage/export"
	"lakefs-mount/internal/storage/localfs"
)

// staging holds the files of an export until all are written. It ends with release.
type staging struct {
	dir        string
	maxUnnamed int // each unnamed file takes a descriptor

	mutex sync.Mutex
	files []*stagedFile
	// hidden is a locked temporary folder, made on demand, and inProgress is the locked in-progress file in it.
	hidden, inProgress *os.File
}

// stagedFile waits for its name. It is either open and unnamed, or closed and in the hidden folder.
type stagedFile struct {
	name    string
	unnamed *os.File
	path    string // leads to the file meanwhile
}

// newStaging stages files on the filesystem of dir, after removing what killed exports have left in dir.
func newStaging(dir string) *staging {
	const shareOfDescriptors, maxUnnamed = 4, 1 << 14
	sweep(dir)
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // after an error, no file is kept open
	return &staging{dir: dir, maxUnnamed: int(min(limit.Cur/shareOfDescriptors, maxUnnamed))}
}

// Add is an export.AddFunc.
func (s *staging) Add(_ context.Context, f export.NewFile) error {
	staged, file, err := s.open(f.Name)
	if err != nil {
		return err
	}
	if err = localfs.Fill(file, f.Fill); err == nil && f.Check != nil {
		err = f.Check(file)
	}
	if staged.unnamed == nil {
		err = cmp.Or(err, file.Close())
	}
	if err != nil || f.Modified.IsZero() {
		return err
	}
	return os.Chtimes(staged.path, f.Modified, f.Modified)
}

func (s *staging) open(name string) (*stagedFile, *os.File, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	f := &stagedFile{name: name}
	if s.files = append(s.files, f); len(s.files) <= s.maxUnnamed {
		if f.unnamed = openUnnamed(s.dir, name); f.unnamed != nil {
			f.path = localfs.DescriptorPath(f.unnamed)
			return f, f.unnamed, nil
		}
	}
	if err := s.makeHidden(); err != nil {
		return nil, nil, err
	}
	f.path = filepath.Join(s.hidden.Name(), fmt.Sprint(".", len(s.files)))
	file, err := openNew(f.path)
	return f, file, err
}

// place gives the files their names in a folder, in the order in which they were added. It returns how many it has placed.
func (s *staging) place(dir string) (placed int, err error) {
	for i, f := range s.files {
		if f.unnamed != nil {
			err = link(f.unnamed, filepath.Join(dir, f.name))
		} else {
			err = localfs.RenameNew(f.path, filepath.Join(dir, f.name))
		}
		if err != nil {
			return i, err
		}
	}
	return len(s.files), nil
}

// release deletes the files that have not been placed.
func (s *staging) release() {
	for _, f := range s.files {
		if f.unnamed != nil {
			_ = f.unnamed.Close() // the file is synced, or unwanted
		}
	}
	if s.hidden != nil {
		_ = s.inProgress.Close()
		_ = os.RemoveAll(s.hidden.Name()) // or else the next sweep does
		_ = s.hidden.Close()
	}
	s.files, s.hidden = nil, nil
}

func (s *staging) makeHidden() error {
	if s.hidden != nil {
		return nil
	}
	folder, err := createLocked(func() (*os.File, error) {
		for {
			path := localfs.TemporaryPath(s.dir)
			if err := os.Mkdir(path, 0o777); err != nil {
				return nil, err
			}
			if folder, err := os.Open(path); !errors.Is(err, fs.ErrNotExist) { // a sweep may be faster
				return folder, err
			}
		}
	})
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", s.dir, err)
	}
	s.hidden = folder
	s.inProgress, err = createInProgress(folder.Name(), nil)
	return err
}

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
