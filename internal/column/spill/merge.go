package spill

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"

	"lakefs-mount/internal/column/batch"
)

const readBytes = 32 << 10

// runReader is a position in a sorted run. It holds the current record's key, but reads a large value only in take.
type runReader struct {
	run    // data holds the bytes that are read but not consumed; start and end bound the unread rest
	file   *os.File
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
	if _, err := r.file.ReadAt(into, r.start); err != nil {
		return fmt.Errorf("reading rows back from a temporary file: %w", err)
	}
	r.start += int64(len(into))
	return nil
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
		r := &runReader{run: run, file: s.file}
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
