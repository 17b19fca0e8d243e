package view

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// OpenBlob opens the object, if it has its size.
func OpenBlob(ctx context.Context, b *manifest.Blob, store storage.Store) (storage.Object, error) {
	if b.Foreign != nil {
		return openForeignBlob(ctx, b)
	}
	return openSized(ctx, b, store, func(size int64) error {
		if size != b.Size {
			return fmt.Errorf("it has %d bytes instead of %d", size, b.Size)
		}
		return nil
	})
}

// openSized opens the object if its size passes a check. It may be just a copy in the cache that does not.
func openSized(ctx context.Context, b *manifest.Blob, store storage.Store, check func(size int64) error) (storage.Object, error) {
	for isFirst := true; ; isFirst = false {
		object, err := store.Open(ctx, b.Object)
		if err != nil {
			return nil, BlobError(b, err)
		}
		if err = check(object.Size()); err == nil {
			return object, nil
		}
		isRefetched := storage.Refetch(object)
		if _ = object.Close(); !isRefetched || !isFirst {
			return nil, BlobError(b, err)
		}
	}
}

// UnreadableError is the fault of an object. It does not wrap its cause:
// a stored file that is missing is damage, not a name that does not exist.
type UnreadableError struct {
	Object string
	Cause  error
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("the lake's file %s cannot be read: %v", e.Object, e.Cause)
}

func (*UnreadableError) Unwrap() error { return storage.ErrDamaged }

// IsPermanentDamage reports whether an error is of an object that is missing or has other bytes, and not one that the next attempt might not meet.
func IsPermanentDamage(err error) bool {
	fault, is := errors.AsType[*UnreadableError](err)
	return is && (errors.Is(fault.Cause, fs.ErrNotExist) || !errors.As(fault.Cause, new(syscall.Errno)))
}

// BlobError blames the object for an error, unless that is of the way to it or has its blame.
func BlobError(b *manifest.Blob, err error) error {
	if storage.IsUnreachable(err) || errors.As(err, new(*ExternalFileError)) {
		return err
	} else if b.Foreign != nil {
		return &ExternalFileError{b.Object, err}
	}
	return &UnreadableError{b.Object, err}
}

// ReadSlice returns them, verified.
func ReadSlice(ctx context.Context, s *manifest.Slice, store storage.Store) ([]byte, error) {
	object, err := openSized(ctx, &s.Blob, store, func(size int64) error {
		if end := s.Offset + s.Size; size < end {
			return fmt.Errorf("it has %d bytes instead of at least %d", size, end)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Close() }()
	data := make([]byte, s.Size)
	err = storage.Reread(object, func() error {
		if n, err := object.ReadAt(data, s.Offset); n < len(data) {
			return err
		} else if xxh3.Hash(data) != s.Checksum {
			return errors.New("a bitmap does not match its checksum")
		}
		return nil
	})
	if err != nil {
		return nil, BlobError(&s.Blob, err)
	}
	return data, nil
}

// ReadBitmap returns the positions, of which a nil bitmap has none.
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

// addLayer returns a new set: some positions, and the bitmap's own without those under it.
func addLayer(ctx context.Context, b *manifest.Bitmap, store storage.Store, to *roaring.Bitmap) (*roaring.Bitmap, error) {
	data, err := ReadSlice(ctx, &b.Slice, store)
	if err != nil {
		return nil, err
	}
	positions := roaring.New()
	if err := positions.UnmarshalBinary(data); err != nil {
		return nil, BlobError(&b.Slice.Blob, err)
	}
	positions.Or(to)
	return positions, nil
}

// BitmapWriter puts all the bitmaps of a write in one object.
type BitmapWriter struct{ object storage.Appender }

// NewBitmapWriter starts on a draft, to which it adds an object only if it is given positions.
func NewBitmapWriter(draft *storage.Pending) *BitmapWriter {
	return &BitmapWriter{storage.Appender{Pending: draft, Extension: "bitmaps"}}
}

// Write stores some positions, and returns nil for none.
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
	return manifest.Slice{manifest.Blob{Object: name, Size: int64(len(data)), Checksum: xxh3.Hash(data)}, offset}, err
}

// Extend stores the union of a bitmap, which may be nil, and more positions. It shares
// the bitmap's large layers, so that what it writes follows the new positions.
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

// Select returns a selection of some rows of a file. If they are all its rows, it does not look at positions.
func (w *BitmapWriter) Select(ctx context.Context, f manifest.File, rows int64, positions *roaring.Bitmap) (s manifest.Selection, err error) {
	if s = (manifest.Selection{File: f, Rows: rows}); rows < f.Rows {
		s.Only, err = w.Write(ctx, positions)
	}
	return s, err
}

// Rewrite gives a file an object of a shape that lacks the rows at some positions, among
// which are all that it has dropped before. It takes away the file's Bitmap.
func (w *BitmapWriter) Rewrite(ctx context.Context, shape *Projection, f *manifest.File, dropped *roaring.Bitmap) error {
	name, object, err := w.object.Pending.New(ctx, "parquet")
	if err != nil {
		return err
	}
	if f.Blob, err = shape.writeWithout(ctx, object, *f, dropped); err != nil {
		return err
	}
	f.Object, f.Fingerprint, f.Partition, f.Bitmap = name, shape.fingerprint, shape.Partition(f), nil
	if f.Dropped, err = w.Write(ctx, dropped); err != nil {
		return err
	}
	return object.Commit()
}

// Close ends the object, if there is one.
func (w *BitmapWriter) Close() error { return w.object.Close() }
