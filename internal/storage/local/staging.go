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

	"lakefs-mount/internal/storage/export"
	"lakefs-mount/internal/storage/localfs"
)

// staging holds the files of an export until all are written. It ends with release.
type staging struct {
	dir        string
	maxUnnamed int // each unnamed file takes a descriptor

	mutex  sync.Mutex
	files  []*stagedFile
	hidden *hiddenFolder // made on demand
}

// stagedFile waits for its name. It is either open and unnamed, or closed and in the hidden folder.
type stagedFile struct {
	name    string
	unnamed *os.File
	path    string // leads to the file meanwhile
}

// hiddenFolder is a locked temporary folder that holds a locked in-progress file.
type hiddenFolder struct {
	*os.File
	inProgress *os.File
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

// place gives the files their names, in the order in which they were added. prepare returns the free path for a name.
func (s *staging) place(prepare func(name string) (string, error)) error {
	for _, f := range s.files {
		path, err := prepare(f.name)
		switch {
		case err != nil:
		case f.unnamed != nil:
			err = link(f.unnamed, path)
		default:
			err = localfs.RenameNew(f.path, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// release deletes the files that have not been placed.
func (s *staging) release() {
	for _, f := range s.files {
		if f.unnamed != nil {
			_ = f.unnamed.Close() // the file is synced, or unwanted
		}
	}
	if s.hidden != nil {
		_ = s.hidden.inProgress.Close()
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
	s.hidden = &hiddenFolder{File: folder}
	s.hidden.inProgress, err = createInProgress(folder.Name(), nil)
	return err
}
