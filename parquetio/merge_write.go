package parquetio

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio/internal/pagecodec"
)

// writePages writes what readPages has kept, as version 1 pages.
func (m *merger) writePages(w *slotWriter) error {
	used, err := m.keepUsedEntries()
	if err == nil && used > 0 {
		err = w.writePage(dictionaryPageHeader(used), m.pieces, false)
	}
	for i := 0; i < len(m.pages) && err == nil; i++ {
		page := &m.pages[i]
		if isDictionaryEncoding(page.encoding) && used == 0 {
			page.encoding = format.Plain
		}
		if err = m.filterPage(page); err == nil {
			err = w.writePage(dataPageHeader(page.encoding, countIn(page.keptEntries)), m.pieces, i == len(m.pages)-1)
		}
	}
	return err
}

// keepUsedEntries sets pieces to the dictionary entries that kept rows use, and renumbers them in their order.
func (m *merger) keepUsedEntries() (used int, err error) {
	for i := range m.pages {
		if page := &m.pages[i]; isDictionaryEncoding(page.encoding) && len(page.keptValues) > 0 {
			if len(page.values) == 0 {
				return 0, invalid("a page is cut short")
			} else if err := m.runs.Mark(m.isUsed, page.indexes()); err != nil {
				return 0, corrupt(err)
			}
		}
	}
	var kept []batch.Span
	for start, end := 0, 0; start < len(m.isUsed); start = end + 1 {
		if end = start + bytes.IndexByte(m.isUsed[start:], 0); end < start {
			end = len(m.isUsed)
		}
		kept = extend(kept, start, end)
	}
	m.pieces, m.renumbered, used = m.pieces[:0], m.renumbered[:0], countIn(kept)
	for old, next := 0, uint32(0); old < len(m.isUsed) && used < len(m.isUsed); old++ {
		m.renumbered, next = append(m.renumbered, next), next+uint32(m.isUsed[old])
	}
	return used, m.addPlain(m.dictionary, kept)
}

func (p *keptPage) indexes() pagecodec.Source {
	return pagecodec.Source{Runs: p.values[1:], Width: int(p.values[0]), Kept: p.keptValues}
}

// filterPage sets pieces to the body of a page with only its kept entries.
func (m *merger) filterPage(page *keptPage) (err error) {
	m.encoded, m.pieces = m.encoded[:0], append(m.pieces[:0], nil)
	if m.of.MaxRep > 0 {
		err = m.addSizedRuns(pagecodec.Source{Runs: page.rep, Width: bits.Len8(m.of.MaxRep), Kept: page.keptEntries})
	}
	if m.of.MaxDef > 0 && err == nil {
		err = m.addSizedRuns(pagecodec.Source{Runs: page.def, Width: bits.Len8(m.of.MaxDef), Kept: page.keptEntries})
	}
	switch isBool := m.meta.Type == format.Boolean; {
	case err != nil:
	case isDictionaryEncoding(page.encoding) && len(page.keptValues) == 0:
		m.encoded = append(m.encoded, 1) // the width of no indexes
	case isDictionaryEncoding(page.encoding):
		m.encoded, err = m.runs.Append(append(m.encoded, page.values[0]), page.indexes(), m.renumbered)
		err = corrupt(err)
	case isBool && (page.encoding == format.Plain || page.encoding == format.RLE):
		err = m.addBools(page)
	case page.encoding != format.Plain:
		err = invalid("a page has an encoding that the footer does not list")
	default:
		err = m.addPlain(page.values, page.keptValues)
	}
	m.pieces[0] = m.encoded
	return err
}

// addSizedRuns adds filtered runs after their four-byte length.
func (m *merger) addSizedRuns(from pagecodec.Source) (err error) {
	start := len(m.encoded) + 4
	m.encoded, err = m.runs.Append(append(m.encoded, 0, 0, 0, 0), from, nil)
	binary.LittleEndian.PutUint32(m.encoded[start-4:], uint32(len(m.encoded)-start))
	return corrupt(err)
}

// addBools adds the kept bools as PLAIN, even those of an RLE page. fastparquet gets wrong values from RLE bools in a version 1 page.
func (m *merger) addBools(page *keptPage) error {
	written := 0
	add := func(bit byte) {
		if written%8 == 0 {
			m.encoded = append(m.encoded, 0)
		}
		m.encoded[len(m.encoded)-1] |= bit << (written % 8)
		written++
	}
	isRLE := page.encoding == format.RLE
	if page.encoding = format.Plain; isRLE && len(page.keptValues) > 0 {
		runs, _, err := cutSized(page.values)
		return cmp.Or(err, corrupt(m.runs.EachBool(pagecodec.Source{Runs: runs, Width: 1, Kept: page.keptValues}, add)))
	}
	for _, s := range page.keptValues {
		if int(s.End) > 8*len(page.values) {
			return invalid("a page is cut short")
		}
		for bit := s.Start; bit < s.End; bit++ {
			add(page.values[bit/8] >> (bit % 8) & 1)
		}
	}
	return nil
}

// addPlain adds to pieces the ranges of bytes that hold some PLAIN values.
func (m *merger) addPlain(values []byte, kept []batch.Span) error {
	const lengthBytes = 4
	width := m.file.physical[m.leaf].width
	if width == 0 && m.shape.pages > 0 && m.shape.shortest == m.shape.longest {
		width = lengthBytes + int(m.shape.longest)
	}
	value, at := uint32(0), 0
	offsetOf := func(wanted uint32) int {
		if width > 0 {
			return int(wanted) * width
		}
		next, offset := value, at // in registers
		for ; next < wanted && offset+lengthBytes <= len(values); next++ {
			offset += lengthBytes + int(binary.LittleEndian.Uint32(values[offset:]))
		}
		if value, at = next, offset; next < wanted {
			return math.MaxInt
		}
		return offset
	}
	for _, s := range kept {
		start, end := offsetOf(s.Start), offsetOf(s.End)
		if end > len(values) {
			return invalid("a page is cut short")
		}
		m.pieces = append(m.pieces, values[start:end])
	}
	return nil
}
