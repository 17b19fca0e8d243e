package keyindex

import (
	"bytes"
	"encoding/binary"
	"sort"

	"lakefs-mount/internal/column/batch"
)

// blockBytes is small because a lookup reads and verifies a whole block.
const blockBytes = 4 << 10

// block is sorted pairs: the prefix that their keys share, then the rest of each key
// with its value, then where each pair starts, and last their number.
type block struct {
	data, prefix, starts []byte
	pairs                int
}

// parseBlock takes bytes that have matched their checksum.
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

// seek returns the first pair from the given one on whose key is not less than key, or b.pairs.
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
	for near := min(from+2, b.pairs); from < near; from++ { // a large batch finds its keys side by side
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

// isFull needs two pairs, or a tree of long keys would never narrow.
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

// link leads to a block. It is the value of an inner block's pair, whose key is that block's last.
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
