package lease

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta/kv"
)

// Folder is the Registry of one machine, whose Views and Updates never overlap. A lease is a lock on a range of the folder's bytes. So it
// costs no write, a reader needs no right to write, and the kernel ends the lease with its process. Two names may share a range.
type Folder string

const numberBits = 36

func start(name string) int64 { return int64(xxh3.HashString(name)>>(numberBits+1)) << numberBits }

func lockBytes(folder *os.File, command int, lock *unix.Flock_t) error {
	if err := unix.FcntlFlock(folder.Fd(), command, lock); err != nil {
		return &os.PathError{Op: "lease", Path: folder.Name(), Err: err}
	}
	return nil
}

// Open implements Registry. All groups of a process share one descriptor of the folder.
func (b Folder) Open() (Group, error) {
	file, err := os.Open(string(b))
	if errors.Is(err, os.ErrPermission) {
		return noLeases{}, nil
	} else if err != nil {
		return nil, err
	}
	return newGroup(file)
}

// noLeases is the Group of a user who may not even list the folder, and so reads without a lease.
type noLeases struct{}

func (noLeases) Take(context.Context, kv.Tx, ...Lease) error { return nil }
func (noLeases) Close()                                      {}

// Taken implements Registry.
func (b Folder) Taken(_ context.Context, _ kv.Tx, name string) (taken manifest.SpanSet, err error) {
	file, err := os.Open(string(b))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	for unknown := []manifest.Span{{Last: MaxNumber}}; len(unknown) > 0; unknown = unknown[1:] {
		asked := unknown[0]
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: start(name) + asked.First, Len: asked.Last - asked.First + 1}
		if err := lockBytes(file, unix.F_OFD_GETLK, &lock); err != nil {
			return nil, err
		}
		if lock.Type == unix.F_UNLCK {
			continue
		}
		found := manifest.Span{First: max(lock.Start-start(name), asked.First), Last: asked.Last}
		if lock.Len > 0 {
			found.Last = min(lock.Start-start(name)+(lock.Len-1), asked.Last)
		}
		taken.Add(found)
		unknown = append(unknown, manifest.SpanSet{found}.Missing(asked)...)
	}
	return taken, nil
}

// sharedFolder is the one descriptor through which a process locks a folder, however many groups it has.
type sharedFolder struct {
	file   *os.File
	id     folderID
	groups int
	locks  map[manifest.Span]int // how many groups hold each range of bytes
}

type folderID struct{ device, inode uint64 }

var (
	sharing       sync.Mutex // guards sharedFolders and its values
	sharedFolders = map[folderID]*sharedFolder{}
)

// folderGroup is a Group in a Folder.
type folderGroup struct {
	folder *sharedFolder
	locks  []manifest.Span
}

// newGroup takes ownership of an open folder. It closes the file if the process already has that folder open.
func newGroup(file *os.File) (Group, error) {
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	id := folderID{stat.Dev, stat.Ino}
	sharing.Lock()
	defer sharing.Unlock()
	if sharedFolders[id] == nil {
		sharedFolders[id] = &sharedFolder{file: file, id: id, locks: map[manifest.Span]int{}}
	} else {
		_ = file.Close()
	}
	sharedFolders[id].groups++
	return &folderGroup{folder: sharedFolders[id]}, nil
}

func (f *sharedFolder) set(kind int16, bytes manifest.Span) error {
	return lockBytes(f.file, unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: bytes.First, Len: bytes.Last - bytes.First + 1})
}

func (c *folderGroup) Take(_ context.Context, _ kv.Tx, leases ...Lease) error {
	sharing.Lock()
	defer sharing.Unlock()
	for _, l := range leases {
		bytes := manifest.Span{First: start(l.Name) + l.Span.First, Last: start(l.Name) + l.Span.Last}
		if err := c.folder.set(unix.F_RDLCK, bytes); err != nil {
			return err
		}
		c.locks = append(c.locks, bytes)
		c.folder.locks[bytes]++
	}
	return nil
}

// Close unlocks the bytes that no other group holds.
func (c *folderGroup) Close() {
	sharing.Lock()
	defer sharing.Unlock()
	f := c.folder
	var freed, kept manifest.SpanSet
	for _, bytes := range c.locks {
		if f.locks[bytes]--; f.locks[bytes] == 0 {
			delete(f.locks, bytes)
			freed.Add(bytes)
		}
	}
	if f.groups--; f.groups == 0 {
		delete(sharedFolders, f.id)
		_ = lockBytes(f.file, unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}) // a child process that is being started shares the descriptor until its exec
		_ = f.file.Close()
		return
	} else if len(freed) == 0 {
		return
	}
	for bytes := range f.locks {
		if freed.Overlaps(bytes) {
			kept.Add(bytes)
		}
	}
	for _, bytes := range freed {
		for _, unused := range kept.Missing(bytes) {
			_ = f.set(unix.F_UNLCK, unused) // a stale lease only delays vacuum
		}
	}
}
