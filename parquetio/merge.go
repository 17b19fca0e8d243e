package parquetio

import (
	"io"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio/internal/pagecodec"
)

// merger filters the pages of one chunk without decoding their values. It copies the kept ranges of PLAIN pages, and filters
// levels and dictionary indexes run by run. Dictionary entries that no kept row uses are left out.
type merger struct {
	*Slot
	of    *batch.Leaf
	rows  rowFilter
	runs  pagecodec.RunFilter
	pages []keptPage
	spans []batch.Span // memory for the pages' ranges

	dictionary     []byte
	isUsed         []uint8  // by index of the dictionary
	renumbered     []uint32 // by the same index; empty if all entries are used
	entries, nulls int64
	levels         batch.Column
	pieces         [][]byte // the body of the page that is being written
	encoded        []byte   // the start of that body, which is no range of the source
	buffers        [][]byte // to recycle
}

// keptPage is a decompressed data page, and the entries and values to keep of it.
type keptPage struct {
	rep, def, values        []byte
	encoding                format.Encoding
	keptEntries, keptValues []batch.Span
}

var mergers = sync.Pool{New: func() any { return new(merger) }}

func (s *Slot) withPages(file io.ReaderAt, keep []batch.Span, use func(*merger) error) error {
	m := mergers.Get().(*merger)
	m.Slot, m.of, m.rows = s, &s.file.layout.Leaves[s.leaf], rowFilter{wanted: keep}
	m.pages, m.spans, m.dictionary, m.isUsed, m.entries, m.nulls = m.pages[:0], m.spans[:0], nil, m.isUsed[:0], 0, 0
	defer func() {
		for _, buffer := range m.buffers {
			base.PutBuffer(buffer)
		}
		clear(m.buffers)
		clear(m.pages)
		clear(m.pieces[:cap(m.pieces)])
		m.Slot, m.dictionary, m.buffers = nil, nil, m.buffers[:0]
		mergers.Put(m)
	}()
	g := &RowGroup{file: s.file.On(file), index: s.group}
	err := m.readPages(g)
	if err == nil {
		err = use(m)
	}
	if err != nil {
		return g.columnError(s.leaf, err)
	}
	return nil
}

// Count completes the metadata of a slot that NeedsCount. file holds the stored file, and keep lists the kept rows in ascending ranges.
func (s *Slot) Count(file io.ReaderAt, keep []batch.Span) error {
	return s.withPages(file, keep, func(m *merger) error {
		s.meta.NumValues, s.meta.Statistics.NullCount = m.entries, m.nulls
		return nil
	})
}

// Merge reads and verifies the slot's chunk, and returns the slot's bytes in a buffer from base.GetBuffer. Its arguments are
// those of Count. The bytes depend on nothing else, not even on the processor.
func (s *Slot) Merge(file io.ReaderAt, keep []batch.Span) (merged []byte, err error) {
	err = s.withPages(file, keep, func(m *merger) (err error) {
		if m.entries != s.meta.NumValues || s.meta.Statistics.NullCount != unknownNulls && m.nulls != s.meta.Statistics.NullCount {
			return invalid("%w", errFooterMismatch)
		}
		out := slotWriter{codec: s.meta.Codec, size: int(s.Size()), width: s.file.physical[s.leaf].width, out: base.GetBuffer(int(s.Size()))[:0]}
		err, merged = m.writePages(&out), out.out
		return err
	})
	return merged, err
}

// readPages decompresses the pages that have kept rows.
func (m *merger) readPages(g *RowGroup) error {
	chunk, err := g.read(m.leaf)
	m.buffers = append(m.buffers, chunk)
	r := pageReader{group: g, leaf: m.leaf, meta: g.file.chunk(m.group, m.leaf), window: chunk}
	for entries := int64(0); err == nil && entries < r.meta.NumValues && !m.rows.isDone(); {
		var header format.PageHeader
		var body []byte
		if body, err = r.readPage(&header); err != nil {
			break
		}
		count := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues)
		switch entries += int64(count); {
		case r.uncompressedBytes > 2*r.meta.TotalUncompressedSize+sliceBytes || entries > r.meta.NumValues:
			err = invalid("%w", errFooterMismatch)
		case header.Type == format.DictionaryPage && entries == 0 && m.dictionary == nil:
			err = m.readDictionary(&header, body, r.meta.Codec)
		case header.Type != format.DataPage && header.Type != format.DataPageV2 && header.Type != format.IndexPage:
			err = invalid("a page has an unknown type, or is out of place")
		case count > 0 && (m.of.MaxRep > 0 || !m.rows.skip(int(count))):
			err = m.readPage(&header, body, int(count), r.meta)
		}
	}
	return err
}

func (m *merger) decompress(codec format.CompressionCodec, body []byte, size int) ([]byte, error) {
	if plain, isLiteral := cutLiteral(body, size); isLiteral && codec == format.Snappy {
		return plain, nil
	} else if codec == format.Uncompressed && len(body) == size {
		return body, nil
	}
	plain := base.GetBuffer(size)
	m.buffers = append(m.buffers, plain)
	return plain, decompress(codec, plain, body)
}

