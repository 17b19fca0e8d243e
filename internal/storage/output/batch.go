package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// Batch is local files that get their names only once all are written. It ends with Close.
type Batch struct {
	dir         string
	mostUnnamed int

	mutex  sync.Mutex
	files  []*staged
	hidden *hiddenFolder // made when it is needed
}

// staged is a file that waits for its name: open with none, or else closed in the hidden folder.
type staged struct {
	name    string
	unnamed *os.File
	path    string // that leads to it meanwhile
}

// NewBatch keeps its files on the filesystem of a folder, from which it first removes what killed exports have left.
func NewBatch(dir string) *Batch {
	const shareOfDescriptors, most = 4, 1 << 14
	sweep(dir)
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // or else no file is kept open
	return &Batch{dir: dir, mostUnnamed: int(min(limit.Cur/shareOfDescriptors, most))}
}

// Add writes a file, and then gives it to check, which may be nil. A zero time leaves its time of modification
// as it is. Add may be called from several goroutines.
func (b *Batch) Add(name string, modified time.Time, fill func(io.Writer) error, check func(*os.File) error) error {
	s, file, err := b.open(name)
	if err != nil {
		return err
	}
	if err = localfs.Fill(file, fill); err == nil && check != nil {
		err = check(file)
	}
	if s.unnamed == nil {
		err = cmp.Or(err, file.Close())
	}
	if err != nil || modified.IsZero() {
		return err
	}
	return os.Chtimes(s.path, modified, modified)
}

func (b *Batch) open(name string) (*staged, *os.File, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	s := &staged{name: name}
	if b.files = append(b.files, s); len(b.files) <= b.mostUnnamed {
		if s.unnamed = openUnnamed(b.dir, name); s.unnamed != nil {
			s.path = procPath(s.unnamed)
			return s, s.unnamed, nil
		}
	}
	if err := b.makeHidden(); err != nil {
		return nil, nil, err
	}
	s.path = filepath.Join(b.hidden.Name(), fmt.Sprint(".", len(b.files)))
	file, err := openNew(s.path)
	return s, file, err
}

// Place gives the files their names, in the order in which they were added. prepare returns the free path for a name.
func (b *Batch) Place(prepare func(name string) (string, error)) error {
	for _, s := range b.files {
		path, err := prepare(s.name)
		switch {
		case err != nil:
		case s.unnamed != nil:
			err = link(s.unnamed, path)
		default:
			err = localfs.RenameNew(s.path, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close frees the files that have not been placed.
func (b *Batch) Close() {
	for _, s := range b.files {
		if s.unnamed != nil {
			_ = s.unnamed.Close() // it is synced, or of no use
		}
	}
	if b.hidden != nil {
		_ = b.hidden.marker.Close()
		_ = os.RemoveAll(b.hidden.Name()) // or else the next sweep does
		_ = b.hidden.Close()
	}
	b.files, b.hidden = nil, nil
}

// hiddenFolder is locked, and holds a locked marker.
type hiddenFolder struct {
	*os.File
	marker *os.File
}

func (b *Batch) makeHidden() error {
	if b.hidden != nil {
		return nil
	}
	folder, err := createLocked(func() (*os.File, error) {
		for {
			path := localfs.TemporaryPath(b.dir)
			if err := os.Mkdir(path, 0o777); err != nil {
				return nil, err
			}
			if folder, err := os.Open(path); !errors.Is(err, fs.ErrNotExist) { // a sweep may be faster
				return folder, err
			}
		}
	})
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", b.dir, err)
	}
	b.hidden = &hiddenFolder{File: folder}
	b.hidden.marker, err = mark(folder.Name(), nil)
	return err
}
