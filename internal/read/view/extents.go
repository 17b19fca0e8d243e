package view

import (
	"context"
	"slices"
	"sort"
	"strconv"
	"sync/atomic"

	"lakefs-mount/parquetio"
)

// extentMap says where each byte of a content comes from. Its extents never change once it is built.
type extentMap struct {
	size    int64
	extents []extent
	// usesObject is set if any extent is a range of the stored object.
	usesObject bool
	// stored is the stored file's footer, unless the content is that file or a pack. Its reader is closed.
	stored *parquetio.File
	// footer is the checksum of the stored file's footer at the time when the map was built.
	footer uint64

	unreadBytes atomic.Int64 // of the merged chunks that nobody has read from
	heldBytes   int          // of the footer and the bitmaps that the chunks refer to
}

// extent is a range of a content. Its bytes are in data, or at offset in the stored object, or in a merged chunk, or else zeros.
type extent struct {
	start, size int64
	data        []byte
	isStored    bool
	offset      int64
	merged      *mergedChunk
}

func (m *extentMap) Bytes() int {
	const extentBytes = 160
	total := m.heldBytes + extentBytes*(1+len(m.extents))
	for _, e := range m.extents {
		total += cap(e.data)
	}
	return total
}

func (m *extentMap) add(e extent) {
	e.start = m.size
	m.extents, m.size = append(m.extents, e), m.size+e.size
}

// grow lengthens the last extent if it passes a test, and otherwise adds e. It returns the last extent.
func (m *extentMap) grow(e extent, continues func(last *extent) bool) *extent {
	if n := len(m.extents); n > 0 && continues(&m.extents[n-1]) {
		m.extents[n-1].size, m.size = m.extents[n-1].size+e.size, m.size+e.size
	} else {
		m.add(e)
	}
	return &m.extents[len(m.extents)-1]
}

// Write adds bytes from memory.
func (m *extentMap) Write(data []byte) (int, error) {
	if len(data) > 0 {
		last := m.grow(extent{size: int64(len(data))}, func(last *extent) bool { return last.data != nil })
		last.data = append(last.data, data...)
	}
	return len(data), nil
}

func (m *extentMap) addStored(offset, size int64) {
	m.grow(extent{size: size, isStored: true, offset: offset}, func(last *extent) bool { return last.isStored && last.offset+last.size == offset })
	m.usesObject = true
}

func (m *extentMap) addMerged(c *mergedChunk) {
	m.add(extent{size: c.size, merged: c})
	m.unreadBytes.Add(c.size)
}

func (m *extentMap) addZeros(size int64) {
	if size > 0 {
		m.add(extent{size: size})
	}
}

func (m *extentMap) hasSlots() bool {
	return slices.ContainsFunc(m.extents, func(e extent) bool { return e.merged != nil && e.merged.measurement == nil })
}

func (m *extentMap) at(offset int64) *extent {
	return &m.extents[sort.Search(len(m.extents), func(i int) bool { return m.extents[i].start > offset })-1]
}

// extentMap returns the file's extent map, which is remembered.
func (s *ServedFile) extentMap(ctx context.Context) (*extentMap, error) {
	if f := s.asStored(); f != nil {
		m := new(extentMap)
		m.addStored(0, f.Size)
		return m, nil
	}
	id, cache := s.ID(), s.projection.table.Cache
	if m, found := cache.extentMaps.Find(0, id); found {
		return m, nil
	}
	// Other readers may be waiting for the same map, and a stray signal to this reader must not fail their stat.
	ctx = context.WithoutCancel(ctx)
	m, err, _ := cache.layingOut.Do(strconv.FormatUint(id, 16), func() (any, error) {
		return cache.extentMaps.Get(0, id, func() (*extentMap, error) { return s.layOut(ctx) })
	})
	return m.(*extentMap), err
}
