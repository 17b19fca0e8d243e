package view

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
)

// Blob is an immutable stored object.
type Blob struct {
	Object   string `json:"object"`
	Size     int64  `json:"size"`
	Checksum uint64 `json:"checksum,string"` // of a Parquet file: that of its footer
}

// Open opens the object, if it has its size.
func (b *Blob) Open(ctx context.Context, store storage.Store) (storage.Object, error) {
	object, err := store.Open(ctx, b.Object)
	if err == nil && object.Size() != b.Size {
		err = errors.Join(fmt.Errorf("it has %d bytes instead of %d", object.Size(), b.Size), object.Close())
	}
	if err != nil {
		return nil, b.Fault(err)
	}
	return object, nil
}

// Fault does not wrap err: a stored file that is missing is damage, not a name that does not exist.
func (b *Blob) Fault(err error) error {
	return storage.Damage(fmt.Sprintf("the lake's file %s cannot be read: %v", b.Object, err))
}

// Bitmap is a stored set of row positions: those in the Size bytes of its object from Offset on, and those under it.
type Bitmap struct {
	Blob
	Offset int64   `json:"offset,omitempty"`
	Under  *Bitmap `json:"under,omitempty"`
}

// Read returns the positions, of which a nil bitmap has none.
func (b *Bitmap) Read(ctx context.Context, store storage.Store) (*roaring.Bitmap, error) {
	if b == nil {
		return roaring.New(), nil
	}
	positions, err := b.Under.Read(ctx, store)
	if err != nil {
		return nil, err
	}
	return b.addLayer(ctx, store, positions)
}

// addLayer returns a new set: some positions, and the bitmap's own without those under it.
func (b *Bitmap) addLayer(ctx context.Context, store storage.Store, to *roaring.Bitmap) (*roaring.Bitmap, error) {
	object, err := store.Open(ctx, b.Object)
	if err != nil {
		return nil, b.Fault(err)
	}
	defer func() { _ = object.Close() }()
	positions, data := roaring.New(), make([]byte, b.Size)
	switch n, readErr := object.ReadAt(data, b.Offset); {
	case n < len(data):
		err = readErr
	case xxh3.Hash(data) != b.Checksum:
		err = errors.New("a bitmap does not match its checksum")
	default:
		err = positions.UnmarshalBinary(data)
	}
	if err != nil {
		return nil, b.Fault(err)
	}
	positions.Or(to)
	return positions, nil
}

// BitmapWriter puts all the bitmaps of a write in one object.
type BitmapWriter struct{ object storage.Appender }

// NewBitmapWriter starts on a draft, to which it adds an object only if it is given positions.
func NewBitmapWriter(draft *storage.Draft) *BitmapWriter {
	return &BitmapWriter{storage.Appender{Draft: draft, Extension: "bitmaps"}}
}

// Write stores some positions, and returns nil for none.
func (w *BitmapWriter) Write(ctx context.Context, positions *roaring.Bitmap) (*Bitmap, error) {
	if positions.IsEmpty() {
		return nil, nil
	}
	positions.RunOptimize()
	data, err := positions.ToBytes()
	if err != nil {
		return nil, err
	}
	name, offset, err := w.object.Append(ctx, data)
	return &Bitmap{Blob: Blob{name, int64(len(data)), xxh3.Hash(data)}, Offset: offset}, err
}

// Extend stores the union of a bitmap, which may be nil, and more positions. It shares
// the bitmap's large layers, so that what it writes follows the new positions.
func (w *BitmapWriter) Extend(ctx context.Context, b *Bitmap, more *roaring.Bitmap) (_ *Bitmap, err error) {
	const leastLayerBytes, layerRatio = 1 << 10, 4
	for ; b != nil && b.Size <= max(leastLayerBytes, layerRatio*int64(more.GetSerializedSizeInBytes())); b = b.Under {
		if more, err = b.addLayer(ctx, w.object.Draft, more); err != nil {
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

// Close ends the object, if there is one.
func (w *BitmapWriter) Close() error { return w.object.Close() }
