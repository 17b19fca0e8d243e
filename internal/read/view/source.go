package view

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// storedFile is an open stored file. Its rows go by index: their number in the object as it is now.
type storedFile struct {
	*parquetio.File
	mapping
	shape   *Projection
	blob    manifest.Blob
	object  storage.Object
	dropped *roaring.Bitmap
	starts  []uint32 // the index at which each row group starts, and the last one ends
}

// withStoredFile opens a stored file for the length of a call.
func (s *Projection) withStoredFile(ctx context.Context, f *manifest.File, use func(*storedFile) error) error {
	src, err := s.openStoredFile(ctx, f, s)
	if err != nil {
		return err
	}
	defer src.close()
	return src.explain(use(src))
}

// openStoredFile takes the shape that has all the columns that the file will be mapped to, which may be s.
func (s *Projection) openStoredFile(ctx context.Context, f *manifest.File, whole *Projection) (_ *storedFile, err error) {
	src := &storedFile{shape: s, blob: f.Blob, starts: []uint32{0}}
	if src.object, err = OpenBlob(ctx, &f.Blob, s.table.Store); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			src.close()
		}
	}()
	if f.Foreign == nil {
		src.File, err = parquetio.OpenStored(src.object, f.Size, f.Checksum)
	} else if src.File, src.blob.Checksum, err = openForeign(src.object); err == nil {
		whole.readVariants(f, src.File)
	}
	if err != nil {
		return nil, BlobError(&f.Blob, err)
	}
	if src.mapping, err = s.mappingOf(f, src.File); err != nil {
		return nil, s.explain(err)
	}
	for group := range src.NumRowGroups() {
		src.starts = append(src.starts, src.starts[group]+uint32(src.RowGroup(group).Rows()))
	}
	src.dropped, err = ReadBitmap(ctx, f.Dropped, s.table.Store)
	return src, err
}

func (s *storedFile) close() { _ = s.object.Close() }

// explain rewords a failure to read the file's rows.
func (s *storedFile) explain(err error) error {
	if misfit, is := errors.AsType[*convert.RowError](err); is && s.blob.Foreign != nil && s.shape.kind == VersionFolder {
		return BlobError(&s.blob, fmt.Errorf("column %q does not fit its table's schema: %s", misfit.Column, strings.Split(misfit.Err.Error(), ";")[0]))
	}
	if errors.Is(err, parquetio.ErrInvalid) {
		if s.blob.Foreign != nil { // its pages are checked only as they are decoded, too late to read them again
			storage.Refetch(s.object)
		}
		return BlobError(&s.blob, err)
	}
	return s.shape.explain(err)
}

// toIndexes turns ascending positions, none of them dropped, into indexes.
func (s *storedFile) toIndexes(positions []uint32) {
	dropped, before := s.dropped.Iterator(), uint32(0)
	for i, position := range positions {
		for ; dropped.HasNext() && dropped.PeekNext() < position; before++ {
			dropped.Next()
		}
		positions[i] -= before
	}
}

func (s *storedFile) indexesOf(positions *roaring.Bitmap) *roaring.Bitmap {
	if s.dropped.IsEmpty() {
		return positions
	}
	list := roaring.AndNot(positions, s.dropped).ToArray()
	s.toIndexes(list)
	return roaring.BitmapOf(list...)
}

// heldPositions returns the position of each index.
func (s *storedFile) heldPositions() *roaring.Bitmap {
	return roaring.Flip(s.dropped, 0, uint64(s.starts[s.NumRowGroups()])+s.dropped.GetCardinality())
}

// without returns the indexes of all rows but those at some positions.
func (s *storedFile) without(positions *roaring.Bitmap) *roaring.Bitmap {
	return roaring.Flip(s.indexesOf(positions), 0, uint64(s.starts[s.NumRowGroups()]))
}

// selected returns the indexes of a selection's rows.
func (s *storedFile) selected(ctx context.Context, rows *manifest.Selection) (*roaring.Bitmap, error) {
	var positions *roaring.Bitmap
	var err error
	toIndexes := s.indexesOf
	if rows.Only == nil && rows.Since == 0 {
		toIndexes = s.without
		positions, err = ReadBitmap(ctx, rows.File.Bitmap, s.shape.table.Store)
	} else {
		positions, err = SelectedPositions(ctx, rows, s.shape.table.Store)
	}
	if err != nil {
		return nil, err
	}
	indexes := toIndexes(positions)
	if !indexes.IsEmpty() && indexes.Maximum() >= s.starts[s.NumRowGroups()] {
		return nil, BlobError(&s.blob, errors.New("a bitmap has rows beyond its end"))
	}
	if int64(indexes.GetCardinality()) != rows.Rows && rows.Rows != manifest.Uncounted {
		return nil, BlobError(&s.blob, fmt.Errorf("it gives %d rows instead of the %d that are on record", indexes.GetCardinality(), rows.Rows))
	}
	return indexes, nil
}
