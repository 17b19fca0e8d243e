package fusefs

import (
	"context"
	"errors"
	"io"
	"math/bits"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"lakefs-mount/internal/read/view"
)

// file is the node of one immutable content. When the file at a path changes, the path leads to a new node.
type file struct {
	node
	content view.Content
	failure error // set in place of content for a row file that is gone or cannot be produced; stat succeeds, and open fails
	attr    fuse.Attr
	mode    atomic.Uint64
}

var (
	_ gofuse.NodeGetattrer       = (*file)(nil)
	_ gofuse.NodeOpener          = (*file)(nil)
	_ gofuse.FileReader          = (*handle)(nil)
	_ gofuse.FileReleaser        = (*handle)(nil)
	_ gofuse.FileFsyncer         = (*handle)(nil)
	_ gofuse.FilePassthroughFder = (*handle)(nil)
)

func (f *file) Getattr(_ context.Context, _ gofuse.FileHandle, out *fuse.AttrOut) syscall.Errno {
	out.Attr = f.attr
	out.SetTimeout(cacheTime)
	return 0
}

func (f *file) Open(ctx context.Context, flags uint32) (gofuse.FileHandle, uint32, syscall.Errno) {
	if isForWriting(flags) {
		return nil, 0, syscall.EROFS
	}
	content, err := f.leaseFolder(context.WithoutCancel(ctx))
	if errors.Is(err, errStaleName) {
		return nil, 0, syscall.ESTALE // the kernel looks the name up again
	} else if err != nil {
		return nil, 0, f.mount.errno(err)
	}
	picksColumns := sync.OnceValue(func() bool { return f.mount.openHooks.mapsDirectFiles.Load() && !callerOf(ctx).HasOneThread() })
	reader, err := content.Open(view.WithReadsAll(context.WithoutCancel(ctx), func() bool { return !picksColumns() }))
	if err != nil {
		return nil, 0, f.mount.errno(err)
	}
	h := &handle{file: f, reader: reader}
	if !h.joinNode(ctx) {
		_ = reader.Close()
		return nil, 0, syscall.ESTALE // the kernel looks the name up again
	}
	// The kernel's cache reads whole pages and reads ahead, so it touches neighbouring column chunks, which must then be fetched, verified
	// or merged in full. Readers that pick columns have several threads and make large reads, so they bypass the cache. A single-threaded
	// program such as tar keeps it, since each of its small reads would otherwise be a request.
	if reader.PaysPerChunk() && reader.Size() > maxRequestBytes && picksColumns() {
		return h, fuse.FOPEN_DIRECT_IO | fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH, 0
	}
	return h, fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH, 0
}

type handle struct {
	file    *file
	reader  *view.Reader
	backing *os.File // for passthrough; open only until the kernel has taken it
}

func (h *handle) Read(_ context.Context, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	size := min(int64(len(buffer)), h.reader.Size()-offset)
	if local, at, done := h.reader.Local(offset, size); local != nil && fitsPipe(at, size) {
		return &spliced{fuse.ReadResultFd(local.Fd(), at, int(size)), local.Fd(), at, done}, 0
	} else if local != nil {
		done()
	}
	pieces, done, err := h.reader.Lend(buffer, offset)
	if err != nil {
		return nil, h.file.mount.errno(err)
	}
	return &lent{fuse.ReadResultVector(pieces), pieces, done}, 0
}

// fitsPipe reports whether go-fuse can splice all of a range. It sizes its pipe by the reply's bytes, but the header and each page
// that the range touches take a whole slot. What does not fit would be left out, and the read would be short.
func fitsPipe(offset, size int64) bool {
	const headerBytes = 16
	page := int64(os.Getpagesize())
	slots := int64(1) << bits.Len64(uint64((headerBytes+size+page-1)/page))
	return 1+(offset%page+size+page-1)/page <= slots
}

// lent is pieces of memory that stay valid until the kernel has their bytes.
type lent struct {
	fuse.ReadResult
	pieces [][]byte
	done   func()
}

// Slices is how go-fuse finds the pieces, to write them without a copy.
func (l *lent) Slices() ([][]byte, fuse.Status) { return l.pieces, fuse.OK }

func (l *lent) Done() { l.done() }

// spliced is a range of a file that stays open until the kernel has its bytes.
type spliced struct {
	fuse.ReadResult
	fd     uintptr
	offset int64
	done   func()
}

// Seekable is how go-fuse finds what to splice.
func (s *spliced) Seekable() (fd uintptr, offset int64, size int) { return s.fd, s.offset, s.Size() }

func (s *spliced) Done() { s.done() }

func (m *filesystem) readAt(r io.ReaderAt, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	n, err := r.ReadAt(buffer, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, m.errno(err)
	}
	return fuse.ReadResultData(buffer[:n]), 0
}

func (h *handle) Fsync(context.Context, uint32) syscall.Errno { return 0 }

func (h *handle) Release(context.Context) syscall.Errno {
	h.leaveNode()
	return h.file.mount.errno(h.reader.Close())
}
