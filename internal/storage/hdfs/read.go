package hdfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	client "github.com/colinmarc/hdfs/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/retry"
)

func (b *backend) Stat(ctx context.Context, name string) (info storage.Info, err error) {
	err = b.try(ctx, "read", b.path(name), func(c *conn) error {
		status, err := c.stat(b.path(name))
		if err == nil {
			info = infoOf(status)
		}
		return err
	})
	return info, err
}

// infoOf makes an ETag of the file's id, which a replacement changes, and its time, which an append changes.
func infoOf(status *client.FileStatus) storage.Info {
	return storage.Info{
		Size: int64(status.GetLength()), Modified: time.UnixMilli(int64(status.GetModificationTime())), IsFolder: isFolder(status),
		ETag: fmt.Sprint(status.GetFileId(), "-", status.GetModificationTime()),
	}
}

// isSameFile ignores appends, which change no byte that a reader knows of. Hudi appends to its logs.
func isSameFile(etag, other string) bool {
	id, _, _ := strings.Cut(etag, "-")
	return strings.HasPrefix(other, id+"-")
}

var errNotAFile = errors.New("it is not a regular file")

func (b *backend) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	var data bytes.Buffer
	err := b.read(ctx, name, func(r reader) error {
		if r.info.Size > limit {
			return final{storage.TooLarge(limit)}
		}
		data.Grow(int(r.info.Size))
		return r.copy(&data, storage.Range{Size: r.info.Size, ETag: r.info.ETag}, errChanged)
	})
	if err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// errChanged is transient, since the next attempt reads the new file.
var errChanged = errors.New("it was replaced while it was read")

func (b *backend) Fetch(ctx context.Context, name string, part storage.Range, w io.Writer) error {
	return b.read(ctx, name, func(r reader) error {
		replaced := unsupported("cannot read %s: %v; try again", b.Locate(name), errChanged)
		if part.Offset+part.Size > r.info.Size {
			return replaced
		}
		return r.copy(w, part, replaced)
	})
}

// Peek implements storage.Peeker.
func (b *backend) Peek(ctx context.Context, name string, offset, most int64) (data []byte, size int64, err error) {
	err = retry.Do(ctx, func(ctx context.Context) error {
		return b.read(ctx, name, func(r reader) error {
			if size, data = r.info.Size, nil; offset >= size {
				return nil
			}
			part := storage.Range{Offset: offset, Size: min(most, size-offset)}
			buffer := bytes.NewBuffer(make([]byte, 0, part.Size))
			err := r.copy(buffer, part, nil)
			data = buffer.Bytes()
			return err
		})
	})
	return data, size, err
}

// reader is an open file.
type reader struct {
	conn *conn
	file *client.FileReader
	path string
	info storage.Info
}

func (b *backend) read(ctx context.Context, name string, use func(reader) error) error {
	return b.try(ctx, "read", b.path(name), func(c *conn) error {
		file, err := c.Open(b.path(name))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		status := file.Stat().Sys().(*client.FileStatus)
		if isFolder(status) {
			return final{errNotAFile}
		} else if status.EcPolicy != nil {
			return unsupported("cannot read %s: it is erasure-coded, and only replicated files are supported; copy it to a folder without that policy", b.Locate(name))
		}
		return use(reader{c, file, b.path(name), infoOf(status)})
	})
}

// copy passes a range on to w. It returns replaced if the file is not the one of the range's ETag.
func (r reader) copy(w io.Writer, part storage.Range, replaced error) error {
	const chunkBytes, bufferBytes = 4 << 10, 256 << 10 // the library is slow with a buffer that is smaller than a checksum's chunk
	buffer := base.GetBuffer(int(min(part.Size+chunkBytes, bufferBytes)))
	defer base.PutBuffer(buffer)
	if _, err := r.file.Seek(part.Offset, io.SeekStart); err != nil {
		return err
	}
	for left, isChecked := part.Size, part.ETag == ""; left > 0; isChecked = true {
		n, err := r.file.Read(buffer)
		if !isChecked { // the first read has looked the blocks up by path, so only a stat after it tells whose they are
			if now, err := r.conn.stat(r.path); err != nil {
				return err
			} else if !isSameFile(part.ETag, infoOf(now).ETag) || !isSameFile(part.ETag, r.info.ETag) {
				return replaced
			}
		}
		if err != nil {
			return err
		}
		data := buffer[:min(int64(n), left)]
		transferred.Add(int64(len(data)), "fetched")
		if _, err := w.Write(data); err != nil {
			return final{err}
		}
		left, r.conn.dials = left-int64(len(data)), 0
	}
	return nil
}
