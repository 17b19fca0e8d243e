package lease

import (
	"context"
	"sync"

	"lakefs-mount/internal/manifest"
)

type leased struct {
	registry Registry
	name     string
	span     manifest.Span
}

// extension is a lease that outlasts its holder while it has users.
type extension struct {
	users   int
	release func() // set once the holder has been released
}

// Extend makes a lease that the holder has last until end is called, even if the holder is released before. That
// costs no request to the registry unless it happens. If the holder lacks the lease, end is nil.
func (h *Holder) Extend(b Registry, name string, span manifest.Span) (end func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !h.held[b].taken[name].Covers(span) {
		return nil
	}
	key := leased{b, name, span}
	e := h.extensions[key]
	if e == nil {
		if e = new(extension); h.extensions == nil {
			h.extensions = map[leased]*extension{}
		}
		h.extensions[key] = e
	}
	e.users++
	return sync.OnceFunc(func() {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		if e.users--; e.users > 0 {
			return
		} else if e.release != nil {
			e.release()
		} else {
			delete(h.extensions, key)
		}
	})
}

// Release ends the leases, except for the extended ones. The holder can then take new leases.
func (h *Holder) Release() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	groups, users := h.held, 1
	leave := func() {
		if users--; users == 0 {
			for _, group := range groups {
				group.Close()
			}
		}
	}
	var err error
	for key, e := range h.extensions {
		// The new lease needs no transaction, since the old one has kept vacuum away until it is taken.
		own := new(Holder)
		if e.release = own.Release; err == nil {
			err = own.Take(context.Background(), key.registry, nil, key.name, key.span)
		}
		if err != nil { // all the old leases stay in its place
			own.Release()
			users, e.release = users+1, leave
		}
	}
	leave()
	h.held, h.extensions = nil, nil
}
