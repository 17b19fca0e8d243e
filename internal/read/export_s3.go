package read

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/output"
	"lakefs-mount/internal/storage/s3"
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
		return lake.Errorf(lake.ErrOutcomeUnknown, "%v; if %s is there, it is whole", err, o)
	case errors.Is(err, fs.ErrExist):
		return taken(o)
	case err != nil:
		return err
	}
	// An upload that a killed export has left could no longer be completed.
	folder, name := o.Path, ""
	folder.Key, name = path.Split(o.Key)
	folder.Key = strings.TrimSuffix(folder.Key, "/")
	folder.AbortUploads(ctx, func(other string) bool { return other == name })
	return nil
}

func (o s3Outlet) writeFolder(ctx context.Context, names []string, fill func(int, addFile) error) error {
	const mostAtOnce = 4 // each may hold a row group
	if err := o.checkFree(ctx); err != nil {
		return err
	}
	return output.WriteS3Folder(ctx, o.Path, o.files, names, func(batch *s3.Batch) error {
		return fill(mostAtOnce, func(ctx context.Context, name string, content view.Content) error {
			err := batch.Put(ctx, name, func(w io.Writer) error { return content.Copy(ctx, w) })
			if errors.Is(err, fs.ErrExist) {
				return output.OccupiedError(name)
			}
			return err
		})
	})
}
