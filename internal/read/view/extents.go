package view

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/parquetio"
)

// extentMap says where each byte of a content comes from. It never changes once it is built.
type extentMap struct {
	size    int64
	extents []extent
	entries []entryName
	// usesObject is set if any extent is a range of the stored object.
	usesObject bool
	// footer is the checksum of the external file's footer at the time when the map was built.
	footer uint64
}

// extent is a range of a content: bytes in memory, or a range of the stored object or of a cache entry.
type extent struct {
	start, size int64
	data        []byte
	from        int // a position in entries, or fromMemory or fromObject
	offset      int64
}

const fromMemory, fromObject = -1, -2

func (m *extentMap) Bytes() int {
	const extentBytes = 160
	total := extentBytes * (1 + len(m.extents))
	for _, e := range m.extents {
		total += cap(e.data)
	}
	return total
}

// Write adds bytes from memory.
func (m *extentMap) Write(data []byte) (int, error) {
	if len(data) > 0 {
		last := m.add(fromMemory, 0, int64(len(data)))
		last.data = append(last.data, data...)
	}
	return len(data), nil
}

func (m *extentMap) add(from int, offset, size int64) *extent {
	n := len(m.extents)
	if n == 0 || m.extents[n-1].from != from || from != fromMemory && m.extents[n-1].offset+m.extents[n-1].size != offset {
		m.extents = append(m.extents, extent{start: m.size, from: from, offset: offset})
	}
	last := &m.extents[len(m.extents)-1]
	last.size, m.size = last.size+size, m.size+size
	m.usesObject = m.usesObject || from == fromObject
	return last
}

// linker returns a function that adds ranges of the stored object or of a cache entry.
func (m *extentMap) linker(from int) func(offset, size int64) {
	return func(offset, size int64) { m.add(from, offset, size) }
}

// extentMap returns the file's extent map, after merging whatever the file needs. The map is
// remembered, and stays valid if its cache entries are evicted.
func (s *ServedFile) extentMap(ctx context.Context) (*extentMap, error) {
	m := new(extentMap)
	if f := s.asStored(); f != nil {
		m.add(fromObject, 0, f.Size)
		return m, nil
	}
	// Other readers may be waiting for the same cache entries, and a stray signal to this reader must not fail their stat.
	ctx = context.WithoutCancel(ctx)
	return s.projection.table.Cache.extentMaps.Get(0, s.ID(), func() (*extentMap, error) {
		file := parquetio.NewWriter(m)
		isWhole, err := s.isWhole(ctx)
		switch {
		case err != nil:
		case isWhole:
			return m, s.linkWhole(ctx, m)
		case s.isPack():
			err = s.linkPack(ctx, m, file)
		case len(s.rows) > 0:
			err = s.withRows(ctx, func(stored *storedFile, indexes *roaring.Bitmap) error {
				return s.linkGroups(ctx, m, file, stored, indexes)
			})
		}
		if err == nil {
			_, err = file.Close(s.projection.footer)
		}
		return m, err
	})
}

// linkWhole maps a whole external file. It asks the object for its size, as the recorded Size of a file that is made on demand is only an estimate.
func (s *ServedFile) linkWhole(ctx context.Context, m *extentMap) error {
	object, err := OpenBlob(ctx, &s.rows[0].File.Blob, s.projection.table.Store)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	m.add(fromObject, 0, object.Size())
	m.footer, err = parquetio.FooterChecksum(object, object.Size())
	return BlobError(&s.rows[0].File.Blob, err)
}

func (s *ServedFile) linkPack(ctx context.Context, m *extentMap, file *parquetio.Writer) error {
	pack, err := s.projection.table.Cache.describe(entryName{key: xxh3.Hash128(s.identity()).Bytes()}, s.fillPack(ctx))
	if err != nil {
		return err
	}
	m.entries = append(m.entries, pack.entryName)
	for i := 0; i < pack.NumRowGroups() && err == nil; i++ {
		err = file.LinkRowGroup(pack.RowGroup(i), m.linker(0))
	}
	return err
}

func (s *ServedFile) linkGroups(ctx context.Context, m *extentMap, file *parquetio.Writer, stored *storedFile, indexes *roaring.Bitmap) error {
	m.footer = stored.blob.Checksum
	groups := slices.Collect(stored.keptGroups(indexes))
	entries := make([]*cacheEntry, len(groups))
	merging, failed := errgroup.WithContext(ctx)
	merging.SetLimit(runtime.GOMAXPROCS(0))
	for i, kept := range groups {
		if len(kept.chunkSpecs(kept.isRewritten)) > 0 && failed.Err() == nil {
			merging.Go(func() (err error) {
				name := entryName{key: groupKey(stored, kept), group: kept.number}
				entries[i], err = s.projection.table.Cache.describe(name, s.fillGroup(ctx, stored, indexes, kept.number))
				return err
			})
		}
	}
	commits, err := s.newCommitWriter(ctx, stored)
	err = cmp.Or(merging.Wait(), err)
	for i := 0; i < len(groups) && err == nil; i++ {
		if err = m.linkGroup(file, groups[i], entries[i]); err == nil {
			err = commits.write(file, groups[i])
		}
	}
	return err
}

// linkGroup adds a row group. The cache entry is nil if no leaf is rewritten.
func (m *extentMap) linkGroup(file *parquetio.Writer, kept *keptGroup, made *cacheEntry) error {
	var rewritten *parquetio.RowGroup
	if made != nil {
		rewritten, m.entries = made.RowGroup(0), append(m.entries, made.entryName)
	}
	err := file.WriteRowGroup(kept.rows, nil)
	for leaf, next := 0, 0; leaf < len(kept.plan) && err == nil; leaf++ {
		switch {
		case kept.isAdded(leaf):
			var added *parquetio.Chunk
			if added, err = kept.added(leaf); err == nil {
				err = file.WriteChunks([]*parquetio.Chunk{added})
			}
		case kept.isRewritten(leaf):
			err, next = file.LinkChunk(rewritten, next, m.linker(len(m.entries)-1)), next+1
		default:
			err = file.LinkChunk(kept.RowGroup, kept.plan[leaf].Source, m.linker(fromObject))
		}
	}
	return err
}

// MergedBytes estimates, without merging, how much of the cache a served file of a version takes.
func (s *ServedFile) MergedBytes(ctx context.Context) (total int64, err error) {
	if !s.isEncoded() {
		return 0, nil
	}
	err = s.withRows(ctx, func(stored *storedFile, indexes *roaring.Bitmap) error {
		for kept := range stored.keptGroups(indexes) {
			for _, spec := range kept.chunkSpecs(kept.isRewritten) {
				size, _ := kept.Size(spec.Source)
				total += size
			}
		}
		return nil
	})
	return total, err
}
