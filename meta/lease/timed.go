package lease

import (
	"context"
	"sync"
	"time"
)

// Term is how long a reader's lease lasts. It must outlast open files, since cp -r holds nothing open between one file and the next.
const Term = time.Hour

// Timed holds leases for readers that never say when they have finished. It is safe for concurrent use.
type Timed struct {
	// Term is the shortest time that a lease lasts. A lease may last a sixth longer.
	Term time.Duration

	mutex  sync.Mutex
	holder *Holder
	closes time.Time
	expiry map[*Holder]*time.Timer
}

// Holder returns the holder for leases that are taken now.
func (t *Timed) Holder() *Holder {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if now, window := time.Now(), t.Term/6; t.holder == nil || now.After(t.closes) {
		holder := new(Holder)
		if t.holder, t.closes = holder, now.Add(window); t.expiry == nil {
			t.expiry = map[*Holder]*time.Timer{}
		}
		t.expiry[holder] = time.AfterFunc(window+t.Term, func() {
			t.mutex.Lock()
			delete(t.expiry, holder)
			t.mutex.Unlock()
			holder.Release()
		})
	}
	return t.holder
}

// Release ends all the leases before their term.
func (t *Timed) Release() {
	t.mutex.Lock()
	expiry := t.expiry
	t.holder, t.expiry = nil, nil
	t.mutex.Unlock()
	for holder, timer := range expiry {
		timer.Stop()
		holder.Release()
	}
}

type listerKey struct{}

// WithLister returns a context whose listings take their leases in the Timed that find returns. Only a listing that needs a lease calls find.
func WithLister(ctx context.Context, find func() *Timed) context.Context {
	return context.WithValue(ctx, listerKey{}, find)
}

// Lister returns the Timed of WithLister, or nil.
func Lister(ctx context.Context) *Timed {
	if find, isSet := ctx.Value(listerKey{}).(func() *Timed); isSet {
		return find()
	}
	return nil
}
