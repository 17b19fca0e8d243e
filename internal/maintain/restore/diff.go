package restore

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
)

// differ works out the files and the changes of a restore.
type differ struct {
	txn     *write.Txn
	version int64 // the version that the restore makes
	revives bool  // the old version has a field that the newest lacks
	bitmaps *view.BitmapWriter
	effect  write.Effect
	damage  sync.Once
}

// side is the files of one version that the other version does not have in the same state.
type side struct {
	projection *view.Projection
	files      []*file
	bySeq      map[int64]*file
}

// file is a file of one side, with sets of its row positions.
type file struct {
	manifest.Entry
	live    *roaring.Bitmap
	own     *roaring.Bitmap // live rows that the other version does not have at the same position
	matched roaring.Bitmap  // own rows that the other version has elsewhere
	updated roaring.Bitmap  // own rows whose key the other version has with other values
}

// diff returns the effect that turns the newest version's files into the old version's, and writes the bitmaps that it needs.
func diff(ctx context.Context, txn *write.Txn, from *oldVersion, h write.Head) (write.Effect, error) {
	c := compare(read.ViewOf(txn.Table.ID, from.definition, txn.Pending), read.ViewOf(txn.Table.ID, h.Definition, txn.Pending))
	d := differ{txn: txn, version: h.Revision.Version, revives: c.revives, bitmaps: view.NewBitmapWriter(txn.Pending)}
	old, err := d.sideOf(ctx, c.old, from.files, h.Files, false)
	if err != nil {
		return d.effect, err
	}
	newest, err := d.sideOf(ctx, c.newest, h.Files, from.files, true)
	if err != nil {
		return d.effect, err
	}
	for _, f := range old.files {
		// A position holds the same row in both versions, unless a conversion has rewritten the file.
		if same := newest.bySeq[f.File.Seq]; same != nil && !d.revives && (len(h.Definition.Conversions) == 0 || f.File.Object == same.File.Object) {
			f.own, same.own = roaring.AndNot(f.live, same.live), roaring.AndNot(same.live, f.live)
		}
	}
	lineage := txn.NewSorter()
	defer lineage.Close()
	if err := d.match(ctx, old, newest, from.definition.ColumnsOf(from.definition.Key), lineage); err != nil {
		return d.effect, err
	}
	for _, f := range newest.files {
		d.effect.Ended = append(d.effect.Ended, f.Entry)
		if err := d.addChanges(ctx, f, manifest.Delete, manifest.Preimage); err != nil {
			return d.effect, err
		}
	}
	inherited, stop := pull(lineage)
	defer stop()
	for _, f := range old.files {
		if err := d.bringBack(ctx, f, newest.bySeq[f.File.Seq], inherited); err != nil {
			return d.effect, err
		}
	}
	return d.effect, d.bitmaps.Close()
}

// sideOf reads the deletion vectors of the entries that differ from the other version's. The newest
// version's damage may be the reason for the restore, so a file whose rows cannot be told is deleted whole.
func (d *differ) sideOf(ctx context.Context, compared view.Table, entries, others []manifest.Entry, isNewest bool) (s side, err error) {
	other := make(map[int64]*manifest.File, len(others))
	for i := range others {
		other[others[i].File.Seq] = &others[i].File
	}
	s.bySeq = map[int64]*file{}
	if s.projection, err = view.NewProjection(compared, view.VersionFolder); err != nil {
		return s, err
	}
	differing := slices.DeleteFunc(slices.Clone(entries), func(entry manifest.Entry) bool {
		return !d.revives && reflect.DeepEqual(&entry.File, other[entry.File.Seq])
	})
	for _, entry := range storage.Prefetching(ctx, d.txn.Pending, differing, view.Bitmaps.Entry) {
		f := &file{Entry: entry}
		if f.live, err = view.LivePositions(ctx, &entry.File, d.txn.Pending); err == nil {
			_, err = view.ReadLineage(ctx, &entry.File, d.txn.Pending)
		}
		switch {
		case err == nil:
			f.own, s.files, s.bySeq[entry.File.Seq] = f.live, append(s.files, f), f
		case isNewest && d.toleratesDamage(err):
			d.effect.Ended = append(d.effect.Ended, entry)
			d.addChange(manifest.Selection{File: entry.File, Rows: entry.File.Rows}, manifest.Delete)
		default:
			return s, err
		}
	}
	return s, nil
}

// toleratesDamage reports whether an error of the newest version is damage, and tells the user of the first.
func (d *differ) toleratesDamage(err error) bool {
	if !view.IsPermanentDamage(err) {
		return false
	}
	d.damage.Do(func() {
		d.txn.Options.Noticef("not all of the newest rows can be compared, so some that stay the same count as deleted and inserted: %v", err)
	})
	return true
}

