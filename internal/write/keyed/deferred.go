package keyed

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/edit"
)

// deferredRows are the rows that the index alone cannot decide, because they are partial or may equal the stored row. The
// stored and staged rows that they need are fetched in the order of their files. A sort then brings the parts of each
// deferred row together.
type deferredRows struct {
	table  *batch.Layout
	count  int64
	files  map[int64]*wantedFile // by Seq
	staged *spill.Sorter         // from a staged row's place to the place of its deferred row
	parts  *spill.Sorter         // from a deferred row's place and the kind of part to that part

	key, value []byte
}

// The parts of a deferred row, in sort order.
const (
	storedPart = iota
	stagedPart
	patchPart
)

// place is a file's Seq and a position. A deferred row has the place of its stored row, so an upsert of a dump of the table
// needs almost no sorting. With no stored row, it has the Seq 0 and its ordinal.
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
	return &deferredRows{table: options.Stage.Table, staged: options.NewSorter(), parts: options.NewSorter(), files: map[int64]*wantedFile{}}
}

func (d *deferredRows) close() {
	d.staged.Close()
	d.parts.Close()
}

func (d *deferredRows) want(f *manifest.File) *wantedFile {
	if d.files[f.Seq] == nil {
		d.files[f.Seq] = &wantedFile{File: *f}
	}
	return d.files[f.Seq]
}

// add defers the reduced state of a key. stored is the file of the key's stored row, or nil if there is no such row.
func (d *deferredRows) add(state *reducer, stored *edit.StoredFile, position uint32) error {
	at := place{0, state.ordinal}
	if d.count++; stored != nil {
		at = place{stored.File.Seq, int64(position)}
		d.want(&stored.File).stored.Add(position)
	}
	if state.base == stagedRow {
		state.staged.discard()
		d.key, d.value = place{d.want(&state.staged.file.File).Seq, int64(state.staged.position)}.appendTo(d.key[:0]), at.appendTo(d.value[:0])
		if err := d.staged.Add(d.key, d.value); err != nil {
			return err
		}
	}
	if !state.patched {
		return nil
	}
	d.key, d.value = append(at.appendTo(d.key[:0]), patchPart), binary.AppendUvarint(append(d.value[:0], byte(state.base)), uint64(state.ordinal))
	d.value = append(d.value, state.cells...)
	return d.parts.Add(d.key, d.value)
}

// fetcher reads rows into deferredRows.parts, many rows of one file at a time.
type fetcher struct {
	*deferredRows
	ctx        context.Context
	projection *view.Projection
	part       byte
	seq        int64
	positions  []uint32
	places     []place
}

// add asks for a row, as a part of the deferred row at a place.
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
	return f.projection.Fetch(f.ctx, f.files[f.seq].File, f.positions, keyOf, f.parts)
}

func (d *deferredRows) fetch(ctx context.Context, projection *view.Projection) error {
	f := fetcher{deferredRows: d, ctx: ctx, projection: projection, part: stagedPart}
	err := d.staged.Each(func(row, at []byte) error { return f.add(parsePlace(row), parsePlace(at)) })
	if d.staged.Close(); err == nil {
		err = f.flush()
	}
	f.part = storedPart
	wants := func(seq int64) []storage.Want {
		if d.files[seq].stored.IsEmpty() {
			return nil
		}
		return view.SomeColumns.File(d.files[seq].File)
	}
	for _, seq := range storage.Prefetching(ctx, projection.Store(), slices.Collect(maps.Keys(d.files)), wants) {
		for wanted := d.files[seq].stored.Iterator(); wanted.HasNext() && err == nil; {
			at := place{seq, int64(wanted.Next())}
			err = f.add(at, at)
		}
	}
	if err != nil {
		return err
	}
	return f.flush()
}

// resolve completes each deferred row, and adds it to rest unless it equals its stored row.
func (d *deferredRows) resolve(ctx context.Context, t Table, rest *Writer) error {
	if err := d.fetch(ctx, t.Projection); err != nil {
		return err
	}
	defer d.parts.Close()
	c := composer{table: d.table, revision: t.Revision}
	c.rest = batch.Assembler{Batch: d.table.NewBatch(), Columns: d.table.Columns, MaxRows: 8192, MaxBytes: 2 << 20, Emit: rest.Add}
	c.format = batch.NewRowFormat(c.rest.Batch, d.table.Columns)
	for i := range d.table.Columns {
		if d.table.Columns[i].Field.Required {
			c.required = append(c.required, i)
		}
	}
	err := d.parts.Each(c.take)
	if err == nil {
		err = c.finish()
	}
	if err != nil {
		return err
	}
	return c.rest.Flush()
}

// composer assembles the deferred rows from their parts.
type composer struct {
	table    *batch.Layout
	format   *batch.RowFormat
	required []int // the columns that are "not null"
	revision *edit.Revision
	rest     batch.Assembler // for the second write

	place []byte // of the current row
	parts [patchPart + 1][]byte
	row   []byte
}

func (c *composer) take(key, part []byte) (err error) {
	place, kind := key[:len(key)-1], key[len(key)-1]
	if !bytes.Equal(place, c.place) {
		err = c.finish()
		c.place = append(c.place[:0], place...)
		for i := range c.parts {
			c.parts[i] = c.parts[i][:0]
		}
	}
	c.parts[kind] = append(c.parts[kind], part...)
	return err
}

// finish passes the current row on to the second write, unless it equals the stored row.
func (c *composer) finish() error {
	row := c.parts[stagedPart]
	switch {
	case c.place == nil:
		return nil
	case len(c.parts[patchPart]) > 0:
		if err := c.patch(); err != nil {
			return err
		}
		row = c.row
	}
	if bytes.Equal(row, c.parts[storedPart]) {
		stored := parsePlace(c.place)
		c.revision.Keep(stored.seq, uint32(stored.row))
		return nil
	}
	return c.rest.Add(row)
}

var errAbsentOnInsert = errors.New(`the row is new and lacks this column, which is "not null"; add it`)

// patch builds the current row from the patch's cells and the cells of the patch's base.
func (c *composer) patch() error {
	b, under := base(c.parts[patchPart][0]), c.parts[storedPart]
	if b == stagedRow {
		under = c.parts[stagedPart]
	}
	ordinal, cells := batch.CutNumber(c.parts[patchPart][1:])
	if b == nullRow {
		if column := c.format.FirstSkipped(cells, c.required); column >= 0 {
			return &RowError{ordinal, c.table.Columns[column].Field.Name, errAbsentOnInsert}
		}
		under = nil
	}
	c.row = c.format.Patch(c.row[:0], under, cells)
	return nil
}
