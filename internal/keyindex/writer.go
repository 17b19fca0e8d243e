package keyindex

import (
	"context"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// Writer writes one run. It holds only one block of each level in memory.
type Writer struct {
	ctx    context.Context
	object storage.Appender

	run     manifest.IndexRun
	levels  []*blockBuilder // from the leaves up
	encoded []byte
}

// Write writes a run with the entries that fill adds. It returns no run, and creates no object, if there are none.
func Write(ctx context.Context, pending *storage.Pending, fill func(*Writer) error) ([]manifest.IndexRun, error) {
	w := &Writer{ctx: ctx, object: storage.Appender{Pending: pending, Extension: "index"}}
	if err := fill(w); err != nil || w.run.Entries == 0 {
		return nil, err
	}
	return w.finish()
}

// Add adds an entry. Its key must be greater than the last.
func (w *Writer) Add(key []byte, e *Entry) error {
	w.run.Entries++
	b, err := w.blockWithRoom(0)
	b.addKey(key)
	b.data = e.appendTo(b.data)
	return err
}

// blockWithRoom returns the block of a level, after writing it out if it is full.
func (w *Writer) blockWithRoom(level int) (_ *blockBuilder, err error) {
	if level == len(w.levels) {
		w.levels = append(w.levels, new(blockBuilder))
	} else if w.levels[level].isFull() {
		err = w.flush(level)
	}
	return w.levels[level], err
}

// flush writes a level's block, and links to it from the level above.
func (w *Writer) flush(level int) error {
	b := w.levels[level]
	written, err := w.write(b)
	if err != nil {
		return err
	}
	parent, err := w.blockWithRoom(level + 1)
	parent.addKey(b.lastKey())
	parent.data = written.appendTo(parent.data)
	b.data, b.pairs = b.data[:0], b.pairs[:0]
	return err
}

func (w *Writer) write(b *blockBuilder) (written link, err error) {
	w.encoded = b.encode(w.encoded)
	written = link{size: int64(len(w.encoded)), checksum: xxh3.Hash(w.encoded)}
	if w.run.Object, written.offset, err = w.object.Append(w.ctx, w.encoded); err == nil {
		err = w.ctx.Err()
	}
	return written, err
}

func (w *Writer) finish() ([]manifest.IndexRun, error) {
	for level := 0; level < len(w.levels)-1; level++ {
		if err := w.flush(level); err != nil {
			return nil, err
		}
	}
	root, err := w.write(w.levels[len(w.levels)-1])
	if err != nil {
		return nil, err
	}
	w.run.Size, w.run.RootBytes, w.run.Checksum, w.run.Height = root.offset+root.size, root.size, root.checksum, len(w.levels)
	return []manifest.IndexRun{w.run}, w.object.Close()
}
