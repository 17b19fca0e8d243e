package versions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"lakefs-mount/internal/cache"
	"lakefs-mount/internal/s3"
	"lakefs-mount/internal/view"
)

// s3Outlet is an object or a folder on S3.
type s3Outlet struct {
	s3.Path
	files *cache.Cache
}

func (o s3Outlet) join(name string) outlet { return s3Outlet{o.Join(name), o.files} }

func (o s3Outlet) isFolder(ctx context.Context) (bool, error) {
	name, err := o.First(ctx)
	return name != "" || o.Key == "", err
}

func (o s3Outlet) checkFree(ctx context.Context) error {
	is, err := o.IsObject(ctx)
	if is {
		return taken(o)
	}
	return err
}

func (o s3Outlet) writeFile(ctx context.Context, fill func(io.Writer) error) error {
	if err := o.checkFree(ctx); err != nil { // only spares the work
		return err
	}
	switch err := o.Put(ctx, o.files, fill); {
	case errors.Is(err, s3.ErrInDoubt):
		return errorOf(ErrOutcomeUnknown, "%v; if %s is there, it is whole", err, o)
	case errors.Is(err, fs.ErrExist):
		return taken(o)
	default:
		return err
	}
}

func (o s3Outlet) writeFolder(ctx context.Context, fill func(int, addFile) error) error {
	const mostAtOnce = 4 // each may hold a row group
	var added sync.Map
	if err := o.checkFree(ctx); err != nil {
		return err
	} else if err := o.checkHoldsOnly(ctx, &added); err != nil {
		return err
	}
	batch := &s3.Batch{Root: o.Path, Cache: o.files}
	err := fill(mostAtOnce, func(ctx context.Context, name string, content view.Content) error {
		added.Store(name, nil)
		err := batch.Put(ctx, name, func(w io.Writer) error { return content.Copy(ctx, w) })
		if errors.Is(err, fs.ErrExist) {
			return occupied(o, name)
		}
		return err
	})
	if err == nil { // of two exports at once, at most one passes this
		err = o.checkHoldsOnly(ctx, &added)
	}
	if err == nil {
		return nil
	} else if left := batch.Undo(ctx); left != nil {
		return fmt.Errorf("%w; %w, so empty it first", err, left)
	}
	return err
}

func (o s3Outlet) checkHoldsOnly(ctx context.Context, names *sync.Map) error {
	for page, err := range o.Walk(ctx) {
		if err != nil {
			return err
		}
		for _, e := range page {
			if _, is := names.Load(e.Name); !is {
				return occupied(o, e.Name)
			}
		}
	}
	return nil
}