func (m *merger) readDictionary(header *format.PageHeader, body []byte, codec format.CompressionCodec) (err error) {
	values := int(header.DictionaryPageHeader.V.NumValues)
	if values < 0 || values > int(header.UncompressedPageSize) || m.meta.Type == format.Boolean {
		return invalid("a dictionary's header is corrupt")
	}
	m.isUsed = batch.Resize(m.isUsed, values)
	clear(m.isUsed)
	m.dictionary, err = m.decompress(codec, body, int(header.UncompressedPageSize))
	return err
}

func (m *merger) readPage(header *format.PageHeader, body []byte, entries int, meta *format.ColumnMetaData) (err error) {
	var page keptPage
	if size := int(header.UncompressedPageSize); header.Type == format.DataPageV2 {
		h, codec := &header.DataPageHeaderV2.V, meta.Codec
		repEnd := int(h.RepetitionLevelsByteLength)
		defEnd := repEnd + int(h.DefinitionLevelsByteLength)
		if repEnd < 0 || defEnd < repEnd || defEnd > min(len(body), size) {
			return invalid("a page's levels run past its end")
		} else if compressed, said := h.IsCompressed.Get(); said && !compressed {
			codec = format.Uncompressed
		}
		page = keptPage{rep: body[:repEnd], def: body[repEnd:defEnd], encoding: h.Encoding}
		page.values, err = m.decompress(codec, body[defEnd:], size-defEnd)
	} else {
		h := &header.DataPageHeader.V
		if m.of.MaxRep > 0 && h.RepetitionLevelEncoding != format.RLE || m.of.MaxDef > 0 && h.DefinitionLevelEncoding != format.RLE {
			return invalid("a page's levels have an encoding that its footer does not suggest")
		}
		page.encoding = h.Encoding
		page.values, err = m.decompress(meta.Codec, body, size)
		if err == nil && m.of.MaxRep > 0 {
			page.rep, page.values, err = cutSized(page.values)
		}
		if err == nil && m.of.MaxDef > 0 {
			page.def, page.values, err = cutSized(page.values)
		}
	}
	if err == nil {
		err = m.findKept(&page, entries)
	}
	if err == nil && len(page.keptEntries) > 0 {
		m.pages = append(m.pages, page)
	}
	return err
}

// findKept turns the kept rows into ranges of a page's entries and of its values.
func (m *merger) findKept(page *keptPage, entries int) (err error) {
	if m.of.MaxRep == 0 && (m.of.MaxDef == 0 || m.file.stored && m.file.chunk(m.group, m.leaf).Statistics.NullCount == 0) {
		first, start := len(m.spans), uint32(m.rows.row)
		for end := m.rows.row + entries; m.rows.gap() < end-m.rows.row; {
			from, to := m.rows.row+m.rows.gap(), min(int(m.rows.wanted[0].End), end)
			m.spans, m.rows.row = append(m.spans, batch.Span{Start: uint32(from) - start, End: uint32(to) - start}), to
		}
		m.rows.row, page.keptEntries, page.keptValues = int(start)+entries, m.spans[first:], m.spans[first:]
	} else if err = m.findKeptByLevels(page, entries); err != nil {
		return corrupt(err)
	}
	kept := countIn(page.keptEntries)
	m.entries, m.nulls = m.entries+int64(kept), m.nulls+int64(kept-countIn(page.keptValues))
	return nil
}

func (m *merger) findKeptByLevels(page *keptPage, entries int) (err error) {
	var rep, def pagecodec.Levels
	rep.Start(page.rep, m.of.MaxRep, false)
	def.Start(page.def, m.of.MaxDef, false)
	slice := &m.levels
	slice.Repeated = m.of.MaxRep > 0
	for first, value := 0, 0; first < entries; first += len(slice.Def) {
		if slice.Def, err = def.Next(slice.Def, min(entries-first, sliceEntries)); err == nil && slice.Repeated {
			slice.Rep, err = rep.Next(slice.Rep, len(slice.Def))
		}
		if err != nil {
			return err
		}
		for entry := 0; entry < len(slice.Def); {
			end := m.rows.advance(slice, entry)
			values := batch.Count(slice.Def[entry:end], m.of.MaxDef)
			if m.rows.keeping {
				page.keptEntries, page.keptValues = extend(page.keptEntries, first+entry, first+end), extend(page.keptValues, value, value+values)
			}
			entry, value = end, value+values
		}
	}
	return nil
}

// extend adds a range, which may be empty, to ascending ranges.
func extend(spans []batch.Span, start, end int) []batch.Span {
	if last := len(spans) - 1; last >= 0 && int(spans[last].End) == start {
		spans[last].End = uint32(end)
	} else if start < end {
		spans = append(spans, batch.Span{Start: uint32(start), End: uint32(end)})
	}
	return spans
}

func countIn(spans []batch.Span) (count int) {
	for _, s := range spans {
		count += int(s.End - s.Start)
	}
	return count
}
