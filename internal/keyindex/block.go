package keyindex

import (
	"bytes"
	"cmp"
	"encoding/binary"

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
	// The keys of a large write tend to be neighbours, so the first probes go to the next pairs.
	prefix, near := batch.Prefix(rest), from+2
	for end := b.pairs; from < end; {
		if i = (from + end) / 2; from < near {
			i = from
		}
		suffix, _ := batch.CutSized(b.data[binary.LittleEndian.Uint16(b.starts[2*i:]):])
		order := cmp.Compare(batch.Prefix(suffix), prefix)
		if order == 0 {
			order = bytes.Compare(suffix, rest)
		}
		switch {
		case order == 0:
			return i, true
		case order < 0:
			from = i + 1
		default:
			end = i
		}
	}
	return from, false
}

// blockBuilder gathers the pairs of a block.
type blockBuilder struct {
	data   []byte // each key and its value
	pairs  []pairStart
	starts []byte
}

type pairStart struct{ key, value uint32 }

// addKey starts a pair. The caller then appends the value to data.
func (b *blockBuilder) addKey(key []byte) {
	b.pairs = append(b.pairs, pairStart{uint32(len(b.data)), uint32(len(b.data) + len(key))})
	b.data = append(b.data, key...)
}

// isFull is false for a single pair, or a tree of long keys would never narrow to one root.
func (b *blockBuilder) isFull() bool { return len(b.data) >= blockBytes && len(b.pairs) > 1 }

func (b *blockBuilder) key(i int) []byte { return b.data[b.pairs[i].key:b.pairs[i].value] }
func (b *blockBuilder) lastKey() []byte  { return b.key(len(b.pairs) - 1) }

func (b *blockBuilder) encode(dst []byte) []byte {
	shared := batch.SharedPrefix(b.key(0), b.lastKey())
	dst = batch.AppendSized(dst[:0], b.key(0)[:shared])
	b.starts = batch.Resize(b.starts, 2*len(b.pairs))
	for i, p := range b.pairs {
		end := len(b.data)
		if i+1 < len(b.pairs) {
			end = int(b.pairs[i+1].key)
		}
		binary.LittleEndian.PutUint16(b.starts[2*i:], uint16(len(dst)))
		dst = append(binary.AppendUvarint(dst, uint64(int(p.value-p.key)-shared)), b.data[int(p.key)+shared:end]...)
	}
	return binary.LittleEndian.AppendUint16(append(dst, b.starts...), uint16(len(b.pairs)))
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
