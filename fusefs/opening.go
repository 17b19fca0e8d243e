package fusefs

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// openHooks is what a file's Open needs from the layer below the nodes.
type openHooks struct {
	// mapsDirectFiles is set if the kernel can map a file that bypasses its cache, as Linux can from 6.6 on.
	mapsDirectFiles atomic.Bool
	pending         sync.Map // functions, by the channel that stands for their request
}

// afterOpen calls done once go-fuse has finished the request, and so has handed any backing file to the kernel.
func (o *openHooks) afterOpen(request context.Context, done func()) {
	o.pending.Store(request.Done(), done)
}

// withOpenHooks is the layer that serves openings.
type withOpenHooks struct {
	fuse.RawFileSystem
	*openHooks
}

func (w withOpenHooks) Init(server *fuse.Server) {
	w.mapsDirectFiles.Store(server.KernelSettings().Flags64()&fuse.CAP_DIRECT_IO_ALLOW_MMAP != 0)
	w.RawFileSystem.Init(server)
}

func (w withOpenHooks) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	status := w.RawFileSystem.Open(cancel, in, out)
	if done, has := w.pending.LoadAndDelete(cancel); has {
		done.(func())()
	}
	return status
}
