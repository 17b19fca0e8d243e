package keyless_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

var seeds = flag.Uint64("seeds", 6, "the number of random histories")

// modelRow is a row in one state. It is the zero value where a version lacks the row.
type modelRow struct {
	text       string
	update     int // the step of its last update
	overwrite  int // the step that wrote it, if that was an overwrite
	isOfAll    bool
	isDisputed bool // in a virtual base
}

// state has a version's rows by their identities.
type state map[int]modelRow

func (s state) texts() (texts []string) {
	for _, row := range s {
		texts = append(texts, row.text)
	}
	return sorted(texts)
}

// node is a commit of the model's history.
type node struct {
	state
	ancestors map[*node]bool // with itself
	step      int
}

func newNode(s state, step int, parents ...*node) *node {
	n := &node{s, map[*node]bool{}, step}
	for _, parent := range parents {
		maps.Copy(n.ancestors, parent.ancestors)
	}
	n.ancestors[n] = true
	return n
}

// baseOf returns the merge base of two commits. It merges several, and undoes the changes on which they conflict.
func baseOf(a, b *node) *node {
	var common []*node
	for n := range a.ancestors {
		if b.ancestors[n] {
			common = append(common, n)
		}
	}
	best := slices.DeleteFunc(slices.Clone(common), func(n *node) bool {
		return slices.ContainsFunc(common, func(later *node) bool { return later != n && later.ancestors[n] })
	})
	slices.SortFunc(best, func(x, y *node) int { return x.step - y.step })
	base := best[0]
	for _, other := range best[1:] {
		merged, _, _ := mergeStates(baseOf(base, other).state, other.state, base.state, threeway.Base)
		base = newNode(merged, 0, base, other)
	}
	return base
}

// overwriting describes a side's overwrites since the base.
type overwriting struct {
	rows            map[int]bool
	surely, perhaps func(modelRow) bool // whether a row is in their scope
}

func overwritesOf(base, side, other state) overwriting {
	o, sure, written := overwriting{rows: map[int]bool{}}, map[byte]bool{}, map[byte]bool{}
	isOfAll := false
	for id, row := range side {
		isEarlier := slices.ContainsFunc(slices.Collect(maps.Values(base)), func(old modelRow) bool { return old.overwrite == row.overwrite })
		if _, isShared := other[id]; row.overwrite > 0 && !isShared && !isEarlier {
			o.rows[id], isOfAll = true, isOfAll || row.isOfAll
			written[row.text[0]], sure[row.text[0]] = true, sure[row.text[0]] || row.update == 0
		}
	}
	o.surely = func(row modelRow) bool { return isOfAll || sure[row.text[0]] }
	o.perhaps = func(row modelRow) bool { return isOfAll || written[row.text[0]] }
	return o
}

// mergeStates is a three-way merge of maps. conflicts lists only those about rows of the base.
func mergeStates(base, source, target state, prefer threeway.Preference) (merged state, conflicts []string, fails bool) {
	sides := map[threeway.Preference]state{threeway.Base: base, threeway.Source: source, threeway.Target: target}
	winner, loser := target, source
	if prefer == threeway.Source {
		winner, loser = source, target
	}
	won, lost := overwritesOf(base, winner, loser), overwritesOf(base, loser, winner)
	merged = state{}
	ids := slices.Concat(slices.Collect(maps.Keys(base)), slices.Collect(maps.Keys(source)), slices.Collect(maps.Keys(target)))
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		b, s, t, none := base[id], source[id], target[id], modelRow{}
		byBoth := b.isDisputed || s.text != b.text && t.text != b.text
		overwrote := func(side state, in func(modelRow) bool) bool { return byBoth && b != none && side[id] == none && in(b) }
		isDisputed := byBoth && s != t || overwrote(winner, won.perhaps) || overwrote(loser, lost.perhaps) ||
			lost.rows[id] && won.perhaps(loser[id]) || won.rows[id] && lost.perhaps(winner[id])
		isStuck := prefer == threeway.Neither || overwrote(loser, lost.perhaps) && !overwrote(winner, won.surely) || lost.rows[id] && !won.surely(loser[id])
		row := t
		if isDisputed {
			if row, fails = sides[prefer][id], fails || isStuck; isStuck && b != none {
				conflicts = append(conflicts, b.text+"/"+s.text+"/"+t.text)
			}
			row.isDisputed = prefer == threeway.Base && row != none
		} else if s.text != b.text && !b.isDisputed {
			row = s
		}
		if row.text == t.text && !row.isDisputed {
			row = t
		}
		if row != none {
			merged[id] = row
		}
	}
	return merged, sorted(conflicts), fails
}

// changesBetween returns the net changes between two states.
func changesBetween(before, after state) (changes []string) {
	for id, row := range before {
		if now, stays := after[id]; !stays {
			changes = append(changes, "delete "+row.text)
		} else if now.text != row.text {
			changes = append(changes, "update_preimage "+row.text, "update_postimage "+now.text)
		}
	}
	for id, row := range after {
		if _, was := before[id]; !was {
			changes = append(changes, "insert "+row.text)
		}
	}
	return sorted(changes)
}

// modelBranch is a branch's table beside its model.
type modelBranch struct {
	*table
	head *node
	kept map[int64]state // by version
}

// history is one run of random writes and merges on three branches.
type history struct {
	*testing.T
	*rand.Rand
	branches     []*modelBranch
	step, lastID int
	overwrites   bool
}

func (h *history) digit() byte { return byte('1' + h.IntN(3)) }

