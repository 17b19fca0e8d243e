package hudi

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A log block has these parts, with big-endian numbers of the given sizes: the magic, the length of the rest (8), a format version (4),
// the kind (4), a header, the content after its length (8), a footer, and the length of all that (8). A header or footer is a count (4) of
// entries, each a key (4) and a text after its length (4).
const (
	magic          = "#HUDI#"
	formatVersion  = 1
	leadBytes      = int64(len(magic)) + 8
	maxHeaderCount = 32
	maxInstantSize = 64
)

// The kinds of block.
const (
	commandBlock = iota
	deleteBlock
	damagedBlock
	avroBlock
	hfileBlock
	parquetBlock
	changeBlock
)

// The keys of a header.
const (
	instantKey = iota
	targetKey
	schemaKey
	commandKey
	compactedKey
	positionsKey
	_
	partialKey
)

type extent struct{ start, end int64 }

func (e extent) in(file io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(file, e.start, e.end-e.start)
}

func (e extent) read(file io.ReaderAt) ([]byte, error) {
	data := make([]byte, e.end-e.start)
	_, err := io.ReadFull(e.in(file), data)
	return data, err
}

// block is the position and the header of a log block. All its extents are inside the file.
type block struct {
	file string
	extent
	schema, content                      extent
	kind                                 int64
	begun                                string // the instant that wrote it, which may be unknown for a damaged block
	rollsBack                            string
	isCompacted, isPartial, hasPositions bool
}

type logFile struct {
	size   int64
	blocks []block
}

func (f *logFile) Bytes() int { return 256 * (1 + len(f.blocks)) }

// scanLogFile finds the blocks of a log file. A writer that dies leaves a damaged block, and the next writer may append after it.
func scanLogFile(name string, file io.ReaderAt, size int64) (*logFile, error) {
	found := &logFile{size: size}
	for at := int64(0); at < size; {
		b, err := readBlock(file, extent{at, size})
		if errors.Is(err, errDamaged) {
			b.kind = damagedBlock
			b.end, err = nextMagic(file, extent{at + 1, size})
		}
		if err != nil {
			return nil, err
		}
		b.file, at = name, b.end
		// A run of damaged blocks with no instant is kept as one, which bounds memory.
		if last := len(found.blocks) - 1; b.kind != damagedBlock || b.begun != "" || last < 0 || found.blocks[last].kind != damagedBlock {
			found.blocks = append(found.blocks, b)
		}
	}
	return found, nil
}

var errDamaged = errors.New("the block is damaged")

// fieldReader reads a block's fields in order. After an error, it returns zeros.
type fieldReader struct {
	file io.ReaderAt
	rest extent
	err  error
}

func (f *fieldReader) skip(size int64) (skipped extent) {
	if f.err == nil && (size < 0 || size > f.rest.end-f.rest.start) {
		f.err = errDamaged
	} else if f.err == nil {
		skipped = extent{f.rest.start, f.rest.start + size}
		f.rest.start += size
	}
	return skipped
}

func (f *fieldReader) text(e extent) string {
	if f.err != nil || e.end-e.start > maxInstantSize {
		return ""
	}
	var data []byte
	data, f.err = e.read(f.file)
	return string(data)
}

func (f *fieldReader) number(size int64) int64 {
	var padded [8]byte
	copy(padded[8-size:], f.text(f.skip(size)))
	return int64(binary.BigEndian.Uint64(padded[:]))
}

func (f *fieldReader) entries(visit func(key int64, value extent)) {
	count := f.number(4)
	if count > maxHeaderCount {
		f.err = errDamaged
	}
	for ; count > 0 && f.err == nil; count-- {
		key := f.number(4)
		visit(key, f.skip(f.number(4)))
	}
}

// readBlock reads the block at the start of an extent. With errDamaged, it returns the fields that it could read.
func readBlock(file io.ReaderAt, rest extent) (b block, _ error) {
	b.start = rest.start
	f := &fieldReader{file: file, rest: rest}
	if f.text(f.skip(int64(len(magic)))) != magic && f.err == nil {
		return b, errDamaged
	}
	length, version, command := f.number(8), f.number(4), ""
	b.kind = f.number(4)
	f.entries(func(key int64, value extent) {
		switch key {
		case instantKey:
			b.begun = f.text(value)
		case targetKey:
			b.rollsBack = f.text(value)
		case schemaKey:
			b.schema = value
		case commandKey:
			command = f.text(value)
		case compactedKey:
			b.isCompacted = true
		case positionsKey:
			b.hasPositions = true
		case partialKey:
			b.isPartial = f.text(value) == "true"
		}
	})
	b.content = f.skip(f.number(8))
	f.entries(func(int64, extent) {})
	before := f.rest.start - b.start
	trailer := f.number(8)
	switch b.end = f.rest.start; {
	case f.err != nil:
		return b, f.err
	case trailer != before || length != b.end-b.start-leadBytes:
		return b, errDamaged
	case version != formatVersion:
		return b, unsupported(fmt.Sprintf("log format version %d", version))
	case b.kind == commandBlock && command != "0":
		return b, unsupported(fmt.Sprintf("the log command %q", command))
	}
	return b, nil
}

// nextMagic returns the position of the first magic in an extent, or the extent's end.
func nextMagic(file io.ReaderAt, within extent) (int64, error) {
	r := bufio.NewReader(within.in(file))
	for at := within.start; ; {
		window, err := r.Peek(r.Size())
		if i := bytes.Index(window, []byte(magic)); i >= 0 {
			return at + int64(i), nil
		} else if errors.Is(err, io.EOF) {
			return within.end, nil
		} else if err != nil {
			return 0, err
		}
		passed, _ := r.Discard(len(window) - len(magic) + 1)
		at += int64(passed)
	}
}
