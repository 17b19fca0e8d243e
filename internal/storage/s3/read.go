package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
)

// Open reads an object through a cache, which may be nil. With no info, the object must be one that never
// changes, and if it is in the cache, the server is not asked. With it, a read fails once the object has been replaced.
func (p Path) Open(ctx context.Context, files *cache.Cache, info *Info) (storage.Object, error) {
	return files.Mirror(ctx, origin{p, info})
}

type origin struct {
	path Path
	info *Info
}

func (o origin) Name() string {
	if o.info == nil {
		return o.path.String()
	}
	return fmt.Sprintln(o.path, o.info.ETag, o.info.Size)
}

func (o origin) Size(ctx context.Context) (int64, error) {
	if o.info != nil {
		return o.info.Size, nil
	}
	info, err := o.path.Stat(ctx)
	return info.Size, err
}

var errBrokenBody = errors.New("the reply broke off")

func (o origin) Fetch(ctx context.Context, w io.Writer, offset, size int64) error {
	const bufferBytes = 256 << 10
	buffer, end := base.GetBuffer(int(min(size, bufferBytes))), offset+size
	defer base.PutBuffer(buffer)
	return o.path.do(ctx, "read", func(c call) error {
		body, err := o.get(c, offset, end)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		for fault := errBrokenBody; offset < end; fault = errCutShort {
			n, readErr := io.ReadFull(body, buffer[:min(int64(len(buffer)), end-offset)])
			transferred.Add(int64(n), "fetched")
			if _, err := w.Write(buffer[:n]); err != nil {
				return final{err}
			}
			if offset += int64(n); readErr != nil && n > 0 {
				fault = errCutShort
			}
			if readErr != nil {
				return fmt.Errorf("%w: %w", fault, readErr)
			}
		}
		return nil
	})
}

// get returns a body that has just the range.
func (o origin) get(c call, offset, end int64) (io.ReadCloser, error) {
	input := &sdk.GetObjectInput{Bucket: c.bucket, Key: c.key, Range: new(fmt.Sprintf("bytes=%d-%d", offset, end-1))}
	if o.info != nil && o.info.ETag != "" {
		input.IfMatch = &o.info.ETag
	}
	reply, err := c.GetObject(c.ctx, input, c.options)
	if status := statusOf(err); status == http.StatusPreconditionFailed || status == http.StatusRequestedRangeNotSatisfiable {
		return nil, errReplaced
	} else if err != nil {
		return nil, err
	}
	// A server may answer with the whole object if that is what the range covers.
	given := aws.ToString(reply.ContentRange)
	if strings.HasPrefix(given, fmt.Sprintf("bytes %d-%d/", offset, end-1)) || given == "" && offset == 0 && aws.ToInt64(reply.ContentLength) == end {
		return reply.Body, nil
	}
	_ = reply.Body.Close()
	return nil, fmt.Errorf("the server gave the range %q for %q", given, *input.Range)
}
