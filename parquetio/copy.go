package parquetio

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
)

// Chunk is an encoded column chunk, ready for a Writer.
type Chunk struct {
	Outline
	data []byte
}

// Bytes returns the chunk's pages, in a buffer from base.GetBuffer.
func (c *Chunk) Bytes() []byte { return c.data }

// newChunk returns a chunk of the pages in data, whose first dictionaryBytes are the dictionary page.
func newChunk(data []byte, dictionaryBytes int64, meta format.ColumnMetaData, stats *statistics) *Chunk {
	meta.TotalCompressedSize, meta.DataPageOffset = int64(len(data)), dictionaryBytes
	meta.NumValues, meta.Statistics = stats.entries, stats.footer()
	meta.KeyValueMetadata = []format.KeyValue{{Key: checksumKey, Value: fmt.Sprintf("%016x", xxh3.Hash(data))}, stats.shapeEntry()}
	if !slices.Contains(meta.Encoding, format.RLE) {
		meta.Encoding = append(meta.Encoding, format.RLE) // the encoding of the levels
	}
	return &Chunk{Outline{meta}, data}
}

// CanCopy reports whether, by the footer, a leaf's chunk is fit for a table as it is: it has our physical type, and a codec and
// encodings that all readers know.
func (g *RowGroup) CanCopy(leaf int) bool {
	return g.file.isPortable(g.index, leaf) && g.CanConvert(leaf)
}

// CanConvert reports whether ConvertChunk gives a leaf a codec that a table may have.
func (g *RowGroup) CanConvert(leaf int) bool {
	codec := g.file.chunk(g.index, leaf).Codec
	return g.file.physical[leaf].variant == nil && (codec == format.Snappy || codec == format.Zstd)
}

// ConvertChunk validates and converts a leaf page by page. It keeps the codec, and converts each entry of a dictionary once.
func (g *RowGroup) ConvertChunk(spec *ChunkSpec) (*Chunk, error) {
	return rewritePages(g.newPageReader(spec.Source), spec, false)
}

// isPortable reports whether a chunk has our physical type, common encodings, and a codec that we also write.
func (f *File) isPortable(group, leaf int) bool {
	m := f.chunk(group, leaf)
	// Older writers list BIT_PACKED for levels that a column does not have.
	uncommon := func(e format.Encoding) bool { return isUncommonEncoding(e) && e != format.BitPacked }
	p := &f.physical[leaf]
	return p.normalize == nil && p.variant == nil && !slices.ContainsFunc(m.Encoding, uncommon) && writtenCodec(m.Codec) == m.Codec
}

// CopyDecompresses reports whether CopyChunk will store a leaf uncompressed, because snappy saved too little. See savesEnough.
func (g *RowGroup) CopyDecompresses(leaf int) bool {
	const maxBytes = 40 << 20
	m := g.file.chunk(g.index, leaf)
	return isBarelyCompressed(m) && m.TotalCompressedSize < m.TotalUncompressedSize && m.TotalUncompressedSize <= maxBytes && chunkStart(m) == m.DataPageOffset
}

// CopyChunk returns a leaf of a loaded row group as a Chunk, without encoding its values again. It decodes every page only to
// validate it and to compute statistics. It returns nil if the caller must use Encode.
//
// The chunk keeps its bytes unless its pages must be rewritten: because it CopyDecompresses, because some reader would fail on
// them, or because they hold a value that belongs to no row, which a purge could never find.
func (g *RowGroup) CopyChunk(leaf int) (*Chunk, error) { return g.CopyWatched(leaf, nil) }

// CopyWatched is CopyChunk with a watcher, which may be nil.
func (g *RowGroup) CopyWatched(leaf int, watcher Watcher) (*Chunk, error) {
	if !g.CanCopy(leaf) {
		return nil, nil
	}
	unconverted := &ChunkSpec{Source: leaf, Leaf: &g.file.layout.Leaves[leaf]}
	if g.CopyDecompresses(leaf) {
		if chunk, err := rewritePages(g.newPageReader(leaf), unconverted, true); !errors.Is(err, errFooterMismatch) {
			return chunk, err
		}
	}
	r := g.newPageReader(leaf)
	defer r.close()
	stats := newStatistics(&g.file.layout.Leaves[leaf].Field.Type)
	var usedBy []uint32 // by dictionary index: a row that uses it, counted from 1
	firstUnused := 0
	for {
		err := r.next()
		if errors.Is(err, errChunkEnd) {
			break
		}
		if err != nil || slices.ContainsFunc(r.encodings, isUncommonEncoding) {
			return nil, err
		}
		row := uint32(stats.entries%math.MaxInt32) + 1
		if stats.add(&r.decoder.slice); watcher != nil {
			watcher.See(&r.decoder.slice, &r.decoder.values.dictionary, r.decoder.values.indexes)
		}
		if usedBy == nil {
			usedBy = make([]uint32, r.decoder.values.dictionary.Values())
		}
		if firstUnused < len(usedBy) { // most dictionaries are fully used long before the chunk ends
			for i, index := range r.decoder.values.indexes {
				usedBy[index] = row + uint32(i)
			}
		}
		for firstUnused < len(usedBy) && usedBy[firstUnused] != 0 {
			firstUnused++
		}
	}
	if watcher != nil {
		watcher.SawAll()
	}
	if r.left() > 0 || r.isUnportable || firstUnused < len(usedBy) {
		// Encode would look up every value, so a small dictionary could become gigabytes.
		return rewritePages(g.newPageReader(leaf), unconverted, false)
	}
	stats.addValues(&r.decoder.values.dictionary, func(index int) int64 { return int64(usedBy[index]) - 1 })
	stats.shape.pages = r.pages
	meta := format.ColumnMetaData{
		Type: r.meta.Type, Codec: r.meta.Codec, Encoding: r.encodings, EncodingStats: r.counts.footer(), TotalUncompressedSize: r.uncompressedBytes,
	}
	g.copied[leaf] = true
	return newChunk(g.loaded[leaf], r.dictionaryBytes, meta, stats), nil
}

// HasNulls reports whether any entry of the chunk lacks a value.
func (c *Chunk) HasNulls() bool { return c.meta.Statistics.NullCount > 0 }
