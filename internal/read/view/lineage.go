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

// RowCommit is the commit that wrote a row. Its Time is 0 while that commit is pending.
type RowCommit struct{ Version, Time int64 }

func (c RowCommit) appendTo(dst []byte) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(c.Version)), uint64(c.Time))
}

// ParseRowCommit reads the value of a record of Matcher.Lineage.
func ParseRowCommit(value []byte) (c RowCommit) {
	c.Version, value = batch.CutNumber(value)
	c.Time, _ = batch.CutNumber(value)
	return c
}

// LineageBuilder collects the commit of each position of a file, in order. Its zero value is empty.
type LineageBuilder struct {
	numbers map[RowCommit]uint64
	commits []RowCommit
	runs    []byte

	last RowCommit
	rows uint64 // in the last run, which is not in runs yet
}

// Add records that one commit wrote the next rows.
func (b *LineageBuilder) Add(commit RowCommit, rows int64) {
	if commit != b.last {
		b.endRun()
	}
	b.last, b.rows = commit, b.rows+uint64(rows)
}

func (b *LineageBuilder) endRun() {
	if b.rows == 0 {
		return
	}
	number, isKnown := b.numbers[b.last]
	if !isKnown {
		if number = uint64(len(b.commits)); b.numbers == nil {
			b.numbers = map[RowCommit]uint64{}
		}
		b.numbers[b.last], b.commits = number, append(b.commits, b.last)
	}
	b.runs, b.rows = binary.AppendUvarint(binary.AppendUvarint(b.runs, b.rows), number), 0
}

// WriteLineage stores a file's row lineage, which must not be empty, and updates f to match. If one commit wrote all the rows, nothing is stored.
func (w *BitmapWriter) WriteLineage(ctx context.Context, f *manifest.File, l *LineageBuilder) error {
	l.endRun()
	newest, oldest := l.commits[0], l.commits[0]
	data := binary.AppendUvarint(nil, uint64(len(l.commits)))
	for _, commit := range l.commits {
		if commit.Version > newest.Version {
			newest = commit
		} else if commit.Version < oldest.Version {
			oldest = commit
		}
		data = commit.appendTo(data)
	}
	if f.Written, f.Time, f.Lineage = newest.Version, newest.Time, nil; len(l.commits) == 1 {
		return nil
	}
	slice, err := w.append(ctx, append(data, l.runs...))
	f.Lineage = &manifest.Lineage{Slice: slice, Oldest: oldest.Version}
	return err
}

// Lineage says which commit wrote each row of a file. It never changes.
type Lineage struct {
	commits []RowCommit
	marks   []LineageReader // a reader at every 64th run, for seeking
}

// ReadLineage returns a file's row lineage. It does no I/O if one commit wrote all the rows.
func ReadLineage(ctx context.Context, f *manifest.File, store storage.Store) (*Lineage, error) {
	const runsPerMark = 64
	l := new(Lineage)
	if f.Lineage == nil {
		l.marks = []LineageReader{{lineage: l, end: math.MaxInt64, commit: RowCommit{f.Written, f.Time}}}
		return l, nil
	}
	data, err := ReadSlice(ctx, &f.Lineage.Slice, store)
	if err != nil {
		return nil, err
	}
	count, data := batch.CutNumber(data)
	for l.commits = make([]RowCommit, 0, count); count > 0; count-- {
		var commit RowCommit
		commit.Version, data = batch.CutNumber(data)
		if commit.Time, data = batch.CutNumber(data); commit.Time == 0 {
			commit.Time = f.Time
		}
		l.commits = append(l.commits, commit)
	}
	for r, runs := (LineageReader{lineage: l, rest: data}), 0; r.next(); runs++ {
		if runs%runsPerMark == 0 {
			l.marks = append(l.marks, r)
		}
	}
	return l, nil
}

// LineageReader looks up the commits of positions, fastest in ascending order. It is for one goroutine.
type LineageReader struct {
	lineage    *Lineage
	start, end int64 // the positions of the current run
	commit     RowCommit
	rest       []byte
}

// Reader returns a reader at the first position.
func (l *Lineage) Reader() LineageReader { return l.marks[0] }

func (r *LineageReader) next() bool {
	if len(r.rest) == 0 {
		return false
	}
	rows, rest := batch.CutNumber(r.rest)
	number, rest := batch.CutNumber(rest)
	r.start, r.end, r.commit, r.rest = r.end, r.end+rows, r.lineage.commits[number], rest
	return true
}

// At returns the commit that wrote the row at a position.
func (r *LineageReader) At(position uint32) RowCommit {
	if at, marks := int64(position), r.lineage.marks; at < r.start || at > r.end {
		*r = marks[sort.Search(len(marks), func(i int) bool { return marks[i].start > at })-1]
	}
	for int64(position) >= r.end && r.next() {
		continue
	}
	return r.commit
}

// since returns those of some positions that were written by a version or a later one.
func (l *Lineage) since(version int64, positions *roaring.Bitmap) *roaring.Bitmap {
	const fewRows = 64 // AddRange copies all the ranges of a container, and after a sort there are thousands
	written, end := roaring.New(), int64(0)
	if !positions.IsEmpty() {
		end = int64(positions.Maximum()) + 1
	}
	for r, more := l.Reader(), true; more; more = r.next() {
		if r.commit.Version >= version && r.end-r.start > fewRows {
			written.AddRange(uint64(r.start), uint64(min(r.end, end)))
		} else if r.commit.Version >= version {
			for position := r.start; position < r.end; position++ {
				written.Add(uint32(position))
			}
		}
	}
	return roaring.And(positions, written)
}
