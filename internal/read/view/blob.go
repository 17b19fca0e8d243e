package view

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// OpenBlob opens a stored object or an external file. It fails unless a stored object has the recorded size.
func OpenBlob(ctx context.Context, b *manifest.Blob, store storage.Store) (storage.Object, error) {
	if b.Foreign != nil {
		object, err := b.Foreign.Open(ctx)
		if ctx.Err() == nil {
			err = BlobError(b, err)
		}
		return object, err
	}
	return openSized(ctx, WantEnd(b), b, store, func(size int64) error {
		if size != b.Size {
			return fmt.Errorf("it has %d bytes instead of %d", size, b.Size)
		}
		return nil
	})
}

// openSized opens an object whose size passes a check. After a failed check it fetches the object again, as only the cached copy may be wrong.
func openSized(ctx context.Context, first storage.Want, b *manifest.Blob, store storage.Store, check func(size int64) error) (storage.Object, error) {
	for isFirst := true; ; isFirst = false {
		object, err := store.Open(storage.WithFirstRead(ctx, first.Range), b.Object)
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

// UnreadableError says that an object of the lake is missing or damaged. It does not wrap its cause,
// so that a missing object is not taken for a path that does not exist.
type UnreadableError struct {
	Object string
	Cause  error
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("the lake's file %s cannot be read: %v", e.Object, e.Cause)
}

func (*UnreadableError) Unwrap() error { return storage.ErrDamaged }

// IsPermanentDamage reports whether an error means that an object is missing or has wrong bytes. A failed system call may pass, and does not count.
func IsPermanentDamage(err error) bool {
	fault, is := errors.AsType[*UnreadableError](err)
	return is && (errors.Is(fault.Cause, fs.ErrNotExist) || !errors.As(fault.Cause, new(syscall.Errno)))
}

// BlobError names the object in an error. It leaves alone nil, the error of an unreachable server, and an error that names an external file already.
func BlobError(b *manifest.Blob, err error) error {
	if err == nil || storage.IsUnreachable(err) || errors.As(err, new(*ExternalFileError)) {
		return err
	} else if b.Foreign != nil {
		return &ExternalFileError{b.Object, err}
	}
	return &UnreadableError{b.Object, err}
}

// ReadSlice returns the verified bytes of a slice.
func ReadSlice(ctx context.Context, s *manifest.Slice, store storage.Store) ([]byte, error) {
	object, err := openSized(ctx, wantSlice(s), &s.Blob, store, func(size int64) error {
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
	if err := ReadVerified(object, data, s.Offset, s.Checksum, "a bitmap"); err != nil {
		return nil, BlobError(&s.Blob, err)
	}
	return data, nil
}

// ReadVerified fills data from an offset of an object, and compares it with its checksum. what names the bytes in the error.
func ReadVerified(object storage.Object, data []byte, offset int64, checksum uint64, what string) error {
	return storage.Reread(object, func() error {
		if n, err := object.ReadAt(data, offset); n < len(data) {
			return err
		} else if xxh3.Hash(data) != checksum {
			return errors.New(what + " does not match its checksum")
		}
		return nil
	})
}
