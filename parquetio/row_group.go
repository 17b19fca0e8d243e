package parquetio

import (
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/storage"
)

// RowGroup reads one row group of a file.
type RowGroup struct {
	file     *File
	index    int
	checkers []levelChecker
	loaded   [][]byte // by leaf, after Load
	copied   []bool   // by leaf, whether a Chunk now owns the loaded bytes
	// maxRowBytes holds, for each leaf, an upper bound on the bytes that the leaf has added to any one row.
	maxRowBytes []int
}

// RowGroup returns a reader of the i-th row group.
func (f *File) RowGroup(i int) *RowGroup {
	return &RowGroup{file: f, index: i, checkers: newLevelCheckers(f.layout), maxRowBytes: make([]int, len(f.layout.Leaves))}
}

// Rows returns the number of rows in the group.
func (g *RowGroup) Rows() int64 { return g.file.footer.RowGroups[g.index].NumRows }

// Size returns the bytes that a leaf takes in the file, and an estimate of its size when decoded.
func (g *RowGroup) Size(leaf int) (stored, decoded int64) {
	const ceiling = 1 << 40 // keeps the sums over a corrupt footer in range
	m := g.file.chunk(g.index, leaf)
	perValue := int64(max(8, g.file.physical[leaf].width))
	return m.TotalCompressedSize, max(min(m.TotalUncompressedSize, ceiling), min(m.NumValues, ceiling/perValue)*perValue)
}

// Load reads the group into memory, after which it no longer uses the file's reader.
func (g *RowGroup) Load() (err error) {
	if g.loaded != nil {
		return nil
	}
	loaded := make([][]byte, len(g.checkers))
	for leaf := 0; leaf < len(loaded) && g.Rows() > 0; leaf++ {
		if loaded[leaf], err = g.read(leaf); err != nil {
			return err
		}
	}
	g.loaded, g.copied = loaded, make([]bool, len(loaded))
	return nil
}

// Unload frees what Load has read, except the chunks that CopyChunk has returned.
func (g *RowGroup) Unload() {
	for leaf, data := range g.loaded {
		if !g.copied[leaf] {
			base.PutBuffer(data)
		}
	}
	g.loaded = nil
}

// read returns a leaf's chunk in a buffer that the caller owns. A stored file's chunk is verified.
func (g *RowGroup) read(leaf int) ([]byte, error) {
	if g.loaded != nil {
		return slices.Clone(g.loaded[leaf]), nil
	}
	m := g.file.chunk(g.index, leaf)
	data := base.GetBuffer(int(m.TotalCompressedSize))
	if g.file.stored {
		return data, g.file.chunkRange(g.index, leaf).ReadAt(g.file.reader, data, chunkStart(m))
	}
	return data, g.file.readAt(data, chunkStart(m))
}

// chunkError says which column chunk has failed.
type chunkError struct{ error }

func (e chunkError) Unwrap() error { return e.error }

func newChunkError(column string, group int, cause error) error {
	return chunkError{fmt.Errorf("column %q, row group %d: %w", column, group, cause)}
}

func (g *RowGroup) columnError(leaf int, err error) error {
	if errors.As(err, new(chunkError)) {
		return err
	}
	// The user cannot rewrite an external table's file, so exceeding a limit counts as damage.
	if g.file.external && !errors.Is(err, ErrInvalid) && !errors.As(err, new(readError)) {
		err = invalid("%w", err)
	}
	return newChunkError(g.file.layout.Leaves[leaf].Name(), g.index, err)
}

// decodeAll decodes a leaf and discards the values. It is the only way to check an external file.
func (g *RowGroup) decodeAll(leaf int) error {
	return g.eachSlice(leaf, func(*pageDecoder) error { return nil })
}

// Verify checks every chunk of a stored file against its checksum. Any other file has no such checksums, so Verify decodes it.
func (f *File) Verify() error {
	for i := range f.NumRowGroups() {
		g := f.RowGroup(i)
		for leaf := range g.checkers {
			err := storage.Reread(f.reader, func() error {
				if f.stored {
					return f.chunkRange(i, leaf).Verify(f.reader)
				}
				return g.decodeAll(leaf)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Pages calls visit with the entries of one leaf, in slices that are valid during
// the call. In a repeated leaf, a row may continue from one slice into the next.
func (g *RowGroup) Pages(leaf int, visit func(*batch.Column) error) error {
	return g.eachSlice(leaf, func(d *pageDecoder) error {
		d.values.lookUp(&d.slice)
		return visit(&d.slice)
	})
}

// DictionaryPages is like Pages, but leaves dictionary-encoded values as indexes into the dictionary.
func (g *RowGroup) DictionaryPages(leaf int, visit func(slice, dictionary *batch.Column, indexes []uint32) error) error {
	return g.eachSlice(leaf, func(d *pageDecoder) error { return visit(&d.slice, &d.values.dictionary, d.values.indexes) })
}

// RowGroupOf returns a reader of chunks that are not yet in a file.
func RowGroupOf(layout *batch.Layout, rows int64, chunks []*Chunk) (*RowGroup, error) {
	elements, _ := writeSchema(layout.Schema)
	_, physicals, err := new(schemaReader).read(elements)
	f := &File{layout: layout, physical: physicals, stored: true}
	g, group := f.RowGroup(0), format.RowGroup{NumRows: rows}
	for _, c := range chunks {
		group.Columns, g.loaded = append(group.Columns, format.ColumnChunk{MetaData: c.meta}), append(g.loaded, c.data)
	}
	g.copied = slices.Repeat([]bool{true}, len(chunks))
	f.footer.RowGroups = []format.RowGroup{group}
	return g, err
}

func (g *RowGroup) eachSlice(leaf int, visit func(*pageDecoder) error) error {
	r := g.newPageReader(leaf)
	defer r.close()
	return r.each(func() error { return visit(r.decoder) })
}
