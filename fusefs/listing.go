package fusefs

import (
	"context"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// listing is an open folder. It takes a snapshot of the entries at its first read, and a new snapshot only when it is rewound.
type listing struct {
	read    func(context.Context) ([]fuse.DirEntry, syscall.Errno)
	entries []fuse.DirEntry
	next    uint64
	end     syscall.Errno // returned after the last entry, if the listing failed
}

var (
	_ gofuse.FileReaddirenter = (*listing)(nil)
	_ gofuse.FileSeekdirer    = (*listing)(nil)
)

func (l *listing) Readdirent(ctx context.Context) (*fuse.DirEntry, syscall.Errno) {
	if l.entries == nil {
		children, errno := l.read(ctx)
		if l.end = errno; errno != 0 && len(children) == 0 {
			return nil, errno
		}
		l.entries = append([]fuse.DirEntry{{Name: ".", Mode: fuse.S_IFDIR}, {Name: "..", Mode: fuse.S_IFDIR}}, children...)
	}
	if l.next >= uint64(len(l.entries)) {
		return nil, l.end
	}
	entry := l.entries[l.next]
	l.next++
	entry.Off = l.next
	return &entry, 0
}

func (l *listing) Seekdir(_ context.Context, offset uint64) syscall.Errno {
	if l.next = offset; offset == 0 {
		l.entries = nil
	}
	return 0
}
