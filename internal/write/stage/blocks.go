package stage

import "io"

// blockBytes is the largest folio of Linux's page cache. A file that is written in
// whole, aligned blocks is cached in such folios, and reads about 15% faster.
const blockBytes = 2 << 20

// blockWriter gathers writes into aligned blocks, for one file at a time.
type blockWriter struct {
	out     io.Writer
	offset  int64 // of pending in the file
	pending []byte
}

// moveTo directs later writes to a file that already has size bytes.
func (w *blockWriter) moveTo(out io.Writer, size int64) (err error) {
	if w.out != out {
		err = w.flush()
		w.out, w.offset = out, size
	}
	return err
}

func (w *blockWriter) Write(data []byte) (written int, err error) {
	for err == nil && written < len(data) {
		rest := data[written:]
		room := int(blockBytes-w.offset%blockBytes) - len(w.pending)
		n := min(room, len(rest))
		if n == blockBytes {
			err = w.write(rest[:n])
		} else if w.pending = append(w.pending, rest[:n]...); n == room {
			err = w.flush()
		}
		written += n
	}
	return written, err
}

func (w *blockWriter) flush() error {
	block := w.pending
	w.pending = w.pending[:0]
	return w.write(block)
}

func (w *blockWriter) write(block []byte) error {
	if len(block) == 0 {
		return nil
	}
	w.offset += int64(len(block))
	_, err := w.out.Write(block)
	return err
}
