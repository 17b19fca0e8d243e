package parquetio

import (
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
)

// Chunk is an encoded column of one row group, ready for a Writer.
type Chunk struct {
	data []byte
	meta format.ColumnMetaData // offsets count from the start of data
}

// newChunk describes pages whose first dictionaryBytes are a dictionary.
func newChunk(data []byte, dictionaryBytes int64, meta format.ColumnMetaData, stats *statistics) *Chunk {
	meta.TotalCompressedSize, meta.DataPageOffset = int64(len(data)), dictionaryBytes
	meta.NumValues, meta.Statistics = stats.entries, stats.footer()
	meta.KeyValueMetadata = []format.KeyValue{checksumEntry(xxh3.Hash(data))}
	if !slices.Contains(meta.Encoding, format.RLE) {
		meta.Encoding = append(meta.Encoding, format.RLE) // of the levels
	}
	return &Chunk{data: data, meta: meta}
}

// CanCopy reports whether the footer shows a leaf to be stored as Encode might
// have stored it: in the same physical type, and in a form that all readers know.
func (g *RowGroup) CanCopy(leaf int) bool {
	codec := g.file.chunk(g.index, leaf).Codec
	return g.file.hasCommonForm(g.index, leaf) && (codec == format.Snappy || codec == format.Zstd)
}

func (f *File) hasCommonForm(group, leaf int) bool {
	m := f.chunk(group, leaf)
	// Older writers list BIT_PACKED for levels that a column does not have.
	uncommon := func(e format.Encoding) bool { return isUncommonEncoding(e) && e != format.BitPacked }
	p := &f.physical[leaf]
	return p.normalize == nil && p.variant == nil && !slices.ContainsFunc(m.Encoding, uncommon) && writtenCodec(m.Codec) == m.Codec
}

// CopyDecompresses reports whether Adopt undoes a compression that saves little and takes most of a reader's time.
func (g *RowGroup) CopyDecompresses(leaf int) bool {
	const mostBytes = 40 << 20
	m := g.file.chunk(g.index, leaf)
	return isBarelyCompressed(m) && m.TotalCompressedSize < m.TotalUncompressedSize && m.TotalUncompressedSize <= mostBytes && chunkStart(m) == m.DataPageOffset
}

// CopyChunk validates every page of a leaf in a loaded group, and returns its bytes
// as they are, with fresh statistics. It writes new pages if the leaf Expands, if some reader would fail on the old, or
// if they hold a value that no row has and no purge could find. It returns nil if the values have to be encoded again.
func (g *RowGroup) CopyChunk(leaf int) (*Chunk, error) {
	if !g.CanCopy(leaf) {
		return nil, nil
	}
	asItIs := &ChunkSpec{Source: leaf, Leaf: &g.file.layout.Leaves[leaf]}
	if g.CopyDecompresses(leaf) {
		if chunk, err := selectRows(g.newPageReader(leaf), asItIs, true); !errors.Is(err, errUnannounced) {
			return chunk, err
		}
	}
	r := g.newPageReader(leaf)
	defer r.close()
	stats := newStatistics(&g.file.layout.Leaves[leaf].Field.Type)
	var used []bool // by dictionary index
	for {
		err := r.next()
		if errors.Is(err, errChunkEnd) {
			break
		}
		if err != nil || slices.ContainsFunc(r.encodings, isUncommonEncoding) {
			return nil, err
		}
		stats.add(&r.decoder.slice)
		if used == nil {
			used = make([]bool, r.decoder.values.dictionary.Values())
		}
		for _, index := range r.decoder.values.indexes {
			used[index] = true
		}
	}
	if r.left() > 0 || r.foreign || slices.Contains(used, false) {
		// Not through Encode, for which a small dictionary could become gigabytes.
		return selectRows(g.newPageReader(leaf), asItIs, false)
	}
	stats.addValues(&r.decoder.values.dictionary)
	meta := format.ColumnMetaData{
		Type: r.meta.Type, Codec: r.meta.Codec, Encoding: r.encodings, TotalUncompressedSize: r.uncompressedBytes,
	}
	g.adopted[leaf] = true
	return newChunk(g.loaded[leaf], r.dictionaryBytes, meta, stats), nil
}

// HasNulls reports whether any entry of the chunk lacks a value.
func (c *Chunk) HasNulls() bool { return c.meta.Statistics.NullCount > 0 }
