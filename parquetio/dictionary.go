package parquetio

import (
	"bytes"
	"math/bits"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/batch"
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
	slots   []int32 // open addressing; an index plus one, or zero
}

// build reports whether the column repeats itself enough for a dictionary to pay.
func (d *dictionary) build(c *batch.Column) bool {
	n := c.Values()
	limit := min(n/2, maxDictionaryValues)
	if limit == 0 {
		return false
	}
	d.values.Reset()
	d.values.Width = c.Width
	d.indexes = batch.Resize(d.indexes, n)
	d.slots = batch.Resize(d.slots, 2<<bits.Len(uint(limit)))
	clear(d.slots)

	mask, distinct := uint64(len(d.slots)-1), 0
	for i := range n {
		value := c.Value(i)
		slot := xxh3.Hash(value) & mask
		for d.slots[slot] != 0 && !bytes.Equal(d.values.Value(int(d.slots[slot]-1)), value) {
			slot = (slot + 1) & mask
		}
		if d.slots[slot] == 0 {
			d.values.AppendValue(value)
			distinct++
			d.slots[slot] = int32(distinct)
			hardlyRepeats := distinct == dictionarySample && i < dictionarySample+dictionarySample/50
			if distinct > limit || hardlyRepeats || len(d.values.Data) > maxDictionaryBytes {
				return false
			}
		}
		d.indexes[i] = d.slots[slot] - 1
	}
	return true
}
