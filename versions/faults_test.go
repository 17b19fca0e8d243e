package versions

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"syscall"
	"testing"

	"lakefs-mount/internal/kv"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// faultyStore fails one step, and knows which objects would survive a crash.
type faultyStore struct {
	storage.Store
	mutex              sync.Mutex
	steps, failAt      int
	committed, durable map[string]bool
}

func (s *faultyStore) step(succeed func()) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.steps++; s.steps == s.failAt {
		return syscall.ENOSPC
	}
	succeed()
	return nil
}

func (s *faultyStore) Create(ctx context.Context, name string) (storage.Writer, error) {
	if err := s.step(func() {}); err != nil {
		return nil, err
	}
	w, err := s.Store.Create(ctx, name)
	return &faultyWriter{w, s, name}, err
}

func (s *faultyStore) Sync(_ context.Context, folder string) error {
	return s.step(func() {
		for name := range s.committed {
			s.durable[name] = s.durable[name] || path.Dir(name) == folder
		}
	})
}

type faultyWriter struct {
	storage.Writer
	store *faultyStore
	name  string
}

func (w *faultyWriter) Write(data []byte) (int, error) {
	if err := w.store.step(func() {}); err != nil {
		n, _ := w.Writer.Write(data[:len(data)/2])
		return n, err
	}
	return w.Writer.Write(data)
}

func (w *faultyWriter) Commit() error {
	w.Abort()
	return w.store.step(func() { w.store.committed[w.name] = true })
}

// faultyMeta lets a test act in the place of an Update.
type faultyMeta struct {
	kv.Memory
	update func(proceed func() error) error
}

func (m *faultyMeta) Update(ctx context.Context, fn func(kv.Tx) error) error {
	proceed := func() error { return m.Memory.Update(ctx, fn) }
	if m.update == nil {
		return proceed()
	}
	return m.update(proceed)
}

func newFaultyTable(t *testing.T) (*Table, *faultyStore, *faultyMeta) {
	lake, db := newLake(t), new(faultyMeta)
	store := &faultyStore{Store: lake.store, committed: map[string]bool{}, durable: map[string]bool{}}
	lake.store, lake.db, lake.sizes = store, meta.New(db), tinySizes
	table := newTable(t, lake, "id int, p int", "p")
	must(table.Append(t.Context(), jsonInputs(oldRow), WriteOptions{}))
	return table, store, db
}

const oldRow = `{"id":-1,"p":0}`

func newRows() (rows []string) {
	for id := range 10 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"p":%d}`, id, id%2))
	}
	return rows
}

func TestAFailureAtAnyStepChangesNothing(t *testing.T) {
	table, store, db := newFaultyTable(t)
	objects := func() []string { return must(store.List(t.Context(), table.id)) }
	before := objects()
	db.update = func(proceed func() error) error {
		for _, name := range objects() {
			if !store.durable[name] {
				t.Errorf("%s would not survive a crash after the commit", name)
			}
		}
		if err := store.step(func() {}); err != nil {
			return err
		}
		return proceed()
	}
	for store.failAt = 1; ; store.failAt++ {
		store.steps = 0
		_, err := table.Overwrite(t.Context(), jsonInputs(newRows()...), OverwriteOptions{})
		if store.steps < store.failAt && err == nil {
			break
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("a failure at step %d gives %v", store.failAt, err)
		}
		if rows := readRows(t, table.lake, "t"); !slices.Equal(rows, []string{oldRow}) || !slices.Equal(objects(), before) {
			t.Fatalf("a failure at step %d leaves the rows %s in %q", store.failAt, rows, objects())
		}
	}
	if rows := sorted(readRows(t, table.lake, "t")); !slices.Equal(rows, newRows()) || store.failAt < 10 {
		t.Errorf("after %d steps, the table holds %s", store.failAt, rows)
	}
}

func TestACommitInDoubt(t *testing.T) {
	table, store, db := newFaultyTable(t)
	options := WriteOptions{TxnID: "once"}

	db.update = func(func() error) error { return kv.ErrInDoubt }
	if _, err := table.Append(t.Context(), jsonInputs(newRows()...), options); err == nil || errors.Is(err, ErrOutcomeUnknown) {
		t.Errorf("a commit that did not land gives %v", err)
	}
	if objects := must(store.List(t.Context(), table.id)); len(objects) != 1 {
		t.Errorf("it leaves %q", objects)
	}

	db.update = func(proceed func() error) error { return errors.Join(proceed(), kv.ErrInDoubt) }
	if _, err := table.Append(t.Context(), jsonInputs(newRows()...), options); !errors.Is(err, ErrOutcomeUnknown) {
		t.Errorf("a commit that shows but may not be durable gives %v", err)
	}
	if result := must(table.Append(t.Context(), jsonInputs(newRows()...), options)); !result.Repeated {
		t.Errorf("its retry gives %+v", result)
	}
	if rows := sorted(readRows(t, table.lake, "t")); !slices.Equal(rows, append([]string{oldRow}, newRows()...)) {
		t.Errorf("the table holds %s", rows)
	}
}

func TestACommitDuringStaging(t *testing.T) {
	table, _, db := newFaultyTable(t)
	interfere := func(row string) {
		db.update = func(proceed func() error) error {
			db.update = nil
			must(table.Append(t.Context(), jsonInputs(row), WriteOptions{}))
			return proceed()
		}
	}

	interfere(`{"p":1}`)
	if _, err := table.Append(t.Context(), jsonInputs(oldRow), WriteOptions{IfVersion: new(int64(1))}); !errors.Is(err, ErrNotNewest) {
		t.Errorf("a write that was overtaken gives %v", err)
	}

	interfere(`{"id":5}`)
	result := must(table.Overwrite(t.Context(), jsonInputs(oldRow), OverwriteOptions{}))
	fields := must(table.Info(t.Context())).Schema.Fields
	if result.Version != 4 || result.Deleted != 3 || !fields[0].Masked || !fields[1].Masked {
		t.Errorf("an overwrite that was overtaken gives %+v and %+v", result, fields)
	}
}
