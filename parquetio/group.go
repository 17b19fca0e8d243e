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
	file    *File
	index   int
	shapes  []shape
	loaded  [][]byte // by leaf, after Load
	adopted []bool   // whether a Chunk has those bytes
	// largestShare is, by leaf, at least the most bytes that it has given to one row.
	largestShare []int
}

// RowGroup returns a reader of the i-th row group.
func (f *File) RowGroup(i int) *RowGroup {
	return &RowGroup{file: f, index: i, shapes: newShapes(f.layout), largestShare: make([]int, len(f.layout.Leaves))}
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

// Bounds says what a scalar column holds in a row group.
type Bounds struct {
	// No value is outside these. They are nil if that is not known.
	Min, Max            []byte
	HasNulls, HasValues bool
}

// Bounds returns those of a leaf that is a whole column, in a file from OpenStored or OpenForeign.
func (g *RowGroup) Bounds(leaf int) Bounds {
	m := g.file.chunk(g.index, leaf)
	b := Bounds{HasNulls: m.Statistics.NullCount != 0, HasValues: m.Statistics.NullCount < m.NumValues}
	if m.Statistics.MinValue != nil && m.Statistics.MaxValue != nil {
		b.Min, b.Max = m.Statistics.MinValue, m.Statistics.MaxValue
	}
	return b
}

// Load reads the group into memory, after which it no longer uses the file's reader.
func (g *RowGroup) Load() (err error) {
	if g.loaded != nil {
		return nil
	}
	loaded := make([][]byte, len(g.shapes))
	for leaf := 0; leaf < len(loaded) && g.Rows() > 0; leaf++ {
		if loaded[leaf], err = g.read(leaf); err != nil {
			return err
		}
	}
	g.loaded, g.adopted = loaded, make([]bool, len(loaded))
	return nil
}

// Unload frees what Load has read, unless it has been adopted.
func (g *RowGroup) Unload() {
	for leaf, data := range g.loaded {
		if !g.adopted[leaf] {
			base.PutBuffer(data)
		}
	}
	g.loaded = nil
}

// read returns the caller's own copy of a leaf, verified if the file is a stored one.
func (g *RowGroup) read(leaf int) ([]byte, error) {
	if g.loaded != nil {
		return slices.Clone(g.loaded[leaf]), nil
	}
	m := g.file.chunk(g.index, leaf)
	data := base.GetBuffer(int(m.TotalCompressedSize))
	if g.file.stored {
		return data, g.file.chunkRegion(g.index, leaf).ReadAt(g.file.reader, data, chunkStart(m))
	}
	return data, g.file.readAt(data, chunkStart(m))
}

// chunkError says which column chunk has failed.
type chunkError struct {
	column string
	group  int
	cause  error
}

func (e *chunkError) Error() string {
	return fmt.Sprintf("column %q, row group %d: %v", e.column, e.group, e.cause)
}

func (e *chunkError) Unwrap() error { return e.cause }

func (g *RowGroup) columnError(leaf int, err error) error {
	if errors.As(err, new(*chunkError)) {
		return err
	}
	// Nobody here can write a foreign file again, so a limit is as bad as damage.
	if g.file.foreign && !errors.Is(err, ErrInvalid) && !errors.As(err, new(readError)) {
		err = invalid("%w", err)
	}
	return &chunkError{g.file.layout.Leaves[leaf].Name(), g.index, err}
}

const checksumKey = "xxh3"

func checksumEntry(checksum uint64) format.KeyValue {
	return format.KeyValue{Key: checksumKey, Value: fmt.Sprintf("%016x", checksum)}
}

// decodeAll is all the checking that a foreign file allows.
func (g *RowGroup) decodeAll(leaf int) error {
	return g.eachSlice(leaf, func(*pageDecoder) error { return nil })
}

// Verify checks every chunk of a file from OpenStored against its checksum. One from OpenForeign has none, and is decoded.
func (f *File) Verify() error {
	for i := range f.NumRowGroups() {
		g := f.RowGroup(i)
		for leaf := range g.shapes {
			if err := storage.Reread(f.reader, func() error { return g.verify(leaf) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *RowGroup) verify(leaf int) error {
	if g.file.foreign {
		return g.decodeAll(leaf)
	} else if !g.file.stored {
		return nil
	}
	return g.file.chunkRegion(g.index, leaf).Verify(g.file.reader)
}

// Pages calls visit with the entries of one leaf, in slices that are valid during
// the call. In a repeated leaf, a row may continue from one slice into the next.
func (g *RowGroup) Pages(leaf int, visit func(*batch.Column) error) error {
	return g.eachSlice(leaf, func(d *pageDecoder) error {
		d.values.lookUp(&d.slice)
		return visit(&d.slice)
	})
}

// DictionaryPages is Pages, but for a slice whose values are in the leaf's dictionary, it gives their indexes instead.
func (g *RowGroup) DictionaryPages(leaf int, visit func(slice, dictionary *batch.Column, indexes []uint32) error) error {
	return g.eachSlice(leaf, func(d *pageDecoder) error { return visit(&d.slice, &d.values.dictionary, d.values.indexes) })
}

func (g *RowGroup) eachSlice(leaf int, visit func(*pageDecoder) error) error {
	r := g.newPageReader(leaf)
	defer r.close()
	for {
		err := r.next()
		if errors.Is(err, errChunkEnd) {
			return nil
		}
		if err == nil {
			err = visit(r.decoder)
		}
		if err != nil {
			return err
		}
	}
}
