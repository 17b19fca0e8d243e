package spill

import (
	"cmp"
	"sync"
)

// Sizes are the thresholds of a Sorter.
type Sizes struct {
	RunBytes  int // records are sorted this many bytes at a time
	HeldBytes int // runs beyond this go to disk
	FanIn     int // the most runs that are merged at once
}

// DefaultSizes keep a Sorter near 64 MiB.
var DefaultSizes = Sizes{RunBytes: 8 << 20, HeldBytes: 24 << 20, FanIn: 1024}

// Sorter is an external merge sort: it collects records, and then yields them in key order. The caller must Close it. Only
// AddBuffer may be called from several goroutines at once.
type Sorter struct {
	Dir string // the folder for the temporary file
	Sizes

	mutex   sync.Mutex
	own     Buffer
	runs    []run
	held    int
	largest int // the size of the largest record
	file    File
}

// run is a sorted sequence of records, held either in data or in a range of the temporary file.
type run struct {
	data       []byte
	start, end int64
}

// Add adds a copy of a record.
func (s *Sorter) Add(key, value []byte) error {
	if s.own.Add(key, value); !s.IsFull(&s.own) {
		return nil
	}
	s.own.sort()
	return s.addRun(&s.own)
}

// IsFull reports whether a buffer is large enough to be passed to AddBuffer.
func (s *Sorter) IsFull(b *Buffer) bool { return len(b.data)+itemBytes*len(b.items) >= s.RunBytes }

// AddBuffer moves a buffer's records into the sorter. It sorts them on the calling goroutine, so several callers sort in parallel.
func (s *Sorter) AddBuffer(b *Buffer) error {
	if len(b.data) >= s.RunBytes/16 {
		b.sort()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return s.addRun(b)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer b.reset()
	for _, it := range b.items { // too few to be worth a run
		if err := s.Add(split(b.record(it))); err != nil {
			return err
		}
	}
	return nil
}

// addRun moves a sorted buffer into a new run, which stays in memory if HeldBytes allows.
func (s *Sorter) addRun(b *Buffer) error {
	defer b.reset()
	if s.largest = max(s.largest, b.largest); s.held+len(b.data) <= s.HeldBytes {
		data := make([]byte, 0, len(b.data))
		err := b.writeSorted(func(records []byte) error {
			data = append(data, records...)
			return nil
		})
		s.runs, s.held = append(s.runs, run{data: data}), s.held+len(data)
		return err
	}
	return s.spill(func() error { return b.writeSorted(s.file.Append) })
}

// spill makes a run on disk from the records that fill appends to the file.
func (s *Sorter) spill(fill func() error) error {
	s.file.Dir, s.file.BufferBytes = s.Dir, 256<<10
	start := s.file.Size()
	err := fill()
	s.runs = append(s.runs, run{start: start, end: s.file.Size()})
	return cmp.Or(err, s.file.flush())
}

// Each calls visit with every record in order. The bytes are valid during the call.
func (s *Sorter) Each(visit func(key, value []byte) error) error {
	s.own.sort()
	if err := s.addRun(&s.own); err != nil {
		return err
	}
	for s.own = (Buffer{}); len(s.runs) > s.FanIn; {
		first := s.runs[:s.FanIn]
		s.runs = s.runs[s.FanIn:]
		err := s.spill(func() error {
			return s.merge(first, func(record []byte, _, _ int) error { return s.file.Append(record) })
		})
		if err != nil {
			return err
		}
	}
	each := func(visit visitor) error {
		return s.merge(s.runs, func(record []byte, keyStart, keyEnd int) error {
			return visit(record[keyStart:keyEnd], record[keyEnd:])
		})
	}
	if s.file.Size() == 0 || s.largest > readBytes { // the records are too few to be worth a goroutine, or too large to copy
		return each(visit)
	}
	return readAhead(each, visit)
}

type visitor = func(key, value []byte) error

// Close frees the memory and the file.
func (s *Sorter) Close() {
	s.file.Close()
	s.own, s.runs = Buffer{}, nil
}
