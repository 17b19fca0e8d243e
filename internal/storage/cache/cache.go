// Package cache keeps files that can be made or fetched again, in a local folder of bounded size.
//
// It holds two kinds of entry. [Cache.Open] builds an entry, such as a merged Hudi file, which appears whole or not at
// all and is checked by its user. A mirror is the copy of a backend's file, and grows block by block as the file is
// read through [Wrap]. Nothing is synced, so a mirror is trusted only until the machine restarts.
//
// The folder may be shared between processes, may hold other files, and may be deleted at any time. An open entry
// keeps its blocks after eviction, and commands measure the folder only now and then, so the disk can have more in
// use than the cache's limit.
package cache

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/storage/localfs"
)

// Key names an entry.
type Key [16]byte

func (k Key) path(dir, suffix string) string {
	return filepath.Join(dir, fmt.Sprintf("%x%s", k, suffix))
}

const entrySuffix, mirrorSuffix, partialSuffix = ".merged", ".fetched", ".merging"

var (
	lookups      = metrics.NewCounter("cache_lookups_total", "Openings of merged pieces and of files on a server, by whether the cache had all of them.", "kind", "outcome")
	evictedBytes = metrics.NewCounter("cache_evicted_bytes_total", "Bytes that were evicted to make room.")
)

// Cache is one cache folder. It is safe for concurrent use.
type Cache struct {
	dir   func() (string, error)
	limit int64
	busy  keyLocks

	mutex   sync.Mutex
	mirrors map[Key]*mirror // the open mirrors
	room    int64           // the bytes that may be added before the folder is measured again
	hasRoom bool            // whether room has ever been set
}

// New returns a cache of at most limit bytes. It calls dir once, when it first needs its folder.
func New(dir func() (string, error), limit int64) *Cache {
	return &Cache{dir: sync.OnceValues(dir), limit: limit, mirrors: map[Key]*mirror{}}
}

// Dir returns the cache's folder.
func (c *Cache) Dir() (string, error) { return c.dir() }

// Limit returns the most bytes that the cache keeps.
func (c *Cache) Limit() int64 { return c.limit }

// Open returns an entry that has passed check. If the entry is missing or fails, fill builds it while
// other callers wait. If the disk has no room, the entry is built in memory.
func (c *Cache) Open(key Key, check func(*os.File) error, fill func(io.Writer) error) (*os.File, error) {
	dir, err := c.dir()
	if err != nil {
		return nil, err
	}
	defer c.busy.lock(key)()
	path := key.path(dir, entrySuffix)
	if file, err := os.Open(path); err == nil {
		if markUsed(path); check(file) == nil {
			lookups.Add(1, "merged", "hit")
			return file, nil
		}
		_ = file.Close()
	}

	lookups.Add(1, "merged", "miss")
	file, err := c.make(dir, path, check, fill)
	if errors.Is(err, syscall.ENOSPC) && evict(dir, list(dir), 0) {
		file, err = c.make(dir, path, check, fill)
	}
	if lacksRoom(err) {
		return makeInMemory(check, fill, err)
	}
	return file, err
}

func (c *Cache) make(dir, path string, check func(*os.File) error, fill func(io.Writer) error) (*os.File, error) {
	file, err := newPartial(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if _, err := filled(file, file, check, fill); err != nil {
		return nil, err
	}
	c.admit(dir, file, path)
	return file, nil
}

// filled has fill write a new file through w, checks the file and returns it. After an error, it closes the file.
func filled(file *os.File, w io.Writer, check func(*os.File) error, fill func(io.Writer) error) (*os.File, error) {
	buffered := bufio.NewWriterSize(w, 64<<10)
	err := fill(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	if err == nil {
		err = check(file)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func newPartial(dir string) (*os.File, error) {
	file, err := localfs.NewFileIn(dir, rand.Text()+partialSuffix)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errCannotWrite, err)
	}
	return file, nil
}

// markUsed updates an entry's modification time, by which entries are evicted. It does so at
// most once a minute, since readers verify a file again when its times have changed.
func markUsed(path string) {
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()).Abs() > time.Minute {
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
}

// maxInMemory is the size of the largest entry that is built in memory.
const maxInMemory = 256 << 20

var errCannotWrite = errors.New("cannot write to the cache")

// lacksRoom reports whether an entry could not be built only because the disk would not take it.
func lacksRoom(err error) bool {
	return localfs.IsFull(err) || errors.Is(err, errCannotWrite)
}

// makeInMemory builds an entry that the disk has refused with diskErr. The entry has no name, and lasts while it is open.
func makeInMemory(check func(*os.File) error, fill func(io.Writer) error, diskErr error) (*os.File, error) {
	fd, err := unix.MemfdCreate("entry"+entrySuffix, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, diskErr
	}
	file := os.NewFile(uintptr(fd), "an entry in memory")
	return filled(file, &bounded{file, maxInMemory, diskErr}, check, fill)
}

// bounded is a writer that fails with err once more than room bytes have been written.
type bounded struct {
	to   io.Writer
	room int
	err  error
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.room -= len(data); b.room < 0 {
		return 0, b.err
	}
	return b.to.Write(data)
}
