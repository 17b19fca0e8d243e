package spill

import (
	"bytes"
	"encoding/binary"
	"slices"

	"lakefs-mount/internal/column/batch"
)

// Buffer gathers one goroutine's records for Sorter.AddBuffer. The zero value is an empty buffer.
type Buffer struct {
	data         []byte // for each record: the key's length, the value's length, the key, the value
	items, spare []item
	lastKey      []byte // points into data
	isUnordered  bool
	largest      int // the size of the largest record
}

type item struct {
	prefix     uint64 // eight bytes of the key, which decide most comparisons
	start, end uint32
}

// itemBytes is the memory of a record's item and of its copy in spare.
const itemBytes = 2 * 16

// Add appends a copy of a record.
func (b *Buffer) Add(key, value []byte) {
	b.isUnordered = b.isUnordered || bytes.Compare(key, b.lastKey) < 0
	start, data := len(b.data), batch.Grow(b.data, 2*binary.MaxVarintLen32+len(key)+len(value))
	data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(len(key))), uint64(len(value)))
	b.data = append(append(data, key...), value...)
	b.lastKey, b.largest = b.data[len(data):][:len(key)], max(b.largest, len(b.data)-start)
	b.items = append(batch.Grow(b.items, 1), item{start: uint32(start), end: uint32(len(b.data))})
}

func (b *Buffer) reset() { *b = Buffer{data: b.data[:0], items: b.items[:0], spare: b.spare} }

// writeSorted passes the records to write in order. The caller must call sort first.
func (b *Buffer) writeSorted(write func(records []byte) error) (err error) {
	if !b.isUnordered {
		return write(b.data)
	}
	for i := 0; i < len(b.items) && err == nil; i++ {
		err = write(b.record(b.items[i]))
	}
	return err
}

func (b *Buffer) record(it item) []byte { return b.data[it.start:it.end] }

func (b *Buffer) key(it item) []byte {
	key, _ := split(b.record(it))
	return key
}

// measure returns where a record's key starts and ends, and where its value ends.
func measure(record []byte) (keyStart, keyEnd, end int) {
	if keySize, valueSize := int(record[0]), int(record[1]); keySize|valueSize < 0x80 {
		return 2, 2 + keySize, 2 + keySize + valueSize
	}
	keySize, a := binary.Uvarint(record)
	valueSize, b := binary.Uvarint(record[a:])
	return a + b, a + b + int(keySize), a + b + int(keySize+valueSize)
}

func split(record []byte) (key, value []byte) {
	keyStart, keyEnd, _ := measure(record)
	return record[keyStart:keyEnd], record[keyEnd:]
}

func (b *Buffer) sort() {
	byKey := func(x, y item) int { return bytes.Compare(b.key(x), b.key(y)) }
	if !b.isUnordered {
		return
	}
	shared := b.key(b.items[0])
	for _, it := range b.items {
		shared = shared[:batch.SharedPrefix(shared, b.key(it))]
	}
	for i, it := range b.items {
		b.items[i].prefix = batch.Prefix(b.key(it)[len(shared):])
	}
	b.sortByPrefix()
	for rest := b.items; len(rest) > 0; {
		tied := 1
		for tied < len(rest) && rest[tied].prefix == rest[0].prefix {
			tied++
		}
		if tied > 1 {
			slices.SortFunc(rest[:tied], byKey)
		}
		rest = rest[tied:]
	}
}

// sortByPrefix is a radix sort, which takes a third of the time of a comparison sort.
func (b *Buffer) sortByPrefix() {
	var counts [8][256]uint32
	for _, it := range b.items {
		for digit := range counts {
			counts[digit][byte(it.prefix>>(8*digit))]++
		}
	}
	b.spare = batch.Resize(b.spare, len(b.items))
	for digit := range counts {
		next, shift := &counts[digit], 8*digit
		if int(next[byte(b.items[0].prefix>>shift)]) == len(b.items) {
			continue
		}
		var sum uint32
		for i, count := range next {
			next[i], sum = sum, sum+count
		}
		for _, it := range b.items {
			slot := &next[byte(it.prefix>>shift)]
			b.spare[*slot] = it
			*slot++
		}
		b.items, b.spare = b.spare, b.items
	}
}
