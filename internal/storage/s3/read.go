package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/retry"
)

func (b *backend) Stat(ctx context.Context, name string) (storage.Info, error) {
	object := b.root.join(name)
	if object.key == "" { // a bucket is not an object
		return storage.Info{}, object.missing("read")
	}
	head, err := object.head(ctx)
	if err != nil {
		return storage.Info{}, err
	}
	return storage.Info{Size: aws.ToInt64(head.ContentLength), ETag: aws.ToString(head.ETag), Modified: aws.ToTime(head.LastModified)}, nil
}

// head makes one attempt at a HEAD request.
func (l location) head(ctx context.Context) (head *sdk.HeadObjectOutput, err error) {
	err = l.try(ctx, "read", func(c call) (err error) {
		head, err = c.HeadObject(c.ctx, &sdk.HeadObjectInput{Bucket: c.bucket, Key: c.key}, c.options)
		if status := statusOf(err); status/100 != 4 || saysMissing(err) || status == http.StatusBadRequest && c.namesOtherRegion(err) {
			return err
		}
		// The reply to a HEAD has no body, so only a GET tells expired credentials from a policy, or S3's 404 from a web server's.
		reply, reason := c.GetObject(c.ctx, &sdk.GetObjectInput{Bucket: c.bucket, Key: c.key, Range: new("bytes=0-0")}, c.options)
		if reason == nil {
			_ = reply.Body.Close()
		} else if statusOf(reason) != http.StatusRequestedRangeNotSatisfiable {
			return reason
		}
		head, err = c.HeadObject(c.ctx, &sdk.HeadObjectInput{Bucket: c.bucket, Key: c.key}, c.options) // the object is there now
		return err
	})
	return head, err
}

// namesOtherRegion reports whether a refusal names another region than the request's.
func (c call) namesOtherRegion(err error) bool {
	options, region := c.Options(), replyOf(err).Header.Get(regionHeader)
	c.options(&options)
	return region != "" && region != options.Region
}

// HasFile takes a denial for "no", since a policy may cover only the folder of that name.
func (b *backend) HasFile(ctx context.Context, name string) (has bool, err error) {
	object := b.root.join(name)
	if object.key == "" {
		return false, nil
	}
	// Some servers answer a HEAD for a folder too, so a listing has the last word.
	if _, err = retry.Value(ctx, object.head); err == nil && object.isInDirectoryBucket() {
		return true, nil
	} else if err == nil {
		has, err = object.isListed(ctx)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.As(err, new(denied)) {
		return false, nil
	}
	return has, err
}

var errBrokenBody = errors.New("the reply broke off")

func (b *backend) ReadFile(ctx context.Context, name string, limit int64) (data []byte, err error) {
	err = b.root.join(name).try(ctx, "read", func(c call) error {
		reply, err := c.GetObject(c.ctx, &sdk.GetObjectInput{Bucket: c.bucket, Key: c.key}, c.options)
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		if data, err = io.ReadAll(io.LimitReader(reply.Body, limit+1)); err != nil {
			return fmt.Errorf("%w: %w", errBrokenBody, err)
		}
		return nil
	})
	if int64(len(data)) > limit {
		return nil, storage.TooLarge(limit)
	}
	return data, err
}

func (b *backend) Fetch(ctx context.Context, name string, r storage.Range, w io.Writer) error {
	const bufferBytes = 256 << 10
	buffer := base.GetBuffer(int(min(r.Size, bufferBytes)))
	defer base.PutBuffer(buffer)
	return b.root.join(name).try(ctx, "read", func(c call) error {
		body, err := c.getRange(r)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		for left := r.Size; left > 0; {
			n, readErr := io.ReadFull(body, buffer[:min(int64(len(buffer)), left)])
			transferred.Add(int64(n), "fetched")
			if _, err := w.Write(buffer[:n]); err != nil {
				return final{err}
			} else if readErr != nil {
				return fmt.Errorf("%w: %w", errBrokenBody, readErr)
			}
			left -= int64(n)
		}
		return nil
	})
}

// Peek implements storage.Peeker.
func (b *backend) Peek(ctx context.Context, name string, offset, most int64) (data []byte, size int64, err error) {
	object, isBeyondEnd := b.root.join(name), false
	err = object.do(ctx, "read", func(c call) error {
		wanted := fmt.Sprintf("bytes=%d-%d", offset, offset+most-1)
		reply, err := c.GetObject(c.ctx, &sdk.GetObjectInput{Bucket: c.bucket, Key: c.key, Range: &wanted}, c.options)
		if isBeyondEnd = statusOf(err) == http.StatusRequestedRangeNotSatisfiable; isBeyondEnd {
			return nil
		} else if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		given, first, last := aws.ToString(reply.ContentRange), int64(0), int64(0)
		if given == "" && reply.ContentLength != nil { // a server may answer with the whole object if that is what the range covers
			size, last = *reply.ContentLength, *reply.ContentLength-1
		} else {
			_, err = fmt.Sscanf(given, "bytes %d-%d/%d", &first, &last, &size)
		}
		if err != nil || first != offset || last != min(offset+most, size)-1 || size < offset {
			return wrongRange(given, wanted)
		}
		data = make([]byte, last+1-first)
		n, _ := io.ReadFull(reply.Body, data) // a later Fetch resumes a broken reply
		transferred.Add(int64(n), "fetched")
		data = data[:n]
		return nil
	})
	if err == nil && isBeyondEnd {
		info, err := retry.Value(ctx, func(ctx context.Context) (storage.Info, error) { return b.Stat(ctx, name) })
		return nil, info.Size, err
	}
	return data, size, err
}

func wrongRange(given, wanted string) error {
	return fmt.Errorf("the server gave the range %q for %q", given, wanted)
}

// getRange returns a body that has exactly the range.
func (c call) getRange(r storage.Range) (io.ReadCloser, error) {
	span := fmt.Sprintf("%d-%d", r.Offset, r.Offset+r.Size-1)
	input := &sdk.GetObjectInput{Bucket: c.bucket, Key: c.key, Range: new("bytes=" + span)}
	if r.ETag != "" {
		input.IfMatch = &r.ETag
	}
	reply, err := c.GetObject(c.ctx, input, c.options)
	if status := statusOf(err); status == http.StatusPreconditionFailed || status == http.StatusRequestedRangeNotSatisfiable {
		return nil, errReplaced
	} else if err != nil {
		return nil, err
	}
	// A server may answer with the whole object if that is what the range covers.
	given := aws.ToString(reply.ContentRange)
	if strings.HasPrefix(given, "bytes "+span+"/") || given == "" && r.Offset == 0 && aws.ToInt64(reply.ContentLength) == r.Size {
		return reply.Body, nil
	}
	_ = reply.Body.Close()
	return nil, wrongRange(given, *input.Range)
}
