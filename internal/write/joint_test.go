package write_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
)

// twoTables returns the tables t and u of one lake. Each has the one row that writetest.Keyed gives it.
func twoTables(t *testing.T) (a, b *writetest.Table) {
	a = writetest.Keyed(t, 1)
	must(write.Create{Inputs: csvRows(0, 1, 1, 0), Key: []string{"id"}}.Run(t.Context(), a.Lake, "u", write.Options{}))
	other := *a
	other.Table = must(a.Lake.Table(t.Context(), "u"))
	return a, &other
}

func entryOf(t *testing.T, table *lake.Table) meta.Table {
	return must(meta.Query(t.Context(), table.Lake, table.Entry))
}

// restoreBoth restores tables to v0 in a joint commit.
func restoreBoth(t *testing.T, options write.Options, check func(*meta.Tx) error, tables ...*writetest.Table) (write.JointResult, error) {
	j := write.NewJoint(tables[0].Lake, lake.OpRestore, options)
	return j.Run(t.Context(), func(ctx context.Context) (write.JointResult, error) {
		if err := j.Lock(ctx, tables[0].ID, tables[1].ID); err != nil {
			return write.JointResult{}, err
		}
		for _, table := range tables {
			must(restore.Restore{Version: "0"}.RunIn(ctx, j.NewTxn(table.Table)))
		}
		return j.Commit(ctx, check, nil)
	})
}

func TestJointCommitIsAllOrNone(t *testing.T) {
	a, b := twoTables(t)
	a.Do(write.Upsert{Inputs: csvRows(0, 2, 1, 1)})
	b.Do(write.Upsert{Inputs: csvRows(0, 3, 1, 1)})
	objects := must(a.Lake.ObjectNames(t.Context(), a.ID))

	refusal := errors.New("refused")
	if _, err := restoreBoth(t, write.Options{}, func(*meta.Tx) error { return refusal }, a, b); !errors.Is(err, refusal) {
		t.Fatalf("got %v", err)
	}
	if dry := must(restoreBoth(t, write.Options{DryRun: true}, nil, a, b)); dry.Tables[1].Deleted != 2 || !dry.DryRun {
		t.Errorf("the dry run gives %+v", dry)
	}
	if left := must(a.Lake.ObjectNames(t.Context(), a.ID)); entryOf(t, a.Table).Head != 1 || entryOf(t, b.Table).Head != 1 || !slices.Equal(left, objects) {
		t.Fatalf("a refused commit or a dry run has left a trace: %v", left)
	}

	r := must(restoreBoth(t, write.Options{}, nil, b, a))
	for i, name := range []string{"t", "u"} {
		if got := r.Tables[i]; got.Table != name || got.Version != 2 || got.Time != r.Time {
			t.Errorf("at %s, %s has %+v", r.Time, name, got)
		}
		if rows := writetest.Rows(t, a.Tree, name+"/latest"); !slices.Equal(rows, writetest.Lines(0, 1, 0)) {
			t.Errorf("%s has %v", name, rows)
		}
	}
}

func TestJointCommitRepeatsUntilAllOfItIsUndone(t *testing.T) {
	a, b := twoTables(t)
	a.Do(write.Upsert{Inputs: csvRows(0, 2, 1, 1)})
	b.Do(write.Upsert{Inputs: csvRows(0, 3, 1, 1)})
	options := write.Options{TxnID: "job"}
	first := must(restoreBoth(t, options, nil, a, b))
	a.Do(restore.Restore{Version: "1"})
	if again := must(restoreBoth(t, options, nil, a, b)); !again.Repeated || again.Time != first.Time || again.Tables[1].Deleted != 2 {
		t.Errorf("with one table undone, it gives %+v", again)
	}
	b.Do(restore.Restore{Version: "1"})
	if again := must(restoreBoth(t, options, nil, a, b)); again.Repeated || again.Tables[0].Version != 4 {
		t.Errorf("with both undone, it gives %+v", again)
	}
}

func TestJointCommitMovesAllNamesAtOnce(t *testing.T) {
	a, b := twoTables(t)
	run := func(steps func(context.Context, *write.Joint)) error {
		j := write.NewJoint(a.Lake, lake.OpCreate, write.Options{})
		_, err := j.Run(t.Context(), func(ctx context.Context) (write.JointResult, error) {
			steps(ctx, j)
			return j.Commit(ctx, nil, nil)
		})
		return err
	}
	if err := run(func(_ context.Context, j *write.Joint) { j.Rename(entryOf(t, a.Table), "u") }); !errors.Is(err, lake.ErrExists) {
		t.Errorf("taking a name that is in use gives %v", err)
	}
	fresh := a.Lake.NewTable("t")
	err := run(func(ctx context.Context, j *write.Joint) {
		j.Rename(entryOf(t, a.Table), "u")
		j.Drop(entryOf(t, b.Table))
		must(write.Create{Inputs: csvRows(5, 6, 1, 0)}.RunIn(ctx, j.NewCreateTxn(fresh, 0, nil)))
	})
	if err != nil || must(a.Lake.Table(t.Context(), "u")).ID != a.ID || must(a.Lake.Table(t.Context(), "t")).ID != fresh.ID {
		t.Fatalf("the names have not moved: %v", err)
	}
	if dropped := must(a.Lake.DroppedTables(t.Context())); len(dropped) != 1 || dropped[0].ID != b.ID {
		t.Errorf("the dropped tables are %+v", dropped)
	}
}
