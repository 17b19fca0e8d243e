package versions

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"lakefs-mount/internal/sql/transaction"
	"lakefs-mount/internal/write"
	"lakefs-mount/schema"
)

// branchFaultsBase has the tables "t" with a key, "u" without, and "old". Its branch "b" has changed "t" and "u", dropped "old" and
// created "new". Main has changed "t" and "u" too. The branch "deleted" has a file of its own.
func branchFaultsBase(t *testing.T, where inlining) *disk {
	d, ctx := newDisk(map[string]*simulatedObject{}, nil), t.Context()
	d.inlining = where
	lake := lakeOn(t, t.TempDir(), d)
	options := CreateOptions{Schema: must(schema.Parse("id int, p int, ts int"))}
	must(lake.Create(ctx, "old", nil, options))
	must(lake.Create(ctx, "u", rowsOfIDs(1, 1, 2, 3), options))
	options.Key = []string{"id"}
	must(lake.Create(ctx, "t", rowsOfIDs(1, 1, 2, 3), options))
	must(lake.Tag(ctx, "first", "latest", TagOptions{}))
	on := func(name string) *Lake {
		must(lake.CreateBranch(ctx, name, BranchOptions{}))
		return must(lake.Branch(ctx, name))
	}
	b, deleted := on("b"), on("deleted")
	must(must(deleted.Table(ctx, "u")).Append(ctx, rowsOfIDs(1, 9), WriteOptions{}))
	must(lake.DeleteBranch(ctx, "deleted", true))
	must(b.Drop(ctx, "old", DropOptions{}))
	must(b.Create(ctx, "new", rowsOfIDs(1, 7), CreateOptions{}))
	for _, name := range []string{"t", "u"} {
		source := must(b.Table(ctx, name))
		must(updateWhere(hasID(1)).Run(ctx, source.engine(), write.Options{}))
		must(source.Append(ctx, rowsOfIDs(1, 4), WriteOptions{}))
		must(deleteWhere(ctx, must(lake.Table(ctx, name)), hasID(2)))
	}
	return d
}

// unlessDone takes an error for success if it says that an operation without a transaction id has been done before. Such
// an error does not say that the earlier change is durable.
func unlessDone(ctx context.Context, l *Lake, err, done error) (Result, error) {
	if errors.Is(err, done) {
		err = l.Settle(ctx)
	}
	return Result{}, err
}

var branchOperations = []operation{
	{name: "merge", ids: "134", do: func(ctx context.Context, l *Lake, _ *Table, o WriteOptions) (Result, error) {
		_, err := l.Merge(ctx, "b", MergeOptions{WriteOptions: o})
		return Result{}, err
	}},
	{name: "branch", ids: "13", do: func(ctx context.Context, l *Lake, _ *Table, _ WriteOptions) (Result, error) {
		_, err := l.CreateBranch(ctx, "c", BranchOptions{From: "first"})
		return unlessDone(ctx, l, err, ErrExists)
	}},
	{name: "delete a branch", ids: "13", do: func(ctx context.Context, l *Lake, _ *Table, _ WriteOptions) (Result, error) {
		_, err := l.DeleteBranch(ctx, "b", true)
		return unlessDone(ctx, l, err, ErrNotFound)
	}},
	{name: "clone", ids: "13", do: func(ctx context.Context, l *Lake, t *Table, o WriteOptions) (Result, error) {
		return l.Clone(ctx, "copy", t, "first", o)
	}},
	{name: "restore the lake", ids: "123", do: func(ctx context.Context, l *Lake, _ *Table, o WriteOptions) (Result, error) {
		_, err := l.Restore(ctx, "first", o)
		return Result{}, err
	}},
	{name: "vacuum", ids: "13", do: func(ctx context.Context, l *Lake, _ *Table, _ WriteOptions) (Result, error) {
		_, err := l.Vacuum(ctx, atOnce())
		return Result{}, err
	}},
	{name: "transaction", ids: "135", do: commitTransaction},
}

// commitTransaction does what SQL does between BEGIN and COMMIT, with an insert into two tables and a drop.
func commitTransaction(ctx context.Context, l *Lake, _ *Table, o WriteOptions) (Result, error) {
	tx, err := transaction.Begin(ctx, l.engine(), false)
	if err != nil {
		return Result{}, err
	}
	defer tx.Close()
	ctx, done := tx.Context(ctx)
	defer done()
	if first, err := tx.Repeated(ctx, o.engine()); first != nil || err != nil {
		return Result{}, err
	}
	inside := (*Lake)(tx.Tree.Handle())
	if err := tx.Use(ctx, transaction.Read, "t", "u", "old"); err != nil {
		return Result{}, err
	}
	for _, name := range []string{"t", "u"} {
		table, err := inside.Table(ctx, name)
		if err == nil {
			_, err = table.Append(ctx, rowsOfIDs(1, 5), WriteOptions{})
		}
		if err != nil {
			return Result{}, err
		}
	}
	if _, err = inside.Drop(ctx, "old", DropOptions{}); err == nil {
		_, err = tx.Commit(ctx, o.engine())
	}
	return Result{}, err
}

// describeBranches spells out the branches, and the newest version of each of their tables.
func describeBranches(t *testing.T, lake *Lake) (lines []string) {
	ctx, done := Reading(t.Context())
	defer done()
	for _, info := range must(lake.DeletedBranches(ctx)) {
		lines = append(lines, "deleted "+info.Name)
	}
	for _, info := range must(lake.Branches(ctx)) {
		lines = append(lines, fmt.Sprint(info.Name, " has unmerged commits: ", info.Unmerged))
		b := must(lake.Branch(ctx, info.Name))
		for _, table := range must(b.Tables(ctx)) {
			for row, err := range must(b.Rows(ctx, table.Name)).JSON(ctx) {
				lines = append(lines, fmt.Sprintf("%s/%s %s", info.Name, table.Name, must(row, err)))
			}
			lines = append(lines, fmt.Sprintf("%s/%s is at v%d", info.Name, table.Name, table.Version))
		}
	}
	return sorted(lines)
}

func TestAnOperationOnSeveralTablesReachesAllOrNone(t *testing.T) {
	for kind, where := range map[string]inlining{"files": allFiles, "inline": tinyInlining} {
		base := branchFaultsBase(t, where)
		for _, op := range branchOperations {
			if kind == "inline" && (op.name != "merge" || testing.Short()) {
				continue
			}
			t.Run(kind+"/"+op.name, func(t *testing.T) {
				t.Parallel()
				r := trial{T: t, operation: op, dir: t.TempDir(), base: base, describe: describeBranches}
				if kind == "inline" || op.name == "vacuum" { // these take hundreds of steps, which the tests of one table fail
					r.crashAtEachStep()
				} else {
					r.crashAndFail()
				}
			})
		}
	}
}
