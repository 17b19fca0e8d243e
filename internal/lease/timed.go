package lease

import (
	"sync"
	"time"
)

// Timed is for leases whose user never says that it has finished. It may be used from several goroutines.
type Timed struct {
	// Term is the least that a lease lasts. It may last a sixth longer.
	Term time.Duration

	mutex  sync.Mutex
	holder *Holder
	closes time.Time
}

// Holder returns one for leases that are taken now.
func (t *Timed) Holder() *Holder {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if now, window := time.Now(), t.Term/6; t.holder == nil || now.After(t.closes) {
		t.holder, t.closes = new(Holder), now.Add(window)
		time.AfterFunc(window+t.Term, t.holder.Release)
	}
	return t.holder
}
