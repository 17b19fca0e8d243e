package compact

import (
	"context"
	"encoding/binary"
	"errors"
	"reflect"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// ErrConflict means that another commit did more to an input file than delete rows, so the job must start again.
var ErrConflict = errors.New("the table's files changed during the compaction")

// Outcome is what a compaction does to a version.
type Outcome struct {
	Replaced map[int64]bool // the input files, by Seq
	Added    []manifest.File
	Runs     []manifest.IndexRun // new index runs, to go on top of the table's
	LastSeq  int64
}

// Finish returns the outcome for a new version. files must include every input file that the version would have without the
// compaction, in the state that it would have.
func (j *Job) Finish(ctx context.Context, files []manifest.File, version, lastSeq int64) (Outcome, error) {
	now := make(map[int64]manifest.File, len(files))
	for _, f := range files {
		now[f.Seq] = f
	}
	o := Outcome{Replaced: map[int64]bool{}, LastSeq: lastSeq}
	lost := make([]*roaring.Bitmap, len(j.inputs))
	for i := range j.inputs {
		s := &j.inputs[i]
		f, isLive := now[s.Seq]
		var err error
		if lost[i], err = j.lostSince(ctx, s, &f, isLive); err != nil {
			return o, err
		}
		if isLive {
			o.Replaced[s.Seq] = true
		}
		if r := s.rewritten; isLive && r != nil {
			r.Rows, r.Revised = f.Rows, version
			if r.Bitmap, err = j.bitmaps.Write(ctx, lost[i]); err != nil {
				return o, err
			}
			o.Added = append(o.Added, *r)
		}
	}
	deleted, err := j.followRowMap(ctx, lost)
	starts := make([]int64, len(j.merged)+1) // the number of each file's first row
	for i := 0; i < len(j.merged) && err == nil; i++ {
		f := &j.merged[i]
		starts[i+1] = starts[i] + f.Rows
		if f.Rows -= int64(deleted[i].GetCardinality()); f.Rows > 0 {
			o.LastSeq++
			f.Seq, f.Revised = o.LastSeq, version
			f.Bitmap, err = j.bitmaps.Write(ctx, &deleted[i])
			o.Added = append(o.Added, *f)
		}
	}
	if err == nil && j.entries != nil {
		o.Runs, err = j.entries.Write(ctx, func(number int64) (int64, uint32) {
			i := sort.Search(len(starts), func(i int) bool { return starts[i] > number }) - 1
			if position := uint32(number - starts[i]); !deleted[i].Contains(position) {
				return j.merged[i].Seq, position
			}
			return 0, 0
		})
	}
	if err != nil {
		return o, err
	}
	return o, j.bitmaps.Close()
}

// lostSince returns the positions of the rows that were deleted from an input file after the job read it.
func (j *Job) lostSince(ctx context.Context, s *inputFile, now *manifest.File, isLive bool) (*roaring.Bitmap, error) {
	switch {
	case !isLive:
		return roaring.Flip(s.removed, 0, uint64(s.Rows)+s.removed.GetCardinality()), nil
	case now.Revised == s.Revised:
		return roaring.New(), nil
	}
	removed, err := view.DeletedPositions(ctx, now, j.options.Stage.Pending)
	if err != nil {
		return nil, err
	}
	if now.Written != s.Written || !reflect.DeepEqual(now.Lineage, s.Lineage) || !roaring.AndNot(s.removed, removed).IsEmpty() {
		return nil, ErrConflict
	}
	return roaring.AndNot(removed, s.removed), nil
}

// followRowMap gives the merged files their row lineage, and their row tracking if the table has no key. For each merged
// file, it returns the new positions of the lost rows.
func (j *Job) followRowMap(ctx context.Context, lost []*roaring.Bitmap) ([]roaring.Bitmap, error) {
	deleted := make([]roaring.Bitmap, len(j.merged))
	var lineage view.LineageBuilder
	var tracking view.Tracking
	var file int
	var position int64
	return deleted, j.rowMap.each(func(s rowRange) error {
		for s.rows > 0 {
			rows := min(s.rows, j.merged[file].Rows-position)
			if lineage.Add(s.RowCommit, rows); j.entries == nil {
				tracking.Add(view.TrackedRow{TrackedKind: j.kinds.Values[s.kind], Number: uint32(s.number)}, uint32(rows))
			}
			if removed := lost[s.input]; removed.IntersectsWithInterval(uint64(s.position), uint64(s.position+rows)) {
				each := removed.Iterator()
				for each.AdvanceIfNeeded(uint32(s.position)); each.HasNext() && int64(each.PeekNext()) < s.position+rows; {
					deleted[file].Add(uint32(int64(each.Next()) - s.position + position))
				}
			}
			s.rows, s.position, s.number = s.rows-rows, s.position+rows, s.number+rows
			if position += rows; position < j.merged[file].Rows {
				continue
			}
			err := j.bitmaps.WriteLineage(ctx, &j.merged[file], &lineage)
			if err == nil && j.entries == nil {
				err = j.bitmaps.WriteTracking(ctx, &j.merged[file], &tracking)
			}
			if err != nil {
				return err
			}
			lineage, tracking, file, position = view.LineageBuilder{}, view.Tracking{}, file+1, 0
		}
		return nil
	})
}

// rowRange is consecutive rows of one input file that one commit wrote, and that are one run of its row tracking.
type rowRange struct {
	input, position, rows int64
	view.RowCommit
	kind, number int64 // the first row's tracking, with the kind's number among the job's kinds
}

func (s rowRange) appendTo(dst []byte) []byte {
	for _, n := range [...]int64{s.input, s.position, s.rows, s.Version, s.Time, s.kind, s.number} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func cutRowRange(src []byte) (s rowRange, rest []byte) {
	for _, n := range [...]*int64{&s.input, &s.position, &s.rows, &s.Version, &s.Time, &s.kind, &s.number} {
		*n, src = batch.CutNumber(src)
	}
	return s, src
}

// rowMap lists the old positions of all merged rows, in their new order. After a sort it has a range for each row, so it
// may spill to disk.
type rowMap struct {
	chunks *spill.Sorter
	count  uint64
	chunk  []byte
	last   rowRange
}

func (m *rowMap) add(s rowRange) error {
	const chunkBytes = 32 << 10
	if l := &m.last; l.input == s.input && l.position+l.rows == s.position && l.RowCommit == s.RowCommit && l.kind == s.kind && l.number+l.rows == s.number {
		l.rows += s.rows
		return nil
	}
	if m.chunk, m.last = m.last.appendTo(m.chunk), s; len(m.chunk) < chunkBytes {
		return nil
	}
	return m.flush()
}

func (m *rowMap) flush() error {
	chunk := m.chunk
	m.chunk, m.count = m.chunk[:0], m.count+1
	return m.chunks.Add(binary.BigEndian.AppendUint64(nil, m.count), chunk)
}

// each visits the ranges in order. Nothing may be added afterwards.
func (m *rowMap) each(visit func(rowRange) error) error {
	m.chunk = m.last.appendTo(m.chunk)
	if err := m.flush(); err != nil {
		return err
	}
	return m.chunks.Each(func(_, chunk []byte) (err error) {
		for len(chunk) > 0 && err == nil {
			var s rowRange
			s, chunk = cutRowRange(chunk)
			err = visit(s)
		}
		return err
	})
}
