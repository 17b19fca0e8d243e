package edit

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/stage"
)

// AddUnkeyed is Add for a table without a key. It gives each file a birth. replaces is set for an overwrite.
func (r *Revision) AddUnkeyed(files []manifest.File, replaces manifest.Scope) []*NewFile {
	added := r.Add(files)
	for i, f := range added {
		f.Birth = manifest.Birth{Write: r.write, File: int64(len(r.added) - len(added) + i + 1), Replaces: replaces}
		if r.TxnID != "" && replaces == manifest.NoRows {
			f.Birth.Txn = xxh3.HashString(r.TxnID)>>1 | 1
		}
	}
	return added
}

// Updated returns a row's tracking once the revision has updated it.
func (r *Revision) Updated(row view.TrackedRow) view.TrackedRow {
	row.Update = r.write
	return row
}

// Successor is a staged row that continues a stored row of a table without a key.
type Successor struct {
	view.TrackedRow
	IsUpdate bool // the previous version has the row too
}

// Tracker stages successors, and passes their row tracking on to the staged files. It is for one goroutine.
type Tracker struct {
	staged     *stage.Writer
	partitions map[int]*trackedPartition
}

// trackedPartition is the successors among the staged rows of a partition.
type trackedPartition struct {
	first   int64
	rows    uint32
	tracked view.Tracking
	updates roaring.Bitmap
}

// NewTracker returns a tracker for a writer. The writer may have other rows, but none after the first successor.
func NewTracker(staged *stage.Writer) *Tracker {
	return &Tracker{staged: staged, partitions: map[int]*trackedPartition{}}
}

// Add stages a batch, with a successor for each of its rows.
func (t *Tracker) Add(b *batch.Batch, successors []Successor) error {
	if err := t.staged.Add(b); err != nil {
		return err
	}
	for i, ref := range t.staged.Refs() {
		p := t.partitions[ref.Partition]
		if p == nil {
			p = &trackedPartition{first: ref.Row}
			t.partitions[ref.Partition] = p
		}
		if p.tracked.Add(successors[i].TrackedRow, 1); successors[i].IsUpdate {
			p.updates.Add(p.rows)
		}
		p.rows++
	}
	return nil
}

// Mark notes the successors in the writer's files, as Revision.AddUnkeyed has returned them.
func (t *Tracker) Mark(files []*NewFile) {
	for partition, p := range t.partitions {
		tracked := p.tracked.Reader()
		for i := range p.rows {
			number, position := t.staged.Locate(stage.RowRef{Partition: partition, Row: p.first + int64(i)})
			f := files[number]
			if f.tracking == nil {
				f.tracking = new(view.Tracking)
				f.tracking.Add(view.TrackedRow{TrackedKind: view.TrackedKind{Birth: f.Birth}}, position)
			}
			if f.tracking.Add(tracked.From(i).TrackedRow, 1); p.updates.Contains(i) {
				f.Updates.Add(position)
			}
		}
	}
}

// predecessors finds the row tracking of the stored rows that a statement updates.
type predecessors struct {
	ctx      context.Context
	revision *Revision
	entries  []manifest.Entry
	ahead    *storage.Prefetcher
	file     int
	reader   *view.TrackingReader // of that file
}

func newPredecessors(ctx context.Context, r *Revision, entries []manifest.Entry, updated view.RowSet) *predecessors {
	return &predecessors{ctx: ctx, revision: r, entries: entries, ahead: storage.NewPrefetcher(ctx, r.Pending, len(entries), func(i int) []storage.Want {
		if updated[i] == nil {
			return nil
		}
		return (view.Bitmaps | view.WithTracking).Entry(entries[i])
	})}
}

// successorOf returns what a row is once the revision has updated it. The ids must ascend.
func (p *predecessors) successorOf(id view.RowID) (Successor, error) {
	if p.reader == nil || p.file != id.File() {
		p.ahead.Reach(id.File())
		tracking, err := view.ReadTracking(p.ctx, &p.entries[id.File()].File, p.revision.Pending)
		if err != nil {
			return Successor{}, err
		}
		p.file, p.reader = id.File(), tracking.Reader()
	}
	return Successor{p.revision.Updated(p.reader.From(id.Position()).TrackedRow), true}, nil
}
