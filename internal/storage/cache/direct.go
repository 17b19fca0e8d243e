package cache

import (
	"context"
	"io"
	"os"
	"slices"
	"sync"
)

// direct is an origin that is read from its server, and not kept.
type direct struct {
	ctx    context.Context
	origin Origin
	size   int64
	copy   *heldCopy // to compare with, or nil

	mutex      sync.Mutex
	smallReads int
	windows    []window // the last to be used comes last
}

// A window serves the small reads near one, as those of an index's blocks are.
type window struct {
	offset int64
	data   []byte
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

// clip returns the part of a buffer that a read fills, and the error that it then has.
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
	err := d.origin.Fetch(d.ctx, &filling{buffer}, offset, int64(len(buffer)))
	if err == nil && d.copy != nil {
		d.copy.expect(buffer, offset)
	}
	return err
}

func (d *direct) readNear(buffer []byte, offset int64) error {
	const windowBytes, mostWindows, readsWithout = 1 << 20, 3, 4 // a footer takes three
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.smallReads++; d.smallReads <= readsWithout {
		return d.fetch(buffer, offset)
	}
	var w window
	covers := func(w window) bool {
		return w.offset <= offset && offset+int64(len(buffer)) <= w.offset+int64(len(w.data))
	}
	if i := slices.IndexFunc(d.windows, covers); i >= 0 {
		w = d.windows[i]
		d.windows = slices.Delete(d.windows, i, i+1)
	} else {
		w.offset = offset / windowBytes * windowBytes
		w.data = make([]byte, min(windowBytes+blockBytes, d.size-w.offset))
		if err := d.fetch(w.data, w.offset); err != nil {
			return err
		}
		d.windows = slices.Delete(d.windows, 0, max(len(d.windows)+1-mostWindows, 0))
	}
	d.windows = append(d.windows, w)
	copy(buffer, w.data[offset-w.offset:])
	return nil
}

type filling struct{ rest []byte }

func (f *filling) Write(data []byte) (int, error) {
	n := copy(f.rest, data)
	f.rest = f.rest[n:]
	return n, nil
}
