package view

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
)

// Content is a file of the tree that a lake shows. Its bytes never change.
type Content interface {
	// ID differs between contents whose bytes or times may differ.
	ID() uint64
	ModTime() time.Time
	Size(ctx context.Context) (int64, error)
	Open(ctx context.Context) (*Reader, error)
	// Verify checks the bytes against their checksums, which Open does not.
	Verify(ctx context.Context) error
}

// Document is a small content that is made in memory.
type Document struct {
	Path string
	Text []byte
	Time time.Time
}

// ID implements Content.
func (d Document) ID() uint64 {
	return xxh3.HashSeed(d.Text, xxh3.HashStringSeed(d.Path, uint64(d.Time.UnixMicro())))
}

// ModTime implements Content.
func (d Document) ModTime() time.Time { return d.Time }

// Size implements Content.
func (d Document) Size(context.Context) (int64, error) { return int64(len(d.Text)), nil }

// Open implements Content.
func (d Document) Open(context.Context) (*Reader, error) { return &Reader{tail: d.Text}, nil }

// Verify implements Content.
func (Document) Verify(context.Context) error { return nil }

// Reader is an open content: the start of a stored object, then bytes from
// memory. Either may be absent. It may be read from several goroutines.
type Reader struct {
	object storage.Object
	stored int64
	tail   []byte
}

// Size returns the length of the content.
func (r *Reader) Size() int64 { return r.stored + int64(len(r.tail)) }

// Local returns a file of this machine whose first n bytes are the content's, or nil.
func (r *Reader) Local() (file *os.File, n int64) {
	if r.object == nil {
		return nil, 0
	}
	return r.object.Local(), r.stored
}

// ReadAt implements io.ReaderAt.
func (r *Reader) ReadAt(buffer []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	if want := min(int64(len(buffer)), r.stored-offset); want > 0 {
		if n, err = r.object.ReadAt(buffer[:want], offset); int64(n) < want {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return n, err
		}
	}
	if start := offset + int64(n) - r.stored; start >= 0 && start < int64(len(r.tail)) {
		n += copy(buffer[n:], r.tail[start:])
	}
	if n < len(buffer) {
		return n, io.EOF
	}
	return n, nil
}

// Close releases the stored object.
func (r *Reader) Close() error {
	if r.object == nil {
		return nil
	}
	return r.object.Close()
}
