package keyed_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

var seeds = flag.Uint64("keyed.seeds", 8, "how many random histories to merge")

// A life is what a branch has for a key: a row, or else perhaps a tombstone. ts is -1 if there is neither, or no precombine column.
type life struct {
	row row
	ts  int64
}

type snapshot map[string]life

func (s snapshot) of(key string) life {
	if l, found := s[key]; found {
		return l
	}
	return life{ts: -1}
}

func (w *world) snapshot(on string) snapshot {
	s, rows := snapshot{}, w.rows(on)
	for key, e := range w.index(on) {
		l := life{rows[key], -1}
		if len(e.Order) > 0 {
			l.ts, _ = scalar.CutCountKey(e.Order)
		}
		if l.row != nil || e.IsTombstone() {
			s[key] = l
		}
	}
	return s
}

// mergeLives is the manual's rules, on plain maps. It counts the conflicts, and resolves them as if one side were preferred.
func mergeLives(base, source, target life, prefersSource bool) (merged life, conflicts int) {
	isDated := func(l life) bool { return l.ts >= 0 && (l.row != nil || l.ts != base.ts) }
	hasChanged := func(l life) bool { return !maps.Equal(l.row, base.row) || base.row == nil && isDated(l) }
	preferred := target
	if prefersSource {
		preferred = source
	}
	switch {
	case !hasChanged(source):
		return target, 0
	case source.row == nil && target.row == nil:
		return life{ts: max(source.ts, target.ts)}, 0
	case !hasChanged(target):
		return source, 0
	case isDated(source) && isDated(target) && source.ts > target.ts:
		return source, 0
	case isDated(source) && isDated(target) && source.ts < target.ts, base.row == nil && source.row == nil:
		return target, 0
	case base.row == nil && target.row == nil:
		return source, 0
	case source.row == nil || target.row == nil:
		return preferred, 1
	}
	merged = life{row{}, target.ts}
	for _, column := range keysOf(source.row, target.row) {
		was, theirs, cell := base.row[column], source.row[column], target.row[column]
		if base.row != nil && cell == was {
			cell = theirs
		} else if theirs != cell && (base.row == nil || theirs != was) {
			cell, conflicts = preferred.row[column], conflicts+1
		}
		if cell != "" {
			merged.row[column] = cell
		}
	}
	return merged, conflicts
}

type history struct {
	*world
	*rand.Rand
}

// lines returns some rows. There are few keys and values, so that the sides often meet.
func (h history) lines(most int, mayBePartial bool) (lines []string) {
	for range 1 + h.IntN(most) {
		line := fmt.Sprintf(`{"id":%d,"ts":%d`, h.IntN(40), h.IntN(5))
		for _, column := range []string{"a", "b", "p"} {
			if !mayBePartial || h.IntN(2) == 0 {
				line += fmt.Sprintf(`,%q:%s`, column, []string{"null", "1", "2"}[h.IntN(3)])
			}
		}
		if mayBePartial && h.IntN(5) == 0 {
			line += `,"op":"D"`
		}
		lines = append(lines, line+"}")
	}
	return lines
}

func (h history) change(on string) {
	for range h.IntN(4) {
		var op writetest.Operation = upsert(h.lines(12, true)...)
		switch h.IntN(14) {
		case 0:
			op = maintain.Compact{}
		case 1:
			op = maintain.Compact{SortBy: []string{"a"}}
		case 2:
			entry, _ := h.head(on)
			op = restore.Restore{Version: fmt.Sprint(h.Int64N(entry.Head + 1))}
		case 3:
			op = write.Overwrite{Inputs: writetest.JSON(strings.Join(h.lines(60, false), "\n"))}
		case 4:
			id := fmt.Sprint(`"id":`, h.IntN(10))
			op = writetest.DeleteWhere(func(row string) bool { return strings.Contains(row, id) })
		}
		h.Logf("%s: %T gives v%d", on, op, h.do(on, op).Version)
	}
}

// mergeAndCompare merges two branches, and returns their next base.
func (h history) mergeAndCompare(base snapshot, from, into string) snapshot {
	source, target, prefer := h.snapshot(from), h.snapshot(into), []threeway.Preference{threeway.Source, threeway.Target}[h.IntN(2)]
	h.Logf("merging %s into %s, preferring the %s", from, into, prefer)
	conflicts := len(h.merge(from, into, threeway.Neither))
	if conflicts > 0 {
		h.merge(from, into, prefer)
	}
	after := h.snapshot(into)
	for _, key := range keysOf(base, source, target, after) {
		want, more := mergeLives(base.of(key), source.of(key), target.of(key), prefer == threeway.Source)
		if got := after.of(key); !reflect.DeepEqual(got, want) {
			h.Fatalf("the base %v, source %v and target %v of the key %s give %v; want %v", base.of(key), source.of(key), target.of(key), key, got, want)
		}
		conflicts -= more
	}
	if conflicts != 0 {
		h.Fatalf("the merge has %d conflicts more than the model", conflicts)
	}
	return source
}

func TestRandomMergesAgreeWithAModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h, create := history{Rand: rand.New(rand.NewPCG(seed, 0))}, write.Create{Key: []string{"id"}}
			if seed%2 == 0 {
				create.Precombine = []string{"ts"}
			}
			if h.IntN(3) == 0 {
				create.PartitionBy = []string{"p"}
			}
			if h.IntN(4) == 0 {
				create.Options = map[string]string{lake.MergeOption: string(lake.MergeOnWrite)}
			}
			h.world = newWorld(t, "id int64, ts int64, a int64, b int64, p int64", create)
			h.do("main", upsert(h.lines(60, false)...))
			h.change("main")
			base, sides := h.snapshot("main"), [2]string{"one", "main"}
			h.branch("one")
			if h.IntN(2) == 0 { // the first base is then a version of a third table
				h.change("main")
				h.branch("two")
				sides[1] = "two"
			}
			for range 4 {
				h.change(sides[0])
				h.change(sides[1])
				from := h.IntN(2)
				base = h.mergeAndCompare(base, sides[from], sides[1-from])
			}
			h.check()
		})
	}
}
