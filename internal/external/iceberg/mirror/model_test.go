package mirror_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

var modelSeeds, modelSteps = flag.Int("model.seeds", 4, "random histories"), flag.Int("model.steps", 30, "writes in each history")

// retypings has, for some columns, the types that they may be altered between. The first is the type at the start.
var retypings = map[string][]string{
	"p": {"int16", "int32", "int64", "string", "decimal(12,2)", "uint8"},
	"n": {"int32", "int64", "int8", "uint32", "uint64", "float64", "decimal(9,0)", "decimal(20,0)", "decimal(22,2)", "string"},
	"f": {"float32", "float64", "float16"},
}

// history makes random writes to a table and its relatives.
type history struct {
	*testing.T
	*rand.Rand
	tree    *read.Tree // on the branch that is written to
	name    string
	isKeyed bool
	mirror  *mirror.Mirror
	checked map[string]bool // the manifest lists
	lastID  int
	count   int // of the names that have been made up
}

func pick[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }

func (h *history) table() *lake.Table { return must(h.tree.Lake.Table(h.Context(), h.name)) }

func (h *history) info() (info lake.Info) {
	must(0, h.table().View(h.Context(), func(tx *meta.Tx, entry meta.Table) (err error) {
		info, err = lake.Describe(tx, entry)
		return err
	}))
	return info
}

func (h *history) newName(prefix string) string {
	h.count++
	return fmt.Sprint(prefix, h.count)
}

func (h *history) value(f schema.Field) any {
	switch kind := f.Type.Kind; {
	case f.Name == "p" && h.IntN(9) > 0:
		return h.IntN(2)
	case f.Name == "p", !f.Required && h.IntN(5) == 0, f.Untyped && h.IntN(20) > 0:
		return nil
	case kind == schema.Struct:
		return h.row(f.Type.Fields)
	case kind == schema.List:
		return []any{h.value(f.Type.Fields[0]), h.value(f.Type.Fields[0])}[:h.IntN(3)]
	case kind.IsFloat() && f.Name == "f":
		return pick[any](h, json.Number("-0.0"), 0, 1.5, -2, 7, 8, "NaN")
	case kind == schema.Timestamp:
		return fmt.Sprintf("2024-01-0%dT00:00:00.12Z", 1+h.IntN(9))
	case kind == schema.Duration:
		return fmt.Sprintf("%ds", h.IntN(50))
	case f.Name == "long":
		return strings.Repeat(pick(h, "é", "z"), 50) + fmt.Sprint(h.IntN(9))
	}
	return h.IntN(100)
}

func (h *history) row(fields []schema.Field) map[string]any {
	row := map[string]any{}
	for _, f := range fields {
		row[f.Name] = h.value(f)
	}
	return row
}

// rows returns some rows, whose ids are new or may be old.
func (h *history) rows(count int, areNew bool) []input.Input {
	var text []byte
	fields, taken := h.info().Schema.Fields, map[int]bool{}
	for range count {
		row, id := h.row(fields), h.IntN(h.lastID+1)
		if areNew || taken[id] {
			h.lastID++
			id = h.lastID
		}
		row["id"], taken[id] = id, true
		text = append(append(text, must(json.Marshal(row))...), '\n')
	}
	return writetest.JSON(string(text))
}

func (h *history) someRows(share uint64) func(row string) bool {
	seed := h.Uint64()
	return func(row string) bool { return xxh3.HashStringSeed(row, seed)%share == 0 }
}

// do runs an operation. It may be refused, as when a value does not fit a new type.
func (h *history) do(op writetest.Operation) {
	result, err := op.Run(h.Context(), h.table(), write.Options{})
	h.Logf("%s %T: v%d %v %v", h.tree.Address()[len(h.tree.Dir):], op, result.Version, result.Altered, err)
	if errors.Is(err, lake.ErrDamaged) {
		h.Fatal(err)
	}
}

func (h *history) alteration() string {
	fields := h.info().Schema.Fields
	switch column, other := pick(h, "p", "n", "n", "f"), pick(h, fields...).Name; h.IntN(10) {
	case 0, 1, 2, 3:
		return fmt.Sprintf("type %s=%s", column, pick(h, retypings[column]...))
	case 4, 5:
		return fmt.Sprintf("add %s %s", h.newName(pick(h, "c", "c", "s.c")),
			pick(h, "int32", "uint16", "json", "duration(s)", "timestamp(ns, Europe/Paris)", "timestamp(ms, UTC)", "list<uint32>"))
	case 6:
		return "drop " + pick(h, other, "s.a")
	case 7:
		if other != "id" && retypings[other] == nil {
			return fmt.Sprintf("rename %s=%s", other, h.newName("r"))
		}
	case 8:
		return "type " + pick(h, "id=int64", "s.a=int64", "s.a=uint8")
	}
	return "set merge=" + pick(h, "on-write", "on-read")
}

