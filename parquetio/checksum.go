package parquetio

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
)

// ChecksumRange is a range of a file that is verified as a unit: a column chunk, the footer, or the magic bytes around them. It
// holds no reader, and is safe for concurrent use.
type ChecksumRange struct {
	Offset, Size int64

	column      string // empty outside the chunks
	group       int
	checksum    uint64
	hasPageCRCs bool // the pages' own CRCs take the place of checksum

	isVerified atomic.Bool // by Verify or VerifyBytes
	mutex      sync.Mutex
	blocks     []uint64 // the XXH3 of each block, once ReadAt has verified the range
}

// checksumKey names the entry of a chunk's metadata that holds its checksum.
const checksumKey = "xxh3"

// blockBytes is the unit in which ChecksumRange.ReadAt reads and verifies.
const blockBytes = 32 << 10

// ChecksumRanges returns the ranges that can be verified, in ascending order. A stored file's ranges cover every byte. An
// external file's ranges are its chunks, provided that its pages have CRCs.
func (f *File) ChecksumRanges() ([]*ChecksumRange, error) {
	if !f.stored {
		return f.rangesWithPageCRCs()
	}
	known := func(offset int64, data []byte) *ChecksumRange {
		return &ChecksumRange{Offset: offset, Size: int64(len(data)), checksum: xxh3.Hash(data)}
	}
	footer := &ChecksumRange{Offset: f.footerStart, Size: f.footerBytes, checksum: f.checksum}
	trailer := append(binary.LittleEndian.AppendUint32(nil, uint32(footer.Size)), magic...)
	return slices.Concat([]*ChecksumRange{known(0, []byte(magic))}, f.chunkRanges(), []*ChecksumRange{footer, known(footer.End(), trailer)}), nil
}

// FooterStart returns the offset at which the footer starts.
func (f *File) FooterStart() int64 { return f.footerStart }

func (f *File) chunkRanges() (ranges []*ChecksumRange) {
	for group := range f.NumRowGroups() {
		for leaf := 0; leaf < f.NumLeaves() && f.footer.RowGroups[group].NumRows > 0; leaf++ {
			ranges = append(ranges, f.chunkRange(group, leaf))
		}
	}
	return ranges
}

func (f *File) chunkRange(group, leaf int) *ChecksumRange {
	m := f.chunk(group, leaf)
	r := &ChecksumRange{Offset: chunkStart(m), Size: m.TotalCompressedSize, column: f.layout.Leaves[leaf].Name(), group: group, hasPageCRCs: !f.stored}
	r.checksum, _ = strconv.ParseUint(chunkEntry(m, checksumKey), 16, 64) // a malformed checksum will match no chunk
	return r
}

// End returns the offset that follows the range.
func (r *ChecksumRange) End() int64 { return r.Offset + r.Size }

// Bytes returns an upper bound on the memory that the ChecksumRange takes.
func (r *ChecksumRange) Bytes() int { return 128 + 8*int(r.Size/blockBytes) }

func (r *ChecksumRange) mismatch() error {
	if r.column == "" {
		return invalid("its footer or its magic number does not match its checksum")
	}
	return newChunkError(r.column, r.group, invalid("it does not match its checksum"))
}

// Verify reads the range and checks it. A success is remembered, so the file must be known not to change.
func (r *ChecksumRange) Verify(file io.ReaderAt) (err error) {
	const stepBytes = 128 << 10 // stays in the processor's cache
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case r.isVerified.Load():
	case r.hasPageCRCs:
		err = r.verifyPages(func(buffer []byte, offset int64) error { return readAt(file, buffer, offset) })
	default:
		err = r.hash(file, stepBytes, func([]byte) {})
	}
	if err == nil {
		r.isVerified.Store(true)
	}
	return err
}

// VerifyBytes marks the range as verified if data, its bytes, matches the checksum. Verify then need not read the file.
func (r *ChecksumRange) VerifyBytes(data []byte) {
	if !r.hasPageCRCs && xxh3.Hash(data) == r.checksum {
		r.isVerified.Store(true)
	}
}

// IsVerified reports whether Verify or VerifyBytes has succeeded.
func (r *ChecksumRange) IsVerified() bool { return r.isVerified.Load() }

// hash reads the range in steps, passes each block to visit, and compares the checksum if the range has one.
func (r *ChecksumRange) hash(file io.ReaderAt, stepBytes int64, visit func([]byte)) error {
	buffer, hasher := base.GetBuffer(int(min(r.Size, stepBytes))), xxh3.New()
	defer base.PutBuffer(buffer)
	for offset := r.Offset; offset < r.End(); offset += stepBytes {
		step := buffer[:min(stepBytes, r.End()-offset)]
		if err := readAt(file, step, offset); err != nil {
			return err
		}
		for block := range slices.Chunk(step, blockBytes) {
			_, _ = hasher.Write(block) // a hash never fails
			visit(block)
		}
	}
	if !r.hasPageCRCs && hasher.Sum64() != r.checksum {
		return r.mismatch()
	}
	return nil
}

// ReadAt fills buffer with verified bytes from a file offset inside the range. The first call verifies the whole range, and
// keeps a checksum for each block. Later calls then read little more than they need, and still detect bytes that have changed.
// A download that does not match is fetched again.
func (r *ChecksumRange) ReadAt(file io.ReaderAt, buffer []byte, offset int64) error {
	return storage.Reread(file, func() error {
		if int64(len(buffer)) == r.Size && !r.hasPageCRCs {
			if err := readAt(file, buffer, r.Offset); err != nil || xxh3.Hash(buffer) == r.checksum {
				return err
			}
			return r.mismatch()
		}
		blocks, err := r.verifiedBlocks(file)
		if err != nil {
			return err
		}
		if err = r.readBlocks(file, blocks, buffer, offset); err != nil && r.hasPageCRCs {
			r.forgetBlocks() // no CRC covers the page headers, so the first read may have been the damaged one
		}
		return err
	})
}

func (r *ChecksumRange) verifiedBlocks(file io.ReaderAt) ([]uint64, error) {
	const stepBytes = 4 << 20 // each may be a request to a server
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.blocks != nil {
		return r.blocks, nil
	}
	var blocks []uint64
	err := r.hash(file, stepBytes, func(block []byte) { blocks = append(blocks, xxh3.Hash(block)) })
	if err == nil && r.hasPageCRCs {
		err = r.verifyPages(func(buffer []byte, offset int64) error { return r.readBlocks(file, blocks, buffer, offset) })
	}
	if err == nil {
		r.blocks = blocks
	}
	return r.blocks, err
}

func (r *ChecksumRange) forgetBlocks() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.blocks = nil
}

// readBlocks fills buffer from the blocks that cover it, and compares each block with its checksum.
func (r *ChecksumRange) readBlocks(file io.ReaderAt, blocks []uint64, buffer []byte, offset int64) error {
	const maxBlocks = 128
	for len(buffer) > 0 {
		first := (offset - r.Offset) / blockBytes
		count := min((offset-r.Offset+int64(len(buffer))+blockBytes-1)/blockBytes-first, maxBlocks)
		start := r.Offset + first*blockBytes
		data := base.GetBuffer(int(min(count*blockBytes, r.End()-start)))
		if err := readAt(file, data, start); err != nil {
			return err
		}
		for block := range slices.Chunk(data, blockBytes) {
			if xxh3.Hash(block) != blocks[first] {
				return r.mismatch()
			}
			first++
		}
		n := copy(buffer, data[offset-start:])
		buffer, offset = buffer[n:], offset+int64(n)
		base.PutBuffer(data)
	}
	return nil
}
