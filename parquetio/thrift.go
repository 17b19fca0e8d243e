package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// decodeThrift reads a struct from the start of data, and returns its length.
// The strings in into share memory with data.
func decodeThrift(data []byte, into any) (int, error) {
	// The decoder allocates and recurses as far as its input declares, so first check that the input really holds that much.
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
	// These limits bound the memory of a decoded footer. However short a list element is in the file, it takes hundreds of bytes if
	// it is a column chunk, a row group or a schema element, and up to 32 bytes otherwise.
	maxChunks       = 1 << 19
	maxOtherStructs = 1 << 17
	maxSmallItems   = 16 * maxChunks
)

var errThriftShape = errors.New("malformed metadata")

// errFooterLimit ends the message about a footer that lists too much.
var errFooterLimit = errors.New("which is the limit; write it with larger row groups, or as several files")

// thriftWalker skips over Thrift values without allocating, to check their lengths, depth and counts.
type thriftWalker struct {
	rest                   []byte
	chunks, structs, items uint64
	err                    error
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
	switch {
	case kind == thriftStruct && depth == 1:
		w.count(&w.structs, size, maxOtherStructs, "row groups, fields and metadata entries")
	case kind == thriftStruct && depth == 3:
		w.count(&w.chunks, size, maxChunks, "column chunks")
	default:
		w.count(&w.items, size, maxSmallItems, "details of column chunks")
	}
	for ; size > 0 && w.err == nil; size-- {
		w.value(kind, depth+1)
	}
}

func (w *thriftWalker) count(total *uint64, more, limit uint64, what string) {
	if *total += more; *total > limit {
		w.fail(fmt.Errorf("its footer lists more than %d %s, %w", limit, what, errFooterLimit))
	}
}
