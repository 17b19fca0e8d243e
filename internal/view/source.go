package view

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// source is an open stored file. Its rows go by index: their number in the object as it is now.
type source struct {
	*parquetio.File
	mapping
	blob    Blob
	store   storage.Store
	dropped *roaring.Bitmap
	starts  []uint32 // the index at which each row group starts, and the last one ends
}

// withSource opens a stored file for the length of a call.
func (s *Shape) withSource(ctx context.Context, f *File, use func(*source) error) error {
	object, err := f.Open(ctx, s.table.Store)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	src := &source{blob: f.Blob, store: s.table.Store, starts: []uint32{0}}
	if src.File, err = parquetio.OpenStored(object, f.Size, f.Checksum); err != nil {
		return f.Fault(err)
	}
	if src.mapping, err = s.mappingOf(f, src.StoredSchema()); err != nil {
		return s.explain(err)
	}
	for group := range src.Groups() {
		src.starts = append(src.starts, src.starts[group]+uint32(src.Group(group).Rows()))
	}
	if src.dropped, err = f.Dropped.Read(ctx, src.store); err == nil {
		err = use(src)
	}
	if errors.Is(err, parquetio.ErrInvalid) {
		return f.Fault(err)
	}
	return s.explain(err)
}

// toIndexes turns ascending positions, none of them dropped, into indexes.
func (s *source) toIndexes(positions []uint32) {
	dropped, before := s.dropped.Iterator(), uint32(0)
	for i, position := range positions {
		for ; dropped.HasNext() && dropped.PeekNext() < position; before++ {
			dropped.Next()
		}
		positions[i] -= before
	}
}

func (s *source) indexesOf(positions *roaring.Bitmap) *roaring.Bitmap {
	if s.dropped.IsEmpty() {
		return positions
	}
	list := positions.ToArray()
	s.toIndexes(list)
	return roaring.BitmapOf(list...)
}

// without returns the indexes of all rows but those at some positions.
func (s *source) without(positions *roaring.Bitmap) *roaring.Bitmap {
	return roaring.Flip(s.indexesOf(positions), 0, uint64(s.starts[s.Groups()]))
}

// selected returns the indexes of a selection's rows.
func (s *source) selected(ctx context.Context, rows *Selection) (indexes *roaring.Bitmap, err error) {
	stored, toIndexes := rows.Only, s.indexesOf
	if stored == nil {
		stored, toIndexes = rows.File.Bitmap, s.without
	}
	positions, err := stored.Read(ctx, s.store)
	if err != nil {
		return nil, err
	}
	if indexes = toIndexes(positions); int64(indexes.GetCardinality()) != rows.Rows {
		return nil, s.blob.Fault(fmt.Errorf("its bitmaps give %d rows instead of %d", indexes.GetCardinality(), rows.Rows))
	}
	return indexes, nil
}
