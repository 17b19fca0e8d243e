package parquetio

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
)

// detachedMeta describes a leaf's chunk with offsets that count from its own start.
func (g *RowGroup) detachedMeta(leaf int) format.ColumnMetaData {
	m := *g.file.chunk(g.index, leaf)
	m.DataPageOffset, m.DictionaryPageOffset = m.DataPageOffset-chunkStart(&m), 0
	return m
}

// LinkRowGroup is WriteGroup for a row group of a stored file, without reading it. In
// place of writing each chunk, it tells link where in that file the bytes lie.
func (w *Writer) LinkRowGroup(g *RowGroup, link func(offset, size int64)) error {
	err := w.WriteRowGroup(g.Rows(), nil)
	for leaf := 0; leaf < len(g.shapes) && err == nil; leaf++ {
		err = w.LinkChunk(g, leaf, link)
	}
	return err
}

// LinkChunk is Extend for one chunk of a stored file, in the manner of Link.
func (w *Writer) LinkChunk(g *RowGroup, leaf int, link func(offset, size int64)) error {
	if err := w.write(nil); err != nil { // the magic goes first
		return err
	}
	m := g.detachedMeta(leaf)
	link(chunkStart(g.file.chunk(g.index, leaf)), m.TotalCompressedSize)
	w.size += m.TotalCompressedSize
	w.record(m)
	return nil
}

// RowGroupOf reads chunks that are not in a file yet.
func RowGroupOf(layout *batch.Layout, rows int64, chunks []*Chunk) (*RowGroup, error) {
	elements, _ := writeSchema(layout.Schema)
	_, physicals, err := new(schemaReader).read(elements)
	f := &File{layout: layout, physical: physicals, stored: true}
	g, group := f.RowGroup(0), format.RowGroup{NumRows: rows}
	for _, c := range chunks {
		group.Columns, g.loaded = append(group.Columns, format.ColumnChunk{MetaData: c.meta}), append(g.loaded, c.data)
	}
	g.adopted = slices.Repeat([]bool{true}, len(chunks))
	f.footer.RowGroups = []format.RowGroup{group}
	return g, err
}
