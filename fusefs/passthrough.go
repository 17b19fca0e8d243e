package fusefs

import (
	"sync"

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

// generations tells the nodes of one content apart, for as long as the kernel knows one that has been opened.
// The others do not count: when a lookup leads to a new node, the kernel forgets that, and looks the name up again.
type generations struct {
	mutex   sync.Mutex
	current map[uint64]generation // by inode number
	last    uint64
}

type generation struct {
	number uint64
	opened int // nodes, also of earlier generations
}

func (g *generations) identify(identity gofuse.StableAttr) gofuse.StableAttr {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	identity.Gen = g.current[identity.Ino].number
	return identity
}

func (g *generations) supersede(identity gofuse.StableAttr) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if current, has := g.current[identity.Ino]; has && current.number == identity.Gen {
		g.last++
		g.current[identity.Ino] = generation{g.last, current.opened}
	}
}

func (g *generations) countOpened(identity gofuse.StableAttr, more int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.current == nil {
		g.current = map[uint64]generation{}
	}
	current := g.current[identity.Ino]
	if current.opened += more; current.opened == 0 {
		delete(g.current, identity.Ino)
	} else {
		g.current[identity.Ino] = current
	}
}

var _ gofuse.NodeOnForgetter = (*file)(nil)

func (f *file) OnForget() {
	if f.mode.Swap(unopened) != unopened {
		f.mount.generations.countOpened(f.StableAttr(), -1)
	}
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
	if f.mode.CompareAndSwap(unopened, best) {
		f.mount.generations.countOpened(f.StableAttr(), 1)
	} else if f.mode.Load() != best {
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
