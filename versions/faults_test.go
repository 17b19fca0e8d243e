package versions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"lakefs-mount/internal/kv"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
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

func newFaultyTable(t *testing.T, options CreateOptions) (*Table, *faultyStore, *faultyMeta) {
	lake, db := newLake(t), new(faultyMeta)
	store := &faultyStore{Store: lake.store, committed: map[string]bool{}, durable: map[string]bool{}}
	lake.store, lake.db, lake.format, lake.sizes = store, meta.New(db), formatVersion, tinySizes
	options.Schema, options.PartitionBy = must(schema.Parse("id int, p int")), []string{"p"}
	must(lake.Create(t.Context(), "t", nil, options))
	table := must(lake.Table(t.Context(), "t"))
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

func TestAFailureAtAnyStepOfAnOverwrite(t *testing.T) {
	table, store, db := newFaultyTable(t, CreateOptions{})
	failEachStep(t, table, store, db, newRows(), func() (Result, error) {
		return table.Overwrite(t.Context(), jsonInputs(newRows()...), OverwriteOptions{})
	})
}

// The upsert has rows that repeat, move, are the same and are partial, and its commit merges the index.
func TestAFailureAtAnyStepOfAnUpsert(t *testing.T) {
	t.Parallel()
	for _, merge := range []Merge{MergeOnRead, MergeOnWrite} {
		table, store, db := newFaultyTable(t, CreateOptions{Key: []string{"id"}, Merge: merge})
		must(table.Append(t.Context(), jsonInputs(`{"id":0,"p":0}`, `{"id":1,"p":0}`), WriteOptions{}))
		must(table.Append(t.Context(), jsonInputs(`{"id":3,"p":0}`), WriteOptions{}))
		rows := slices.Concat([]string{`{"id":2,"p":1}`}, newRows(), []string{`{"id":9}`})
		failEachStep(t, table, store, db, append(newRows(), oldRow), func() (Result, error) {
			return table.Upsert(t.Context(), jsonInputs(rows...), UpsertOptions{})
		})
		if result := must(table.Upsert(t.Context(), jsonInputs(rows...), UpsertOptions{})); !result.Unchanged {
			t.Errorf("the same upsert again gives %+v", result)
		}
	}
}

// failEachStep expects a write to change nothing until it succeeds, and then to give some rows.
func failEachStep(t *testing.T, table *Table, store *faultyStore, db *faultyMeta, want []string, write func() (Result, error)) {
	objects := func() []string { return must(store.List(t.Context(), table.id)) }
	before, old := objects(), readRows(t, table.lake, "t")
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
		_, err := write()
		if store.steps < store.failAt && err == nil {
			break
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("a failure at step %d gives %v", store.failAt, err)
		}
		if rows := readRows(t, table.lake, "t"); !slices.Equal(rows, old) || !slices.Equal(objects(), before) {
			t.Fatalf("a failure at step %d leaves the rows %s in %q", store.failAt, rows, objects())
		}
	}
	if rows := sorted(readRows(t, table.lake, "t")); !slices.Equal(rows, sorted(want)) || store.failAt < 10 {
		t.Errorf("after %d steps, the table holds %s", store.failAt, rows)
	}
	store.failAt, db.update = 0, nil
}

func TestACommitInDoubt(t *testing.T) {
	table, store, db := newFaultyTable(t, CreateOptions{})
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

// overtakingStore runs the next of some actions whenever an object is made, unless by one of them.
type overtakingStore struct {
	storage.Store
	actions []func()
	acting  atomic.Bool
}

func (s *overtakingStore) Create(ctx context.Context, name string) (storage.Writer, error) {
	if s.acting.CompareAndSwap(false, true) {
		if len(s.actions) > 0 {
			s.actions[0]()
			s.actions = s.actions[1:]
		}
		s.acting.Store(false)
	}
	return s.Store.Create(ctx, name)
}

// overtake makes each action happen while a write is being staged, as it starts a file.
func overtake(lake *Lake, actions ...func()) {
	lake.store = &overtakingStore{Store: lake.store, actions: actions}
}

func TestACommitDuringStaging(t *testing.T) {
	table, _, _ := newFaultyTable(t, CreateOptions{})
	interfere := func(row string) {
		overtake(table.lake, func() { must(table.Append(t.Context(), jsonInputs(row), WriteOptions{})) })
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

func TestDamageIsNotMergedOrTakenForAMissingKey(t *testing.T) {
	for _, extension := range []string{".parquet", ".bitmaps", ".index"} {
		lake := newLake(t)
		must(lake.Create(t.Context(), "t", jsonInputs(newRows()...), CreateOptions{Key: []string{"id"}, Merge: MergeOnWrite}))
		table := must(lake.Table(t.Context(), "t"))
		must(table.DeleteKeys(t.Context(), jsonInputs(`{"id":0}`), DeleteOptions{}))
		for _, name := range must(filepath.Glob(filepath.Join(lake.dir, dataFolder, "*", "*"+extension))) {
			data := must(os.ReadFile(name))
			for i := 10; i < min(len(data), 60); i++ {
				data[i] ^= 1
			}
			if err := os.WriteFile(name, data, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := table.Upsert(t.Context(), jsonInputs(`{"id":1,"p":7}`), UpsertOptions{}); err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Errorf("with damaged %s, an upsert gives %v", extension, err)
		}
		name := must(fs.Glob(lake.FS(t.Context()), "t/changes/1/*"))[0]
		if _, err := fs.ReadFile(lake.FS(t.Context()), name); extension != ".index" && (err == nil || !strings.Contains(err.Error(), "checksum")) {
			t.Errorf("with damaged %s, reading changes gives %v", extension, err)
		}
	}
}
