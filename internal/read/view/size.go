package view

import (
	"context"
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
)

// Size returns the file's length. For a version's file in its stored schema, that needs only the manifest entry, and perhaps the
// deletion vector. For most other files it needs the footer. Only a pack, and a chunk that can have no slot, must be merged.
func (s *ServedFile) Size(ctx context.Context) (int64, error) {
	if size := s.size.Load(); size > 0 {
		return size, nil
	}
	size, isPromised, err := s.promisedSize(context.WithoutCancel(ctx))
	if err == nil && !isPromised {
		var m *extentMap
		if m, err = s.extentMap(ctx); err == nil {
			size = m.size
		}
	}
	if err == nil {
		s.size.Store(size)
	}
	return size, err
}

// HasFreeSize reports whether Size needs nothing but the file's manifest entry.
func (s *ServedFile) HasFreeSize(ctx context.Context) bool {
	if g := s.growth(); g == nil || g.Group > 0 {
		return s.asStored() != nil
	}
	_, isPromised, _ := s.promisedSize(ctx) // for one row group, it reads nothing
	return isPromised
}

// maxGrowth is how many times larger than its export a file may be, for the sake of a size that is known without merging.
const maxGrowth = 4

func isTolerable(size, compact int64) bool {
	const smallBytes = 256 << 10
	return size <= maxGrowth*compact+smallBytes
}

// growth returns the manifest's bound if it applies, which is to a version's file that has lost rows and keeps its stored schema.
func (s *ServedFile) growth() *manifest.Growth {
	if len(s.rows) != 1 || s.projection.kind != VersionFolder {
		return nil
	} else if f := &s.rows[0].File; f.Bitmap != nil && f.Fingerprint == s.projection.fingerprint {
		return f.Growth
	}
	return nil
}

// promisedSize returns a size that the file's layout is sure to fit in, from the growth that the manifest records. The layout
// then makes up the rest with a gap before the footer.
func (s *ServedFile) promisedSize(ctx context.Context) (size int64, isPromised bool, err error) {
	const littleBytes = 1 << 20
	g := s.growth()
	if g == nil {
		return 0, false, nil
	}
	f := &s.rows[0].File
	lost, growth := g.Rows-f.Rows, g.File
	if g.Group > 0 {
		growth = min(growth, lost*g.Group)
	}
	if g.Group > 0 && growth > max(2*g.Group, littleBytes) { // the lost rows may lie in a few row groups
		deleted, err := ReadBitmap(ctx, f.Bitmap, s.projection.table.Store)
		if err != nil {
			return 0, false, err
		}
		growth = min(growth, groupsTouched(deleted, g.GroupRows)*g.Group)
	}
	size = f.Size + growth - lost*g.Row
	size += gapBeforeFooter(size)
	return size, isTolerable(size, int64(float64(f.Size)*float64(f.Rows)/float64(g.Rows))), nil
}

// groupsTouched bounds how many row groups hold some positions. A range of groupRows positions reaches into at most two.
func groupsTouched(positions *roaring.Bitmap, groupRows int64) (groups int64) {
	for next := positions.Iterator(); next.HasNext(); groups += 2 {
		end := int64(next.PeekNext()) + max(groupRows, 1)
		if end > math.MaxUint32 {
			return groups + 2
		}
		next.AdvanceIfNeeded(uint32(end))
	}
	return groups
}
