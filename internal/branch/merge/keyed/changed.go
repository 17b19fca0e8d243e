package keyed

import (
	"slices"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	keyedwrite "lakefs-mount/internal/write/keyed"
)

// keyFinder visits each key that the source may have changed, once. Such a key has a new tombstone in the source, or a row that
// only one of the base and the source stores: an own row, as view.Diff calls it.
type keyFinder struct {
	*merger
	seen    [2]view.RowSet    // of the base and the source, the rows whose keys have been visited
	indexes []*keyindex.Index // by side
	lookups int
}

// visitChangedKeys decides each changed key, or leaves it undecided.
func (m *merger) visitChangedKeys() error {
	f := keyFinder{merger: m, seen: [2]view.RowSet{{}, {}}}
	moved, err := m.movedRows()
	if err == nil {
		err = f.visitWritten(m.source.New.Own.Without(moved))
	}
	// The base's other rows have been moved, or deleted with no tombstone.
	rest := m.source.Old.Own.Without(f.seen[base])
	if err != nil || rest.Count() == moved.Count() {
		return err
	}
	if len(moved) == 0 { // their keys then matter only where the target has changed or moved the row
		inPlace := rest.Without(m.target.Old.Own)
		if err := m.deleteInPlace(inPlace); err != nil {
			return err
		}
		rest = rest.Without(inPlace)
	}
	return f.visitDeleted(rest)
}

// withIndexes opens the three indexes for one pass over ascending keys.
func (f *keyFinder) withIndexes(pass func() error) error {
	stacks, err := keyindex.OpenStacks(f.ctx, f.Txn.Pending, f.Base.Runs, f.Source.Runs, f.Target.Runs)
	if err != nil {
		return err
	}
	defer func() { _ = stacks.Close() }()
	f.indexes = stacks.Indexes
	return pass()
}

// newerRuns returns the runs of an index that lie above all that another index has too.
func newerRuns(runs, others []manifest.IndexRun) []manifest.IndexRun {
	isLowest := func(other manifest.IndexRun) bool { return other.Object == runs[len(runs)-1].Object }
	for len(runs) > 0 && slices.ContainsFunc(others, isLowest) {
		runs = runs[:len(runs)-1]
	}
	return runs
}

// fillRuns reports whether some rows are so large a share of some runs' entries that a walk through those is the quickest way to their keys.
func fillRuns(rows view.RowSet, runs []manifest.IndexRun) bool {
	const entriesPerRow = 8 // that take as long to pass as a key takes to read and sort
	var entries int64
	for _, run := range runs {
		entries += run.Entries
	}
	return entries < entriesPerRow*rows.Count()
}

// visitWritten visits the keys of some of the source's rows, and of its new tombstones. Its newer runs have nearly all of
// them in order, but after a compaction or a merge of runs they have far more.
func (f *keyFinder) visitWritten(rows view.RowSet) error {
	if newer := newerRuns(f.Source.Runs, f.Base.Runs); len(f.Definition.Precombine) > 0 || fillRuns(rows, newer) {
		if err := f.withIndexes(func() error { return f.visitEntries(newer, rows) }); err != nil {
			return err
		}
	}
	return f.visitRows(source, rows.Without(f.seen[source])) // a restore brings rows back under entries that the base has too
}

func (f *keyFinder) visitEntries(newer []manifest.IndexRun, rows view.RowSet) error {
	var undone []manifest.IndexRun
	if len(f.Definition.Precombine) > 0 && len(newer) < len(f.Source.Runs) { // a restore may have uncovered tombstones under these
		undone = newerRuns(f.Base.Runs, f.Source.Runs)
	}
	// A tombstone that both have inherited must not come back to a target on which it has expired.
	tombstonesFrom := min(f.Target.Entry.TombstonesFrom, f.source.shared+1, f.target.shared+1)
	var k states
	return keyindex.Each(f.ctx, f.Txn.Pending, slices.Concat(newer, undone), func(key []byte, e keyindex.Entry) (err error) {
		if len(undone) > 0 {
			var found bool
			if e, found, err = f.indexes[source].Find(key); !found {
				return err
			}
		}
		if k[source], err = f.sides[source].stateOf(f.ctx, &e); err != nil {
			return err
		}
		if is := &k[source]; is.hasRow && rows.Has(is.row) || is.hasTombstone && e.Version >= tombstonesFrom {
			return f.visit(key, &k)
		}
		return nil
	})
}

