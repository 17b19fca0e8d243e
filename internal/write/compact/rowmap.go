package compact

import (
	"encoding/binary"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
)

// rowRange is consecutive rows of one input file that one commit wrote.
type rowRange struct {
	input, position, rows int64
	view.RowCommit
}

func (s rowRange) appendTo(dst []byte) []byte {
	for _, n := range [...]int64{s.input, s.position, s.rows, s.Version, s.Time} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func cutRowRange(src []byte) (s rowRange, rest []byte) {
	for _, n := range [...]*int64{&s.input, &s.position, &s.rows, &s.Version, &s.Time} {
		*n, src = batch.CutNumber(src)
	}
	return s, src
}

// rowMap lists the old positions of all merged rows, in their new order. After a sort it has a range for each row, so it
// may spill to disk.
type rowMap struct {
	chunks *spill.Sorter
	count  uint64
	chunk  []byte
	last   rowRange
}

func (m *rowMap) add(s rowRange) error {
	const chunkBytes = 32 << 10
	if l := &m.last; l.input == s.input && l.position+l.rows == s.position && l.RowCommit == s.RowCommit {
		l.rows += s.rows
		return nil
	}
	if m.chunk, m.last = m.last.appendTo(m.chunk), s; len(m.chunk) < chunkBytes {
		return nil
	}
	return m.flush()
}

func (m *rowMap) flush() error {
	chunk := m.chunk
	m.chunk, m.count = m.chunk[:0], m.count+1
	return m.chunks.Add(binary.BigEndian.AppendUint64(nil, m.count), chunk)
}

// each visits the ranges in order. Nothing may be added afterwards.
func (m *rowMap) each(visit func(rowRange) error) error {
	m.chunk = m.last.appendTo(m.chunk)
	if err := m.flush(); err != nil {
		return err
	}
	return m.chunks.Each(func(_, chunk []byte) (err error) {
		for len(chunk) > 0 && err == nil {
			var s rowRange
			s, chunk = cutRowRange(chunk)
			err = visit(s)
		}
		return err
	})
}
