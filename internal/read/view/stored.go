package view

import (
	"context"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

func withParquet(ctx context.Context, b *manifest.Blob, store storage.Store, use func(*parquetio.File) error) error {
	object, err := OpenBlob(ctx, b, store)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	file, err := parquetio.OpenStored(object, b.Size, b.Checksum)
	if err == nil {
		err = use(file)
	}
	if err != nil {
		return BlobError(b, err)
	}
	return nil
}

// VerifyParquet checks every byte of a data file, and returns how many rows it holds.
func VerifyParquet(ctx context.Context, b *manifest.Blob, store storage.Store) (rows int64, err error) {
	err = withParquet(ctx, b, store, func(file *parquetio.File) error {
		rows = rowsIn(file)
		return file.Verify()
	})
	return rows, err
}

// StoredProjection shows a data file in the schema that it was written with.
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
