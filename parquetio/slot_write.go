package parquetio

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"
)

// slotWriter writes pages into a slot. It frames each body for the slot's codec, without compressing it.
type slotWriter struct {
	codec format.CompressionCodec
	size  int
	width int // of a PLAIN value, or 0 if that varies
	out   []byte
}

// slotPageHeader is a page header without its sizes.
type slotPageHeader struct {
	kind     format.PageType
	encoding format.Encoding
	values   int
}

func dictionaryPageHeader(values int) slotPageHeader {
	return slotPageHeader{format.DictionaryPage, format.Plain, values}
}

func dataPageHeader(encoding format.Encoding, entries int) slotPageHeader {
	return slotPageHeader{format.DataPage, encoding, entries}
}

// start writes the header's fields, and leaves the struct open.
func (h slotPageHeader) start(t *thriftWriter, plainSize, size int) {
	const dataHeaderField, dictionaryHeaderField = 5, 7
	t.integer(1, thriftI32, int64(h.kind))
	t.integer(2, thriftI32, int64(plainSize))
	t.integer(3, thriftI32, int64(size))
	field := dataHeaderField
	if h.kind == format.DictionaryPage {
		field = dictionaryHeaderField
	}
	t.structField(field, func() {
		t.integer(1, thriftI32, int64(h.values))
		if t.integer(2, thriftI32, int64(h.encoding)); h.kind == format.DataPage {
			t.integer(3, thriftI32, int64(format.RLE))
			t.integer(4, thriftI32, int64(format.RLE))
		}
	})
}

// writePage writes a page whose body is some pieces. The last page ends where the slot ends, as some readers fail on bytes after
// it. Its header takes up the slack in fields that Parquet does not define, which every reader must skip. Readers limit a header's
// size, so slack beyond maxHeaderSlack follows the page's values, where readers ignore it. polars needs it to be whole values.
func (w *slotWriter) writePage(header slotPageHeader, pieces [][]byte, isLast bool) error {
	const maxHeaderSlack = 7 << 20
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	if beyond := w.size - len(w.out) - size - maxHeaderSlack; isLast && beyond > 0 {
		size += beyond - beyond%max(w.width, 1)
	}
	t := thriftWriter{out: w.out}
	header.start(&t, size, w.framedSize(size))
	slack := w.size - len(t.out) - 1 - w.framedSize(size)
	if slack < leastSlack {
		return invalid("%w", errFooterMismatch)
	} else if isLast {
		t.pad(slack)
	}
	w.out = t.end()
	w.writeBody(pieces, size)
	return nil
}

const leastSlack = 4

// pad writes two fields of zeros that take size bytes together. One would not do, as its length skips a size where the length's
// own encoding grows.
func (t *thriftWriter) pad(size int) {
	const unknownField = 20
	var scratch [binary.MaxVarintLen64]byte
	long := size - leastSlack + 1 - binary.PutUvarint(scratch[:], uint64(size-leastSlack))
	short := size - leastSlack + 1 - binary.PutUvarint(scratch[:], uint64(long)) - long
	for i, length := range [...]int{long, short} {
		t.field(unknownField+i, thriftBinary)
		t.out = append(binary.AppendUvarint(t.out, uint64(length)), make([]byte, length)...)
	}
}

// A snappy block can be one literal, and a zstd frame can consist of raw blocks.
const (
	shortLiteralBytes = 60
	zstdFrameHeader   = "\x28\xb5\x2f\xfd\x00\x38" // the magic number, no options, and a window of one block
	zstdBlockBytes    = 128 << 10
	zstdBlockHeader   = 3
)

func appendLiteralHeader(dst []byte, size int) []byte {
	if size > 0 && size <= shortLiteralBytes {
		return append(dst, byte(size), byte(size-1)<<2)
	}
	return startLiteral(dst, size)
}

func (w *slotWriter) framedSize(size int) int {
	switch w.codec {
	case format.Snappy:
		var scratch [16]byte
		return len(appendLiteralHeader(scratch[:0], size)) + size
	case format.Zstd:
		return len(zstdFrameHeader) + zstdBlockHeader*max(1, (size+zstdBlockBytes-1)/zstdBlockBytes) + size
	default:
		return size
	}
}

// writeBody writes some pieces, and zeros up to size.
func (w *slotWriter) writeBody(pieces [][]byte, size int) {
	blockBytes := size
	switch w.codec {
	case format.Snappy:
		w.out = appendLiteralHeader(w.out, size)
	case format.Zstd:
		w.out, blockBytes = append(w.out, zstdFrameHeader...), zstdBlockBytes
	default:
	}
	var piece []byte
	for isLast := false; !isLast; size -= blockBytes {
		length := min(size, blockBytes)
		if isLast = length == size; w.codec == format.Zstd {
			header := length << 3
			if isLast {
				header |= 1
			}
			w.out = append(w.out, byte(header), byte(header>>8), byte(header>>16))
		}
		w.out = w.out[:len(w.out)+length]
		block := w.out[len(w.out)-length:]
		for len(block) > 0 && len(piece)+len(pieces) > 0 {
			if len(piece) == 0 {
				piece, pieces = pieces[0], pieces[1:]
			}
			n := copy(block, piece)
			block, piece = block[n:], piece[n:]
		}
		clear(block)
	}
}
