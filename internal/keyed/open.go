package keyed

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/extsort"
	"lakefs-mount/internal/revise"
	"lakefs-mount/internal/view"
)

// openRows are those that the index alone cannot settle: they are partial, or may
// equal the stored row. One sort brings the rows that they need into the order of
// their files, and another brings those rows back together.
type openRows struct {
	table  *batch.Layout
	count  uint64
	wanted *extsort.Sorter // a file's Seq and a position → a tag
	parts  *extsort.Sorter // by tag
	files  map[int64]view.File

	key, value []byte
}

// A tag is the number of an open row, and in its low byte which part of it. They come in this order.
const (
	storedPart = iota
	stagedPart
	planPart
)

func newOpenRows(options *Options) *openRows {
	return &openRows{table: options.Stage.Table, wanted: options.newSorter(), parts: options.newSorter(), files: map[int64]view.File{}}
}

func (o *openRows) close() {
	o.wanted.Close()
	o.parts.Close()
}

func (o *openRows) tag(dst []byte, part uint64) []byte {
	return binary.BigEndian.AppendUint64(dst, o.count<<8|part)
}

func (o *openRows) want(f *view.File, position uint32, part uint64) error {
	if _, known := o.files[f.Seq]; !known {
		o.files[f.Seq] = *f
	}
	o.key, o.value = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(o.key[:0], uint64(f.Seq)), position), o.tag(o.value[:0], part)
	return o.wanted.Add(o.key, o.value)
}

// add takes the last state of a key, and its stored row unless holder is nil.
func (o *openRows) add(f *fold, holder *revise.StoredFile, position uint32) (err error) {
	var seq int64
	if o.count++; holder != nil {
		seq, err = holder.File.Seq, o.want(&holder.File, position, storedPart)
	}
	if f.base == stagedRow {
		f.staged.discard()
		err = errors.Join(err, o.want(&f.staged.file.File, f.staged.position, stagedPart))
	}
	o.value = append(o.value[:0], byte(f.base))
	for _, number := range []int64{f.ordinal, seq, int64(position)} {
		o.value = binary.AppendUvarint(o.value, uint64(number))
	}
	for i := 0; i < len(f.cells) && f.patched; i++ {
		o.value = batch.AppendSized(o.value, f.cells[i])
	}
	o.key = o.tag(o.key[:0], planPart)
	return errors.Join(err, o.parts.Add(o.key, o.value))
}

// fetch moves the wanted rows into parts.
func (o *openRows) fetch(ctx context.Context, shape *view.Shape) error {
	const mostAtOnce = 1 << 20
	var seq int64
	var positions []uint32
	var tags []uint64
	flush := func() error {
		if len(positions) == 0 {
			return nil
		}
		defer func() { positions, tags = positions[:0], tags[:0] }()
		return shape.Fetch(ctx, o.files[seq], positions, func(dst []byte, i int) []byte { return binary.BigEndian.AppendUint64(dst, tags[i]) }, o.parts)
	}
	defer o.wanted.Close()
	err := o.wanted.Each(func(key, tag []byte) (err error) {
		if next := int64(binary.BigEndian.Uint64(key)); next != seq || len(positions) == mostAtOnce {
			err, seq = flush(), next
		}
		positions, tags = append(positions, binary.BigEndian.Uint32(key[8:])), append(tags, binary.BigEndian.Uint64(tag))
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}

// settle completes each open row, and adds it to rest unless the table has it already.
func (o *openRows) settle(ctx context.Context, t Table, rest *Intake) error {
	const batchRows, batchBytes = 8192, 2 << 20
	if err := o.fetch(ctx, t.Shape); err != nil {
		return err
	}
	defer o.parts.Close()
	c := composer{table: o.table, out: o.table.NewBatch()}
	held := 0
	err := o.parts.Each(func(tag, part []byte) error {
		if kind := tag[len(tag)-1]; kind != planPart {
			c.parts[kind] = append(c.parts[kind][:0], part...)
			return nil
		}
		ordinal, plan := batch.CutNumber(part[1:])
		seq, plan := batch.CutNumber(plan)
		position, cells := batch.CutNumber(plan)
		if err := c.compose(base(part[0]), cells, ordinal); err != nil {
			return err
		}
		if seq != 0 && bytes.Equal(c.row, c.parts[storedPart]) {
			t.Revision.Keep(seq, uint32(position))
			return nil
		}
		c.out.AddRow(c.row, o.table.Columns)
		if held += len(c.row); c.out.Rows < batchRows && held < batchBytes {
			return nil
		}
		defer c.out.Reset()
		held = 0
		return rest.Add(c.out)
	})
	if err != nil {
		return err
	}
	return rest.Add(c.out)
}

// composer puts a row together from its parts.
type composer struct {
	table *batch.Layout
	out   *batch.Batch
	parts [planPart][]byte
	row   []byte
}

var errAbsentOnInsert = errors.New(`the row is new and lacks this column, which is "not null"; add it`)

func (c *composer) compose(b base, patch []byte, ordinal int64) error {
	under := c.parts[storedPart]
	if b == stagedRow {
		under = c.parts[stagedPart]
	}
	if c.row = c.row[:0]; len(patch) == 0 {
		c.row = append(c.row, under...)
		return nil
	}
	for i := range c.table.Columns {
		var cell, old []byte
		n := &c.table.Columns[i]
		if cell, patch = batch.CutSized(patch); b != nullRow {
			old, under = c.out.CutCell(under, n)
		}
		switch {
		case len(cell) > 0:
			c.row = append(c.row, cell...)
		case b != nullRow:
			c.row = append(c.row, old...)
		case n.Field.Required:
			return &RowError{ordinal, n.Field.Name, errAbsentOnInsert}
		default:
			c.row = c.table.AppendNullCell(c.row, n)
		}
	}
	return nil
}
