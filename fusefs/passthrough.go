package fusefs

import (
	"context"
	"sync"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
)

// An inode must stay in one I/O mode and keep its backing file. But a file becomes verified, and one on S3 is evicted and fetched again.
// So the first open of a node chooses its mode, and once that no longer suits, lookups lead to a new node.
const (
	unopened uint64 = iota
	served
	passedThrough // plus the inode number of the backing file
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

func (h *handle) wantsPassthrough() bool {
	return !h.file.mount.options.NoPassthrough && h.reader.Size() >= minPassthroughBytes
}

// joinNode chooses the mode that suits a handle which is being opened, and reports whether it can be used in its node's.
func (h *handle) joinNode(request context.Context) bool {
	best, f := served, h.file
	if h.wantsPassthrough() {
		if file, inode, done := h.reader.Backing(); file != nil {
			best, h.backing = passedThrough+inode, file
			f.mount.openHooks.afterOpen(request, done)
		}
	}
	if f.mode.CompareAndSwap(unopened, best) {
		f.mount.generations.countOpened(f.StableAttr(), 1)
	} else if f.mode.Load() != best {
		f.mount.generations.supersede(f.StableAttr())
	}
	return f.mode.Load() == served || f.mode.Load() == best
}

// leaveNode lets the next open have passthrough, if the handle's reads may have made that possible.
func (h *handle) leaveNode() {
	f := h.file
	if f.mode.Load() == served && h.wantsPassthrough() && f.mount.openHooks.mapsDirectFiles.Load() && h.reader.Whole() != nil {
		f.mount.generations.supersede(f.StableAttr())
	}
}

// PassthroughFd lets the kernel read a whole, verified file itself. If the kernel declines, Read serves it.
func (h *handle) PassthroughFd() (fd int, ok bool) {
	if h.backing == nil || h.file.mode.Load() == served {
		return 0, false
	}
	return int(h.backing.Fd()), true
}
