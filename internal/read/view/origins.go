package view

import (
	"context"
	"encoding/binary"
	"math"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// RowCommit is the commit that wrote a row. Its Time is 0 while that commit is being made.
type RowCommit struct{ Version, Time int64 }

// LineageBuilder gathers the origins of a file's positions, in order. Its zero value is empty.
type LineageBuilder struct {
	numbers map[RowCommit]uint64
	origins []RowCommit
	runs    []byte

	last RowCommit
	rows uint64 // of the last run, which is not in runs yet
}

// Add gives some more positions an origin.
func (l *LineageBuilder) Add(origin RowCommit, rows int64) {
	if origin != l.last {
		l.endRun()
	}
	l.last, l.rows = origin, l.rows+uint64(rows)
}

func (l *LineageBuilder) endRun() {
	if l.rows == 0 {
		return
	}
	number, isKnown := l.numbers[l.last]
	if !isKnown {
		if number = uint64(len(l.origins)); l.numbers == nil {
			l.numbers = map[RowCommit]uint64{}
		}
		l.numbers[l.last], l.origins = number, append(l.origins, l.last)
	}
	l.runs, l.rows = binary.AppendUvarint(binary.AppendUvarint(l.runs, l.rows), number), 0
}

// WriteLineage gives a file's rows the origins of a list that is not empty.
func (w *BitmapWriter) WriteLineage(ctx context.Context, f *manifest.File, l *LineageBuilder) error {
	l.endRun()
	newest, oldest := l.origins[0], l.origins[0]
	data := binary.AppendUvarint(nil, uint64(len(l.origins)))
	for _, origin := range l.origins {
		if origin.Version > newest.Version {
			newest = origin
		} else if origin.Version < oldest.Version {
			oldest = origin
		}
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(origin.Version)), uint64(origin.Time))
	}
	if f.Written, f.Time, f.Lineage = newest.Version, newest.Time, nil; len(l.origins) == 1 {
		return nil
	}
	slice, err := w.append(ctx, append(data, l.runs...))
	f.Lineage = &manifest.Lineage{slice, oldest.Version}
	return err
}

// Lineage has the origins of a file's rows. It never changes.
type Lineage struct {
	origins []RowCommit
	marks   []LineageReader // at every so many runs
}

// ReadLineage does no I/O if one version wrote all the file's rows.
func ReadLineage(ctx context.Context, f *manifest.File, store storage.Store) (*Lineage, error) {
	const runsPerMark = 64
	t := new(Lineage)
	if f.Lineage == nil {
		t.marks = []LineageReader{{table: t, end: math.MaxInt64, origin: RowCommit{f.Written, f.Time}}}
		return t, nil
	}
	data, err := ReadSlice(ctx, &f.Lineage.Slice, store)
	if err != nil {
		return nil, err
	}
	count, data := batch.CutNumber(data)
	for t.origins = make([]RowCommit, 0, count); count > 0; count-- {
		var origin RowCommit
		origin.Version, data = batch.CutNumber(data)
		if origin.Time, data = batch.CutNumber(data); origin.Time == 0 {
			origin.Time = f.Time
		}
		t.origins = append(t.origins, origin)
	}
	for r, runs := (LineageReader{table: t, rest: data}), 0; r.next(); runs++ {
		if runs%runsPerMark == 0 {
			t.marks = append(t.marks, r)
		}
	}
	return t, nil
}

// LineageReader looks positions up, fastest in ascending order. It is for one goroutine.
type LineageReader struct {
	table      *Lineage
	start, end int64 // of the run at hand
	origin     RowCommit
	rest       []byte
}

// Reader starts at the first position.
func (t *Lineage) Reader() LineageReader { return t.marks[0] }

func (r *LineageReader) next() bool {
	if len(r.rest) == 0 {
		return false
	}
	rows, rest := batch.CutNumber(r.rest)
	number, rest := batch.CutNumber(rest)
	r.start, r.end, r.origin, r.rest = r.end, r.end+rows, r.table.origins[number], rest
	return true
}

// At returns the origin of the row at a position.
func (r *LineageReader) At(position uint32) RowCommit {
	if at, marks := int64(position), r.table.marks; at < r.start || at > r.end {
		*r = marks[sort.Search(len(marks), func(i int) bool { return marks[i].start > at })-1]
	}
	for int64(position) >= r.end && r.next() {
		continue
	}
	return r.origin
}

// before returns the positions that were written before a version.
func (t *Lineage) before(version int64) *roaring.Bitmap {
	positions := roaring.New()
	for r, more := t.Reader(), true; more; more = r.next() {
		if r.origin.Version < version {
			positions.AddRange(uint64(r.start), uint64(r.end))
		}
	}
	return positions
}
