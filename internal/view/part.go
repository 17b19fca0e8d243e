package view

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// Part is one Parquet file of a row folder. It may be used from several goroutines.
type Part struct {
	shape *Shape
	file  File
	size  atomic.Int64 // once it has been opened
}

// ModTime returns when the part's rows joined the table.
func (p *Part) ModTime() time.Time { return time.UnixMicro(p.file.Time) }

func (p *Part) isEmpty() bool { return p.file.Seq == 0 }

// isStoredFile reports whether the part is the stored file, byte for byte.
func (p *Part) isStoredFile() bool {
	return !p.isEmpty() && p.file.Bitmap == nil && p.file.Fingerprint == p.shape.fingerprint
}

// Size returns the part's length, which takes I/O unless it is the stored file.
func (p *Part) Size(ctx context.Context) (int64, error) {
	if p.isStoredFile() {
		return p.file.Size, nil
	}
	if size := p.size.Load(); size > 0 {
		return size, nil
	}
	r, err := p.Open(ctx)
	if err != nil {
		return 0, err
	}
	p.size.Store(r.Size())
	return r.Size(), r.Close()
}

// Open returns the part's bytes.
func (p *Part) Open(ctx context.Context) (*Reader, error) {
	if p.isEmpty() {
		var file bytes.Buffer
		_, err := parquetio.NewWriter(&file).Close(p.shape.Layout.Schema)
		return &Reader{tail: file.Bytes()}, err
	}
	object, err := p.openObject(ctx)
	if err != nil {
		return nil, p.fault(err)
	}
	r := &Reader{object: object, stored: p.file.Size}
	if p.isStoredFile() {
		return r, nil
	}
	file, err := parquetio.OpenStored(object, p.file.Size, p.file.Checksum)
	if err == nil {
		r.stored, r.tail, err = file.Splice(p.shape.Layout.Schema)
	}
	if err != nil {
		return nil, errors.Join(p.fault(err), r.Close())
	}
	return r, nil
}

func (p *Part) openObject(ctx context.Context) (storage.Object, error) {
	if p.file.Bitmap != nil {
		return nil, errors.New("it has deleted rows, which this release cannot leave out; upgrade lakefs-mount")
	}
	object, err := p.shape.store.Open(ctx, p.file.Object)
	if err == nil && object.Size() != p.file.Size {
		err = errors.Join(fmt.Errorf("it has %d bytes instead of %d", object.Size(), p.file.Size), object.Close())
	}
	return object, err
}

// fault does not wrap err: a stored file that is missing is damage, not a name that does not exist.
func (p *Part) fault(err error) error {
	return fmt.Errorf("the lake's file %s cannot be read: %s", p.file.Object, err.Error())
}

// WithRows calls use with the part's pages, which are verified as they are read.
// It does nothing for the empty part.
func (p *Part) WithRows(ctx context.Context, use func(*parquetio.File) error) error {
	if p.isEmpty() {
		return nil
	}
	object, err := p.openObject(ctx)
	if err != nil {
		return p.fault(err)
	}
	defer func() { _ = object.Close() }()
	file, err := parquetio.OpenStored(object, p.file.Size, p.file.Checksum)
	if err == nil {
		err = use(file)
	}
	if errors.Is(err, parquetio.ErrInvalid) {
		return p.fault(err)
	}
	return err
}

// Verify checks all the stored bytes behind the part against their checksums.
func (p *Part) Verify(ctx context.Context) error { return p.WithRows(ctx, (*parquetio.File).Verify) }
