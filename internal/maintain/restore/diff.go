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

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
)

// differ works out the files and the changes of a restore. The old side of its Diff is the newest version, and the new side is the restored one.
type differ struct {
	*view.Diff
	txn     *write.Txn
	version int64 // the version that the restore makes
	bitmaps *view.BitmapWriter
	effect  write.Effect
	damage  sync.Once
}

// diff returns the effect that turns the newest version's files into the old version's, and writes the bitmaps that it needs.
func diff(ctx context.Context, txn *write.Txn, from *write.Version, h write.Head) (_ write.Effect, err error) {
	d := differ{txn: txn, version: h.Revision.Version, bitmaps: view.NewBitmapWriter(txn.Pending)}
	newest, err := d.readable(ctx, h.Files, from.Files)
	if err != nil {
		return d.effect, err
	}
	aligned := view.Aligner{ByID: true}.Align(read.ViewOf(txn.Table.ID, h.Definition, txn.Pending), read.ViewOf(txn.Table.ID, from.Definition, txn.Pending))
	if d.Diff, err = aligned.Diff(manifest.Files(newest), manifest.Files(from.Files)); err != nil {
		return d.effect, err
	}
	if err := d.FindUnshared(ctx); err != nil {
		return d.effect, err
	}
	lineage := txn.NewSorter()
	defer lineage.Close()
	err = d.Match(ctx, view.MatchOptions{
		NewSorter: txn.NewSorter, Key: aligned.New.Key, Lineage: lineage, SkipsOld: d.toleratesDamage, Progress: txn.Options.Progress,
	})
	if err != nil {
		return d.effect, err
	}
	deleted, inserted := d.Old.Unpaired(), d.New.Unpaired()
	for _, i := range changedFiles(&d.Old, &d.New) {
		d.effect.Ended = append(d.effect.Ended, newest[i])
		f := newest[i].File
		if err := cmp.Or(d.addRows(ctx, f, deleted[i], manifest.Delete), d.addRows(ctx, f, d.Old.Updated[i], manifest.Preimage)); err != nil {
			return d.effect, err
		}
	}
	inherited, stop := pull(lineage)
	defer stop()
	wants := func(i int) []storage.Want { return view.Bitmaps.File(d.New.Files[i]) }
	for _, i := range storage.Prefetching(ctx, txn.Pending, changedFiles(&d.New, &d.Old), wants) {
		f, err := d.bringBack(ctx, i, inherited)
		if err == nil {
			err = cmp.Or(d.addRows(ctx, f, inserted[i], manifest.Insert), d.addRows(ctx, f, d.New.Updated[i], manifest.Postimage))
		}
		if err != nil {
			return d.effect, err
		}
		d.effect.Added = append(d.effect.Added, f)
	}
	return d.effect, d.bitmaps.Close()
}

// changedFiles returns the numbers of a side's files that the other side does not have in the same state.
func changedFiles(s, other *view.DiffSide) (numbers []int) {
	for i := range s.Files {
		if j, hasTwin := s.Twins[i]; !hasTwin || !reflect.DeepEqual(&s.Files[i], &other.Files[j]) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// readable returns the newest version's entries, less those whose rows cannot be told. Such
// damage may be the reason for the restore, so it deletes these files whole.
func (d *differ) readable(ctx context.Context, newest, old []manifest.Entry) (sound []manifest.Entry, err error) {
	bySeq := make(map[int64]*manifest.File, len(old))
	for i := range old {
		bySeq[old[i].File.Seq] = &old[i].File
	}
	isKept := func(entry manifest.Entry) bool { return reflect.DeepEqual(&entry.File, bySeq[entry.File.Seq]) }
	damaged := map[int64]bool{}
	for _, entry := range storage.Prefetching(ctx, d.txn.Pending, slices.DeleteFunc(slices.Clone(newest), isKept), view.Bitmaps.Entry) {
		if _, err = view.LivePositions(ctx, &entry.File, d.txn.Pending); err == nil {
			_, err = view.ReadLineage(ctx, &entry.File, d.txn.Pending)
		}
		if err == nil {
			continue
		} else if !d.toleratesDamage(err) {
			return nil, err
		}
		d.effect.Ended, damaged[entry.File.Seq] = append(d.effect.Ended, entry), true
		d.addChange(manifest.Selection{File: entry.File, Rows: entry.File.Rows}, manifest.Delete)
	}
	return slices.DeleteFunc(slices.Clone(newest), func(entry manifest.Entry) bool { return damaged[entry.File.Seq] }), nil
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

// bringBack returns a file of the old version as the restore adds it. A row that the newest version
// has too keeps its lineage from there, and any other row counts as written by the restore.
func (d *differ) bringBack(ctx context.Context, number int, inherited func() (view.RowCommit, error)) (f manifest.File, err error) {
	f = d.New.Files[number]
	var inPlace view.LineageReader
	if twin, hasTwin := d.New.Twins[number]; hasTwin {
		table, err := view.ReadLineage(ctx, &d.Old.Files[twin], d.txn.Pending)
		if err != nil {
			return f, err
		}
		inPlace = table.Reader()
	}
	live, err := view.LivePositions(ctx, &f, d.txn.Pending)
	if err != nil {
		return f, err
	}
	own, matched := cmp.Or(d.New.Own[number], roaring.New()), cmp.Or(d.New.Matched[number], roaring.New())
	var lineage view.LineageBuilder
	next := uint32(0)
	for each := live.Iterator(); each.HasNext(); {
		position, written := each.Next(), view.RowCommit{Version: d.version}
		if !own.Contains(position) {
			written = inPlace.At(position)
		} else if matched.Contains(position) {
			if written, err = inherited(); err != nil {
				return f, err
			}
		}
		lineage.Add(written, int64(position-next)+1) // the deleted positions before it may have any lineage
		next = position + 1
	}
	f.Revised = d.version
	err = d.bitmaps.WriteLineage(ctx, &f, &lineage)
	return f, err
}

// addRows records a change to some rows of a file. positions may be nil.
func (d *differ) addRows(ctx context.Context, f manifest.File, positions *roaring.Bitmap, change string) error {
	if positions == nil {
		return nil
	}
	rows, err := d.bitmaps.Select(ctx, f, int64(positions.GetCardinality()), positions)
	d.addChange(rows, change)
	return err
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
