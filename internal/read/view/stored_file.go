package view

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// storedFile is an open data file. It addresses rows by index: their number in the object as it is now.
// An index is below the row's position if a rewrite has dropped earlier rows.
type storedFile struct {
	*parquetio.File
	mapping
	projection *Projection
	blob       manifest.Blob
	object     storage.Object
	dropped    *roaring.Bitmap
	starts     []uint32 // the first index of each row group, and then the number of rows
}

// withStoredFile opens a stored file for the duration of a call.
func (p *Projection) withStoredFile(ctx context.Context, f *manifest.File, use func(*storedFile) error) error {
	stored, err := p.openStoredFile(ctx, f, p)
	if err != nil {
		return err
	}
	defer stored.close()
	return stored.explain(use(stored))
}

// openStoredFile opens a file for a projection that may be narrowed. whole is the projection with all columns.
func (p *Projection) openStoredFile(ctx context.Context, f *manifest.File, whole *Projection) (_ *storedFile, err error) {
	stored := &storedFile{projection: p, blob: f.Blob, starts: []uint32{0}}
	if stored.object, err = OpenBlob(ctx, &f.Blob, p.table.Store); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			stored.close()
		}
	}()
	if stored.File, stored.blob.Checksum, err = openParquet(&f.Blob, stored.object); err != nil {
		return nil, err
	} else if f.Foreign != nil {
		whole.readVariants(f, stored.File)
	}
	if stored.mapping, err = p.mappingOf(f, stored.File); err != nil {
		return nil, p.explain(err)
	}
	for group := range stored.NumRowGroups() {
		stored.starts = append(stored.starts, stored.starts[group]+uint32(stored.RowGroup(group).Rows()))
	}
	stored.dropped, err = ReadBitmap(ctx, f.Dropped, p.table.Store)
	return stored, err
}

func (s *storedFile) close() { _ = s.object.Close() }

// explain rewords a failure to read the file's rows.
func (s *storedFile) explain(err error) error {
	if misfit, is := errors.AsType[*convert.RowError](err); is && s.blob.Foreign != nil && s.projection.kind == VersionFolder {
		return BlobError(&s.blob, fmt.Errorf("column %q does not fit its table's schema: %s", misfit.Column, strings.Split(misfit.Err.Error(), ";")[0]))
	}
	if errors.Is(err, parquetio.ErrInvalid) {
		if s.blob.Foreign != nil { // an external file's pages are checked only as they are decoded, which is too late to retry
			storage.Refetch(s.object)
		}
		return BlobError(&s.blob, err)
	}
	return s.projection.explain(err)
}

// toIndexes turns ascending positions into indexes, in place. None of the rows may have been dropped.
func toIndexes(positions []uint32, absent *roaring.Bitmap) {
	dropped, before := absent.Iterator(), uint32(0)
	for i, position := range positions {
		for ; dropped.HasNext() && dropped.PeekNext() < position; before++ {
			dropped.Next()
		}
		positions[i] -= before
	}
}

// IndexesOf returns the numbers that the rows at some positions have in an object that lacks the dropped ones. It may return positions.
func IndexesOf(positions, dropped *roaring.Bitmap) *roaring.Bitmap {
	if dropped.IsEmpty() {
		return positions
	}
	list := roaring.AndNot(positions, dropped).ToArray()
	toIndexes(list, dropped)
	return roaring.BitmapOf(list...)
}

func (s *storedFile) indexesOf(positions *roaring.Bitmap) *roaring.Bitmap {
	return IndexesOf(positions, s.dropped)
}

// heldPositions returns the positions of the rows that the object holds.
func (s *storedFile) heldPositions() *roaring.Bitmap {
	return roaring.Flip(s.dropped, 0, uint64(s.heldRows())+s.dropped.GetCardinality())
}

// without returns the indexes of all rows except the rows at some positions.
func (s *storedFile) without(positions *roaring.Bitmap) indexSet {
	return indexSet{s.indexesOf(positions), true}
}

// heldRows returns how many rows the object holds.
func (s *storedFile) heldRows() uint32 { return s.starts[s.NumRowGroups()] }

// selected returns the indexes of a selection's rows.
func (s *storedFile) selected(ctx context.Context, rows *manifest.Selection) (indexes indexSet, err error) {
	var positions *roaring.Bitmap
	if indexes.isInverted = rows.Only == nil && rows.Since == 0; indexes.isInverted {
		positions, err = ReadBitmap(ctx, rows.File.Bitmap, s.projection.table.Store)
	} else {
		positions, err = SelectedPositions(ctx, rows, s.projection.table.Store)
	}
	if err != nil {
		return indexes, err
	}
	held := s.heldRows()
	if indexes.listed = s.indexesOf(positions); !indexes.listed.IsEmpty() && indexes.listed.Maximum() >= held {
		return indexes, BlobError(&s.blob, errors.New("a bitmap has rows beyond its end"))
	}
	if count := indexes.count(0, held); count != rows.Rows && rows.Rows != manifest.Uncounted {
		return indexes, BlobError(&s.blob, fmt.Errorf("it gives %d rows instead of the %d that the manifest states", count, rows.Rows))
	}
	return indexes, nil
}

// openParquet reads a data file's footer. It also returns the footer's checksum, which the manifest lacks for an external file.
func openParquet(b *manifest.Blob, object storage.Object) (file *parquetio.File, checksum uint64, err error) {
	if checksum = b.Checksum; b.Foreign == nil {
		file, err = parquetio.OpenStored(object, b.Size, checksum)
	} else if file, checksum, err = parquetio.OpenExternal(object, object.Size()); err == nil && file.NumRows() > math.MaxUint32 {
		err = fmt.Errorf("it has more than %d rows, which is the limit", uint32(math.MaxUint32))
	}
	return file, checksum, BlobError(b, err)
}

func withParquet(ctx context.Context, b *manifest.Blob, store storage.Store, use func(*parquetio.File) error) error {
	object, err := OpenBlob(ctx, b, store)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	file, _, err := openParquet(b, object)
	if err != nil {
		return err
	}
	return BlobError(b, use(file))
}

// VerifyParquet checks every byte of a data file, and returns how many rows it holds and the bounds that its footer gives.
func VerifyParquet(ctx context.Context, b *manifest.Blob, store storage.Store) (rows int64, bounds manifest.Bounds, err error) {
	err = withParquet(ctx, b, store, func(file *parquetio.File) error {
		rows, bounds = file.NumRows(), manifest.BoundsOf(file.Schema(), file.Bounds)
		return file.Verify()
	})
	return rows, bounds, err
}

// StoredProjection returns the projection that shows a data file in the schema that it was written with.
func StoredProjection(ctx context.Context, store storage.Store, file manifest.Blob) (*Projection, error) {
	t := Table{Store: store}
	err := withParquet(ctx, &file, store, func(file *parquetio.File) error {
		t.Schema = file.Schema()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return NewProjection(t, VersionFolder)
}