// scan prepares to read the own rows of a side, and returns their number.
func (s side) scan(ctx context.Context, change string) (_ *view.Scan, rows int64) {
	var selections []manifest.Selection
	only := map[int]*roaring.Bitmap{}
	for i, f := range s.files {
		own := int64(f.own.GetCardinality())
		if selections = append(selections, manifest.Selection{File: f.File, Rows: own, Change: change}); own > 0 {
			only[i], rows = f.own, rows+own
		}
	}
	return s.projection.RelationOfSelections(selections).ScanAll(ctx).Only(only), rows
}

// match pairs the own rows of the two sides: by key if the table has one, and otherwise by
// their values. For each old row that has an equal newest row, lineage gets that row's lineage.
func (d *differ) match(ctx context.Context, old, newest side, key []int, lineage *spill.Sorter) error {
	coming, comingRows := old.scan(ctx, manifest.Insert)
	leaving, leavingRows := newest.scan(ctx, manifest.Delete)
	if comingRows == 0 || leavingRows == 0 {
		return nil
	}
	advance := base.CountProgress(d.txn.Options.Progress, comingRows+leavingRows)
	coming.Progress, leaving.Progress = advance, advance
	files := slices.Concat(old.files, newest.files)
	m := view.Matcher{
		Scans: []*view.Scan{coming, leaving}, Key: key, Lineage: lineage,
		Skips: func(scan int, err error) bool { return scan == 1 && d.toleratesDamage(err) },
		Cancel: func(a, b view.RowID) {
			files[a.File()].matched.Add(a.Position())
			files[b.File()].matched.Add(b.Position())
		},
		Pair: func(a, b view.RowID) {
			files[a.File()].updated.Add(a.Position())
			files[b.File()].updated.Add(b.Position())
		},
	}
	return m.Run(d.txn.NewSorter())
}

// pull returns a function that gives the next record of Matcher.Lineage.
func pull(lineage *spill.Sorter) (next func() (view.RowCommit, error), stop func()) {
	ended := errors.New("the lineage of a matched row is missing")
	values, stop := iter.Pull(func(yield func([]byte) bool) {
		ended = cmp.Or(lineage.Each(func(_, value []byte) error {
			if !yield(value) {
				return ended
			}
			return nil
		}), ended)
	})
	return func() (view.RowCommit, error) {
		if value, found := values(); found {
			return view.ParseRowCommit(value), nil
		}
		return view.RowCommit{}, ended
	}, stop
}

// bringBack adds a file of the old version to the effect. A row that the newest version has too keeps its lineage from there,
// and any other row counts as written by the restore. same is the newest version's file with that Seq, or nil.
func (d *differ) bringBack(ctx context.Context, f, same *file, inherited func() (view.RowCommit, error)) (err error) {
	var inPlace view.LineageReader
	if same != nil {
		table, err := view.ReadLineage(ctx, &same.File, d.txn.Pending)
		if err != nil {
			return err
		}
		inPlace = table.Reader()
	}
	var lineage view.LineageBuilder
	next := uint32(0)
	for each := f.live.Iterator(); each.HasNext(); {
		position, written := each.Next(), view.RowCommit{Version: d.version}
		if !f.own.Contains(position) {
			written = inPlace.At(position)
		} else if f.matched.Contains(position) {
			if written, err = inherited(); err != nil {
				return err
			}
		}
		lineage.Add(written, int64(position-next)+1) // the deleted positions before it may have any lineage
		next = position + 1
	}
	f.File.Revised = d.version
	if err := d.bitmaps.WriteLineage(ctx, &f.File, &lineage); err != nil {
		return err
	}
	d.effect.Added = append(d.effect.Added, f.File)
	return d.addChanges(ctx, f, manifest.Insert, manifest.Postimage)
}

// addChanges records the rows of a file that differ: as single if the other version lacks their key, and otherwise as paired.
func (d *differ) addChanges(ctx context.Context, f *file, single, paired string) error {
	add := func(change string, positions *roaring.Bitmap) error {
		if positions.IsEmpty() {
			return nil
		}
		rows, err := d.bitmaps.Select(ctx, f.File, int64(positions.GetCardinality()), positions)
		d.addChange(rows, change)
		return err
	}
	return cmp.Or(add(single, roaring.AndNot(f.own, roaring.Or(&f.matched, &f.updated))), add(paired, &f.updated))
}

func (d *differ) addChange(rows manifest.Selection, change string) {
	rows.Change, rows.Version = change, d.version
	d.effect.Changes = append(d.effect.Changes, rows)
	switch change {
	case manifest.Insert:
		d.effect.Inserted += rows.Rows
	case manifest.Postimage:
		d.effect.Updated += rows.Rows
	case manifest.Delete:
		d.effect.Deleted += rows.Rows
	}
}
