package view

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/base"
	"lakefs-mount/parquetio"
)

// extentMap says where each byte of a content comes from. It never changes.
type extentMap struct {
	size    int64
	extents []extent
	entries []entryName
	// usesObject is set if some extent is of the stored object.
	usesObject bool
	// footer is the checksum of the footer of the foreign file that the layout was made from.
	footer uint64
}

// extent is a range of a content: bytes in memory, or a range of the stored object or of a piece.
type extent struct {
	start, size int64
	data        []byte
	from        int // a position in pieces, or one of the constants
	offset      int64
}

const fromMemory, fromObject = -1, -2

var _ base.Heavy = (*extentMap)(nil)

// Bytes implements memo.Heavy.
func (l *extentMap) Bytes() int {
	const extentBytes = 160
	total := extentBytes * (1 + len(l.extents))
	for _, e := range l.extents {
		total += cap(e.data)
	}
	return total
}

// Write adds bytes from memory.
func (l *extentMap) Write(data []byte) (int, error) {
	if len(data) > 0 {
		last := l.add(fromMemory, 0, int64(len(data)))
		last.data = append(last.data, data...)
	}
	return len(data), nil
}

func (l *extentMap) add(from int, offset, size int64) *extent {
	n := len(l.extents)
	if n == 0 || l.extents[n-1].from != from || from != fromMemory && l.extents[n-1].offset+l.extents[n-1].size != offset {
		l.extents = append(l.extents, extent{start: l.size, from: from, offset: offset})
	}
	last := &l.extents[len(l.extents)-1]
	last.size, l.size = last.size+size, l.size+size
	l.usesObject = l.usesObject || from == fromObject
	return last
}

// linker returns what adds ranges of the stored object or of a piece.
func (l *extentMap) linker(from int) func(offset, size int64) {
	return func(offset, size int64) { l.add(from, offset, size) }
}

// extentMap merges whatever the part needs, unless it is remembered. It outlasts the pieces' eviction.
func (p *ServedFile) extentMap(ctx context.Context) (*extentMap, error) {
	l := new(extentMap)
	if f := p.asStored(); f != nil {
		l.add(fromObject, 0, f.Size)
		return l, nil
	}
	// Others may be waiting for the same pieces, and a reader's stray signal must not fail its stat.
	ctx = context.WithoutCancel(ctx)
	return p.shape.table.Cache.extentMaps.Get(0, p.ID(), func() (*extentMap, error) {
		file := parquetio.NewWriter(l)
		isWhole, err := p.isWhole(ctx)
		switch {
		case err != nil:
		case isWhole:
			return l, p.linkWhole(ctx, l)
		case p.isPack():
			err = p.linkPack(ctx, l, file)
		case len(p.rows) > 0:
			err = p.withRows(ctx, func(src *storedFile, indexes *roaring.Bitmap) error { return p.linkGroups(ctx, l, file, src, indexes) })
		}
		if err == nil {
			_, err = file.Close(p.shape.footer)
		}
		return l, err
	})
}

// linkWhole asks the object, as the Size of a foreign file that is made when needed is only an estimate.
func (p *ServedFile) linkWhole(ctx context.Context, l *extentMap) error {
	object, err := OpenBlob(ctx, &p.rows[0].File.Blob, p.shape.table.Store)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	l.add(fromObject, 0, object.Size())
	if l.footer, err = parquetio.FooterChecksum(object, object.Size()); err != nil {
		return BlobError(&p.rows[0].File.Blob, err)
	}
	return nil
}

func (p *ServedFile) linkPack(ctx context.Context, l *extentMap, file *parquetio.Writer) error {
	pack, err := p.shape.table.Cache.describe(entryName{key: p.packKey()}, p.fillPack(ctx))
	if err != nil {
		return err
	}
	l.entries = append(l.entries, pack.entryName)
	for i := 0; i < pack.NumRowGroups() && err == nil; i++ {
		err = file.LinkRowGroup(pack.RowGroup(i), l.linker(0))
	}
	return err
}

func (p *ServedFile) linkGroups(ctx context.Context, l *extentMap, file *parquetio.Writer, src *storedFile, indexes *roaring.Bitmap) error {
	l.footer = src.blob.Checksum
	shares := slices.Collect(src.keptGroups(indexes))
	pieces := make([]*cacheEntry, len(shares))
	merging, failed := errgroup.WithContext(ctx)
	merging.SetLimit(runtime.GOMAXPROCS(0))
	for i, kept := range shares {
		if len(kept.chunkSpecs(kept.isRewritten)) > 0 && failed.Err() == nil {
			merging.Go(func() (err error) {
				name := entryName{key: groupKey(src, kept), group: kept.number}
				pieces[i], err = p.shape.table.Cache.describe(name, p.fillGroup(ctx, src, indexes, kept.number))
				return err
			})
		}
	}
	stamps, err := p.newCommitWriter(ctx, src)
	err = cmp.Or(merging.Wait(), err)
	for i := 0; i < len(shares) && err == nil; i++ {
		if err = l.linkGroup(file, shares[i], pieces[i]); err == nil {
			err = stamps.write(file, shares[i])
		}
	}
	return err
}

// linkGroup adds a row group. Its piece is nil if no leaf is remade.
func (l *extentMap) linkGroup(file *parquetio.Writer, kept *keptGroup, made *cacheEntry) error {
	var remade *parquetio.RowGroup
	if made != nil {
		remade, l.entries = made.RowGroup(0), append(l.entries, made.entryName)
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
			err, next = file.LinkChunk(remade, next, l.linker(len(l.entries)-1)), next+1
		default:
			err = file.LinkChunk(kept.RowGroup, kept.plan[leaf].Source, l.linker(fromObject))
		}
	}
	return err
}

// MergedBytes estimates, without merging, what a version's part takes in the cache.
func (p *ServedFile) MergedBytes(ctx context.Context) (total int64, err error) {
	if !p.IsEncoded() {
		return 0, nil
	}
	err = p.withRows(ctx, func(src *storedFile, indexes *roaring.Bitmap) error {
		for kept := range src.keptGroups(indexes) {
			for _, recipe := range kept.chunkSpecs(kept.isRewritten) {
				stored, _ := kept.Size(recipe.Source)
				total += stored
			}
		}
		return nil
	})
	return total, err
}
