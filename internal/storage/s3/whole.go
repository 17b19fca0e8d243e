package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefs-mount/internal/storage/cache"
)

// IsObject reports whether there is one at the path. A policy that covers only the folder of that name hides any.
func (p Path) IsObject(ctx context.Context) (is bool, err error) {
	if p.Key == "" {
		return false, nil
	}
	// Some servers answer a HEAD for a folder too, so a listing has the last word.
	if _, err = p.head(ctx); err == nil && p.isInDirectoryBucket() {
		return true, nil
	} else if err == nil {
		is, err = p.isListed(ctx)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.As(err, new(denied)) {
		return false, nil
	}
	return is, err
}

// Read returns an object as it is now, in one request and past any cache. It stops after limit bytes.
func (p Path) Read(ctx context.Context, limit int64) (data []byte, err error) {
	err = p.do(ctx, "read", func(c call) error {
		reply, err := c.GetObject(c.ctx, &sdk.GetObjectInput{Bucket: c.bucket, Key: c.key}, c.options)
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		if data, err = io.ReadAll(io.LimitReader(reply.Body, limit)); err != nil {
			return fmt.Errorf("%w: %w", errBrokenBody, err)
		}
		return nil
	})
	return data, err
}

// Put writes an object, or fails with fs.ErrExist if there is one. The cache, which may be nil, only lends its folder.
func (p Path) Put(ctx context.Context, files *cache.Cache, fill func(io.Writer) error) error {
	return p.put(ctx, files, true, fill)
}

// Replace is Put for an object that may exist.
func (p Path) Replace(ctx context.Context, files *cache.Cache, fill func(io.Writer) error) error {
	return p.put(ctx, files, false, fill)
}

func (p Path) put(ctx context.Context, files *cache.Cache, isExclusive bool, fill func(io.Writer) error) error {
	w, err := p.Create(cache.Bypass(ctx), files)
	if err != nil {
		return err
	}
	if w.Exclusive = isExclusive; ctx.Err() == nil {
		err = fill(w)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		w.Abort()
		return err
	}
	return w.Commit()
}
