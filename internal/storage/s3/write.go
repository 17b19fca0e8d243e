package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/storage/retry"
)

// writer keeps an object's bytes in a local file, not in memory, and sends a large object in parts while it is being written.
type writer struct {
	object  location
	options storage.WriteOptions // its Copy is never nil
	spool   *os.File             // is that Copy, unless the caller has given one
	ctx     context.Context
	token   string // goes into the object's metadata, and tells this write from another writer's when a reply is lost

	isConditional bool // the last request has If-None-Match, which a probe sets without being exclusive
	isInDoubt     bool // an attempt at the last request has got no clear answer

	written, sent int64
	upload        *string // the id of the multipart upload, once there is one
	parts         []*types.CompletedPart
	sending       *errgroup.Group
	failed        context.Context
	stop          context.CancelFunc
}

const tokenKey = "lakefs-mount-write"

func (b *backend) Create(ctx context.Context, name string, options storage.WriteOptions) (storage.Writer, error) {
	w, err := b.root.join(name).newWriter(ctx, options)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (l location) newWriter(ctx context.Context, options storage.WriteOptions) (_ *writer, err error) {
	const parallelParts = 4
	w := &writer{object: l, options: options, ctx: ctx, token: rand.Text(), isConditional: options.Mode == storage.Exclusive}
	if options.Copy == nil {
		if w.spool, err = localfs.Scratch(cmp.Or(options.ScratchDir, os.TempDir())); err != nil {
			return nil, err
		}
		w.options.Copy = w.spool
	}
	ctx, w.stop = context.WithCancel(ctx)
	w.sending, w.failed = errgroup.WithContext(ctx)
	w.sending.SetLimit(parallelParts)
	return w, nil
}

func (w *writer) isExclusive() bool { return w.options.Mode == storage.Exclusive }

// partBytes returns the size of the next part. R2 needs equal parts, but an object may have only 10,000. So parts grow
// near that limit, where R2 would soon refuse the object anyway. That raises the largest object from 70 GiB to 2 TiB.
func partBytes(before int) int64 {
	const equalParts, partsPerDoubling, maxDoublings = 9000, 64, 9
	if before < equalParts {
		return 8 << 20
	}
	return 8 << 20 << min(1+(before-equalParts)/partsPerDoubling, maxDoublings)
}

func (w *writer) Write(data []byte) (n int, err error) {
	if n = len(data); w.spool != nil {
		n, err = w.spool.Write(data)
	}
	for w.written += int64(n); err == nil && w.written-w.sent > partBytes(len(w.parts)); {
		err = w.sendPart(partBytes(len(w.parts)))
	}
	return n, err
}

// begin starts a multipart upload.
func (w *writer) begin() error {
	if err := w.checkConditional(true); err != nil {
		return err
	}
	return w.object.do(w.ctx, "write", func(c call) error {
		input := &sdk.CreateMultipartUploadInput{Bucket: c.bucket, Key: c.key, Metadata: w.metadata()}
		if w.object.isInDirectoryBucket() {
			input.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
		}
		begun, err := c.CreateMultipartUpload(c.ctx, input, c.options)
		if err == nil {
			w.upload = begun.UploadId
		}
		return err
	})
}

func (w *writer) sendPart(size int64) error {
	if w.failed.Err() != nil {
		return context.Cause(w.failed)
	}
	if w.upload == nil {
		if err := w.begin(); err != nil {
			return err
		}
	}
	part, offset := &types.CompletedPart{PartNumber: new(int32(len(w.parts) + 1))}, w.sent
	w.parts, w.sent = append(w.parts, part), offset+size
	w.sending.Go(func() error {
		err := w.send(w.failed, offset, size, func(c call, body io.Reader, sum digest) error {
			sent, err := c.UploadPart(c.ctx, &sdk.UploadPartInput{
				Bucket: c.bucket, Key: c.key, UploadId: w.upload, PartNumber: part.PartNumber, Body: body, ContentLength: &size,
				ContentMD5: sum.md5, ChecksumCRC32: sum.crc32,
			}, c.options)
			if err == nil {
				part.ETag, part.ChecksumCRC32 = sent.ETag, sum.crc32
			}
			return err
		})
		if w.spool != nil { // frees the disk space of the part, if the filesystem can
			_ = unix.Fallocate(int(w.spool.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
		}
		return err
	})
	return nil
}

// digest is the checksum of a body, in the one form that its bucket takes.
type digest struct{ md5, crc32 *string }

// send makes a request whose body is a range of the object.
func (w *writer) send(ctx context.Context, offset, size int64, attempt func(c call, body io.Reader, sum digest) error) error {
	var sum digest
	hash, field := md5.New(), &sum.md5
	if w.object.isInDirectoryBucket() {
		hash, field = crc32.NewIEEE(), &sum.crc32
	}
	if _, err := io.Copy(hash, io.NewSectionReader(w.options.Copy, offset, size)); err != nil {
		return err
	}
	*field = new(base64.StdEncoding.EncodeToString(hash.Sum(nil)))
	err := w.object.do(ctx, "write", func(c call) error { return attempt(c, io.NewSectionReader(w.options.Copy, offset, size), sum) })
	if err == nil {
		transferred.Add(size, "sent")
	}
	return err
}

func (w *writer) metadata() map[string]string { return map[string]string{tokenKey: w.token} }

func (w *writer) Commit() error {
	defer w.Abort()
	err := w.finish()
	if err != nil && w.isInDoubt {
		err = w.settle(err)
	}
	if err == nil {
		w.upload = nil
	}
	return err
}

// finish makes the object appear.
func (w *writer) finish() error {
	if w.upload != nil {
		return w.complete()
	} else if err := w.checkConditional(false); err != nil {
		return err
	}
	return w.send(w.ctx, 0, w.written, func(c call, body io.Reader, sum digest) error {
		_, err := c.PutObject(c.ctx, &sdk.PutObjectInput{
			Bucket: c.bucket, Key: c.key, Body: body, ContentLength: &w.written, Metadata: w.metadata(), IfNoneMatch: w.ifNoneMatch(),
			ContentMD5: sum.md5, ChecksumCRC32: sum.crc32,
		}, c.options)
		return w.note(err)
	})
}

func (w *writer) complete() error {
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
	return w.object.do(w.ctx, "write", func(c call) error {
		_, err := c.CompleteMultipartUpload(c.ctx, &sdk.CompleteMultipartUploadInput{
			Bucket: c.bucket, Key: c.key, UploadId: w.upload, MultipartUpload: all, IfNoneMatch: w.ifNoneMatch(),
		}, c.options)
		return w.note(err)
	})
}

// settle finds out whether an attempt that got no clear answer has written the object. If so, it returns nil.
func (w *writer) settle(cause error) error {
	if errors.Is(cause, storage.ErrUnavailable) && !w.isExclusive() && w.upload == nil {
		return cause // any attempt that had got through would have succeeded
	}
	head, err := retry.Value(w.ctx, w.object.head)
	switch {
	case err == nil && head.Metadata[tokenKey] == w.token:
		return nil
	case err == nil:
		return cause
	}
	return fmt.Errorf("%w (%w)", cause, storage.ErrInDoubt) // an object that is not there yet may be on its way
}

func (w *writer) Abort() {
	w.stop()
	_ = w.sending.Wait()
	if w.upload != nil {
		_ = w.object.abort(storage.CleanupContext(w.ctx), *w.upload) // after a failure, vacuum finds the upload
	}
	w.upload = nil
	_ = w.spool.Close() // nil is fine
}
