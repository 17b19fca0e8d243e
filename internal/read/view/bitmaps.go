package view

import (
	"bufio"
	"cmp"
	"context"
	"math"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// DeletedPositions returns the positions of a file's deleted rows, whether or not the object still holds them.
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

// LivePositions returns the positions of a file's rows that are not deleted.
func LivePositions(ctx context.Context, f *manifest.File, store storage.Store) (*roaring.Bitmap, error) {
	deleted, err := DeletedPositions(ctx, f, store)
	if err != nil {
		return nil, err
	}
	end := uint64(f.Rows) + deleted.GetCardinality()
	if deleted.IsEmpty() || uint64(deleted.Maximum()) >= end {
		return roaring.Flip(deleted, 0, end), nil
	}
	// Flip lists every position of a sparse bitmap's complement, which takes ten times as long as inverting its words.
	words := make([]uint64, (end+63)/64)
	deleted.WriteDenseTo(words)
	for i := range words {
		words[i] = ^words[i]
	}
	words[len(words)-1] &= math.MaxUint64 >> (-end % 64)
	return roaring.FromDense(words, true), nil
}

// SelectedPositions returns the positions of a selection's rows.
func SelectedPositions(ctx context.Context, s *manifest.Selection, store storage.Store) (*roaring.Bitmap, error) {
	if s.Only != nil {
		dropped, err := ReadBitmap(ctx, s.File.Dropped, store)
		if err != nil {
			return nil, err
		}
		positions, err := ReadBitmap(ctx, s.Only, store)
		if err == nil {
			positions.AndNot(dropped)
		}
		return positions, err
	}
	positions, err := LivePositions(ctx, &s.File, store)
	if err != nil || s.Since <= 0 {
		return positions, err
	}
	lineage, err := ReadLineage(ctx, &s.File, store)
	if err == nil {
		positions = lineage.since(s.Since, positions)
	}
	return positions, err
}

// ReadBitmap returns the positions in a bitmap and in all the layers under it. A nil bitmap is empty.
func ReadBitmap(ctx context.Context, b *manifest.Bitmap, store storage.Store) (*roaring.Bitmap, error) {
	if b == nil {
		return roaring.New(), nil
	} else if b.Given != nil {
		return b.Given(ctx)
	}
	positions, err := ReadBitmap(ctx, b.Under, store)
	if err != nil {
		return nil, err
	}
	return addLayer(ctx, b, store, positions)
}

// addLayer returns a new set with the given positions and the positions of the bitmap's top layer.
func addLayer(ctx context.Context, b *manifest.Bitmap, store storage.Store, to *roaring.Bitmap) (*roaring.Bitmap, error) {
	data, err := ReadSlice(ctx, &b.Slice, store)
	if err != nil {
		return nil, err
	}
	positions := roaring.New()
	if err := positions.UnmarshalBinary(data); err != nil {
		return nil, BlobError(&b.Blob, err)
	}
	positions.Or(to)
	return positions, nil
}

// BitmapWriter stores all the deletion vectors, row lineage and row tracking of a write in one object.
type BitmapWriter struct{ object storage.Appender }

// NewBitmapWriter returns a writer that adds an object to a pending write once it has something to store.
func NewBitmapWriter(pending *storage.Pending) *BitmapWriter {
	return &BitmapWriter{storage.Appender{Pending: pending, Extension: "bitmaps"}}
}

// Write stores some positions. It returns nil for an empty set.
func (w *BitmapWriter) Write(ctx context.Context, positions *roaring.Bitmap) (*manifest.Bitmap, error) {
	if positions.IsEmpty() {
		return nil, nil
	}
	positions.RunOptimize()
	data, err := positions.ToBytes()
	if err != nil {
		return nil, err
	}
	slice, err := w.append(ctx, data)
	return &manifest.Bitmap{Slice: slice}, err
}

func (w *BitmapWriter) append(ctx context.Context, data []byte) (manifest.Slice, error) {
	name, offset, err := w.object.Append(ctx, data)
	return manifest.Slice{Blob: manifest.Blob{Object: name, Size: int64(len(data)), Checksum: xxh3.Hash(data)}, Offset: offset}, err
}

// Extend stores the union of a bitmap, which may be nil, and more positions. It keeps the bitmap's large
// layers and merges only the small ones, so a small delete writes few bytes.
func (w *BitmapWriter) Extend(ctx context.Context, b *manifest.Bitmap, more *roaring.Bitmap) (_ *manifest.Bitmap, err error) {
	const leastLayerBytes, layerRatio = 1 << 10, 4
	for ; b != nil && b.Size <= max(leastLayerBytes, layerRatio*int64(more.GetSerializedSizeInBytes())); b = b.Under {
		if more, err = addLayer(ctx, b, w.object.Pending, more); err != nil {
			return nil, err
		}
	}
	top, err := w.Write(ctx, more)
	if top == nil {
		return b, err
	}
	top.Under = b
	return top, err
}

// Select returns a selection of some rows of a file. It stores their positions unless they are all the file's live rows.
func (w *BitmapWriter) Select(ctx context.Context, f manifest.File, rows int64, positions *roaring.Bitmap) (s manifest.Selection, err error) {
	if s = (manifest.Selection{File: f, Rows: rows}); rows < f.Rows {
		s.Only, err = w.Write(ctx, positions)
	}
	return s, err
}

// Rewrite writes a file again in a projection's schema, without the rows at some positions, and updates f to match. The
// positions must include the rows that earlier rewrites dropped. The file then has no deletion vector.
func (w *BitmapWriter) Rewrite(ctx context.Context, projection *Projection, f *manifest.File, dropped *roaring.Bitmap) error {
	name, object, err := w.object.Pending.New(ctx, "parquet")
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(object, 64<<10)
	file := parquetio.NewWriter(buffered)
	err = projection.withStoredFile(ctx, f, func(stored *storedFile) error {
		return projection.Serve(*f).writeKeptGroups(ctx, file, stored, stored.without(dropped))
	})
	if err != nil {
		return err
	}
	if f.FirstObject = f.Identity(); projection.Conversions(f) > 0 { // converted values make it another file
		if len(projection.table.Key) == 0 && f.Tracking == nil {
			f.Birth = f.FirstBirth() // the birth of an untracked file follows from its Identity, which ends here
		}
		f.FirstObject = ""
	}
	f.Blob, f.Partition, f.Bitmap = manifest.Blob{Object: name}, projection.Partition(f), nil
	if err := cmp.Or(f.Finish(file, projection.footer, projection.fingerprint), buffered.Flush()); err != nil {
		return err
	}
	if f.Dropped, err = w.Write(ctx, dropped); err != nil {
		return err
	}
	return object.Commit()
}

// Close finishes the object, if anything was stored.
func (w *BitmapWriter) Close() error { return w.object.Close() }
