package keyindex

import (
	"bytes"
	"encoding/binary"
	"sort"

	"lakefs-mount/internal/column/batch"
)

// blockBytes is small because a lookup reads and verifies a whole block.
const blockBytes = 4 << 10

// block is a node of a run: sorted pairs of key and value. It is stored as the prefix that the keys share, the rest of each
// key with its value, the offset of each pair, and the number of pairs.
type block struct {
	data, prefix, starts []byte
	pairs                int
}

// parseBlock trusts its input, which must have matched its checksum.
func parseBlock(data []byte) block {
	end := len(data) - 2
	b := block{pairs: int(binary.LittleEndian.Uint16(data[end:]))}
	b.data, b.starts = data[:end-2*b.pairs], data[end-2*b.pairs:end]
	b.prefix, _ = batch.CutSized(data)
	return b
}

func (b *block) pair(i int) (suffix, value []byte) {
	end := len(b.data)
	if i+1 < b.pairs {
		end = int(binary.LittleEndian.Uint16(b.starts[2*i+2:]))
	}
	return batch.CutSized(b.data[binary.LittleEndian.Uint16(b.starts[2*i:]):end])
}

// seek returns the first pair at or after from whose key is not less than key, or b.pairs if there is none.
func (b *block) seek(key []byte, from int) (i int, isEqual bool) {
	rest, shares := bytes.CutPrefix(key, b.prefix)
	if !shares {
		if bytes.Compare(key, b.prefix) < 0 {
			return from, false
		}
		return b.pairs, false
	}
	compare := func(i int) int {
		suffix, _ := b.pair(i)
		return bytes.Compare(suffix, rest)
	}
	for near := min(from+2, b.pairs); from < near; from++ { // the keys of a large write tend to be neighbours
		if order := compare(from); order >= 0 {
			return from, order == 0
		}
	}
	i, isEqual = sort.Find(b.pairs-from, func(i int) int { return -compare(from + i) })
	return from + i, isEqual
}

// blockBuilder gathers the pairs of a block.
type blockBuilder struct {
	data  []byte
	pairs []struct{ start, keyEnd, end int }
}

func (b *blockBuilder) add(key, value []byte) {
	start := len(b.data)
	b.data = append(append(b.data, key...), value...)
	b.pairs = append(b.pairs, struct{ start, keyEnd, end int }{start, start + len(key), len(b.data)})
}

// isFull is false for a single pair, or a tree of long keys would never narrow to one root.
func (b *blockBuilder) isFull() bool { return len(b.data) >= blockBytes && len(b.pairs) > 1 }

func (b *blockBuilder) key(i int) []byte { return b.data[b.pairs[i].start:b.pairs[i].keyEnd] }
func (b *blockBuilder) lastKey() []byte  { return b.key(len(b.pairs) - 1) }

func (b *blockBuilder) encode(dst []byte) []byte {
	shared := batch.SharedPrefix(b.key(0), b.lastKey())
	dst = batch.AppendSized(dst[:0], b.key(0)[:shared])
	starts := make([]byte, 0, 1024)
	for _, p := range b.pairs {
		starts = binary.LittleEndian.AppendUint16(starts, uint16(len(dst)))
		dst = append(binary.AppendUvarint(dst, uint64(p.keyEnd-p.start-shared)), b.data[p.start+shared:p.end]...)
	}
	return binary.LittleEndian.AppendUint16(append(dst, starts...), uint16(len(b.pairs)))
}

// link points to a child block. In an inner block, it is the value of the pair that has the child's last key.
type link struct {
	offset, size int64
	checksum     uint64
}

func (l link) appendTo(dst []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(l.offset)), uint64(l.size)), l.checksum)
}

func parseLink(value []byte) (l link) {
	l.offset, value = batch.CutNumber(value)
	l.size, value = batch.CutNumber(value)
	l.checksum = binary.LittleEndian.Uint64(value)
	return l
}
