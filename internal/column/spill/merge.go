package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"lakefs-mount/internal/column/batch"
)

const readBytes = 32 << 10

// runReader is a position in a sorted run. It holds the current record's key, but reads a large value only in take.
type runReader struct {
	run    // data holds the bytes that are read but not consumed; start and end bound the unread rest
	file   *File
	memory []byte

	key          []byte
	prefix       uint64
	keyEnd, size int // offsets in the current record
}

// fill extends data to n bytes, or to the end of the run.
func (r *runReader) fill(n int) error {
	if len(r.data) >= n || r.start == r.end {
		return nil
	}
	return r.refill(n)
}

func (r *runReader) refill(n int) error {
	have := len(r.data)
	r.memory = batch.Resize(r.memory, int(min(int64(max(n, readBytes)), int64(have)+r.end-r.start)))
	copy(r.memory, r.data)
	r.data = r.memory
	return r.read(r.data[have:])
}

func (r *runReader) read(into []byte) error {
	start := r.start
	r.start += int64(len(into))
	return r.file.ReadAt(into, start)
}

// advance reads the key of the next record, and reports whether there is such a record.
func (r *runReader) advance() (bool, error) {
	if err := r.fill(2 * binary.MaxVarintLen64); err != nil || len(r.data) == 0 {
		return false, err
	}
	keyStart, keyEnd, end := measure(r.data)
	if err := r.fill(max(keyEnd, min(end, readBytes))); err != nil {
		return false, err
	}
	r.key, r.keyEnd, r.size = r.data[keyStart:keyEnd], keyEnd, end
	r.prefix = batch.Prefix(r.key)
	return true, nil
}

// take consumes the current record and returns it. A record that is not fully buffered is read into large.
func (r *runReader) take(large *[]byte) (record []byte, err error) {
	if r.size <= len(r.data) {
		record, r.data = r.data[:r.size], r.data[r.size:]
		return record, nil
	}
	*large = batch.Resize(*large, r.size)
	have := copy(*large, r.data)
	r.data = nil
	return *large, r.read((*large)[have:])
}

func (r *runReader) precedes(other *runReader) bool {
	return r.prefix < other.prefix || r.prefix == other.prefix && bytes.Compare(r.key, other.key) < 0
}

// merge visits the records of the runs in order. It has its own heap, as container/heap calls through an interface to compare.
func (s *Sorter) merge(runs []run, visit func(record []byte, keyStart, keyEnd int) error) error {
	heap := make([]*runReader, 0, len(runs))
	for _, run := range runs {
		r := &runReader{run: run, file: &s.file}
		if more, err := r.advance(); err != nil {
			return err
		} else if more {
			heap = append(heap, r)
		}
	}
	for i := len(heap)/2 - 1; i >= 0; i-- {
		siftDown(heap, i)
	}
	var large []byte
	for len(heap) > 0 {
		record, err := heap[0].take(&large)
		if err == nil {
			err = visit(record, heap[0].keyEnd-len(heap[0].key), heap[0].keyEnd)
		}
		if err != nil {
			return err
		}
		if more, err := heap[0].advance(); err != nil {
			return err
		} else if !more {
			heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
		}
		siftDown(heap, 0)
	}
	return nil
}

func siftDown(heap []*runReader, i int) {
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].precedes(heap[child]) {
			child++
		}
		if !heap[child].precedes(heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

// block carries a batch of records from one goroutine to another.
type block struct {
	data []byte
	ends []int32 // for each record, the end of its key and the end of its value
	err  error   // the visitor's error, which an empty block carries back to stop the merge
}

// readAhead runs each on a new goroutine and visit on the calling one, so that merging overlaps with the caller's work.
func readAhead(each func(visitor) error, visit visitor) (err error) {
	const blocks, blockBytes = 3, 128 << 10
	full, free := make(chan *block, blocks), make(chan *block, blocks)
	for range blocks - 1 {
		free <- new(block)
	}
	var mergeErr error
	go func() {
		defer close(full)
		b := new(block)
		mergeErr = each(func(key, value []byte) error {
			b.data = append(append(b.data, key...), value...)
			b.ends = append(b.ends, int32(len(b.data)-len(value)), int32(len(b.data)))
			if len(b.data) >= blockBytes {
				full <- b
				b = <-free
			}
			return b.err
		})
		full <- b
	}()
	for b := range full {
		if err == nil {
			err = b.each(visit)
		}
		b.data, b.ends, b.err = b.data[:0], b.ends[:0], err
		free <- b
	}
	return cmp.Or(err, mergeErr)
}

func (b *block) each(visit visitor) error {
	for start, i := int32(0), 0; i < len(b.ends); start, i = b.ends[i+1], i+2 {
		if err := visit(b.data[start:b.ends[i]], b.data[b.ends[i]:b.ends[i+1]]); err != nil {
			return err
		}
	}
	return nil
}
