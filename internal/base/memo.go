package base

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Memo caches computed values, up to about 32 MiB, and evicts the least recently used. The values belong to
// an epoch, such as a revision of the metadata: storing a value of another epoch drops them all.
// Its zero value is empty. It is safe for concurrent use.
type Memo[K comparable, V any] struct {
	mutex  sync.Mutex
	epoch  uint64
	values *simplelru.LRU[K, weighed[V]]
	bytes  int
}

type weighed[V any] struct {
	value V
	bytes int
}

// Heavy is a value that knows its size. A Memo counts any other value as 32 KiB.
type Heavy interface{ Bytes() int }

const capacityBytes, usualBytes = 32 << 20, 32 << 10

// Find returns the cached value of a key in an epoch.
func (m *Memo[K, V]) Find(epoch uint64, key K) (value V, found bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.values == nil || m.epoch != epoch {
		return value, false
	}
	entry, found := m.values.Get(key)
	return entry.value, found
}

// Get returns the cached value of a key in an epoch, or else calls compute and caches its result. Errors are not cached.
func (m *Memo[K, V]) Get(epoch uint64, key K, compute func() (V, error)) (V, error) {
	if value, found := m.Find(epoch, key); found {
		return value, nil
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	m.Put(epoch, key, value)
	return value, nil
}

// Put caches the value of a key in an epoch.
func (m *Memo[K, V]) Put(epoch uint64, key K, value V) {
	entry := weighed[V]{value, usualBytes}
	if heavy, isHeavy := any(value).(Heavy); isHeavy {
		entry.bytes = heavy.Bytes()
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.values == nil || m.epoch != epoch {
		m.epoch, m.bytes = epoch, 0
		m.values, _ = simplelru.NewLRU(math.MaxInt, func(_ K, evicted weighed[V]) { m.bytes -= evicted.bytes })
	}
	m.values.Remove(key) // another goroutine may have computed it too
	for m.bytes >= capacityBytes {
		m.values.RemoveOldest()
	}
	m.values.Add(key, entry)
	m.bytes += entry.bytes
}

// Forget drops the value of a key.
func (m *Memo[K, V]) Forget(key K) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.values != nil {
		m.values.Remove(key)
	}
}
