package view

import (
	"context"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/memo"
	"lakefs-mount/parquetio"
)

// layout says where each byte of a content comes from. It never changes.
type layout struct {
	size    int64
	extents []extent
	pieces  []pieceName
}

// extent is a range of a content: bytes in memory, or a range of the stored object or of a piece.
type extent struct {
	start, size int64
	data        []byte
	from        int // a position in pieces, or one of the constants
	offset      int64
}

const fromMemory, fromObject = -1, -2

var _ memo.Heavy = (*layout)(nil)

// Bytes implements memo.Heavy.
func (l *layout) Bytes() int {
	const extentBytes = 160
	total := extentBytes * (1 + len(l.extents))
	for _, e := range l.extents {
		total += cap(e.data)
	}
	return total
}

// Write adds bytes from memory.
func (l *layout) Write(data []byte) (int, error) {
	if len(data) > 0 {
		last := l.add(fromMemory, 0, int64(len(data)))
		last.data = append(last.data, data...)
	}
	return len(data), nil
}

func (l *layout) add(from int, offset, size int64) *extent {
	n := len(l.extents)
	if n == 0 || l.extents[n-1].from != from || from != fromMemory && l.extents[n-1].offset+l.extents[n-1].size != offset {
		l.extents = append(l.extents, extent{start: l.size, from: from, offset: offset})
	}
	last := &l.extents[len(l.extents)-1]
	last.size, l.size = last.size+size, l.size+size
	return last
}

// link adds a row group of the stored object or of a piece.
func (l *layout) link(file *parquetio.Writer, from int, g *parquetio.Group) error {
	return file.Link(g, func(offset, size int64) { l.add(from, offset, size) })
}

// layout merges whatever the part needs, unless it is remembered. It outlasts the pieces' eviction.
func (p *Part) layout(ctx context.Context) (*layout, error) {
	l := new(layout)
	if f := p.storedFile(); f != nil {
		l.add(fromObject, 0, f.Size)
		return l, nil
	}
	// Others may be waiting for the same pieces, and a reader's stray signal must not fail its stat.
	ctx = context.WithoutCancel(ctx)
	return p.shape.table.Cache.layouts.Get(0, p.ID(), func() (_ *layout, err error) {
		file := parquetio.NewWriter(l)
		switch {
		case p.isPack():
			err = p.linkPack(ctx, l, file)
		case len(p.rows) > 0:
			err = p.withRows(ctx, func(src *source, indexes *roaring.Bitmap) error { return p.linkShares(ctx, l, file, src, indexes) })
		}
		if err == nil {
			_, err = file.Close(p.shape.Layout.Schema)
		}
		return l, err
	})
}

func (p *Part) linkPack(ctx context.Context, l *layout, file *parquetio.Writer) error {
	pack, err := p.shape.table.Cache.describe(pieceName{key: p.packKey()}, p.fillPack(ctx))
	if err != nil {
		return err
	}
	l.pieces = append(l.pieces, pack.pieceName)
	for i := 0; i < pack.Groups() && err == nil; i++ {
		err = l.link(file, 0, pack.Group(i))
	}
	return err
}

func (p *Part) linkShares(ctx context.Context, l *layout, file *parquetio.Writer, src *source, indexes *roaring.Bitmap) error {
	shares := slices.Collect(src.shares(indexes))
	pieces := make([]*piece, len(shares))
	merging, failed := errgroup.WithContext(ctx)
	merging.SetLimit(runtime.GOMAXPROCS(0))
	for i, kept := range shares {
		if kept.keep != nil && failed.Err() == nil {
			merging.Go(func() (err error) {
				name := pieceName{key: shareKey(src, kept), group: kept.number}
				pieces[i], err = p.shape.table.Cache.describe(name, p.fillShare(ctx, src, indexes, kept.number))
				return err
			})
		}
	}
	err := merging.Wait()
	for i := 0; i < len(shares) && err == nil; i++ {
		from, group := fromObject, shares[i].Group
		if merged := pieces[i]; merged != nil {
			from, group, l.pieces = len(l.pieces), merged.Group(0), append(l.pieces, merged.pieceName)
		}
		if err = l.link(file, from, group); err == nil {
			err = p.writeStamps(file, shares[i].rows)
		}
	}
	return err
}

// MergedBytes estimates, without merging, what a version's part takes in the cache.
func (p *Part) MergedBytes(ctx context.Context) (total int64, err error) {
	if !p.isEncoded() {
		return 0, nil
	}
	err = p.withRows(ctx, func(src *source, indexes *roaring.Bitmap) error {
		for kept := range src.shares(indexes) {
			for leaf := 0; leaf < src.Leaves() && kept.keep != nil; leaf++ {
				stored, _ := kept.Size(leaf)
				total += stored
			}
		}
		return nil
	})
	return total, err
}
