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

// ChecksumRange is a range of a file that is verified as a whole: a column chunk, the footer, or the
// bytes around them. It holds no reader, and may be used from several goroutines.
type ChecksumRange struct {
	Offset, Size int64

	column      string // empty outside the chunks
	group       int
	checksum    uint64
	hasPageCRCs bool // in place of a checksum

	isVerified atomic.Bool // by Verify or Offer
	mutex      sync.Mutex
	blocks     []uint64 // the XXH3 of each block, once ReadAt has verified the region
}

// blockBytes is the least that Region.ReadAt reads.
const blockBytes = 32 << 10

// ChecksumRanges returns, in ascending order, the ranges that can be verified. Those of a stored file cover every
// byte. Those of a foreign file are its chunks, if its writer has given its pages checksums.
func (f *File) ChecksumRanges() ([]*ChecksumRange, error) {
	if !f.stored {
		return f.regionsWithPageCRCs()
	}
	known := func(offset int64, data []byte) *ChecksumRange {
		return &ChecksumRange{Offset: offset, Size: int64(len(data)), checksum: xxh3.Hash(data)}
	}
	footer := &ChecksumRange{Offset: f.footerStart, Size: f.footerBytes, checksum: f.checksum}
	trailer := append(binary.LittleEndian.AppendUint32(nil, uint32(footer.Size)), magic...)
	return slices.Concat([]*ChecksumRange{known(0, []byte(magic))}, f.chunkRegions(), []*ChecksumRange{footer, known(footer.End(), trailer)}), nil
}

// FooterStart returns the offset at which the footer starts.
func (f *File) FooterStart() int64 { return f.footerStart }

func (f *File) chunkRegions() (regions []*ChecksumRange) {
	for group := range f.NumRowGroups() {
		for leaf := 0; leaf < f.NumLeaves() && f.footer.RowGroups[group].NumRows > 0; leaf++ {
			regions = append(regions, f.chunkRegion(group, leaf))
		}
	}
	return regions
}

func (f *File) chunkRegion(group, leaf int) *ChecksumRange {
	m := f.chunk(group, leaf)
	r := &ChecksumRange{Offset: chunkStart(m), Size: m.TotalCompressedSize, column: f.layout.Leaves[leaf].Name(), group: group, hasPageCRCs: !f.stored}
	for _, entry := range m.KeyValueMetadata {
		if entry.Key == checksumKey {
			r.checksum, _ = strconv.ParseUint(entry.Value, 16, 64) // no chunk matches one that is malformed
		}
	}
	return r
}

// End returns the offset that follows the region.
func (r *ChecksumRange) End() int64 { return r.Offset + r.Size }

// Bytes returns the most memory that the region takes.
func (r *ChecksumRange) Bytes() int { return 128 + 8*int(r.Size/blockBytes) }

func (r *ChecksumRange) mismatch() error {
	if r.column == "" {
		return invalid("its footer or its magic number does not match its checksum")
	}
	return &chunkError{r.column, r.group, invalid("it does not match its checksum")}
}

// Verify reads the region and checks it, unless it has done so before. So it is for a file that is known not to change.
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

// VerifyBytes saves Verify its reading, if data is the region's bytes and they match its checksum.
func (r *ChecksumRange) VerifyBytes(data []byte) {
	if !r.hasPageCRCs && xxh3.Hash(data) == r.checksum {
		r.isVerified.Store(true)
	}
}

// IsVerified reports whether Verify or Offer has succeeded.
func (r *ChecksumRange) IsVerified() bool { return r.isVerified.Load() }

var hashers = sync.Pool{New: func() any { return xxh3.New() }}

// hash reads the region in steps, which it shows to visit, and compares its checksum if it has one.
func (r *ChecksumRange) hash(file io.ReaderAt, stepBytes int64, visit func([]byte)) error {
	buffer, hasher := base.GetBuffer(int(min(r.Size, stepBytes))), hashers.Get().(*xxh3.Hasher)
	defer base.PutBuffer(buffer)
	defer hashers.Put(hasher)
	hasher.Reset()
	for offset := r.Offset; offset < r.End(); offset += stepBytes {
		step := buffer[:min(stepBytes, r.End()-offset)]
		if err := readAt(file, step, offset); err != nil {
			return err
		}
		for block := range slices.Chunk(step, blockBytes) {
			_, _ = hasher.Write(block) // a hash takes all
			visit(block)
		}
	}
	if !r.hasPageCRCs && hasher.Sum64() != r.checksum {
		return r.mismatch()
	}
	return nil
}

// ReadAt fills a buffer from an offset of the file, within the region, and only with verified bytes. The first call
// verifies the whole region and notes a checksum for each block. So later calls read little more than they
// are asked for, and still notice bytes that have changed since. A download that does not match is fetched again.
func (r *ChecksumRange) ReadAt(file io.ReaderAt, buffer []byte, offset int64) error {
	return storage.Reread(file, func() error {
		if int64(len(buffer)) == r.Size && !r.hasPageCRCs {
			return r.readWhole(file, buffer)
		}
		blocks, err := r.verifiedBlocks(file)
		if err != nil {
			return err
		}
		if err = r.readBlocks(file, blocks, buffer, offset); err != nil && r.hasPageCRCs {
			r.forgetBlocks() // no CRC covers the page headers, so the first reading may be the wrong one
		}
		return err
	})
}

func (r *ChecksumRange) readWhole(file io.ReaderAt, buffer []byte) error {
	if err := readAt(file, buffer, r.Offset); err != nil || xxh3.Hash(buffer) == r.checksum {
		return err
	}
	return r.mismatch()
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

// readBlocks reads the blocks that hold a range, and compares each with its checksum.
func (r *ChecksumRange) readBlocks(file io.ReaderAt, blocks []uint64, buffer []byte, offset int64) error {
	const mostBlocks = 128
	for len(buffer) > 0 {
		first := (offset - r.Offset) / blockBytes
		count := min((offset-r.Offset+int64(len(buffer))+blockBytes-1)/blockBytes-first, mostBlocks)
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
