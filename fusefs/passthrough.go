package fusefs

import (
	"sync"
	"sync/atomic"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
)

// An inode must stay in one I/O mode, but a file on S3 becomes whole in the cache, and is evicted again.
// So the first open of a node chooses its mode, and once that no longer suits, lookups lead to a new node.
const (
	unopened int32 = iota
	served
	passedThrough
)

// minPassthroughBytes is where passthrough begins to pay. With it, each fstat after a read becomes a request.
const minPassthroughBytes = maxRequestBytes

// generations tells the nodes of one content apart. It has only those contents that have had several.
type generations struct {
	current sync.Map // by inode number
	last    atomic.Uint64
}

func (g *generations) identify(identity gofuse.StableAttr) gofuse.StableAttr {
	if generation, has := g.current.Load(identity.Ino); has {
		identity.Gen = generation.(uint64)
	}
	return identity
}

func (g *generations) supersede(identity gofuse.StableAttr) {
	if g.identify(gofuse.StableAttr{Mode: identity.Mode, Ino: identity.Ino}) == identity {
		g.current.Store(identity.Ino, g.last.Add(1))
	}
}

var _ gofuse.NodeOnForgetter = (*file)(nil)

func (f *file) OnForget() {
	f.mount.generations.current.CompareAndDelete(f.StableAttr().Ino, f.StableAttr().Gen)
}

// bestMode returns the one that would suit a handle now.
func (h *handle) bestMode() int32 {
	if h.file.mount.options.NoPassthrough || h.reader.Size() < minPassthroughBytes || h.reader.Whole() == nil {
		return served
	}
	return passedThrough
}

// suitsNode reports whether a handle can be used in its node's mode.
func (h *handle) suitsNode() bool {
	best, f := h.bestMode(), h.file
	if f.mode.CompareAndSwap(unopened, best); f.mode.Load() != best {
		f.mount.generations.supersede(f.StableAttr())
	}
	return f.mode.Load() == served || best == passedThrough
}

// PassthroughFd lets the kernel read a whole stored file itself. If the kernel declines, Read serves it.
func (h *handle) PassthroughFd() (fd int, ok bool) {
	if h.file.mode.Load() != passedThrough {
		return 0, false
	}
	return int(h.reader.Whole().Fd()), true
}
