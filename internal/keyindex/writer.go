package keyindex

import (
	"bufio"
	"context"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
)

// Writer writes one run, and holds only a block of each level.
type Writer struct {
	ctx   context.Context
	draft *storage.Draft

	run            Run
	out            *bufio.Writer
	object         storage.Writer
	levels         []*blockBuilder // from the leaves up
	value, encoded []byte
}

// NewWriter starts a run, whose object is made with its first block.
func NewWriter(ctx context.Context, draft *storage.Draft) *Writer {
	return &Writer{ctx: ctx, draft: draft}
}

// Add adds an entry. Its key must be greater than the last.
func (w *Writer) Add(key []byte, e Entry) error {
	w.run.Entries++
	w.value = e.appendTo(w.value[:0])
	return w.add(0, key, w.value)
}

func (w *Writer) add(level int, key, value []byte) error {
	if level == len(w.levels) {
		w.levels = append(w.levels, new(blockBuilder))
	}
	if w.levels[level].isFull() {
		if err := w.flush(level); err != nil {
			return err
		}
	}
	w.levels[level].add(key, value)
	return nil
}

// flush writes a level's block, and links to it from the level above.
func (w *Writer) flush(level int) error {
	b := w.levels[level]
	written, err := w.write(b)
	if err == nil {
		err = w.add(level+1, b.lastKey(), written.appendTo(nil))
	}
	b.data, b.pairs = b.data[:0], b.pairs[:0]
	return err
}

func (w *Writer) write(b *blockBuilder) (written link, err error) {
	if w.object == nil {
		if w.run.Object, w.object, err = w.draft.New(w.ctx, "index"); err != nil {
			return written, err
		}
		w.out = bufio.NewWriterSize(w.object, 256<<10)
	}
	w.encoded = b.encode(w.encoded)
	written = link{w.run.Size, int64(len(w.encoded)), xxh3.Hash(w.encoded)}
	w.run.Size += written.size
	if _, err = w.out.Write(w.encoded); err == nil {
		err = w.ctx.Err()
	}
	return written, err
}

// Finish returns the run, or none if nothing was added.
func (w *Writer) Finish() ([]Run, error) {
	if w.run.Entries == 0 {
		return nil, nil
	}
	for level := 0; level < len(w.levels)-1; level++ {
		if err := w.flush(level); err != nil {
			return nil, err
		}
	}
	root, err := w.write(w.levels[len(w.levels)-1])
	if err == nil {
		err = w.out.Flush()
	}
	if err != nil {
		return nil, err
	}
	w.run.RootBytes, w.run.Checksum, w.run.Height = root.size, root.checksum, len(w.levels)
	return []Run{w.run}, w.object.Commit()
}
