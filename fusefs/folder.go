package fusefs

import (
	"context"
	"io/fs"
	"path"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/view"
)

// folder is a path in the tree. It keeps no state and every use of it resolves the
// path again, so the kernel may remember it even after the folder has gone.
type folder struct {
	node
	path string
}

var (
	_ gofuse.NodeLookuper       = (*folder)(nil)
	_ gofuse.NodeGetattrer      = (*folder)(nil)
	_ gofuse.NodeOpendirHandler = (*folder)(nil)
	_ gofuse.FileReaddirenter   = (*listing)(nil)
	_ gofuse.FileSeekdirer      = (*listing)(nil)
)

// inodeNumber keeps a hash positive, and clear of the root's number.
func inodeNumber(hash uint64) uint64 { return hash>>1 | 2 }

func (f *folder) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	childPath := path.Join(f.path, name)
	info, err := fs.Stat(f.mount.tree(ctx), childPath)
	if errno := f.mount.errno(err); errno == syscall.ENOENT || errno != 0 && path.Ext(name) != ".parquet" {
		return nil, errno
	} else if errno != 0 {
		out.Attr = fuse.Attr{Mode: 0o644, Owner: f.mount.owner, Nlink: 1}
		return f.NewInode(ctx, &unreadable{node{mount: f.mount}, out.Attr, errno}, gofuse.StableAttr{Mode: fuse.S_IFREG}), 0
	}
	f.mount.fill(&out.Attr, info)
	content, isFile := info.Sys().(view.Content)
	if !isFile {
		out.SetEntryTimeout(cacheTime)
		identity := gofuse.StableAttr{Mode: fuse.S_IFDIR, Ino: inodeNumber(xxh3.HashString(childPath))}
		return f.NewInode(ctx, &folder{node: node{mount: f.mount}, path: childPath}, identity), 0
	}
	// Every version that has this content shares the inode, and so its cached pages.
	out.SetAttrTimeout(cacheTime)
	identity := gofuse.StableAttr{Mode: fuse.S_IFREG, Ino: inodeNumber(content.ID())}
	return f.NewInode(ctx, &file{node: node{mount: f.mount}, content: content, attr: out.Attr}, identity), 0
}

func (f *folder) Getattr(ctx context.Context, _ gofuse.FileHandle, out *fuse.AttrOut) syscall.Errno {
	info, err := fs.Stat(f.mount.tree(ctx), f.path)
	if err == nil {
		f.mount.fill(&out.Attr, info)
	}
	return f.mount.errno(err)
}

func (f *folder) OpendirHandle(ctx context.Context, _ uint32) (gofuse.FileHandle, uint32, syscall.Errno) {
	_, err := fs.Stat(f.mount.tree(ctx), f.path)
	return &listing{folder: f}, 0, f.mount.errno(err)
}

// listing is an open folder. It takes one version at its first read, and another only when rewound.
type listing struct {
	folder  *folder
	entries []fuse.DirEntry
	next    uint64
}

func (l *listing) Readdirent(ctx context.Context) (*fuse.DirEntry, syscall.Errno) {
	if l.entries == nil {
		children, err := fs.ReadDir(l.folder.mount.tree(ctx), l.folder.path)
		if err != nil {
			return nil, l.folder.mount.errno(err)
		}
		l.entries = []fuse.DirEntry{{Name: ".", Mode: fuse.S_IFDIR}, {Name: "..", Mode: fuse.S_IFDIR}}
		for _, child := range children {
			entry := fuse.DirEntry{Name: child.Name(), Mode: fuse.S_IFREG}
			if child.IsDir() {
				entry.Mode = fuse.S_IFDIR
			}
			l.entries = append(l.entries, entry)
		}
	}
	if l.next >= uint64(len(l.entries)) {
		return nil, 0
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
