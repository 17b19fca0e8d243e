package compact

import (
	"encoding/binary"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
)

// rowRange is rows that lay side by side in a source, and that one commit wrote.
type rowRange struct {
	source, position, rows int64
	view.RowCommit
}

func (s rowRange) appendTo(dst []byte) []byte {
	for _, n := range [...]int64{s.source, s.position, s.rows, s.Version, s.Time} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func cutRowRange(src []byte) (s rowRange, rest []byte) {
	for _, n := range [...]*int64{&s.source, &s.position, &s.rows, &s.Version, &s.Time} {
		*n, src = batch.CutNumber(src)
	}
	return s, src
}

// rowMap says where all the merged rows came from, in their new order. After a sort it has a step for each, so it can spill.
type rowMap struct {
	chunks *spill.Sorter
	count  uint64
	chunk  []byte
	last   rowRange
}

func (t *rowMap) add(s rowRange) error {
	const chunkBytes = 32 << 10
	if l := &t.last; l.source == s.source && l.position+l.rows == s.position && l.RowCommit == s.RowCommit {
		l.rows += s.rows
		return nil
	}
	if t.chunk, t.last = t.last.appendTo(t.chunk), s; len(t.chunk) < chunkBytes {
		return nil
	}
	return t.flush()
}

func (t *rowMap) flush() error {
	chunk := t.chunk
	t.chunk, t.count = t.chunk[:0], t.count+1
	return t.chunks.Add(binary.BigEndian.AppendUint64(nil, t.count), chunk)
}

// each ends the trail, and follows it.
func (t *rowMap) each(visit func(rowRange) error) error {
	t.chunk = t.last.appendTo(t.chunk)
	if err := t.flush(); err != nil {
		return err
	}
	return t.chunks.Each(func(_, chunk []byte) (err error) {
		for len(chunk) > 0 && err == nil {
			var s rowRange
			s, chunk = cutRowRange(chunk)
			err = visit(s)
		}
		return err
	})
}
