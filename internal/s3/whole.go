package s3

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefs-mount/internal/cache"
)

// IsObject reports whether there is one at the path.
func (p Path) IsObject(ctx context.Context) (bool, error) {
	if p.Key == "" {
		return false, nil
	}
	// Not by a HEAD, which some servers answer for a folder too.
	input := sdk.ListObjectsV2Input{Bucket: &p.Bucket, Prefix: &p.Key, Delimiter: new("/"), MaxKeys: new(int32(1))}
	is := false
	err := p.do(ctx, "list", func(c call) error {
		page, err := c.ListObjectsV2(c.ctx, &input, c.options)
		is = err == nil && len(page.Contents) > 0 && aws.ToString(page.Contents[0].Key) == p.Key
		return err
	})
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
