package lease

import (
	"context"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta/kv"
)

// sharedFolder is the one descriptor through which a process locks a folder, however many groups it has.
type sharedFolder struct {
	openFolder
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
		sharedFolders[id] = &sharedFolder{openFolder: openFolder{file}, id: id, locks: map[manifest.Span]int{}}
	} else {
		_ = file.Close()
	}
	sharedFolders[id].groups++
	return &folderGroup{folder: sharedFolders[id]}, nil
}

func (f *sharedFolder) set(kind int16, bytes manifest.Span) error {
	return f.lock(unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: bytes.First, Len: bytes.Last - bytes.First + 1})
}

func (c *folderGroup) Take(_ context.Context, _ kv.Tx, name string, span manifest.Span) error {
	bytes := manifest.Span{First: start(name) + span.First, Last: start(name) + span.Last}
	sharing.Lock()
	defer sharing.Unlock()
	if err := c.folder.set(unix.F_RDLCK, bytes); err != nil {
		return err
	}
	c.locks = append(c.locks, bytes)
	c.folder.locks[bytes]++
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
		f.Close()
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
