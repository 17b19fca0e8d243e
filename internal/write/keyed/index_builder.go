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

// entryMaker makes the index entries of complete rows, without their file and position.
type entryMaker struct {
	*KeyEncoder
	layout  *batch.Layout
	digests []uint32
}

func (o *Options) newEntryMaker() *entryMaker {
	return &entryMaker{KeyEncoder: NewKeyEncoder(o.Stage.Table.Node, o.Key, o.Precombine), layout: o.Stage.Table}
}

func (m *entryMaker) each(b *batch.Batch, visit func(row int, key []byte, e keyindex.Entry) error) (err error) {
	m.Index(b)
	m.digests = digestRows(m.digests, m.layout, m.layout.Columns, b)
	for row := 0; row < b.Rows && err == nil; row++ {
		err = visit(row, m.Key(row), keyindex.Entry{Digest: m.digests[row], Order: m.order(row)})
	}
	return err
}

// IndexBuilder indexes rows that have distinct keys, before their files and positions are known. It ends with Close.
type IndexBuilder struct {
	entryMaker *entryMaker
	pending    *storage.Pending
	sorter     *spill.Sorter
	record     []byte
}

// NewIndexBuilder starts with no rows.
func NewIndexBuilder(options Options) *IndexBuilder {
	return &IndexBuilder{entryMaker: options.newEntryMaker(), pending: options.Stage.Pending, sorter: options.NewSorter()}
}

// Add takes some rows. number returns the number by which Write will ask for a row.
func (ib *IndexBuilder) Add(b *batch.Batch, number func(row int) int64) error {
	return ib.entryMaker.each(b, func(row int, key []byte, e keyindex.Entry) error {
		ib.record = binary.LittleEndian.AppendUint32(binary.AppendUvarint(ib.record[:0], uint64(number(row))), e.Digest)
		ib.record = append(ib.record, e.Order...)
		return ib.sorter.Add(key, ib.record)
	})
}

// Write writes a run, unless there is no entry. locate returns the file and position of a row, or a Seq of 0 to leave the row out.
func (ib *IndexBuilder) Write(ctx context.Context, locate func(number int64) (seq int64, position uint32)) ([]manifest.IndexRun, error) {
	return keyindex.Write(ctx, ib.pending, func(w *keyindex.Writer) error {
		return ib.sorter.Each(func(key, record []byte) error {
			number, rest := batch.CutNumber(record)
			e := keyindex.Entry{Digest: binary.LittleEndian.Uint32(rest), Order: rest[4:]}
			if e.Seq, e.Row = locate(number); e.Seq == 0 {
				return nil
			}
			return w.Add(key, e)
		})
	})
}

// Close frees the entries.
func (ib *IndexBuilder) Close() { ib.sorter.Close() }
