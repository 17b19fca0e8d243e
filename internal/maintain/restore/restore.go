// Package restore makes the files of an old version those of a new one, and works out what that does to rows.
//
// No data file is written, so the rows are exactly the old ones, and the old index still leads to them.
// Only rows that differ count as changes and take the new version as their origin, however
// the files have been compacted since. Rows that both versions have in one place are not read.
package restore

import (
	"context"
	"reflect"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/edit"
)

// Version is the rows of one.
type Version struct {
	Table   view.Table
	Records []manifest.Entry
}

// Job is one restore.
type Job struct {
	Old, Newest Version
	Key         []int // columns of Old
	Version     int64 // that is being made
	Pending     *storage.Pending
	NewSorter   func() *spill.Sorter
	Progress    func(done, total int64) // in rows; may be nil
	Notice      func(format string, args ...any)

	revives bool // a field that the newest version lacks
}

// Outcome is what the new version records.
type Outcome struct {
	edit.Files
	Inserted, Updated, Deleted int64
}

// side is the files of one version that the other does not have as they are.
type side struct {
	shape   *view.Projection
	files   []*file
	bySeq   map[int64]*file
	damaged []manifest.Entry // whose rows cannot even be told
}

type file struct {
	manifest.Entry
	live    *roaring.Bitmap
	own     *roaring.Bitmap // the rows that the other version is not known to have
	matched roaring.Bitmap  // those of them that it has in another place
	updated roaring.Bitmap  // those whose key it has with other values
}

func (j *Job) sideOf(ctx context.Context, compared view.Table, v, other *Version) (s side, err error) {
	others := make(map[int64]*manifest.File, len(other.Records))
	for i := range other.Records {
		others[other.Records[i].File.Seq] = &other.Records[i].File
	}
	s.bySeq = map[int64]*file{}
	if s.shape, err = view.NewProjection(compared, view.VersionFolder); err != nil {
		return s, err
	}
	for _, r := range v.Records {
		if !j.revives && reflect.DeepEqual(&r.File, others[r.File.Seq]) {
			continue
		}
		f := &file{Entry: r}
		if f.live, err = view.LivePositions(ctx, &r.File, j.Pending); err == nil {
			_, err = view.ReadLineage(ctx, &r.File, j.Pending)
		}
		if view.IsPermanentDamage(err) && v == &j.Newest {
			j.noticeDamage(err)
			s.damaged = append(s.damaged, r)
			continue
		} else if err != nil {
			return s, err
		}
		f.own, s.files, s.bySeq[r.File.Seq] = f.live, append(s.files, f), f
	}
	return s, nil
}

// noticeDamage is for that of the newest version, which may be the reason for the restore.
func (j *Job) noticeDamage(err error) {
	j.Notice("not all of the newest rows can be compared, so some that stay the same count as deleted and inserted: %v", err)
}

// keepsValues reports whether a row that both versions have in one place of a file is sure to be the same in both.
func (j *Job) keepsValues(old, newest *manifest.File) bool {
	return !j.revives && (len(j.Newest.Table.History) == 0 || old.Object == newest.Object)
}

func (s side) ownRows() (rows int64) {
	for _, f := range s.files {
		rows += int64(f.own.GetCardinality())
	}
	return rows
}

// Run writes the bitmaps that the new version needs.
func (j *Job) Run(ctx context.Context) (o Outcome, err error) {
	c := compare(j.Old.Table, j.Newest.Table)
	j.revives = c.revives
	old, err := j.sideOf(ctx, c.old, &j.Old, &j.Newest)
	if err != nil {
		return o, err
	}
	newest, err := j.sideOf(ctx, c.newest, &j.Newest, &j.Old)
	if err != nil {
		return o, err
	}
	for _, f := range old.files {
		if same := newest.bySeq[f.File.Seq]; same != nil && j.keepsValues(&f.File, &same.File) {
			f.own, same.own = roaring.AndNot(f.live, same.live), roaring.AndNot(same.live, f.live)
		}
	}
	inherited := j.NewSorter()
	defer inherited.Close()
	if old.ownRows() > 0 && newest.ownRows() > 0 {
		if err := j.match(ctx, old, newest, inherited); err != nil {
			return o, err
		}
	}

	w := writer{Job: j, ctx: ctx, bitmaps: view.NewBitmapWriter(j.Pending), inherited: pull(inherited)}
	defer w.inherited.stop()
	for _, r := range newest.damaged {
		change := manifest.Selection{File: r.File, Rows: r.File.Rows, Change: manifest.Delete, Version: j.Version}
		w.Ended, w.Changes, w.Deleted = append(w.Ended, r), append(w.Changes, change), w.Deleted+change.Rows
	}
	for _, f := range newest.files {
		w.Ended = append(w.Ended, f.Entry)
		if err := w.changes(f.File, f, manifest.Delete, manifest.Preimage, &w.Deleted, new(int64)); err != nil {
			return o, err
		}
	}
	for _, f := range old.files {
		if err := w.bringBack(f, newest.bySeq[f.File.Seq]); err != nil {
			return o, err
		}
	}
	return w.Outcome, w.bitmaps.Close()
}

type writer struct {
	*Job
	Outcome
	ctx       context.Context
	bitmaps   *view.BitmapWriter
	inherited *records // the origin of each matched row of the old version, in the order of their places
}

// changes records those of a file's rows that differ, and counts them.
func (w *writer) changes(shown manifest.File, f *file, single, paired string, singles, pairs *int64) error {
	unpaired := roaring.AndNot(f.own, roaring.Or(&f.matched, &f.updated))
	for _, kind := range []struct {
		change    string
		positions *roaring.Bitmap
		count     *int64
	}{{single, unpaired, singles}, {paired, &f.updated, pairs}} {
		rows := int64(kind.positions.GetCardinality())
		if rows == 0 {
			continue
		}
		selection, err := w.bitmaps.Select(w.ctx, shown, rows, kind.positions)
		if err != nil {
			return err
		}
		selection.Change, selection.Version = kind.change, w.Version
		w.Changes, *kind.count = append(w.Changes, selection), *kind.count+rows
	}
	return nil
}

// bringBack adds a file of the old version. same is the newest version's file of that Seq, or nil.
func (w *writer) bringBack(f, same *file) error {
	var inPlace view.LineageReader
	if same != nil {
		table, err := view.ReadLineage(w.ctx, &same.File, w.Pending)
		if err != nil {
			return err
		}
		inPlace = table.Reader()
	}
	var origins view.LineageBuilder
	next := uint32(0)
	for each := f.live.Iterator(); each.HasNext(); {
		position, origin := each.Next(), view.RowCommit{Version: w.Version}
		switch {
		case !f.own.Contains(position):
			origin = inPlace.At(position)
		case f.matched.Contains(position):
			if !w.inherited.next() {
				return w.inherited.err
			}
			origin = parseOrigin(w.inherited.value)
		}
		origins.Add(origin, int64(position-next)+1) // the rows that are gone before it may have any
		next = position + 1
	}
	restored := f.File
	restored.Revised = w.Version
	if err := w.bitmaps.WriteLineage(w.ctx, &restored, &origins); err != nil {
		return err
	}
	w.Added = append(w.Added, restored)
	return w.changes(restored, f, manifest.Insert, manifest.Postimage, &w.Inserted, &w.Updated)
}
