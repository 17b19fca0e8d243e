package kv

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// Memory is a Store that lasts as long as its process. Its zero value is empty.
type Memory struct {
	locks sync.Map // of semaphores: Lock takes a semaphore's whole weight, and SharedLock takes 1

	mutex   sync.RWMutex
	state   map[string][]byte
	updates atomic.Uint64
}

// Revision implements Store.
func (m *Memory) Revision(context.Context) (uint64, error) { return m.updates.Load(), nil }

// View implements Store.
func (m *Memory) View(_ context.Context, fn func(Tx) error) error {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return fn(memoryTx{state: m.state})
}

// Update implements Store.
func (m *Memory) Update(_ context.Context, fn func(Tx) error) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	tx := memoryTx{state: map[string][]byte{}, writable: true}
	maps.Copy(tx.state, m.state)
	if err := fn(tx); err != nil {
		return err
	}
	m.state = tx.state
	m.updates.Add(1)
	return nil
}

type memoryTx struct {
	state    map[string][]byte
	writable bool
}

func (memoryTx) Format() int { return Format }

func (memoryTx) Now() time.Time { return time.Now() }

func (t memoryTx) Get(key []byte) ([]byte, error) { return t.state[string(key)], nil }

func (t memoryTx) Scan(from, to []byte, visit func(key, value []byte) error) error {
	var keys []string
	for key, value := range t.state {
		if value != nil && key >= string(from) && (to == nil || key < string(to)) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		if err := visit([]byte(key), t.state[key]); err != nil {
			return err
		}
	}
	return nil
}

func (t memoryTx) Put(key, value []byte) error {
	if !t.writable {
		return ErrReadOnly
	}
	t.state[string(key)] = slices.Clone(value) // nil stands for a deleted key
	return nil
}

func (t memoryTx) Delete(key []byte) error { return t.Put(key, nil) }

// Lock implements Store.
func (m *Memory) Lock(ctx context.Context, names ...string) (unlock func(), err error) {
	return LockEach(names, func(name string) (func(), error) { return m.take(ctx, name, math.MaxInt64) })
}

// SharedLock implements Store.
func (m *Memory) SharedLock(ctx context.Context, name string) (unlock func(), err error) {
	return m.take(ctx, name, 1)
}

func (m *Memory) take(ctx context.Context, name string, weight int64) (unlock func(), err error) {
	stored, _ := m.locks.LoadOrStore(name, semaphore.NewWeighted(math.MaxInt64))
	lock := stored.(*semaphore.Weighted)
	if !lock.TryAcquire(weight) { // only a wait heeds ctx, as with a file's lock
		if err := lock.Acquire(ctx, weight); err != nil {
			return nil, err
		}
	}
	return func() { lock.Release(weight) }, nil
}

// ForgetLock implements Store.
func (m *Memory) ForgetLock(name string) { m.locks.Delete(name) }

// Scrub implements Store.
func (m *Memory) Scrub(context.Context) error {
	m.updates.Add(1)
	return nil
}

// Verify implements Store.
func (m *Memory) Verify(context.Context) error { return nil }

// SetReserve implements Store.
func (m *Memory) SetReserve(bool) {}

// Close implements Store.
func (m *Memory) Close() {}
