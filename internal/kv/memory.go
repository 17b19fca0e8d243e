package kv

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Memory is a Store that lasts as long as its process. Its zero value is empty.
type Memory struct {
	turns sync.Map // of channels that hold one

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

var errReadOnly = errors.New("the transaction is read-only")

func (t memoryTx) Get(key []byte) ([]byte, error) { return t.state[string(key)], nil }

func (t memoryTx) Scan(from, to []byte, visit func(key, value []byte) error) error {
	var keys []string
	for key := range t.state {
		if key >= string(from) && key < string(to) {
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
		return errReadOnly
	}
	t.state[string(key)] = slices.Clone(value)
	return nil
}

func (t memoryTx) Delete(key []byte) error {
	if !t.writable {
		return errReadOnly
	}
	delete(t.state, string(key))
	return nil
}

// Turn implements Store.
func (m *Memory) Turn(ctx context.Context, name string) (end func(), err error) {
	stored, _ := m.turns.LoadOrStore(name, make(chan struct{}, 1))
	select {
	case stored.(chan struct{}) <- struct{}{}:
		return func() { <-stored.(chan struct{}) }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
