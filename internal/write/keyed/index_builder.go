package keyed

import (
	"context"
	"encoding/binary"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// describer gives the index entries of whole rows, but for where they are.
type describer struct {
	*KeyEncoder
	layout  *batch.Layout
	digests []uint32
}

func (o *Options) newDescriber() *describer {
	return &describer{KeyEncoder: NewKeyEncoder(o.Stage.Table.Node, o.Key, o.Precombine), layout: o.Stage.Table}
}

func (d *describer) each(b *batch.Batch, visit func(row int, key []byte, e keyindex.Entry) error) (err error) {
	d.Index(b)
	d.digests = digestRows(d.digests, d.layout, d.layout.Columns, b)
	for row := 0; row < b.Rows && err == nil; row++ {
		err = visit(row, d.Key(row), keyindex.Entry{Digest: d.digests[row], Order: d.order(row)})
	}
	return err
}

// IndexBuilder indexes rows that have distinct keys, before it is known where they will be. It ends with Close.
type IndexBuilder struct {
	describer *describer
	draft     *storage.Pending
	sorter    *spill.Sorter
	record    []byte
}

// NewIndexBuilder starts with no rows.
func NewIndexBuilder(options Options) *IndexBuilder {
	return &IndexBuilder{describer: options.newDescriber(), draft: options.Stage.Pending, sorter: options.newSorter()}
}

// Add takes some rows, and a number by which to know each.
func (x *IndexBuilder) Add(b *batch.Batch, number func(row int) int64) error {
	return x.describer.each(b, func(row int, key []byte, e keyindex.Entry) error {
		x.record = binary.LittleEndian.AppendUint32(binary.AppendUvarint(x.record[:0], uint64(number(row))), e.Digest)
		x.record = append(x.record, e.Order...)
		return x.sorter.Add(key, x.record)
	})
}

// Write returns a run, or none. locate gives the file and position of a row by its number, or a Seq of 0 to leave it out.
func (x *IndexBuilder) Write(ctx context.Context, locate func(number int64) (seq int64, position uint32)) ([]manifest.IndexRun, error) {
	w := keyindex.NewWriter(ctx, x.draft)
	err := x.sorter.Each(func(key, record []byte) error {
		number, rest := batch.CutNumber(record)
		e := keyindex.Entry{Digest: binary.LittleEndian.Uint32(rest), Order: rest[4:]}
		if e.Seq, e.Row = locate(number); e.Seq == 0 {
			return nil
		}
		return w.Add(key, e)
	})
	if err != nil {
		return nil, err
	}
	return w.Finish()
}

// Close frees the entries.
func (x *IndexBuilder) Close() { x.sorter.Close() }
