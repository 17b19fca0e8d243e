package cache

import (
	"errors"
	"sync"

	"lakefs-mount/internal/storage"
)

// keyLocks lets one goroutine at a time work on a Key.
type keyLocks struct {
	held sync.Map // by Key, a *keyLock
}

type keyLock struct {
	freed  chan struct{}
	outage error // set before freed is closed, if the holder has given up on a server
}

// lock waits until no other goroutine is working on a key.
func (l *keyLocks) lock(key Key) (release func()) {
	own, other := l.try(key)
	for ; own == nil; own, other = l.try(key) {
		<-other.freed
	}
	return func() { l.release(key, own) }
}

// ask calls a function that may ask a server, while it holds a key. If the server fails that
// function, the callers that wait for the key fail too, rather than wait out a timeout each.
func (l *keyLocks) ask(key Key, fn func() error) error {
	own, other := l.try(key)
	for ; own == nil; own, other = l.try(key) {
		if <-other.freed; other.outage != nil {
			return other.outage
		}
	}
	defer l.release(key, own)
	err := fn()
	if errors.Is(err, storage.ErrUnavailable) {
		own.outage = err
	}
	return err
}

// try takes a key's lock, or else returns the lock of its holder.
func (l *keyLocks) try(key Key) (own, other *keyLock) {
	own = &keyLock{freed: make(chan struct{})}
	if held, isHeld := l.held.LoadOrStore(key, own); isHeld {
		return nil, held.(*keyLock)
	}
	return own, nil
}

func (l *keyLocks) release(key Key, own *keyLock) {
	l.held.Delete(key)
	close(own.freed)
}
