package view

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sort"
	"sync"

	"lakefs-mount/internal/storage"
)

// Reader is an open content. It keeps each piece that it has read open, so that
// eviction does not disturb it. It may be read from several goroutines.
type Reader struct {
	// OnClose, if set, is called last.
	OnClose func()

	layout    *layout
	object    storage.Object
	pieces    []openPiece
	openPiece func(pieceName) (*os.File, error)
}

type openPiece struct {
	mutex sync.Mutex
	file  *os.File
}

// Open returns the part's bytes.
func (p *Part) Open(ctx context.Context) (_ *Reader, err error) {
	r := &Reader{openPiece: func(name pieceName) (*os.File, error) { return p.openPiece(context.WithoutCancel(ctx), name) }}
	if r.layout, err = p.layout(ctx); err == nil && len(p.rows) == 1 {
		r.object, err = p.rows[0].File.Open(ctx, p.shape.table.Store)
	}
	if err != nil {
		return nil, err
	}
	r.pieces = make([]openPiece, len(r.layout.pieces))
	return r, nil
}

// Size returns the length of the content.
func (r *Reader) Size() int64 { return r.layout.size }

// Whole returns a file of this machine that is the content, or nil.
func (r *Reader) Whole() *os.File {
	if len(r.layout.extents) != 1 || r.object == nil {
		return nil
	}
	return r.object.Local(0, r.Size())
}

// Local returns a file of this machine that holds a range of the content, and where. If it returns nil, use ReadAt.
func (r *Reader) Local(offset, size int64) (file *os.File, at int64) {
	if offset < 0 || offset >= r.Size() {
		return nil, 0
	}
	switch e := r.extentAt(offset); {
	case e.from == fromMemory || offset+size > e.start+e.size:
		return nil, 0
	case e.from == fromObject:
		at = e.offset + offset - e.start
		return r.object.Local(at, size), at
	default:
		file, _ = r.piece(e.from) // ReadAt reports
		return file, e.offset + offset - e.start
	}
}

func (r *Reader) extentAt(offset int64) *extent {
	extents := r.layout.extents
	return &extents[sort.Search(len(extents), func(i int) bool { return extents[i].start > offset })-1]
}

func (r *Reader) piece(i int) (_ *os.File, err error) {
	p := &r.pieces[i]
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.file == nil {
		p.file, err = r.openPiece(r.layout.pieces[i])
	}
	return p.file, err
}

// ReadAt implements io.ReaderAt.
func (r *Reader) ReadAt(buffer []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	for n < len(buffer) {
		if offset >= r.Size() {
			return n, io.EOF
		}
		e := r.extentAt(offset)
		size := min(int64(len(buffer)-n), e.start+e.size-offset)
		if err := r.read(e, buffer[n:][:size], offset-e.start); err != nil {
			return n, err
		}
		n, offset = n+int(size), offset+size
	}
	return n, nil
}

func (r *Reader) read(e *extent, buffer []byte, offset int64) (err error) {
	var from io.ReaderAt = r.object
	switch {
	case e.from == fromMemory:
		copy(buffer, e.data[offset:])
		return nil
	case e.from != fromObject:
		if from, err = r.piece(e.from); err != nil {
			return err
		}
	}
	switch n, err := from.ReadAt(buffer, e.offset+offset); {
	case n == len(buffer):
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	default:
		return err
	}
}

// Close releases the stored object and the pieces.
func (r *Reader) Close() (err error) {
	if r.OnClose != nil {
		defer r.OnClose()
	}
	if r.object != nil {
		err = r.object.Close()
	}
	for i := range r.pieces {
		if file := r.pieces[i].file; file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
