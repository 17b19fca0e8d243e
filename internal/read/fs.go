package read

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// FS returns the tree as a read-only file system that is always current. Its files also implement io.ReaderAt and io.Seeker.
func (tr *Tree) FS(ctx context.Context) fs.FS { return lakeFS{ctx, tr} }

type lakeFS struct {
	ctx  context.Context
	tree *Tree
}

// pathError returns an error that is fs.ErrNotExist only for a name that is not in the tree, and never for a missing file of the lake.
func pathError(op, name string, err error) error {
	switch {
	case errors.Is(err, lake.ErrNotFound):
		err = fs.ErrNotExist
	case errors.Is(err, fs.ErrNotExist):
		err = errors.New(err.Error())
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func (f lakeFS) lookup(op, name string, find func(context.Context, string) (*Node, error)) (*Node, *fileInfo, error) {
	if !fs.ValidPath(name) {
		return nil, nil, pathError(op, name, lake.ErrNotFound)
	}
	n, err := find(f.ctx, name)
	if err != nil {
		return nil, nil, pathError(op, name, err)
	}
	info := &fileInfo{name: path.Base(name), node: n}
	if n.Content != nil {
		if info.size, err = n.Content.Size(f.ctx); err != nil {
			if !storage.IsUnreachable(err) { // without a lease, vacuum may have removed the file meanwhile, which is not damage
				if _, again := f.tree.findCurrent(f.ctx, name); errors.Is(again, lake.ErrNotFound) {
					err = again
				}
			}
			return nil, nil, pathError(op, name, err)
		}
	}
	return n, info, nil
}

func (f lakeFS) Stat(name string) (fs.FileInfo, error) {
	_, info, err := f.lookup("stat", name, f.tree.find)
	if err != nil {
		return nil, err
	}
	return info, nil
}

func (f lakeFS) Open(name string) (fs.File, error) {
	n, info, err := f.lookup("open", name, f.tree.Resolve)
	if err != nil {
		return nil, err
	}
	if n.Content != nil {
		r, err := n.Content.Open(f.ctx)
		if err != nil {
			return nil, pathError("open", name, err)
		}
		return &openFile{io.NewSectionReader(r, 0, r.Size()), r, info}, nil
	}
	children, err := n.List(f.ctx)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	entries := make([]fs.DirEntry, len(children))
	for i, c := range children {
		entries[i] = dirEntry{f, name, c}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return &openFolder{info, entries}, nil
}

type fileInfo struct {
	name string
	size int64
	node *Node
}

func (i *fileInfo) Name() string       { return i.name }
func (i *fileInfo) Size() int64        { return i.size }
func (i *fileInfo) ModTime() time.Time { return i.node.ModTime }
func (i *fileInfo) IsDir() bool        { return i.node.Content == nil }

// Details is the type of every Sys value in a Tree's FS. It gives the mount what fs.FileInfo cannot express.
type Details struct {
	Content view.Content // nil for a folder
	// Check fails if a folder has a name but turns out to be gone when it is opened.
	Check func(context.Context) error
}

func (i *fileInfo) Sys() any { return Details{i.node.Content, i.check} }

func (i *fileInfo) check(ctx context.Context) error {
	if i.node.Check != nil {
		if err := i.node.Check(ctx); err != nil {
			return pathError("open", i.name, err)
		}
	}
	return nil
}

// Mode has the write bit, so that a user's copy of the file is writable.
func (i *fileInfo) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.ModeDir | 0o755
	}
	return 0o644
}

type dirEntry struct {
	fs     lakeFS
	folder string
	child  Child
}

func (e dirEntry) Name() string               { return e.child.Name }
func (e dirEntry) IsDir() bool                { return e.child.isDir }
func (e dirEntry) Info() (fs.FileInfo, error) { return e.fs.Stat(path.Join(e.folder, e.child.Name)) }

// ListedEntry is the type of every fs.DirEntry in a Tree's FS.
type ListedEntry interface {
	// ListedInfo is Info as of the listing. It reads nothing, and so returns nil except for a native table's row file whose
	// size follows from its manifest entry.
	ListedInfo(context.Context) fs.FileInfo
}

func (e dirEntry) ListedInfo(ctx context.Context) fs.FileInfo {
	served, isServed := e.child.Content.(*view.ServedFile)
	if !isServed || !served.HasFreeSize(ctx) {
		return nil
	}
	segments := strings.Split(e.folder, "/")
	folder, _, _, _ := ParseRowPath(segments[1:]) // it has been listed
	l, isListed := e.fs.tree.listed.Find(0, listedKey{e.fs.tree.Branch, segments[0], folder})
	if !isListed {
		return nil
	}
	number, isListed := l.numbers[e.child.Name]
	size, err := served.Size(ctx)
	if !isListed || err != nil {
		return nil
	}
	return &fileInfo{name: e.child.Name, size: size, node: l.node(number)}
}

func (e dirEntry) Type() fs.FileMode {
	if e.child.isDir {
		return fs.ModeDir
	}
	return 0
}

type openFile struct {
	*io.SectionReader
	reader *view.Reader
	info   *fileInfo
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFile) Close() error               { return f.reader.Close() }

type openFolder struct {
	info   *fileInfo
	unread []fs.DirEntry
}

func (f *openFolder) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFolder) Close() error               { return nil }

func (f *openFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.info.name, Err: syscall.EISDIR}
}

func (f *openFolder) ReadDir(n int) (entries []fs.DirEntry, err error) {
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	entries, f.unread = f.unread[:n:n], f.unread[n:]
	return entries, nil
}
