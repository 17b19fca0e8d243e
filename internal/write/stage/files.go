package stage

import (
	"context"
	"io"
	"sync"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// fileSet is the files of one write. Only noteNulls is safe to call concurrently with the other methods.
type fileSet struct {
	ctx     context.Context
	options Options
	files   []*file
	blocks  blockWriter

	mutex       sync.Mutex
	schema      schema.Schema
	fingerprint uint64 // of schema; 0 until it is needed
}

type file struct {
	manifest.File
	object  storage.Writer
	parquet *parquetio.Writer
}

// noteNulls masks the integer columns that have nulls, so that pandas does not read them as floats.
func (s *fileSet) noteNulls(hasNulls func(leaf int) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for i := range s.schema.Fields {
		if f := &s.schema.Fields[i]; !f.Masked && f.Type.Kind.IsInteger() && hasNulls(s.options.Table.Columns[i].First) {
			f.Masked, s.fingerprint = true, 0
		}
	}
}

// add writes the chunks of a row group from a leaf on. The parts of a row group come in order.
func (s *fileSet) add(p *partition, rows int64, first int, chunks []*parquetio.Chunk) error {
	defer parquetio.Recycle(chunks)
	s.noteNulls(func(leaf int) bool { return first <= leaf && leaf < first+len(chunks) && chunks[leaf-first].HasNulls() })
	if first > 0 {
		return p.file.parquet.WriteChunks(chunks)
	}
	if f := p.file; f != nil && (f.parquet.Size() >= s.options.Sizes.FileBytes || !f.parquet.Accepts(chunks)) {
		if err := s.end(p); err != nil {
			return err
		}
	}
	if p.file == nil {
		if err := s.start(p); err != nil {
			return err
		}
	}
	p.file.Rows, p.written = p.file.Rows+rows, p.written+rows
	if err := s.blocks.moveTo(p.file.object, p.file.parquet.Size()); err != nil {
		return err
	}
	return p.file.parquet.WriteRowGroup(rows, chunks)
}

func (s *fileSet) start(p *partition) (err error) {
	f := &file{parquet: parquetio.NewWriter(&s.blocks)}
	if f.Object, f.object, err = s.options.Pending.New(s.ctx, "parquet"); err == nil {
		p.file, p.starts = f, append(p.starts, fileStart{len(s.files), p.written})
		f.Partition, s.files = p.values, append(s.files, f)
	}
	return err
}

func (s *fileSet) end(p *partition) error {
	f := p.file
	if f == nil {
		return nil
	}
	if err := s.writeFooter(f); err != nil {
		return err
	}
	p.file, f.parquet = nil, nil
	return f.object.Commit()
}

func (s *fileSet) writeFooter(f *file) (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.fingerprint == 0 {
		if s.fingerprint, err = parquetio.SchemaFingerprint(s.schema); err != nil {
			return err
		}
	}
	if err := s.blocks.moveTo(f.object, f.parquet.Size()); err != nil {
		return err
	}
	if err := f.Finish(f.parquet, s.schema, s.fingerprint); err != nil {
		return err
	}
	return s.blocks.flush()
}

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
