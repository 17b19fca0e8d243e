package versions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// operation is one kind of write to the lake of faultsBase.
type operation struct {
	name  string
	keyed bool // it needs a key
	do    func(context.Context, *Lake, *Table, WriteOptions) (Result, error)
	ids   string // of the newest rows afterwards
}

func rowsOfIDs(ts int, ids ...int) []Input {
	var lines []string
	for _, id := range ids {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"p":%d,"ts":%d}`, id, id%2, ts))
	}
	return jsonInputs(strings.Join(lines, "\n"))
}

func hasID(ids ...int) func(row string) bool {
	return func(row string) bool {
		return slices.ContainsFunc(ids, func(id int) bool { return strings.HasPrefix(row, fmt.Sprintf(`{"id":%d,`, id)) })
	}
}

func forever() VacuumOptions { return VacuumOptions{Retain: new(time.Hour)} }
func atOnce() VacuumOptions  { return VacuumOptions{Retain: new(time.Duration(0))} }

// faultsBase has a table "t" with the ids 1 to 6 after a delete, and a tag. The next file in a partition starts an auto-compaction. "gone" has been dropped.
func faultsBase(t *testing.T, options CreateOptions, where inlining) *disk {
	d, ctx := newDisk(map[string]*simulatedObject{}, nil), t.Context()
	d.inlining = where
	lake := lakeOn(t, t.TempDir(), d)
	options.Schema, options.PartitionBy = must(schema.Parse("id int, p int, ts int")), []string{"p"}
	must(lake.Create(ctx, "gone", rowsOfIDs(1, 9), options))
	must(lake.Drop(ctx, "gone", DropOptions{}))
	must(lake.Create(ctx, "t", rowsOfIDs(1, 0, 1, 2, 3), options))
	table := must(lake.Table(ctx, "t"))
	must(table.Tag(ctx, "first", "0", TagOptions{}))
	must(table.Append(ctx, rowsOfIDs(1, 4, 5, 6), WriteOptions{}))
	must(deleteWhere(ctx, table, hasID(0)))
	return d
}

func lakeOn(t *testing.T, dir string, d *disk) *Lake {
	lake := must(OpenOrNew(dir))
	lake.engine().Store, lake.engine().DB = d, meta.New(&d.meta)
	if d.inlining != allFiles {
		lake.engine().UseFiles(d)
		// Rows go into the metadata only if its file is private enough.
		must(0, errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(dir, metaFile)), 0o700), os.WriteFile(filepath.Join(dir, metaFile), nil, 0o600)))
	}
	lake.engine().Inlining = d.inlining
	lake.engine().Sizes.GroupRows, lake.engine().AutoCompaction.Files = 3, 3
	t.Cleanup(func() { endListings(lake) })
	return lake
}

func updateWhere(test func(string) bool) write.Edit {
	return writetest.UpdateWhere(writetest.Where(test), 2, []byte{7, 0, 0, 0})
}

var operations = []operation{
	{"create", false, func(ctx context.Context, l *Lake, _ *Table, o WriteOptions) (Result, error) {
		return l.Create(ctx, "new", rowsOfIDs(1, 7, 8), CreateOptions{WriteOptions: o, Key: []string{"id"}})
	}, "123456"},
	{"append that auto-compacts", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return t.Append(ctx, rowsOfIDs(1, 7, 9), o)
	}, "12345679"},
	{"append with a new column", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		o.MergeSchema = true
		return t.Append(ctx, jsonInputs(`{"id":8,"p":2,"more":true}`), o)
	}, "1234568"},
	{"upsert", true, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		// Rows that repeat, move, are the same, are stale and are partial.
		return t.Upsert(ctx, append(rowsOfIDs(1, 8, 8, 2), jsonInputs(`{"id":1,"p":0,"ts":2}`, `{"id":0,"ts":0}`, `{"id":3,"ts":5}`)...), UpsertOptions{WriteOptions: o})
	}, "1234568"},
	{"delete by key", true, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return t.DeleteKeys(ctx, rowsOfIDs(2, 1, 9), DeleteOptions{WriteOptions: o})
	}, "23456"},
	{"overwrite", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return t.Overwrite(ctx, rowsOfIDs(1, 1, 7), OverwriteOptions{WriteOptions: o, Partitions: true})
	}, "12467"},
	{"overwrite by predicate", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return write.Overwrite{Inputs: engineInputs(rowsOfIDs(2, 4, 8)), Where: new(where(hasID(1, 4, 8)))}.Run(ctx, t.engine(), o.engine())
	}, "234568"},
	{"update", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return updateWhere(hasID(1, 4)).Run(ctx, t.engine(), o.engine())
	}, "123456"},
	{"delete by predicate", false, func(ctx context.Context, _ *Lake, t *Table, _ WriteOptions) (Result, error) {
		return deleteWhere(ctx, t, hasID(1, 2))
	}, "3456"},
	{"an engine's update and delete", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		change := strings.NewReplacer(`{"id":1,"p":1,"ts":1}`, `{"id":1,"p":0,"ts":2}`, `{"id":3,"p":1,"ts":1}`, "").Replace
		return writetest.EngineEdit{CopiesOnWrite: true, Change: change}.Run(ctx, t.engine(), o.engine())
	}, "12456"},
	{"conversion", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return t.Alter(ctx, alterations("type id=int8", "type ts=string"), o)
	}, "123456"},
	{"compact", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return t.Compact(ctx, CompactOptions{WriteOptions: o, SortBy: []string{"ts"}})
	}, "123456"},
	{"restore", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return t.Restore(ctx, "first", o)
	}, "0123"},
	{"tag", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return t.Tag(ctx, "first", "1", TagOptions{WriteOptions: o, Force: true})
	}, "123456"},
	{"untag", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return t.Untag(ctx, "first", o)
	}, "123456"},
	{"drop", false, func(ctx context.Context, l *Lake, _ *Table, o WriteOptions) (Result, error) {
		return l.Drop(ctx, "t", DropOptions{WriteOptions: o})
	}, ""},
	{"undrop", false, func(ctx context.Context, l *Lake, _ *Table, o WriteOptions) (Result, error) {
		return l.Undrop(ctx, "gone", UndropOptions{WriteOptions: o})
	}, "123456"},
	{"vacuum", false, func(ctx context.Context, _ *Lake, t *Table, _ WriteOptions) (Result, error) {
		_, err := t.Vacuum(ctx, atOnce())
		return Result{}, err
	}, "123456"},
	{"vacuum of a dropped table", false, func(ctx context.Context, l *Lake, t *Table, _ WriteOptions) (Result, error) {
		ctx, done := Reading(ctx)
		defer done()
		_, err := l.Rows(ctx, t.Name()+"/changes/..2") // so that only one table changes
		if err == nil {
			_, err = l.Vacuum(ctx, atOnce())
		}
		return Result{}, err
	}, "123456"},
	{"purge by key", true, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return t.PurgeKeys(ctx, rowsOfIDs(1, 0, 5), o)
	}, "12346"},
	{"purge by predicate", false, func(ctx context.Context, _ *Lake, t *Table, o WriteOptions) (Result, error) {
		return purgeWhere(ctx, t, where(hasID(0, 3)), o)
	}, "12456"},
}

// describeLake spells out all that a user can see of a lake, other than times.
func describeLake(t *testing.T, lake *Lake) (lines []string) {
	ctx, done := Reading(t.Context())
	defer done()
	for _, dropped := range must(lake.DroppedTables(ctx)) {
		lines = append(lines, "dropped "+dropped.Name)
	}
	for _, pattern := range []string{"*/v[0-9]*", "*/tags/*", "*/changes/*"} {
		for _, folder := range must(fs.Glob(lake.FS(ctx), pattern)) {
			lines = append(lines, folder)
			for row, err := range must(lake.Rows(ctx, folder)).JSON(ctx) {
				text, _, _ := strings.Cut(string(must(row, err)), `,"_commit_timestamp"`)
				lines = append(lines, folder+" "+text)
			}
		}
	}
	return sorted(lines)
}

// trial is one operation on copies of one lake.
type trial struct {
	*testing.T
	operation
	dir           string
	base          *disk
	describe      func(*testing.T, *Lake) []string
	before, after []string
}

func (r *trial) run(lake *Lake, d *disk, f fault, failAt int) error {
	table, _ := lake.Table(r.Context(), "t") // once it is dropped, it is not needed
	d.fault, d.steps, d.failAt = f, 0, failAt
	defer func() { d.fault = "" }()
	_, err := r.do(r.Context(), lake, table, WriteOptions{TxnID: "once"})
	return err
}

// expect checks that a lake is sound, and as it may be before or after the operation.
func (r *trial) expect(lake *Lake, when string, mayBeOld, mayBeNew bool) {
	r.Helper()
	if got := r.describe(r.T, lake); !(mayBeOld && slices.Equal(got, r.before) || mayBeNew && slices.Equal(got, r.after)) { //nolint:staticcheck // it reads best so
		r.Fatalf("after %s, the lake may be the old one (%t) or the new (%t), but has\n%s", when, mayBeOld, mayBeNew, strings.Join(got, "\n"))
	}
	expectSound(r.T, lake)
}

// recover repeats the operation, and frees what the failure has left.
func (r *trial) recover(lake *Lake, d *disk, when string) {
	r.Helper()
	if err := r.run(lake, d, "", 0); err != nil {
		r.Fatalf("after %s, a repeat gives %v", when, err)
	}
	d = d.crash(false)
	lake = lakeOn(r.T, r.dir, d)
	must(lake.Vacuum(r.Context(), forever()))
	if got, needed := r.describe(r.T, lake), expectSound(r.T, lake).Files; !slices.Equal(got, r.after) || needed != d.count() {
		r.Fatalf("after %s and a repeat, the lake needs %d of %d files, and has\n%s", when, needed, d.count(), strings.Join(got, "\n"))
	}
}

// crashAtEachStep also finds what the operation leaves.
func (r *trial) crashAtEachStep() {
	var crashed []*disk
	d := r.base.crash(false)
	lake := lakeOn(r.T, r.dir, d)
	r.before = r.describe(r.T, lake)
	d.afterChange = func() { crashed = append(crashed, d.crash(false), d.crash(true)) }
	must(0, r.run(lake, d, "", 0))
	r.after = r.describe(r.T, lake)
	var ids []string
	if table, err := lake.Table(r.Context(), "t"); err == nil {
		for _, row := range readRows(r.T, table.Lake(), "t") {
			ids = append(ids, row[len(`{"id":`):][:1])
		}
		endListings(lake)
	}
	if strings.Join(sorted(ids), "") != r.ids || slices.Equal(r.before, r.after) {
		r.Fatalf("the operation leaves\n%s", strings.Join(r.after, "\n"))
	}
	r.expect(lakeOn(r.T, r.dir, d.crash(false)), "success and a crash", false, true)
	seen := map[uint64]bool{}
	for i, d := range crashed {
		if i%inFullOrShort(1, 7) != 0 || seen[d.state()] {
			continue
		}
		seen[d.state()] = true
		lake, when := lakeOn(r.T, r.dir, d), fmt.Sprint("crash ", i)
		r.expect(lake, when, true, true)
		r.recover(lake, d, when)
	}
}

func (r *trial) failEachStep(f fault) {
	for failAt := 1; ; failAt++ {
		d := r.base.crash(false)
		lake, when := lakeOn(r.T, r.dir, d), fmt.Sprint(f, " at step ", failAt)
		err := r.run(lake, d, f, failAt)
		if d.steps < failAt {
			if err != nil || failAt == 1 {
				r.Fatalf("with no failure in %d steps, the operation gives %v", d.steps, err)
			}
			return
		}
		if err != nil && d.state() == r.base.state() {
			continue
		}
		isUnknown := errors.Is(err, ErrOutcomeUnknown)
		when += fmt.Sprintf(" (%v)", err)
		r.expect(lake, when, err != nil, err == nil || isUnknown)
		if f == doubt || err == nil {
			r.expect(lakeOn(r.T, r.dir, d.crash(true)), when+" and a crash", err != nil, true)
		}
		if err != nil && !isUnknown && f != oneError && d.count() != r.base.count() {
			r.Fatalf("after %s, there are %d files, not %d", when, d.count(), r.base.count())
		}
		r.recover(lake, d, when)
	}
}

func (r *trial) crashAndFail() {
	r.crashAtEachStep()
	for _, f := range inFullOrShort([]fault{oneError, fullDisk, doubt}, nil) {
		r.failEachStep(f)
	}
}

func TestEveryStepOfEveryOperationFails(t *testing.T) {
	key := []string{"id"}
	onRead := CreateOptions{Key: key, Precombine: []string{"ts"}}
	for kind, table := range map[string]struct {
		options CreateOptions
		where   inlining
	}{
		"no key": {where: allFiles}, "on read": {onRead, allFiles}, "on write": {CreateOptions{Key: key, Precombine: []string{"ts"}, Merge: MergeOnWrite}, allFiles},
		"inline": {onRead, tinyInlining},
	} {
		base := faultsBase(t, table.options, table.where)
		if isInline := len(base.inlineObjects()) > 0; isInline != (table.where != allFiles) {
			t.Fatalf("%s: the lake has %d inline objects", kind, len(base.inlineObjects()))
		}
		for _, op := range operations {
			if op.keyed && table.options.Key == nil || testing.Short() && kind != "on read" {
				continue
			}
			t.Run(kind+"/"+op.name, func(t *testing.T) {
				t.Parallel()
				r := trial{T: t, operation: op, dir: t.TempDir(), base: base, describe: describeLake}
				r.crashAndFail()
			})
		}
	}
}
