package parquetio

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// thriftWriter writes the fields of a struct in Thrift's compact protocol. Their ids must ascend, each by at most 15.
// parquet-go's encoder cannot leave out a chunk's statistics, which a Slot needs.
type thriftWriter struct {
	out  []byte
	last int // the id of the previous field
}

func (t *thriftWriter) field(id int, kind byte) {
	t.out, t.last = append(t.out, byte(id-t.last)<<4|kind), id
}

func (t *thriftWriter) integer(id int, kind byte, n int64) {
	t.field(id, kind)
	t.out = binary.AppendVarint(t.out, n)
}

func (t *thriftWriter) binary(id int, data []byte) {
	t.field(id, thriftBinary)
	t.out = append(binary.AppendUvarint(t.out, uint64(len(data))), data...)
}

func (t *thriftWriter) text(text string) {
	t.out = append(binary.AppendUvarint(t.out, uint64(len(text))), text...)
}

func (t *thriftWriter) optionalBool(id int, b thrift.Null[bool]) {
	if b.Valid && b.V {
		t.field(id, thriftTrue)
	} else if b.Valid {
		t.field(id, thriftFalse)
	}
}

// list starts a list, whose elements the caller then writes.
func (t *thriftWriter) list(id int, kind byte, size int) {
	const longList = 15
	t.field(id, thriftList)
	if t.out = append(t.out, byte(min(size, longList))<<4|kind); size >= longList {
		t.out = binary.AppendUvarint(t.out, uint64(size))
	}
}

func (t *thriftWriter) structField(id int, fields func()) {
	t.field(id, thriftStruct)
	t.element(fields)
}

// element writes a struct as an element of a list.
func (t *thriftWriter) element(fields func()) {
	outer := t.last
	t.last = 0
	fields()
	t.out, t.last = t.end(), outer
}

// end closes the struct, and returns all that has been written.
func (t *thriftWriter) end() []byte { return append(t.out, 0) }

func (t *thriftWriter) keyValues(id int, entries []format.KeyValue) {
	if len(entries) == 0 {
		return
	}
	t.list(id, thriftStruct, len(entries))
	for _, entry := range entries {
		t.element(func() {
			t.field(1, thriftBinary)
			t.text(entry.Key)
			t.field(2, thriftBinary)
			t.text(entry.Value)
		})
	}
}
