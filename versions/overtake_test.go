package versions

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"lakefs-mount/internal/storage"
)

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
	lake.engine().Store = &overtakingStore{Store: lake.engine().Store, actions: actions}
}

func TestACommitDuringStaging(t *testing.T) {
	table := newTable(t, newLake(t), "id int, p int", "p")
	must(table.Append(t.Context(), jsonInputs(oldRow), WriteOptions{}))
	interfere := func(row string) {
		overtake(table.Lake(), func() { must(table.Append(t.Context(), jsonInputs(row), WriteOptions{})) })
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
