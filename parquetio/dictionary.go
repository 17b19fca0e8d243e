package parquetio

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
)

const (
	maxDictionaryBytes  = 1 << 20
	maxDictionaryValues = 1 << 16
	dictionarySample    = 4096
)

// dictionary finds the distinct values of a column.
type dictionary struct {
	values  batch.Column
	indexes []int32 // one for each value of the column

	hashes []uint64 // by index; for values of four or eight bytes, equal hashes mean equal values
	slots  []int32  // open addressing; an index plus one, or zero
	shift  int      // hash >> shift is the slot
}

// build fills the dictionary from a column. It returns false if the column repeats too few values for a dictionary to pay.
func (d *dictionary) build(c *batch.Column) bool {
	n := c.Values()
	limit := min(n/2, maxDictionaryValues)
	if limit == 0 {
		return false
	}
	d.values.Reset()
	d.values.Width, d.hashes, d.indexes = c.Width, d.hashes[:0], batch.Resize(d.indexes, n)
	d.resize(min(limit, dictionarySample))

	isWord := c.Width == 4 || c.Width == 8
	for i := range d.indexes {
		value := c.Value(i)
		var hash uint64
		switch {
		case !isWord:
			hash = xxh3.Hash(value)
		case c.Width == 8:
			hash = scramble(binary.LittleEndian.Uint64(value))
		default:
			hash = scramble(uint64(binary.LittleEndian.Uint32(value)))
		}
		slot := int(hash >> d.shift)
		index := d.slots[slot] - 1
		for index >= 0 && (d.hashes[index] != hash || !isWord && !bytes.Equal(d.values.Value(int(index)), value)) {
			slot = (slot + 1) & (len(d.slots) - 1)
			index = d.slots[slot] - 1
		}
		if index < 0 {
			d.values.AppendValue(value)
			d.hashes = append(d.hashes, hash)
			distinct := len(d.hashes)
			hardlyRepeats := distinct == dictionarySample && i < dictionarySample+dictionarySample/50
			if distinct > limit || hardlyRepeats || len(d.values.Data) > maxDictionaryBytes {
				return false
			}
			if index, d.slots[slot] = int32(distinct-1), int32(distinct); 4*distinct > len(d.slots) {
				d.resize(2 * distinct)
			}
		}
		d.indexes[i] = index
	}
	return true
}

// scramble hashes a word. It is a bijection, so different words never collide.
func scramble(word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	word *= odd
	return (word ^ word>>32) * odd
}

// resize makes room for the given number of values. The hash table starts small, so that it stays in the processor's cache.
func (d *dictionary) resize(values int) {
	size := bits.Len(uint(4*values - 1))
	d.slots, d.shift = batch.Resize(d.slots, 1<<size), 64-size
	clear(d.slots)
	for index, hash := range d.hashes {
		slot := int(hash >> d.shift)
		for d.slots[slot] != 0 {
			slot = (slot + 1) & (len(d.slots) - 1)
		}
		d.slots[slot] = int32(index + 1)
	}
}
