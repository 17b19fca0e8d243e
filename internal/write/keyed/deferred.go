package keyed

import (
	"context"
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
)

// deferredRows are those that the index alone cannot settle: they are partial, or may
// equal the stored row. The stored and staged rows that they need are fetched in the
// order of their files, and a sort brings the parts of each open row together.
type deferredRows struct {
	table  *batch.Layout
	count  int64
	files  map[int64]*wantedFile // by Seq
	staged *spill.Sorter         // a staged row's place → that of the stored row which it may equal
	parts  *spill.Sorter         // an open row's place, then which part of it → that part

	key, value []byte
}

// The parts of an open row, in the order in which they come.
const (
	storedPart = iota
	stagedPart
	planPart
)

// place is a file's Seq and a position. An open row has that of its stored row, so
// that a dump of the table needs next to no sorting. With none, it has 0 and its ordinal.
type place struct{ seq, row int64 }

func (p place) appendTo(dst []byte) []byte {
	return scalar.AppendIntKey(scalar.AppendIntKey(dst, p.seq), p.row)
}

func parsePlace(src []byte) (p place) {
	p.seq, src = scalar.CutCountKey(src)
	p.row, _ = scalar.CutCountKey(src)
	return p
}

type wantedFile struct {
	manifest.File
	stored roaring.Bitmap // the positions that are wanted, if it is a stored file
}

func newDeferredRows(options *Options) *deferredRows {
	return &deferredRows{table: options.Stage.Table, staged: options.newSorter(), parts: options.newSorter(), files: map[int64]*wantedFile{}}
}

func (o *deferredRows) close() {
	o.staged.Close()
	o.parts.Close()
}

func (o *deferredRows) want(f *manifest.File) *wantedFile {
	if o.files[f.Seq] == nil {
		o.files[f.Seq] = &wantedFile{File: *f}
	}
	return o.files[f.Seq]
}

// add takes the last state of a key, and its stored row unless holder is nil.
func (o *deferredRows) add(f *reducer, holder *edit.StoredFile, position uint32) error {
	at := place{0, f.ordinal}
	if o.count++; holder != nil {
		at = place{holder.File.Seq, int64(position)}
		o.want(&holder.File).stored.Add(position)
	}
	if f.base == stagedRow {
		f.staged.discard()
		o.key, o.value = place{o.want(&f.staged.file.File).Seq, int64(f.staged.position)}.appendTo(o.key[:0]), at.appendTo(o.value[:0])
		if err := o.staged.Add(o.key, o.value); err != nil {
			return err
		}
	}
	if !f.patched {
		return nil
	}
	o.key, o.value = append(at.appendTo(o.key[:0]), planPart), binary.AppendUvarint(append(o.value[:0], byte(f.base)), uint64(f.ordinal))
	for _, cell := range f.cells {
		o.value = batch.AppendSized(o.value, cell)
	}
	return o.parts.Add(o.key, o.value)
}

// fetcher moves rows into parts, many of one file at a time.
type fetcher struct {
	*deferredRows
	ctx       context.Context
	shape     *view.Projection
	part      byte
	seq       int64
	positions []uint32
	places    []place
}

// add asks for a row, as a part of the open row at some place.
func (f *fetcher) add(row, at place) (err error) {
	const mostAtOnce = 1 << 20
	if row.seq != f.seq || len(f.positions) == mostAtOnce {
		err, f.seq = f.flush(), row.seq
	}
	f.positions, f.places = append(f.positions, uint32(row.row)), append(f.places, at)
	return err
}

func (f *fetcher) flush() error {
	if len(f.positions) == 0 {
		return nil
	}
	defer func() { f.positions, f.places = f.positions[:0], f.places[:0] }()
	keyOf := func(dst []byte, i int) []byte { return append(f.places[i].appendTo(dst), f.part) }
	return f.shape.Fetch(f.ctx, f.files[f.seq].File, f.positions, keyOf, f.parts)
}

func (o *deferredRows) fetch(ctx context.Context, shape *view.Projection) error {
	f := fetcher{deferredRows: o, ctx: ctx, shape: shape, part: stagedPart}
	err := o.staged.Each(func(row, at []byte) error { return f.add(parsePlace(row), parsePlace(at)) })
	if o.staged.Close(); err == nil {
		err = f.flush()
	}
	f.part = storedPart
	for seq, file := range o.files {
		for wanted := file.stored.Iterator(); wanted.HasNext() && err == nil; {
			at := place{seq, int64(wanted.Next())}
			err = f.add(at, at)
		}
	}
	if err != nil {
		return err
	}
	return f.flush()
}

// settle completes each open row, and adds it to rest unless the table has it already.
func (o *deferredRows) settle(ctx context.Context, t Table, rest *Writer) error {
	if err := o.fetch(ctx, t.Shape); err != nil {
		return err
	}
	defer o.parts.Close()
	c := composer{table: o.table, revision: t.Revision, rest: rest, out: o.table.NewBatch()}
	err := o.parts.Each(c.take)
	if err == nil {
		err = c.conclude()
	}
	if err != nil {
		return err
	}
	return rest.Add(c.out)
}
