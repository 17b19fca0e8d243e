package parquetio

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Slot is the room for a column chunk that has lost rows. Its size and its metadata follow from the footer alone, so a file can be
// laid out before any page is read. Merge later fills the slot with uncompressed pages, and pads the last page.
// Uncompressed pages are what gives the size a bound. They also spare the reader the decompression that Merge has done.
type Slot struct {
	Outline
	file        *File
	group, leaf int
	shape       shape
}

// KeptRows describes the rows that are left of a row group.
type KeptRows struct {
	Count int64
	Has   func(row int64) bool
}

// Slots returns, by row group, a slot for each chunk of a leaf that keeps some of its rows but not all. A slot is nil if the
// chunk keeps all or none, or if only Rewrite can filter it.
func (f *File) Slots(leaf int, kept []KeptRows) []*Slot {
	slots := make([]*Slot, len(kept))
	bounds := newKeptBounds(&f.layout.Leaves[leaf], len(kept))
	for group, rows := range kept {
		m, all := f.trustedChunk(group, leaf), f.footer.RowGroups[group].NumRows
		s := &Slot{file: f, group: group, leaf: leaf, shape: shapeOf(m)}
		if bounds.add(m, s.shape, rows, all); rows.Count == 0 || rows.Count == all || !f.canMerge(group, leaf) {
			continue
		}
		size := slotRule(m, &f.layout.Leaves[leaf], s.shape, all).size(rows.Count)
		if size > maxPageBytes {
			continue
		}
		// Where the dictionary ends is not known yet. Like older Java writers, the footer points at the first page of any kind.
		s.meta = format.ColumnMetaData{
			Type: m.Type, Codec: m.Codec, Encoding: withEncodings(m.Encoding, format.Plain, format.RLE), NumValues: rows.Count,
			TotalCompressedSize: size, TotalUncompressedSize: size,
		}
		if f.layout.Leaves[leaf].MaxRep > 0 {
			s.meta.NumValues *= s.shape.rowEntries
		}
		slots[group] = s
	}
	for group, s := range slots {
		if s != nil {
			s.meta.Statistics = bounds.statistics(group, f.trustedChunk(group, leaf), s.meta.NumValues)
		}
	}
	return slots
}

// trustedChunk returns a chunk's metadata, without statistics if it is a nested leaf of an external file. Writers differ on whether
// a null struct counts as a null, and both a slot's size and its statistics depend on that count.
func (f *File) trustedChunk(group, leaf int) *format.ColumnMetaData {
	if f.stored || len(f.layout.Leaves[leaf].Path) == 1 {
		return f.chunk(group, leaf)
	}
	m := *f.chunk(group, leaf)
	m.Statistics = format.Statistics{NullCount: unknownNulls}
	return &m
}

func withEncodings(encodings []format.Encoding, more ...format.Encoding) []format.Encoding {
	all := slices.Concat(encodings, more)
	slices.Sort(all)
	return slices.Compact(all)
}

// canMerge reports whether Merge can filter a chunk, and the footer's uncompressed size can be relied on.
func (f *File) canMerge(group, leaf int) bool {
	m := f.chunk(group, leaf)
	if f.stored {
		return m.Codec != format.Gzip
	}
	// Some writers give the compressed size twice. A writer that lists BIT_PACKED but not RLE has used it for levels.
	isPlausible := m.TotalUncompressedSize > m.TotalCompressedSize/2 && (m.TotalUncompressedSize == m.TotalCompressedSize) == (m.Codec == format.Uncompressed)
	hasLegacyLevels := slices.Contains(m.Encoding, format.BitPacked) && !slices.Contains(m.Encoding, format.RLE)
	return f.isPortable(group, leaf) && m.Codec != format.Gzip && isPlausible && !hasLegacyLevels && m.TotalUncompressedSize <= maxPageBytes &&
		f.layout.Leaves[leaf].MaxRep == 0
}

// Leaf returns the slot's leaf in the stored file.
func (s *Slot) Leaf() int { return s.leaf }

// DropCodec makes the slot's chunk uncompressed in name too, which saves readers a copy. Some readers need a column to have one
// codec in all row groups, so it is for a column that consists of slots.
func (s *Slot) DropCodec() { s.meta.Codec = format.Uncompressed }

// NeedsCount reports whether the slot is of a list or map whose rows differ in length. Its metadata must state how many entries
// are left, so it is incomplete until Count has read the chunk.
func (s *Slot) NeedsCount() bool { return s.meta.NumValues == 0 }

