package parquetio

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// decodeThrift reads a struct from the start of data, and returns its length.
// The strings in into share memory with data.
func decodeThrift(data []byte, into any) (int, error) {
	// The decoder allocates and recurses as far as its input claims, so first
	// prove that the input holds all that it claims.
	w := thriftWalker{rest: data}
	w.value(thriftStruct, 0)
	if w.err != nil {
		return 0, w.err
	}
	length := len(data) - len(w.rest)
	return length, thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(data[:length])).Decode(into)
}

func encodeThrift(value any) ([]byte, error) {
	return thrift.Marshal(new(thrift.CompactProtocol), value)
}

// Types of Thrift's compact protocol. Parquet uses no maps.
const (
	thriftTrue, thriftFalse, thriftByte, thriftI16, thriftI32, thriftI64 = 1, 2, 3, 4, 5, 6
	thriftDouble, thriftBinary, thriftList, thriftSet, thriftStruct      = 7, 8, 9, 10, 12

	maxThriftDepth = 16
	// A decoded struct takes hundreds of bytes, however short it was in the file.
	maxListedStructs = 1 << 19
)

var (
	errThriftShape = errors.New("malformed metadata")
	errThriftSize  = errors.New("it lists more column chunks than the limit of 524,288")
)

type thriftWalker struct {
	rest    []byte
	structs uint64
	err     error
}

func (w *thriftWalker) fail(err error) {
	if w.err == nil {
		w.err, w.rest = err, nil
	}
}

func (w *thriftWalker) skip(n uint64) (first byte) {
	if n > uint64(len(w.rest)) {
		w.fail(io.ErrUnexpectedEOF)
	} else if n > 0 {
		first, w.rest = w.rest[0], w.rest[n:]
	}
	return first
}

func (w *thriftWalker) varint() uint64 {
	value, n := binary.Uvarint(w.rest)
	if n <= 0 {
		w.fail(io.ErrUnexpectedEOF)
		return 0
	}
	w.rest = w.rest[n:]
	return value
}

func (w *thriftWalker) value(kind byte, depth int) {
	if depth > maxThriftDepth {
		w.fail(errThriftShape)
		return
	}
	switch kind {
	case thriftTrue, thriftFalse, thriftByte:
		w.skip(1)
	case thriftI16, thriftI32, thriftI64:
		w.varint()
	case thriftDouble:
		w.skip(8)
	case thriftBinary:
		w.skip(w.varint())
	case thriftList, thriftSet:
		w.list(depth)
	case thriftStruct:
		for header := w.skip(1); header != 0; header = w.skip(1) {
			if header>>4 == 0 {
				w.varint() // the field's id
			}
			if field := header & 0xf; field != thriftTrue && field != thriftFalse {
				w.value(field, depth+1)
			}
		}
	default:
		w.fail(errThriftShape)
	}
}

func (w *thriftWalker) list(depth int) {
	header := w.skip(1)
	size, kind := uint64(header>>4), header&0xf
	if size == 15 {
		size = w.varint()
	}
	if size > uint64(len(w.rest)) {
		w.fail(io.ErrUnexpectedEOF)
	}
	// Schema elements, row groups and column chunks lie at these depths; deeper structs are small.
	if kind == thriftStruct && depth <= 3 {
		if w.structs += size; w.structs > maxListedStructs {
			w.fail(errThriftSize)
		}
	}
	for ; size > 0 && w.err == nil; size-- {
		w.value(kind, depth+1)
	}
}
