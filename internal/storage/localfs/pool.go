package localfs

import (
	"io"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Pool bounds the descriptors that long-lived readers hold. Each file has a Slot, which opens it on demand. A full pool
// closes the least recently used idle files, and never a file in use. It is safe for concurrent use.
type Pool struct {
	// Capacity is the weight above which idle files are closed. The most recently used file stays open.
	Capacity int64

	mutex        sync.Mutex
	load, pinned int64
	idle         *simplelru.LRU[*entry, struct{}] // made on first use
}

// entry is an open file. Its pool's mutex guards it.
type entry struct {
	pool      *Pool
	closer    io.Closer // nil once the file has left the pool
	weight    int64
	users     int
	isRetired bool // the file gets no more users, and is closed after its last
}

// Use keeps a file open until Release.
type Use[T io.Closer] struct {
	File  T
	entry *entry
}

// Slot is a file that can be opened again. Its zero value is closed. It is safe for concurrent use.
type Slot[T io.Closer] struct {
	mutex   sync.Mutex
	current Use[T]
}

// Use returns the slot's file. If the file is closed, Use calls open, which also returns the file's pool and weight.
func (s *Slot[T]) Use(open func() (file T, pool *Pool, weight int64, err error)) (Use[T], error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if e := s.current.entry; e != nil && e.join() {
		return s.current, nil
	}
	file, pool, weight, err := open()
	if err != nil {
		return Use[T]{}, err
	}
	s.current = Use[T]{file, &entry{pool: pool, closer: file, weight: weight, users: 1}}
	s.current.entry.change(func() { pool.load += weight })
	return s.current, nil
}

// Close closes the slot's file, as soon as it is not in use.
func (s *Slot[T]) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.current.entry != nil {
		s.current.Retire()
	}
}

func (e *entry) join() bool {
	e.pool.mutex.Lock()
	defer e.pool.mutex.Unlock()
	if !e.isRetired {
		e.pool.idle.Remove(e)
		e.users++
	}
	return !e.isRetired
}

// change calls update under the pool's mutex. Then it closes the file if that is retired and unused, and the idle files that no longer fit.
func (e *entry) change(update func()) {
	p := e.pool
	var ended []io.Closer
	end := func(e *entry) {
		p.idle.Remove(e)
		p.load -= e.weight
		ended, e.closer, e.isRetired = append(ended, e.closer), nil, true
	}
	p.mutex.Lock()
	if p.idle == nil {
		p.idle, _ = simplelru.NewLRU[*entry, struct{}](math.MaxInt, nil) // bounded by weight, not by count
	}
	update()
	if e.users == 0 && !e.isRetired {
		p.idle.Add(e, struct{}{})
	} else if e.users == 0 && e.closer != nil {
		end(e)
	}
	for p.load > p.Capacity && p.idle.Len() > 1 {
		oldest, _, _ := p.idle.GetOldest()
		end(oldest)
	}
	p.mutex.Unlock()
	for _, file := range ended {
		_ = file.Close() // it has only been read
	}
}

// Release ends the use.
func (u Use[T]) Release() { u.entry.change(func() { u.entry.users-- }) }

// Retire makes the slot open its file anew for the next use.
func (u Use[T]) Retire() { u.entry.change(func() { u.entry.isRetired = true }) }

// Pin keeps the file open until unpin is called, even after Release. It returns nil if half the pool is pinned already.
func (u Use[T]) Pin() (unpin func()) {
	e, pool := u.entry, u.entry.pool
	pool.mutex.Lock()
	defer pool.mutex.Unlock()
	if pool.pinned+e.weight > pool.Capacity/2 {
		return nil
	}
	pool.pinned, e.users = pool.pinned+e.weight, e.users+1
	return sync.OnceFunc(func() {
		e.change(func() { pool.pinned, e.users = pool.pinned-e.weight, e.users-1 })
	})
}
