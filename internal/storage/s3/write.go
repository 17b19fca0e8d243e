package s3

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
)

// ErrInDoubt marks a failed Commit that may have made the object all the same.
var ErrInDoubt = errors.New("the object may have been written")

// Writer is a storage.Writer. It keeps its bytes in a local file, not in memory, and sends a large object in parts while it is written.
type Writer struct {
	// Exclusive makes Commit fail with fs.ErrExist rather than replace an object. It fails too if the server cannot do that.
	Exclusive bool

	path  Path
	ctx   context.Context
	files *cache.Cache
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
	w := &Writer{path: p, ctx: ctx, files: files, spool: spool, token: rand.Text()}
	ctx, w.stop = context.WithCancel(ctx)
	w.sending, w.failed = errgroup.WithContext(ctx)
	w.sending.SetLimit(parallelParts)
	return w, nil
}

// partBytes returns the size of the part that follows some. R2 needs them equal, but an object may have only
// 10,000, so they grow near that end, where R2 would soon refuse the object anyway. That takes it from 70 GiB to 2 TiB.
func partBytes(before int) int64 {
	const equalParts, partsPerDoubling, mostDoublings = 9000, 64, 9
	if before < equalParts {
		return 8 << 20
	}
	return 8 << 20 << min(1+(before-equalParts)/partsPerDoubling, mostDoublings)
}

func (w *Writer) Write(data []byte) (int, error) {
	n, err := w.spool.Write(data)
	for w.written += int64(n); err == nil && w.written-w.sent > partBytes(len(w.parts)); {
		err = w.sendPart(partBytes(len(w.parts)))
	}
	return n, err
}

// checkConditional comes before the first request that leads to an exclusive write.
func (w *Writer) checkConditional(isMultipart bool) error {
	if !w.Exclusive {
		return nil
	}
	return w.path.checkConditional(w.ctx, w.files, isMultipart)
}

// begin starts a multipart upload.
func (w *Writer) begin() error {
	if err := w.checkConditional(true); err != nil {
		return err
	}
	return w.path.do(w.ctx, "write", func(c call) error {
		input := &sdk.CreateMultipartUploadInput{Bucket: c.bucket, Key: c.key, Metadata: w.metadata()}
		if w.path.isInDirectoryBucket() {
			input.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
		}
		begun, err := c.CreateMultipartUpload(c.ctx, input, c.options)
		if err == nil {
			w.upload = begun.UploadId
		}
		return err
	})
}

func (w *Writer) sendPart(size int64) error {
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
		if !w.spool.IsKept() { // it only saves room
			_ = unix.Fallocate(int(w.spool.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
		}
		return err
	})
	return nil
}

// digest is the checksum of a body, in the one form that its bucket takes.
type digest struct{ md5, crc32 *string }

// send gives each attempt a range of the spool, and its digest.
func (w *Writer) send(ctx context.Context, offset, size int64, attempt func(c call, body io.Reader, sum digest) error) error {
	var sum digest
	hash, field := md5.New(), &sum.md5
	if w.path.isInDirectoryBucket() {
		hash, field = crc32.NewIEEE(), &sum.crc32
	}
	if _, err := io.Copy(hash, io.NewSectionReader(w.spool, offset, size)); err != nil {
		return err
	}
	*field = new(base64.StdEncoding.EncodeToString(hash.Sum(nil)))
	err := w.path.do(ctx, "write", func(c call) error { return attempt(c, io.NewSectionReader(w.spool, offset, size), sum) })
	if err == nil {
		transferred.Add(size, "sent")
	}
	return err
}

func (w *Writer) metadata() map[string]string { return map[string]string{tokenKey: w.token} }

// Commit implements storage.Writer.
func (w *Writer) Commit() (err error) {
	defer w.Abort()
	last := lastStep{isConditional: w.Exclusive}
	err = w.finish(&last)
	if err != nil && last.isInDoubt {
		err = w.settle(err)
	}
	if err == nil {
		w.upload = nil
		w.spool.Keep(origin{path: w.path}.Name())
	}
	return err
}

// finish makes the object appear.
func (w *Writer) finish(last *lastStep) error {
	if w.upload != nil {
		return w.complete(last)
	} else if err := w.checkConditional(false); err != nil {
		return err
	}
	return w.send(w.ctx, 0, w.written, func(c call, body io.Reader, sum digest) error {
		_, err := c.PutObject(c.ctx, &sdk.PutObjectInput{
			Bucket: c.bucket, Key: c.key, Body: body, ContentLength: &w.written, Metadata: w.metadata(), IfNoneMatch: last.ifNoneMatch(),
			ContentMD5: sum.md5, ChecksumCRC32: sum.crc32,
		}, c.options)
		return last.note(w.path, err)
	})
}

func (w *Writer) complete(last *lastStep) error {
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
			Bucket: c.bucket, Key: c.key, UploadId: w.upload, MultipartUpload: all, IfNoneMatch: last.ifNoneMatch(),
		}, c.options)
		if statusOf(err) == http.StatusConflict && last.isConditional { // the upload cannot be completed again
			return final{&fs.PathError{Op: "create", Path: w.path.String(), Err: fs.ErrExist}}
		}
		return last.note(w.path, err)
	})
}

// settle looks whether an attempt that got no clear answer has made the object.
func (w *Writer) settle(cause error) error {
	if errors.Is(cause, storage.ErrUnavailable) && !w.Exclusive && w.upload == nil {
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
		_ = w.path.abort(storage.CleanupContext(w.ctx), *w.upload) // vacuum finds it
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
