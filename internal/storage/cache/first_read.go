package cache

import (
	"context"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
)

// opening is the reply to the first request for a file: its size, and perhaps some whole blocks.
type opening struct {
	size   int64
	offset int64
	data   []byte
}

// Bytes implements base.Heavy.
func (o opening) Bytes() int { return 256 + cap(o.data) }

// read fills as much of the start of a buffer as it can, and returns that many bytes.
func (o opening) read(buffer []byte, offset int64) int {
	if at := offset - o.offset; at >= 0 && at < int64(len(o.data)) {
		return copy(buffer, o.data[at:])
	}
	return 0
}

// open finds the file on its server. If the backend can, the same request fetches the blocks of the context's first read.
func (f remoteFile) open(ctx context.Context) (o opening, err error) {
	first := storage.FirstRead(ctx)
	peeker, canPeek := storage.As[storage.Peeker](f.backend)
	if !canPeek || first.Size == 0 || f.version != nil {
		o.size, err = f.size(ctx)
		return o, err
	}
	o.offset = first.Offset / blockBytes * blockBytes
	o.data, o.size, err = peeker.Peek(ctx, f.name, o.offset, int64(blocksIn(first.Offset+first.Size))*blockBytes-o.offset)
	if o.offset+int64(len(o.data)) < o.size { // the reply may have broken off
		o.data = o.data[:len(o.data)/blockBytes*blockBytes]
	}
	return o, err
}

// bypass is one job that skips the cache. It keeps its openings in memory, so that the job
// can prefetch, and fetches a small file once however often it opens it.
type bypass struct {
	busy     keyLocks
	openings base.Memo[Key, opening]
}

type bypassKey struct{}

// Bypass returns a context in which stores skip the cache, for work that must see what the server holds or is not worth keeping.
func Bypass(ctx context.Context) context.Context {
	return context.WithValue(ctx, bypassKey{}, new(bypass))
}

// bypassOf returns the job of a context from Bypass, or nil.
func bypassOf(ctx context.Context) *bypass {
	b, _ := ctx.Value(bypassKey{}).(*bypass)
	return b
}

func (c *Cache) isBypassed(ctx context.Context) bool { return c == nil || bypassOf(ctx) != nil }

func (b *bypass) open(ctx context.Context, remote remoteFile) (o opening, err error) {
	if b == nil || storage.FirstRead(ctx).Size == 0 {
		return remote.open(ctx)
	}
	key := remote.key()
	err = b.busy.ask(key, func() (err error) {
		o, err = b.openings.Get(0, key, func() (opening, error) { return remote.open(ctx) })
		return err
	})
	return o, err
}

func (b *bypass) forget(remote remoteFile) {
	if b != nil {
		b.openings.Forget(remote.key())
	}
}