// visitDeleted visits the keys of those of the base's rows that the source has deleted, among some that it has deleted or moved.
func (f *keyFinder) visitDeleted(rows view.RowSet) error {
	if !fillRuns(rows, f.Base.Runs) {
		return f.visitRows(base, rows)
	}
	var k states
	return f.withIndexes(func() error {
		return keyindex.Each(f.ctx, f.Txn.Pending, f.Base.Runs, func(key []byte, e keyindex.Entry) error {
			if file, isLive := f.sides[base].numbers[e.Seq]; !isLive || !rows.Has(view.NewRowID(file, e.Row)) {
				return nil
			}
			if err := f.lookUp(key, &k, source); err != nil || k[source].hasRow {
				return err
			}
			return f.visit(key, &k)
		})
	})
}

// visitRows reads the keys of some rows of a side, and visits them.
func (f *keyFinder) visitRows(s int, rows view.RowSet) error {
	if len(rows) == 0 {
		return nil
	}
	keys := f.options.NewSorter()
	defer keys.Close()
	scan := f.sides[s].Projection.RelationOfFiles(f.sides[s].files).NewScan(f.ctx, f.options.Key).Only(rows)
	if err := keyedwrite.EachKey(scan, f.options.Key, nil, func(_ view.RowID, key, _ []byte) error { return keys.Add(key, nil) }); err != nil {
		return err
	}
	var k states
	return f.withIndexes(func() error {
		return keys.Each(func(key, _ []byte) error {
			if err := f.lookUp(key, &k, source); err != nil {
				return err
			}
			return f.visit(key, &k)
		})
	})
}

func (f *keyFinder) lookUp(key []byte, k *states, s int) error {
	if f.lookups++; f.lookups%1024 == 0 && f.ctx.Err() != nil {
		return f.ctx.Err()
	}
	e, found, err := f.indexes[s].Find(key)
	if k[s] = (state{}); found {
		k[s], err = f.sides[s].stateOf(f.ctx, &e)
	}
	return err
}

// visit takes a key and the source's state. It decides the key if the index entries allow that, and otherwise asks for its rows.
func (f *keyFinder) visit(key []byte, k *states) (err error) {
	if err := f.lookUp(key, k, base); err != nil {
		return err
	}
	for s, seen := range f.seen {
		if k[s].hasRow {
			seen.Add(k[s].row)
		}
	}
	if k[base].hasRow && f.Base.Disputes[string(key)] != nil {
		if err := f.lookUp(key, k, target); err != nil {
			return err
		}
		return f.undecided.add(key, k, fetchBase)
	}
	var are likenesses
	if are.source, err = f.compareWithBase(k, f.source); err != nil || are.source == alike && k[source].hasRow {
		return err
	}
	if err = f.lookUp(key, k, target); err == nil {
		are.across = f.compareEntries(k, source, target)
		are.target, err = f.compareWithBase(k, f.target)
	}
	if err != nil {
		return err
	}
	switch v := f.judge(k, are); {
	case v != needsRows:
		return f.apply(v, key, k)
	case are.target == alike:
		return f.undecided.add(key, k, targetIsBase)
	case are.across == unknown && k[source].digest == k[target].digest && k[base].hasRow:
		return f.undecided.add(key, k, postponeBase)
	}
	return f.undecided.add(key, k, fetchBase)
}
