package versions

import "sync"

// memo remembers a bounded number of results from one epoch. Its zero value is empty.
type memo[K comparable, V any] struct {
	mutex  sync.Mutex
	epoch  uint64
	values map[K]V
}

// get returns the value that compute gave for a key in this epoch, calling it if there is none.
func (m *memo[K, V]) get(epoch uint64, key K, compute func() (V, error)) (V, error) {
	const capacity = 1024
	m.mutex.Lock()
	value, found := m.values[key]
	found = found && m.epoch == epoch
	m.mutex.Unlock()
	if found {
		return value, nil
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.values == nil || m.epoch != epoch || len(m.values) == capacity {
		m.epoch, m.values = epoch, map[K]V{}
	}
	m.values[key] = value
	return value, nil
}