// sizeRule gives the size of a chunk's slot, whichever rows it loses.
type sizeRule struct {
	rows          int64
	whole, perRow int64 // the size with all rows, and the least that a lost row takes off
	// fixed and mostPerRow give a second bound, which is the lower one when few rows are left. mostPerRow is 0 if it is unknown.
	fixed, mostPerRow int64
}

func (r sizeRule) size(kept int64) int64 {
	size := r.whole - (r.rows-kept)*r.perRow
	if r.mostPerRow > 0 {
		size = min(size, r.fixed+kept*r.mostPerRow)
	}
	return size
}

const (
	// pageGrowth bounds what a merged page takes beyond the uncompressed page that it comes from, by its header and framing.
	pageGrowth = 24
	// pageBytesAtMost bounds a merged page without its entries: its header, its framing and its three last groups of eight.
	pageBytesAtMost = 128
	// paddingBytes is the least that Merge needs to make a page end with its slot.
	paddingBytes = 32
	// peekedBytes is how far DuckDB reads for a page header. Padding a large row group's slots by as much keeps that read out of the next chunk.
	peekedBytes, peekedRows = 256, 4 << 10
)

// slotRule returns the rule for a chunk. A merged page is its source page less some bytes, with a few bytes of framing.
func slotRule(m *format.ColumnMetaData, leaf *batch.Leaf, s shape, rows int64) sizeRule {
	plain, padding := m.TotalUncompressedSize, int64(paddingBytes)
	if rows >= peekedRows {
		padding += peekedBytes
	}
	if m.Type == format.Boolean { // runs become a bit for each value
		plain += m.NumValues / 8
	}
	growth := pageGrowth * s.pages
	if s.pages == 0 { // Assume the smallest pages there can be. Of those, framing adds an eighth with snappy and a half with zstd.
		if growth = plain / 8; m.Codec == format.Zstd {
			growth = min(plain/2, m.TotalCompressedSize)
		}
		if leaf.MaxRep > 0 {
			growth *= 3
		}
		growth = min(growth+pageGrowth, pageGrowth*(m.NumValues+1))
	}
	const runsAndBlocks = 512 // long bit-packed runs and zstd's blocks are split, each part with a header
	rule := sizeRule{rows: rows, whole: plain + plain/runsAndBlocks + growth + padding}

	const lengthBytes, levelBytes, indexBytes = 4, 2, 5
	least := int64(batch.Width(&leaf.Field.Type))
	most := least
	if least == 0 {
		least, most = lengthBytes+s.shortest, lengthBytes+s.longest
	}
	entries := s.rowEntries
	if leaf.MaxRep == 0 {
		entries = 1
	}
	if m.Type != format.Boolean && m.Statistics.NullCount == 0 && !slices.ContainsFunc(m.Encoding, isDictionaryEncoding) && chunkStart(m) == m.DataPageOffset && least*m.NumValues <= plain {
		rule.perRow = least * max(entries, 1)
	}
	if s.pages > 0 {
		rule.fixed, rule.mostPerRow = s.pages*pageBytesAtMost+padding, entries*(most+most/runsAndBlocks+2*levelBytes+indexBytes+1)
	}
	return rule
}

func isDictionaryEncoding(e format.Encoding) bool {
	return e == plainDictionary || e == format.RLEDictionary
}

// Growth bounds the size of a file in which every chunk that has lost rows is a Slot.
type Growth struct {
	Rows        int64 // in the file
	File, Group int64 // the most by which the file grows, and the most by which one row group does
	Row         int64 // the least that each lost row then takes off again
	GroupRows   int64 // no row group but the last has fewer rows
}

// Growth returns the bound for the row groups that have been written. ok is false if some chunk could not be given a slot.
func (w *Writer) Growth(s schema.Schema) (g Growth, ok bool) {
	layout := batch.NewLayout(s)
	g.Row, g.GroupRows = math.MaxInt64, math.MaxInt64
	for i, group := range w.groups {
		var growth, perRow int64
		for leaf := range group.Columns {
			m := &group.Columns[leaf].MetaData
			rule := slotRule(m, &layout.Leaves[leaf], shapeOf(m), group.NumRows)
			if m.Codec == format.Gzip || rule.whole > maxPageBytes {
				return Growth{}, false
			}
			growth, perRow = growth+max(rule.whole-m.TotalCompressedSize, 0)+standInBytes, perRow+rule.perRow
		}
		g.Rows, g.File, g.Group, g.Row = g.Rows+group.NumRows, g.File+growth, max(g.Group, growth), min(g.Row, perRow)
		if i == 0 || i < len(w.groups)-1 {
			g.GroupRows = min(g.GroupRows, group.NumRows)
		}
	}
	return g, len(w.groups) > 0
}