func (h *history) step() {
	ctx, version := h.Context(), fmt.Sprint(max(h.info().Version-int64(h.IntN(6)), 0))
	switch n := h.IntN(40); {
	case n < 12:
		h.do(write.Append{Inputs: h.rows(1+h.IntN(12), true)})
	case n < 18 && h.isKeyed:
		h.do(write.Upsert{Inputs: h.rows(1+h.IntN(6), false)})
	case n < 22:
		h.do(writetest.DeleteWhere(h.someRows(pick[uint64](h, 2, 9))))
	case n < 29:
		h.do(writetest.Alteration(h.alteration()))
	case n < 30:
		h.do(write.Overwrite{Inputs: h.rows(4, false), Partitions: len(h.info().PartitionBy) > 0})
	case n < 31:
		h.do(maintain.Compact{})
	case n < 33:
		h.do(restore.Restore{Version: version})
	case n < 34:
		h.do(write.Tag{Name: pick(h, "a", "b", "main"), Version: version, Force: true})
	case n < 35:
		h.vacuum(version)
	case n < 36:
		id := fmt.Sprintf(`"id":%d,`, h.IntN(h.lastID+1))
		h.do(purge.Purge{Where: new(writetest.Where(func(row string) bool { return strings.Contains(row, id) }))})
	case n < 37:
		name := h.newName("clone")
		must(write.Clone{From: h.table(), Version: lake.Latest}.Run(ctx, h.tree.Lake, name, write.Options{}))
		h.name = name
	case h.tree.Branch == "" || h.IntN(4) == 0:
		name := h.newName("branch")
		must(branch.Create{Name: name}.Run(ctx, h.tree.Lake))
		h.do(writetest.DeleteWhere(h.someRows(9))) // which the fork must not see
		h.tree = h.tree.On(name)
	default:
		source := h.tree.Branch
		h.tree = h.tree.On("")
		_, err := merge.Merge{Source: source, Prefer: threeway.Source}.Run(ctx, h.tree.Lake, write.Options{})
		if h.Logf("merge: %v", err); err != nil {
			h.tree = h.tree.On(source)
		}
	}
}

// vacuum removes the versions before one, apart from some that an engine is reading.
func (h *history) vacuum(version string) {
	ctx, done := lake.Reading(h.Context())
	defer done()
	var reader *engine
	if h.IntN(2) == 0 {
		reader = newEngine(h.T, h.tree.Lake, must(h.mirror.Load(ctx, h.table())))
	}
	h.tree.TimedLeases.Release()
	since := must(meta.Query(ctx, h.tree, func(tx *meta.Tx) (meta.Commit, error) {
		return tx.Commit(must(h.table().Entry(tx)), must(strconv.ParseInt(version, 10, 64)))
	}))
	vacuum(h.T, h.table(), time.Since(lake.TimeOf(since.Time)))
	h.Logf("vacuum from v%s", version)
	for i := 0; reader != nil && i < len(reader.Snapshots); i++ {
		reader.scan(&reader.Snapshots[i])
	}
	clear(h.checked)
}

func vacuum(t *testing.T, table *lake.Table, retain time.Duration) {
	must(maintain.Vacuum(t.Context(), table.Lake.On(""), maintain.VacuumOptions{Retain: &retain}))
}

// check loads the table, and reads each snapshot that is new.
func (h *history) check() {
	if h.IntN(3) == 0 { // as in a fresh process
		h.mirror = mirror.New(h.tree)
	}
	loaded := must(h.mirror.Load(h.Context(), h.table()))
	e := newEngine(h.T, h.tree.Lake, loaded)
	for version := loaded.Entry.Horizon; version <= loaded.Entry.Head; version++ {
		if e.snapshot(version) == nil {
			h.Fatalf("v%d has no snapshot", version)
		}
	}
	for i := range e.Snapshots {
		if s := &e.Snapshots[i]; !h.checked[s.ManifestList] {
			h.checked[s.ManifestList] = true
			e.checkSnapshot(h.tree, h.name, s)
			if parent := e.snapshot(s.SequenceNumber - 2); parent != nil && s.ID == e.CurrentSnapshotID {
				e.checkRemovals(s, parent)
			}
		}
	}
	checkPositions(e, loaded)
}

// checkPositions expects the live rows of the newest snapshot to lead back to the live positions of the stored files.
func checkPositions(e *engine, loaded *mirror.Table) {
	files, paths, _ := e.plan(e.CurrentSnapshot())
	found := must(loaded.DataFiles(e.Context(), slices.Collect(maps.Keys(paths))))
	if len(found) != len(files) {
		e.Fatalf("%d of %d data files are found", len(found), len(files))
	}
	for _, f := range files {
		stored, live := found[f.File.Path], roaring.Flip(f.deleted, 0, uint64(f.File.RecordCount))
		if got := must(stored.Positions(e.Context(), live)); stored.IsEcho != live.IsEmpty() ||
			!stored.IsEcho && !got.Equals(must(view.LivePositions(e.Context(), &stored.Entry.File, e.store))) {
			e.Fatalf("the rows %v of %s have the positions %v in %+v", live, f.File.Path, got, stored)
		}
	}
}

func TestEverySnapshotHasItsVersionsRows(t *testing.T) {
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{T: t, Rand: rand.New(rand.NewPCG(seed, 27)), name: "t", isKeyed: seed%2 == 0, checked: map[string]bool{}}
			mirror.Shrink(t, pick(h, 2, 6, 64), pick[int64](h, 500, 1<<20))
			create := write.Create{Schema: must(schema.Parse("id int32 not null, p int16, n int32, f float32, long string, s struct<a int32, b int8>"))}
			if h.isKeyed {
				create.Key = []string{"id"}
			}
			if seed%3 > 0 {
				create.PartitionBy = []string{"p"}
			}
			if seed%5 == 1 {
				create.Inputs = writetest.JSON(`{"id":0,"p":null,"n":null,"f":null,"long":null,"s":null,"untyped":null}`)
			}
			h.tree = writetest.New(t, create).Tree
			defer h.tree.Close()
			h.tree.AutoCompaction.Files, h.tree.Sizes.GroupRows, h.mirror = pick(h, 3, 3, 30), 8, mirror.New(h.tree)
			for range *modelSteps {
				if h.step(); h.IntN(2) == 0 {
					h.check()
				}
			}
			h.check()
		})
	}
}
