package view

import (
	"context"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
)

func TestLivePositionsAreTheOthers(t *testing.T) {
	for _, end := range []uint64{2, 63, 64, 65, 1 << 16, 200_000} {
		for _, deleted := range []*roaring.Bitmap{roaring.New(), roaring.BitmapOf(0), roaring.BitmapOf(uint32(end - 1)), roaring.Flip(roaring.BitmapOf(1), 0, end)} {
			given := &manifest.Bitmap{Given: func(context.Context) (*roaring.Bitmap, error) { return deleted.Clone(), nil }}
			live, err := LivePositions(t.Context(), &manifest.File{Rows: int64(end - deleted.GetCardinality()), Bitmap: given}, nil)
			if err != nil || !live.Equals(roaring.Flip(deleted, 0, end)) {
				t.Errorf("of %d positions, %.40s are deleted and %.40s live: %v", end, deleted, live, err)
			}
		}
	}
}
