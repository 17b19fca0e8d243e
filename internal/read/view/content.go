package view

import (
	"context"
	"io"
	"time"

	"github.com/zeebo/xxh3"
)

// Content is a file in the tree of paths. Its bytes never change.
type Content interface {
	// ID differs between contents whose bytes or times may differ.
	ID() uint64
	ModTime() time.Time
	Size(ctx context.Context) (int64, error)
	Open(ctx context.Context) (*Reader, error)
	// Copy writes the same bytes as Open gives. Unlike Open, it puts no merged rows in the cache, and it decodes all of an external file to find damage.
	Copy(ctx context.Context, w io.Writer) error
}

// Document is a small Content that is made in memory, such as table.json.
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
func (d Document) Open(context.Context) (*Reader, error) {
	r := &Reader{extentMap: new(extentMap)}
	_, err := r.extentMap.Write(d.Text)
	return r, err
}

// Copy implements Content.
func (d Document) Copy(_ context.Context, w io.Writer) error {
	_, err := w.Write(d.Text)
	return err
}
