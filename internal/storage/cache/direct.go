package cache

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// direct is a remote file that is read from its server, and not cached.
type direct struct {
	ctx    context.Context
	remote remoteFile
	size   int64
	copy   *cachedCopy // to compare with, or nil

	mutex      sync.Mutex
	smallReads int
	windows    *simplelru.LRU[int64, []byte] // by offset; see readNear
}

func (d *direct) Size() int64               { return d.size }
func (*direct) Local(int64, int64) *os.File { return nil }

func (d *direct) Close() error {
	if d.copy == nil {
		return nil
	}
	return d.copy.file.Close()
}

// Refetch implements storage.Refetcher.
func (d *direct) Refetch() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.windows = nil
}

// clip returns the part of a buffer that a read at offset fills, and the error that the read returns.
func (d *direct) clip(buffer []byte, offset int64) ([]byte, error) {
	if offset < 0 {
		return nil, os.ErrInvalid
	} else if left := max(d.size-offset, 0); left < int64(len(buffer)) {
		return buffer[:left], io.EOF
	}
	return buffer, nil
}

func (d *direct) ReadAt(buffer []byte, offset int64) (int, error) {
	buffer, end := d.clip(buffer, offset)
	read := d.readNear
	if len(buffer) == 0 {
		return 0, end
	} else if len(buffer) > blockBytes {
		read = d.fetch
	}
	if err := read(buffer, offset); err != nil {
		return 0, err
	}
	return len(buffer), end
}

func (d *direct) fetch(buffer []byte, offset int64) error {
	err := d.remote.fetch(d.ctx, &filling{buffer}, offset, int64(len(buffer)))
	if err == nil && d.copy != nil {
		d.copy.expect(buffer, offset)
	}
	return err
}

// readNear serves a small read. After a few, it fetches a whole window, since small reads such as those of an index's blocks lie close together.
func (d *direct) readNear(buffer []byte, offset int64) error {
	const windowBytes, maxWindows, exactReads = 1 << 20, 3, 4 // a footer takes three reads
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.smallReads++; d.smallReads <= exactReads {
		return d.fetch(buffer, offset)
	} else if d.windows == nil {
		d.windows, _ = simplelru.NewLRU[int64, []byte](maxWindows, nil)
	}
	start := offset / windowBytes * windowBytes
	window, found := d.windows.Get(start)
	if !found {
		window = make([]byte, min(windowBytes+blockBytes, d.size-start)) // a small read that starts in the window ends in it
		if err := d.fetch(window, start); err != nil {
			return err
		}
		d.windows.Add(start, window)
	}
	copy(buffer, window[offset-start:])
	return nil
}

// filling is a writer into a fixed buffer.
type filling struct{ rest []byte }

func (f *filling) Write(data []byte) (int, error) {
	n := copy(f.rest, data)
	f.rest = f.rest[n:]
	return n, nil
}
