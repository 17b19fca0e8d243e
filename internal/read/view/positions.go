package view

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// DeletedPositions returns the positions of the file's rows that no longer count.
func DeletedPositions(ctx context.Context, f *manifest.File, store storage.Store) (*roaring.Bitmap, error) {
	deleted, err := ReadBitmap(ctx, f.Bitmap, store)
	if err != nil {
		return nil, err
	}
	gone, err := ReadBitmap(ctx, f.Dropped, store)
	if err == nil {
		gone.Or(deleted)
	}
	return gone, err
}

// LivePositions returns those of the file's rows that count.
func LivePositions(ctx context.Context, f *manifest.File, store storage.Store) (*roaring.Bitmap, error) {
	positions, err := DeletedPositions(ctx, f, store)
	if err == nil {
		positions.Flip(0, uint64(f.Rows)+positions.GetCardinality())
	}
	return positions, err
}

// SelectedPositions returns those of the selected rows.
func SelectedPositions(ctx context.Context, s *manifest.Selection, store storage.Store) (*roaring.Bitmap, error) {
	without := roaring.New()
	switch {
	case s.Only != nil:
		dropped, err := ReadBitmap(ctx, s.File.Dropped, store)
		if err != nil {
			return nil, err
		}
		positions, err := ReadBitmap(ctx, s.Only, store)
		if err == nil {
			positions.AndNot(dropped)
		}
		return positions, err
	case s.Since > 0:
		origins, err := ReadLineage(ctx, &s.File, store)
		if err != nil {
			return nil, err
		}
		without = origins.before(s.Since)
	}
	positions, err := LivePositions(ctx, &s.File, store)
	if err == nil {
		positions.AndNot(without)
	}
	return positions, err
}
