package spill

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"

	"lakefs-mount/internal/column/batch"
)

const readBytes = 32 << 10

// reader is a position in a run. It holds its record's key, but a large value only when asked.
type reader struct {
	run    // data is what has been read and not used; the range is what follows it
	file   *os.File
	memory []byte

	key          []byte
	rank         uint64
	keyEnd, size int // of the record
}

// fill extends data to n bytes, or to the end of the run.
func (r *reader) fill(n int) error {
	if len(r.data) >= n || r.start == r.end {
		return nil
	}
	return r.refill(n)
}

func (r *reader) refill(n int) error {
	have := len(r.data)
	r.memory = batch.Resize(r.memory, int(min(int64(max(n, readBytes)), int64(have)+r.end-r.start)))
	copy(r.memory, r.data)
	r.data = r.memory
	return r.read(r.data[have:])
}

func (r *reader) read(into []byte) error {
	if _, err := r.file.ReadAt(into, r.start); err != nil {
		return fmt.Errorf("reading rows back from a temporary file: %w", err)
	}
	r.start += int64(len(into))
	return nil
}

// advance reads the key of the record that starts data, and reports whether there is one.
func (r *reader) advance() (bool, error) {
	if err := r.fill(2 * binary.MaxVarintLen64); err != nil || len(r.data) == 0 {
		return false, err
	}
	keyStart, keyEnd, end := measure(r.data)
	if err := r.fill(max(keyEnd, min(end, readBytes))); err != nil {
		return false, err
	}
	r.key, r.keyEnd, r.size = r.data[keyStart:keyEnd], keyEnd, end
	r.rank = batch.Prefix(r.key)
	return true, nil
}

// take returns the record, which goes into large if it has not all been read.
func (r *reader) take(large *[]byte) (record []byte, err error) {
	if r.size <= len(r.data) {
		record, r.data = r.data[:r.size], r.data[r.size:]
		return record, nil
	}
	*large = batch.Resize(*large, r.size)
	have := copy(*large, r.data)
	r.data = nil
	return *large, r.read((*large)[have:])
}

func (r *reader) precedes(other *reader) bool {
	return r.rank < other.rank || r.rank == other.rank && bytes.Compare(r.key, other.key) < 0
}

// merge keeps the runs in a heap of its own, since container/heap would call through an interface for each comparison.
func (s *Sorter) merge(runs []run, visit func(record []byte, keyStart, keyEnd int) error) error {
	heap := make([]*reader, 0, len(runs))
	for _, run := range runs {
		r := &reader{run: run, file: s.file}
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

func siftDown(heap []*reader, i int) {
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
