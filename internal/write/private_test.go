package write_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/lease"
)

func TestAPrivateLakeOutlastsVacuumAndLeavesNoTrace(t *testing.T) {
	table := writetest.Keyed(t, 2)
	table.Do(write.Upsert{Inputs: csvRows(0, 2, 1, 1)})
	ctx, private, err := table.Lake.Private(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	entry := must(private.LeaseTables(ctx))[0]
	vacuum := func() {
		must(maintain.Vacuum(t.Context(), table.Lake, maintain.VacuumOptions{Retain: new(time.Duration), Grace: new(time.Duration)}))
	}
	table.Do(write.Overwrite{Inputs: csvRows(0, 1, 1, 2)})

	tree := read.NewTree(must(private.NewBranch(ctx)), nil)
	err = tree.Update(ctx, func(tx *meta.Tx) error {
		_, err := private.Fork(tx, entry, entry.Head)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	must(write.Upsert{Inputs: csvRows(2, 3, 1, 1)}.Run(ctx, must(tree.Table(ctx, "t")).Table, write.Options{}))
	vacuum()
	if got := writetest.Rows(t, tree, "t/latest"); !slices.Equal(got, writetest.Lines(0, 3, 1)) {
		t.Errorf("the fork has %v", got)
	}
	if _, err := tree.Rows(ctx, "t/v0"); !errors.Is(err, lake.ErrNotFound) {
		t.Errorf("a version that was vacuumed after the fork gives %v", err)
	}
	table.Expect("t/latest", writetest.Lines(0, 1, 2)...)

	before := must(table.Lake.ObjectNames(ctx, table.ID))
	kept := must(tree.Rows(ctx, "t/latest")).Files[1].Selections()[0].File.Object
	private.Close(func(object string) bool { return object == kept })
	if after := must(table.Lake.ObjectNames(t.Context(), table.ID)); len(after) != len(before)-1 || !slices.Contains(after, kept) {
		t.Errorf("of %v, closing leaves %v; want only the private index run gone", before, after)
	}
	if branches := must(meta.Query(t.Context(), table.Lake, (*meta.Tx).Branches)); len(branches) != 1 {
		t.Errorf("the real lake has the branches %v", branches)
	}
	if taken := must(table.Lake.Leases.Taken(t.Context(), nil, table.ID+lake.PrivateLease)); len(taken) > 0 {
		t.Error("the lease outlasts the private lake")
	}
}

// nextPrivateLake is a registry in which, whenever it has been read, a new private lake takes the place of the last.
type nextPrivateLake struct {
	lease.None
	reads int64
}

func (r *nextPrivateLake) Taken(context.Context, kv.Tx, string) (manifest.SpanSet, error) {
	r.reads++
	return manifest.SpanSet{manifest.SpanOf(r.reads)}, nil
}

func TestLaterPrivateLakesAreNotAwaited(t *testing.T) {
	table, registry := writetest.Keyed(t, 1), new(nextPrivateLake)
	table.Lake.Leases = registry
	if open := must(table.Lake.AwaitPrivateLakes(t.Context(), []string{table.ID})); len(open) > 0 || registry.reads != 2 {
		t.Errorf("after %d reads, %v are open", registry.reads, open)
	}
}
