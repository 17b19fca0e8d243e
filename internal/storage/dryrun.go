package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
)

// Overlay is a store for a dry run. It writes only to its own Store, and opens the objects of Real too.
type Overlay struct {
	Store
	Real Store
}

// Open implements Store.
func (o Overlay) Open(ctx context.Context, name string) (Object, error) {
	object, err := o.Store.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return o.Real.Open(ctx, name)
	}
	return object, err
}

// Discard is a store for a dry run that reads nothing back. It reads its Store, and drops all changes.
type Discard struct{ Store }

type discardWriter struct{ io.Writer }

func (discardWriter) Commit() error { return nil }
func (discardWriter) Abort()        {}

// Create implements Store.
func (Discard) Create(context.Context, string, WriteOptions) (Writer, error) {
	return discardWriter{io.Discard}, nil
}

// Sync implements Store.
func (Discard) Sync(context.Context, string) error { return nil }

// Delete implements Store.
func (Discard) Delete(context.Context, string) error { return nil }
