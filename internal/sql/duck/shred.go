//go:build cgo

package duck

import (
	"cmp"
	"fmt"
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// shredder turns DuckDB's chunks into batches, shredding nested values into leaf columns with repetition and definition levels.
type shredder struct {
	columns []member
	out     *batch.Batch
	visit   func(*batch.Batch) error

	bytes, rowBytes int
	scratch         [32]byte
}

// member is a field at any depth, with its vector in the current chunk.
type member struct {
	*batch.Node
	members []member
	width   int
	get     getter

	data, validity unsafe.Pointer
}

func newShredder(layout *batch.Layout, visit func(*batch.Batch) error) *shredder {
	return &shredder{columns: membersOf(layout.Columns), out: layout.NewBatch(), visit: visit}
}

func membersOf(nodes []batch.Node) []member {
	members := make([]member, len(nodes))
	for i := range nodes {
		m := &members[i]
		if m.Node, m.members = &nodes[i], membersOf(nodes[i].Children); len(m.members) == 0 {
			m.width, m.get = widthOf(&m.Field.Type), getterFor(&m.Field.Type)
		}
	}
	return members
}

func (m *member) attach(vector db.Vector) {
	m.data, m.validity = db.VectorGetData(vector), db.VectorGetValidity(vector)
	if m.Field.Type.Kind == schema.List {
		m.members[0].attach(db.ListVectorGetChild(vector))
		return
	}
	if m.Field.Type.Kind == schema.Map {
		vector = db.ListVectorGetChild(vector)
	}
	for i := range m.members {
		m.members[i].attach(db.StructVectorGetChild(vector, db.IdxT(i)))
	}
}

func (m *member) isNull(slot int) bool {
	return m.validity != nil && *(*uint64)(unsafe.Add(m.validity, slot/64*8))&(1<<(slot%64)) == 0
}

// add passes on all the rows of a chunk.
func (s *shredder) add(chunk db.DataChunk) error {
	const batchBytes = 2 << 20
	for i := range s.columns {
		s.columns[i].attach(db.DataChunkGetVector(chunk, db.IdxT(i)))
	}
	rows := int(db.DataChunkGetSize(chunk))
	if s.isFlatWithin(rows, batchBytes) {
		return s.addFlat(rows)
	}
	for row := range rows {
		s.rowBytes = 0
		for i := range s.columns {
			if err := s.addValue(&s.columns[i], row, 0); err != nil {
				return fmt.Errorf("column %q: %w", s.columns[i].Field.Name, err)
			}
		}
		s.out.Rows++
		if s.bytes += s.rowBytes; s.bytes >= batchBytes || row == rows-1 {
			if err := s.visit(s.out); err != nil {
				return err
			}
			s.out.Reset()
			s.bytes = 0
		}
	}
	return nil
}

// isFlatWithin reports whether no column is nested, and the chunk's values take at most some bytes.
func (s *shredder) isFlatWithin(rows, bytes int) bool {
	for i := range s.columns {
		m := &s.columns[i]
		if bytes -= rows * m.width; m.get == nil {
			return false
		}
		for slot := 0; scalar.IsBytes(m.Field.Type.Kind) && slot < rows; slot++ {
			if !m.isNull(slot) {
				bytes -= int(*(*uint32)(unsafe.Add(m.data, slot*stringBytes)))
			}
		}
	}
	return bytes >= 0
}

// addFlat passes on a chunk as one batch. It copies a column at a time, which is several times as fast as a row at a time.
func (s *shredder) addFlat(rows int) error {
	defer s.out.Reset()
	for i := range s.columns {
		m := &s.columns[i]
		if err := s.addColumn(m, bytesAt(m.data, rows*m.width), rows); err != nil {
			return fmt.Errorf("column %q: %w", m.Field.Name, err)
		}
	}
	if s.out.Rows = rows; rows == 0 {
		return nil
	}
	return s.visit(s.out)
}

func (s *shredder) addColumn(m *member, slots []byte, rows int) (err error) {
	c := &s.out.Columns[m.First]
	c.Def = batch.Resize(c.Def, rows)
	for slot, def := 0, m.Def; slot < rows; slot++ {
		c.Def[slot] = def
	}
	start := 0
	for slot := 0; m.validity != nil && slot < rows && err == nil; slot++ {
		if m.isNull(slot) {
			err = s.addValues(m, c, slots[start*m.width:slot*m.width])
			c.Def[slot], start = m.Null(), slot+1
		}
	}
	return cmp.Or(err, s.addValues(m, c, slots[start*m.width:]))
}

// addValues appends the values of some slots, none of which is null.
func (s *shredder) addValues(m *member, c *batch.Column, slots []byte) error {
	switch kind := m.Field.Type.Kind; {
	case m.width == c.Width && m.width <= 8 && scalar.IsNumber(kind):
		c.Data = append(c.Data, slots...)
	case c.Width == 0:
		data, spans := c.Data, c.Spans
		for ; len(slots) > 0; slots = slots[stringBytes:] {
			value, _ := getString(nil, slots)
			data, spans = append(data, value...), append(spans, batch.Span{Start: uint32(len(data)), End: uint32(len(data) + len(value))})
		}
		c.Data, c.Spans = data, spans
	default:
		for ; len(slots) > 0; slots = slots[m.width:] {
			value, err := m.get(s.scratch[:0], slots[:m.width])
			if err != nil {
				return err
			}
			c.AppendValue(value)
		}
	}
	return nil
}

var errRowTooLarge = fmt.Errorf("a row takes more than the limit of %d bytes; split it into several rows", parquetio.MaxRowBytes)

func (s *shredder) addValue(m *member, slot int, rep uint8) error {
	if s.rowBytes++; s.rowBytes > parquetio.MaxRowBytes {
		return errRowTooLarge
	}
	switch {
	case m.isNull(slot):
		s.addAbsent(m, rep, m.Null())
	case m.get != nil:
		value, err := m.get(s.scratch[:0], bytesAt(unsafe.Add(m.data, slot*m.width), m.width))
		if s.rowBytes += len(value); s.rowBytes > parquetio.MaxRowBytes {
			return errRowTooLarge
		}
		c := &s.out.Columns[m.First]
		c.AppendEntry(rep, m.Def)
		c.AppendValue(value)
		return err
	case m.Field.Type.Kind == schema.Struct:
		return s.addMembers(m, slot, rep)
	default:
		list := unsafe.Slice((*listEntry)(m.data), slot+1)[slot]
		if list.length == 0 {
			s.addAbsent(m, rep, m.Def)
		}
		for i := range list.length {
			if err := s.addMembers(m, int(list.offset+i), rep); err != nil {
				return err
			}
			rep = m.Rep
		}
	}
	return nil
}

func (s *shredder) addMembers(m *member, slot int, rep uint8) (err error) {
	for i := 0; i < len(m.members) && err == nil; i++ {
		err = s.addValue(&m.members[i], slot, rep)
	}
	return err
}

func (s *shredder) addAbsent(m *member, rep, def uint8) {
	for leaf := m.First; leaf < m.End; leaf++ {
		s.out.Columns[leaf].AppendEntry(rep, def)
	}
}
