package fusefs

import (
	"context"
	"sync"
	"sync/atomic"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// These are the I/O modes of a file's node. The kernel requires an inode to stay in one mode and keep its backing
// file. But the best mode changes: a file becomes verified, or a file on S3 is evicted and fetched again. So the
// first open of a node chooses its mode, and once that mode no longer suits, lookups lead to a new node.
const (
	unopened uint64 = iota
	served
	passedThrough // plus the inode number of the backing file
)

// minPassthroughBytes is the file size from which passthrough pays. Passthrough has a cost: each fstat after a read becomes a request.
const minPassthroughBytes = maxRequestBytes

// generations numbers the successive nodes of one content, for as long as the kernel knows a node that has been opened.
// Unopened nodes need no tracking: when a lookup leads to a new node, the kernel forgets the node and looks the name up again.
type generations struct {
	mutex   sync.Mutex
	current map[uint64]generation // by inode number
	last    uint64
}

type generation struct {
	number uint64
	opened int // opened nodes, including those of earlier generations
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

// supersede makes the file's names lead to a new node.
func (f *file) supersede() {
	f.mount.generations.supersede(f.StableAttr())
	if name, latest := f.cachedIn(); latest != nil {
		go func() { _ = latest.NotifyEntry(name) }() // the kernel waits for the folder's lock, which a request may hold
	}
}

func (h *handle) wantsPassthrough() bool {
	return !h.file.mount.options.NoPassthrough && h.reader.Size() >= minPassthroughBytes
}

// joinNode chooses the best I/O mode for a new handle, and reports whether the handle can work in the mode that its node has.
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
		f.supersede()
	}
	return f.mode.Load() == served || f.mode.Load() == best
}

// leaveNode lets the next open use passthrough, if this handle's reads have verified the whole file.
func (h *handle) leaveNode() {
	f := h.file
	if f.mode.Load() == served && h.wantsPassthrough() && f.mount.openHooks.mapsDirectFiles.Load() && h.reader.Whole() != nil {
		f.supersede()
	}
}

// PassthroughFd lets the kernel read a whole, verified file itself. If the kernel declines, Read serves the file.
// With passthrough the mount sees only the open, so it cannot notice a later change to the stored file.
func (h *handle) PassthroughFd() (fd int, ok bool) {
	if h.backing == nil || h.file.mode.Load() == served {
		return 0, false
	}
	return int(h.backing.Fd()), true
}

// openHooks wraps the raw FUSE layer below the nodes, to give a file's Open what only that layer knows.
type openHooks struct {
	fuse.RawFileSystem
	// mapsDirectFiles is set if the kernel can map a file that bypasses its cache, as Linux can from 6.6 on.
	mapsDirectFiles atomic.Bool
	pending         sync.Map // the callbacks of afterOpen, by the cancel channel that identifies their request
}

// afterOpen calls done once go-fuse has finished the request, and so has handed any backing file to the kernel.
func (o *openHooks) afterOpen(request context.Context, done func()) {
	o.pending.Store(request.Done(), done)
}

func (o *openHooks) Init(server *fuse.Server) {
	o.mapsDirectFiles.Store(server.KernelSettings().Flags64()&fuse.CAP_DIRECT_IO_ALLOW_MMAP != 0)
	o.RawFileSystem.Init(server)
}

func (o *openHooks) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	status := o.RawFileSystem.Open(cancel, in, out)
	if done, has := o.pending.LoadAndDelete(cancel); has {
		done.(func())()
	}
	return status
}
