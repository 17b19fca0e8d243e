package view

import (
	"context"
	"encoding/binary"
	"iter"
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// TrackedRow identifies a row of a table without a key, and the state of its values. Row tracking keeps it with the row through
// compaction, conversion, restore and merge. An update changes only Update.
type TrackedRow struct {
	TrackedKind
	Number uint32 // the row's position in the file that it was first written to
}

// TrackedKind is what the rows of a TrackedRun have in common.
type TrackedKind struct {
	manifest.Birth
	Update uint64 // the Write of the row's last update, or 0
}

// TrackedRun is some rows at consecutive positions of a file, whose numbers are consecutive too.
type TrackedRun struct {
	TrackedRow            // of the first row
	Position, Rows uint32 // the first position, and the number of rows
}

// Tracking has the TrackedRow of each position of a file, in order. Its zero value is empty.
type Tracking struct {
	kinds base.Numbering[TrackedKind]
	runs  []byte     // all runs before last, as endRun encodes them
	last  TrackedRun // has no rows once the tracking is stored
	state runState
}

// runState is what the encoding of a run is relative to.
type runState struct {
	kind int
	ends []uint32 // by kind, the number after its last run
}

// The low bits of a stored run's first varint say which of the other two follow.
const (
	hasKind = 1 << iota
	hasRows
	flagBits = iota
)

// Add appends some rows whose numbers go on from the first's.
func (t *Tracking) Add(first TrackedRow, rows uint32) {
	if l := &t.last; l.TrackedKind != first.TrackedKind || l.Number+l.Rows != first.Number {
		t.endRun()
		l.TrackedRow = first
	}
	t.last.Rows += rows
}

func (t *Tracking) endRun() {
	run := t.last
	if run.Rows == 0 {
		return
	}
	t.last = TrackedRun{Position: run.Position + run.Rows}
	kind := t.kinds.Of(run.TrackedKind)
	if kind == len(t.state.ends) {
		t.state.ends = append(t.state.ends, 0)
	}
	head := (int64(run.Number) - int64(t.state.ends[kind])) << flagBits
	if kind != t.state.kind {
		head |= hasKind
	}
	if run.Rows > 1 {
		head |= hasRows
	}
	if t.runs = binary.AppendVarint(t.runs, head); head&hasKind != 0 {
		t.runs = binary.AppendUvarint(t.runs, uint64(kind))
	}
	if head&hasRows != 0 {
		t.runs = binary.AppendUvarint(t.runs, uint64(run.Rows))
	}
	t.state.kind, t.state.ends[kind] = kind, run.Number+run.Rows
}

// WriteTracking stores a file's row tracking, and updates f to match. If the rows are those of one birth in their first
// positions, nothing is stored.
func (w *BitmapWriter) WriteTracking(ctx context.Context, f *manifest.File, t *Tracking) error {
	if l := t.last; l.Position == 0 && l.Number == 0 && l.Update == 0 {
		f.Birth, f.Tracking = l.Birth, nil
		return nil
	}
	t.endRun()
	data := binary.AppendUvarint(nil, uint64(len(t.kinds.Values)))
	for _, kind := range t.kinds.Values {
		for _, n := range [...]uint64{kind.Write, uint64(kind.File), uint64(kind.Replaces), kind.Txn, kind.Update} {
			data = binary.AppendUvarint(data, n)
		}
	}
	slice, err := w.append(ctx, append(data, t.runs...))
	f.Birth, f.Tracking = manifest.Birth{}, &slice
	return err
}

// ReadTracking returns a file's row tracking. It does no I/O unless the file has Tracking.
func ReadTracking(ctx context.Context, f *manifest.File, store storage.Store) (*Tracking, error) {
	t := new(Tracking)
	if f.Tracking == nil {
		t.Add(TrackedRow{TrackedKind: TrackedKind{Birth: f.FirstBirth()}}, math.MaxUint32)
		return t, nil
	}
	data, err := ReadSlice(ctx, f.Tracking, store)
	if err != nil {
		return nil, err
	}
	next := func() (n int64) {
		n, data = batch.CutNumber(data)
		return n
	}
	for range next() {
		birth := manifest.Birth{Write: uint64(next()), File: next(), Replaces: manifest.Scope(next()), Txn: uint64(next())}
		t.kinds.Values = append(t.kinds.Values, TrackedKind{birth, uint64(next())})
	}
	t.runs = data
	return t, nil
}

// TrackingReader looks up positions in ascending order. It is for one goroutine.
type TrackingReader struct {
	tracking *Tracking
	rest     []byte
	state    runState
	run      TrackedRun
}

// Reader returns a reader at the first position.
func (t *Tracking) Reader() *TrackingReader {
	return &TrackingReader{tracking: t, rest: t.runs, state: runState{ends: make([]uint32, len(t.kinds.Values))}}
}

// From returns the rest of the run that has a position, which the file must have.
func (r *TrackingReader) From(position uint32) TrackedRun {
	for position-r.run.Position >= r.run.Rows && len(r.rest) > 0 {
		r.next()
	}
	if position-r.run.Position >= r.run.Rows {
		r.run = r.tracking.last
	}
	run, skipped := r.run, position-r.run.Position
	run.Position, run.Number, run.Rows = position, run.Number+skipped, run.Rows-skipped
	return run
}

func (r *TrackingReader) next() {
	head, size := binary.Varint(r.rest)
	kind, rows := int64(r.state.kind), int64(1)
	if r.rest = r.rest[size:]; head&hasKind != 0 {
		kind, r.rest = batch.CutNumber(r.rest)
	}
	if head&hasRows != 0 {
		rows, r.rest = batch.CutNumber(r.rest)
	}
	first := TrackedRow{r.tracking.kinds.Values[kind], r.state.ends[kind] + uint32(head>>flagBits)}
	r.run = TrackedRun{first, r.run.Position + r.run.Rows, uint32(rows)}
	r.state.kind, r.state.ends[kind] = int(kind), first.Number+r.run.Rows
}

// Runs yields the rows at some positions, in order.
func (t *Tracking) Runs(positions *roaring.Bitmap) iter.Seq[TrackedRun] {
	return func(yield func(TrackedRun) bool) {
		r := t.Reader()
		for first, end := range positions.Ranges() {
			for position := first; uint64(position) < end; {
				run := r.From(position)
				run.Rows = uint32(min(uint64(run.Rows), end-uint64(position)))
				if position += run.Rows; !yield(run) {
					return
				}
			}
		}
	}
}
