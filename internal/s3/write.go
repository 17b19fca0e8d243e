package s3

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/cache"
	"lakefs-mount/internal/remote"
)

// ErrInDoubt marks a failed Commit that may have made the object all the same.
var ErrInDoubt = errors.New("the object may have been written")

// Writer is a storage.Writer. It keeps its bytes in a local file, not in memory, and sends a large object in parts while it is written.
type Writer struct {
	// Exclusive makes Commit fail with fs.ErrExist rather than replace an object.
	Exclusive bool

	path  Path
	ctx   context.Context
	spool cache.Spool
	token string // in the object's metadata; it tells a write whose reply was lost from another's

	written, sent int64
	upload        *string // its id, once it has parts
	parts         []*types.CompletedPart
	sending       *errgroup.Group
	failed        context.Context
	stop          context.CancelFunc
}

const tokenKey = "lakefs-mount-write"

// Create starts an object. If there is a cache, it keeps what is written, so the object must be one that never changes.
func (p Path) Create(ctx context.Context, files *cache.Cache) (*Writer, error) {
	const parallelParts = 4
	spool, err := files.NewSpool(ctx)
	if err != nil {
		return nil, err
	}
	w := &Writer{path: p, ctx: ctx, spool: spool, token: rand.Text()}
	ctx, w.stop = context.WithCancel(ctx)
	w.sending, w.failed = errgroup.WithContext(ctx)
	w.sending.SetLimit(parallelParts)
	return w, nil
}

// partBytes grows, as an object may have only 10,000 parts.
func (w *Writer) partBytes() int64 { return 8 << 20 << (len(w.parts) / 1000) }

func (w *Writer) Write(data []byte) (int, error) {
	n, err := w.spool.Write(data)
	for w.written += int64(n); err == nil && w.written-w.sent > w.partBytes(); {
		err = w.sendPart(w.partBytes())
	}
	return n, err
}

func (w *Writer) sendPart(size int64) error {
	if w.failed.Err() != nil {
		return context.Cause(w.failed)
	}
	if w.upload == nil {
		err := w.path.do(w.ctx, "write", func(c call) error {
			begun, err := c.CreateMultipartUpload(c.ctx, &sdk.CreateMultipartUploadInput{Bucket: c.bucket, Key: c.key, Metadata: w.metadata()}, c.options)
			if err == nil {
				w.upload = begun.UploadId
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	part, offset := &types.CompletedPart{PartNumber: new(int32(len(w.parts) + 1))}, w.sent
	w.parts, w.sent = append(w.parts, part), offset+size
	w.sending.Go(func() error {
		err := w.send(w.failed, offset, size, func(c call, body io.Reader, digest *string) error {
			sent, err := c.UploadPart(c.ctx, &sdk.UploadPartInput{
				Bucket: c.bucket, Key: c.key, UploadId: w.upload, PartNumber: part.PartNumber, Body: body, ContentLength: &size, ContentMD5: digest,
			}, c.options)
			if err == nil {
				part.ETag = sent.ETag
			}
			return err
		})
		if !w.spool.IsKept() { // it only saves room
			_ = unix.Fallocate(int(w.spool.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
		}
		return err
	})
	return nil
}

// send gives each attempt a range of the spool, and its digest.
func (w *Writer) send(ctx context.Context, offset, size int64, attempt func(c call, body io.Reader, digest *string) error) error {
	hash := md5.New()
	if _, err := io.Copy(hash, io.NewSectionReader(w.spool, offset, size)); err != nil {
		return err
	}
	digest := base64.StdEncoding.EncodeToString(hash.Sum(nil))
	err := w.path.do(ctx, "write", func(c call) error { return attempt(c, io.NewSectionReader(w.spool, offset, size), &digest) })
	if err == nil {
		transferred.Add(size, "sent")
	}
	return err
}

func (w *Writer) metadata() map[string]string { return map[string]string{tokenKey: w.token} }

// Commit implements storage.Writer.
func (w *Writer) Commit() (err error) {
	defer w.Abort()
	var ifAbsent *string
	if w.Exclusive {
		ifAbsent = new("*")
	}
	var last lastStep
	if w.upload == nil {
		err = w.send(w.ctx, 0, w.written, func(c call, body io.Reader, digest *string) error {
			_, err := c.PutObject(c.ctx, &sdk.PutObjectInput{
				Bucket: c.bucket, Key: c.key, Body: body, ContentLength: &w.written, ContentMD5: digest, Metadata: w.metadata(), IfNoneMatch: ifAbsent,
			}, c.options)
			return last.note(w.path, err)
		})
	} else {
		err = w.complete(ifAbsent, &last)
	}
	if err != nil && last.isInDoubt {
		err = w.settle(err)
	}
	if err == nil {
		w.upload = nil
		w.spool.Keep(origin{path: w.path}.Name())
	}
	return err
}

func (w *Writer) complete(ifAbsent *string, last *lastStep) error {
	if err := w.sendPart(w.written - w.sent); err != nil {
		return err
	}
	if err := w.sending.Wait(); err != nil {
		return err
	}
	all := new(types.CompletedMultipartUpload)
	for _, part := range w.parts {
		all.Parts = append(all.Parts, *part)
	}
	return w.path.do(w.ctx, "write", func(c call) error {
		_, err := c.CompleteMultipartUpload(c.ctx, &sdk.CompleteMultipartUploadInput{
			Bucket: c.bucket, Key: c.key, UploadId: w.upload, MultipartUpload: all, IfNoneMatch: ifAbsent,
		}, c.options)
		if statusOf(err) == http.StatusConflict && ifAbsent != nil { // the upload cannot be completed again
			return final{&fs.PathError{Op: "create", Path: w.path.String(), Err: fs.ErrExist}}
		}
		return last.note(w.path, err)
	})
}

// lastStep follows the attempts at the request that makes an object appear.
type lastStep struct{ isInDoubt bool }

func (s *lastStep) note(p Path, err error) error {
	status := statusOf(err)
	if status == http.StatusPreconditionFailed {
		return final{&fs.PathError{Op: "create", Path: p.String(), Err: fs.ErrExist}}
	}
	s.isInDoubt = s.isInDoubt || err != nil && status/100 != 4
	return err
}

// settle looks whether an attempt that got no clear answer has made the object.
func (w *Writer) settle(cause error) error {
	if errors.Is(cause, remote.ErrUnavailable) && !w.Exclusive && w.upload == nil {
		return cause // any attempt that had got through would have succeeded
	}
	head, err := w.path.head(w.ctx)
	switch {
	case err == nil && head.Metadata[tokenKey] == w.token:
		return nil
	case err == nil:
		return cause
	}
	return fmt.Errorf("%w (%w)", cause, ErrInDoubt) // if it is not there yet, it may be on its way
}

// Abort implements storage.Writer.
func (w *Writer) Abort() {
	w.stop()
	_ = w.sending.Wait()
	if w.upload != nil {
		_ = w.path.abort(remote.Briefly(w.ctx), *w.upload) // vacuum finds it
	}
	w.upload = nil
	w.spool.Close()
}

func (p Path) abort(ctx context.Context, upload string) error {
	return p.do(ctx, "delete", func(c call) error {
		_, err := c.AbortMultipartUpload(c.ctx, &sdk.AbortMultipartUploadInput{Bucket: c.bucket, Key: c.key, UploadId: &upload}, c.options)
		if codeOf(err) == "NoSuchUpload" {
			return nil
		}
		return err
	})
}
