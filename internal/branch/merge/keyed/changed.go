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
	visits  int
}

// visitChangedKeys decides each changed key, or leaves it undecided.
func (m *merger) visitChangedKeys() error {
	f := keyFinder{merger: m, seen: [2]view.RowSet{{}, {}}}
	// The source's newer runs have nearly all its changes, sorted by key.
	if err := f.withIndexes(f.visitNewEntries); err != nil {
		return err
	}
	// A restore brings rows back under entries that the base has too.
	if err := f.visitRows(source, m.source.New.Own.Without(f.seen[source])); err != nil {
		return err
	}
	// The rest are deleted rows that left no tombstone. Their keys matter only where the target has changed or moved the row.
	deleted := m.source.Old.Own.Without(f.seen[base])
	inPlace := deleted.Without(m.target.Old.Own)
	if err := m.deleteInPlace(inPlace); err != nil {
		return err
	}
	return f.visitRows(base, deleted.Without(inPlace))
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

func (f *keyFinder) visitNewEntries() error {
	newer, undone := newerRuns(f.Source.Runs, f.Base.Runs), []manifest.IndexRun(nil)
	if len(f.Definition.Precombine) > 0 && len(newer) < len(f.Source.Runs) { // a restore may have uncovered tombstones under these
		undone = newerRuns(f.Base.Runs, f.Source.Runs)
	}
	// A tombstone that both have inherited must not come back to a target on which it has expired.
	tombstonesFrom := min(f.Target.Entry.TombstonesFrom, f.source.shared+1, f.target.shared+1)
	var k states
	return keyindex.Each(f.ctx, f.Txn.Pending, slices.Concat(newer, undone), func(key []byte, e keyindex.Entry) (err error) {
		if found := true; len(undone) > 0 {
			if e, found, err = f.indexes[source].Find(key); !found {
				return err
			}
		}
		if k[source], err = f.sides[source].stateOf(f.ctx, &e); err != nil {
			return err
		}
		// A merge of runs carries older entries along.
		if is := &k[source]; is.hasRow && f.source.New.Own.Has(is.row) || is.hasTombstone && e.Version >= tombstonesFrom {
			return f.visit(key, &k, base, target)
		}
		return nil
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
		return keys.Each(func(key, _ []byte) error { return f.visit(key, &k, base, source, target) })
	})
}

// visit looks a key up on the sides whose states are not known yet, and decides it if the index entries allow that.
func (f *keyFinder) visit(key []byte, k *states, missing ...int) error {
	for _, s := range missing {
		e, found, err := f.indexes[s].Find(key)
		if k[s] = (state{}); found {
			k[s], err = f.sides[s].stateOf(f.ctx, &e)
		}
		if err != nil {
			return err
		}
	}
	for s, seen := range f.seen {
		if k[s].hasRow {
			seen.Add(k[s].row)
		}
	}
	if f.visits++; f.visits%1024 == 0 && f.ctx.Err() != nil {
		return f.ctx.Err()
	}
	return f.decideByEntries(key, k)
}