// newRows returns a few rows, most of which are equal to others, and adds them to a state.
func (h *history) newRows(to state, like modelRow) (texts []string) {
	for range 1 + h.IntN(5) {
		like.text = string([]byte{byte('1' + h.IntN(2)), h.digit()})
		h.lastID++
		to[h.lastID], texts = like, append(texts, like.text)
	}
	return texts
}

func (h *history) write(b *modelBranch) {
	next, chosen := maps.Clone(b.head.state), string([]byte{byte('1' + h.IntN(2)), h.digit()})
	var op writetest.Operation
	switch choice := h.IntN(20); {
	case choice < 4:
		maps.DeleteFunc(next, func(_ int, row modelRow) bool { return row.text == chosen })
		op = deletion(chosen)
	case choice < 9:
		column, digit := min(1, h.IntN(4)), h.digit()
		for id, row := range next {
			if text := chosen[:column] + string(digit) + chosen[column+1:]; row.text == chosen && text != chosen {
				row.text, row.update = text, h.step
				next[id] = row
			}
		}
		op = update(chosen, column, digit)
	case choice < 11:
		op = maintain.Compact{SortBy: [][]string{nil, {"v"}}[h.IntN(2)]}
	case choice < 12:
		op = writetest.Alteration("type v=" + []string{"int", "string"}[h.IntN(2)])
	case choice < 14:
		versions := slices.Sorted(maps.Keys(b.kept))
		version := versions[h.IntN(len(versions))]
		next, op = b.kept[version], restore.Restore{Version: fmt.Sprint(version)}
	case choice < 16 && h.overwrites:
		fresh, isOfAll := state{}, h.IntN(3) == 0
		texts := h.newRows(fresh, modelRow{overwrite: h.step, isOfAll: isOfAll})
		maps.DeleteFunc(next, func(_ int, row modelRow) bool {
			return isOfAll || slices.ContainsFunc(texts, func(text string) bool { return text[0] == row.text[0] })
		})
		maps.Copy(next, fresh)
		op = write.Overwrite{Inputs: inputsOf(texts...), Partitions: !isOfAll}
	default:
		op = write.Append{Inputs: inputsOf(h.newRows(next, modelRow{})...)}
	}
	result := b.do(op)
	h.Logf("%d: %T on %q makes v%d: %v", h.step, op, b.Lake.Branch, result.Version, next)
	if !result.Unchanged {
		b.head, b.kept[result.Version] = newNode(next, h.step, b.head), next
	}
}

func (h *history) merge(source, target *modelBranch, prefer threeway.Preference) (isMerged bool) {
	h.Logf("%d: merge %q into %q, prefer %q", h.step, source.Lake.Branch, target.Lake.Branch, prefer)
	want, wantConflicts, fails := mergeStates(baseOf(source.head, target.head).state, source.head.state, target.head.state, prefer)
	result, conflicts := target.mergeFrom(source.table, prefer)
	ofBase := slices.DeleteFunc(slices.Clone(conflicts), func(c string) bool { return c[0] == '/' })
	if fails != (conflicts != nil) || !slices.Equal(ofBase, wantConflicts) {
		h.Fatalf("the conflicts are %v; want %v (%t)", conflicts, wantConflicts, fails)
	} else if fails {
		return false
	}
	var changes []string
	if !result.Unchanged {
		changes, target.kept[result.Version] = target.changes(result.Version), want
	}
	if wantChanges := changesBetween(target.head.state, want); !slices.Equal(sorted(changes), wantChanges) {
		h.Fatalf("the changes are %v; want %v", sorted(changes), wantChanges)
	}
	target.head = newNode(want, h.step, target.head, source.head)
	return true
}

func (h *history) takeStep() {
	order := h.Perm(len(h.branches))
	b := h.branches[order[0]]
	switch choice := h.IntN(20); {
	case choice < 2 && len(h.branches) < 3 || len(h.branches) == 1 && choice < 10:
		h.branches = append(h.branches, &modelBranch{b.branch(fmt.Sprint("b", h.step)), b.head, maps.Clone(b.kept)})
	case choice < 7:
		if source := h.branches[order[1]]; !h.merge(source, b, threeway.Neither) {
			h.merge(source, b, []threeway.Preference{threeway.Source, threeway.Target}[h.IntN(2)])
		}
	case choice == 10:
		must(maintain.Vacuum(h.Context(), h.branches[0].Lake, maintain.VacuumOptions{Retain: new(time.Duration(0))}))
		for _, b := range h.branches {
			head := slices.Max(slices.Collect(maps.Keys(b.kept)))
			b.kept = map[int64]state{head: b.head.state}
		}
	default:
		h.write(b)
	}
	if got, want := sorted(b.rows()), b.head.texts(); !slices.Equal(got, want) {
		h.Fatalf("%q has %v; want %v", b.Lake.Branch, got, want)
	}
}

func TestMergesAgreeWithAModelOfRowsWithIdentities(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h, first := &history{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), overwrites: seed%2 == 1}, state{}
			main := newTable(t, slices.Concat(h.newRows(first, modelRow{}), h.newRows(first, modelRow{}))...)
			if main.Lake.AutoCompaction.Files = 3 + int(seed%5); seed%4 == 0 {
				main.Lake.Sizes.GroupRows, main.Lake.Sizes.FileBytes = 2, 200
			}
			merging := main.do(writetest.Alteration("set merge=" + []string{"on-read", "on-read", "on-write"}[seed%3]))
			h.branches = []*modelBranch{{main, newNode(first, 0), map[int64]state{merging.Version: first}}}
			for h.step = 1; h.step <= 60; h.step++ {
				h.takeStep()
			}
			if report := must(check.Run(t.Context(), main.tree, check.Options{})); len(report.Faults) > 0 {
				t.Errorf("check finds %v", report.Faults)
			}
		})
	}
}
