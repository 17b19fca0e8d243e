package view

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/storage"
)

// Gone returns the positions of the file's rows that no longer count.
func (f *File) Gone(ctx context.Context, store storage.Store) (*roaring.Bitmap, error) {
	deleted, err := f.Bitmap.Read(ctx, store)
	if err != nil {
		return nil, err
	}
	gone, err := f.Dropped.Read(ctx, store)
	if err == nil {
		gone.Or(deleted)
	}
	return gone, err
}

// Positions returns those of the file's rows that count.
func (f *File) Positions(ctx context.Context, store storage.Store) (*roaring.Bitmap, error) {
	positions, err := f.Gone(ctx, store)
	if err == nil {
		positions.Flip(0, uint64(f.Rows)+positions.GetCardinality())
	}
	return positions, err
}

// Positions returns those of the selected rows.
func (s *Selection) Positions(ctx context.Context, store storage.Store) (*roaring.Bitmap, error) {
	read, without := s.File.Positions, roaring.New()
	switch {
	case s.Only != nil:
		dropped, err := s.File.Dropped.Read(ctx, store)
		if err != nil {
			return nil, err
		}
		read, without = s.Only.Read, dropped
	case s.since > 0:
		origins, err := s.File.ReadOrigins(ctx, store)
		if err != nil {
			return nil, err
		}
		without = origins.before(s.since)
	}
	positions, err := read(ctx, store)
	if err == nil {
		positions.AndNot(without)
	}
	return positions, err
}

// Slices calls visit with all that the selection refers to, other than its data file.
func (s *Selection) Slices(visit func(*Slice)) {
	for _, b := range []*Bitmap{s.File.Bitmap, s.File.Dropped, s.Only} {
		for ; b != nil; b = b.Under {
			visit(&b.Slice)
		}
	}
	if s.File.Origins != nil {
		visit(&s.File.Origins.Slice)
	}
}

// Objects calls visit with the name of each object that the selection needs, at least once.
func (s Selection) Objects(visit func(name string)) {
	visit(s.File.Object)
	s.Slices(func(slice *Slice) { visit(slice.Object) })
}
