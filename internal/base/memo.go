package base

import "sync"

// Memo remembers the results of one epoch, and forgets them all when it is full.
// Its zero value is empty, and it may be used from several goroutines.
type Memo[K comparable, V any] struct {
	mutex  sync.Mutex
	epoch  uint64
	values map[K]V
	weight int
}

// Heavy is a value that knows its size. Any other is taken to have 32 KiB.
type Heavy interface{ Bytes() int }

const capacityBytes, usualBytes = 32 << 20, 32 << 10

// Find returns the value of a key in this epoch, if it is remembered.
func (m *Memo[K, V]) Find(epoch uint64, key K) (value V, found bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	value, found = m.values[key]
	return value, found && m.epoch == epoch
}

// Get returns the value that compute gave for a key in this epoch, calling it if there is none.
func (m *Memo[K, V]) Get(epoch uint64, key K, compute func() (V, error)) (V, error) {
	if value, found := m.Find(epoch, key); found {
		return value, nil
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	weight := usualBytes
	if heavy, isHeavy := any(value).(Heavy); isHeavy {
		weight = heavy.Bytes()
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.values == nil || m.epoch != epoch || m.weight >= capacityBytes {
		m.epoch, m.values, m.weight = epoch, map[K]V{}, 0
	}
	m.values[key], m.weight = value, m.weight+weight
	return value, nil
}
