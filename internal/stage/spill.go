package stage

import (
	"bufio"
	"encoding/binary"
	"fmt"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/storage"
)

// extent is a batch in the spill file.
type extent struct {
	offset     int64
	size, rows int32
}

// spillAll moves the rows in every partition's buffer to the spill file.
func (w *Writer) spillAll() (err error) {
	if w.spill == nil {
		if w.spill, err = storage.Scratch(w.options.ScratchDir); err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(w.spill, 1<<20)
	var packed []byte
	for _, p := range w.partitions {
		if p.buffer == nil {
			continue
		}
		packed = pack(packed[:0], p.buffer)
		if _, err := out.Write(packed); err != nil {
			return err
		}
		p.spilled = append(p.spilled, extent{w.spillSize, int32(len(packed)), int32(p.buffer.Rows)})
		w.spillSize += int64(len(packed))
		w.releaseBuffer(p)
	}
	return out.Flush()
}

// gather returns all the rows that wait in a partition.
func (w *Writer) gather(p *partition) (*batch.Batch, error) {
	if len(p.spilled) == 0 {
		return p.buffer, nil
	}
	all, piece := w.options.Table.NewBatch(), w.options.Table.NewBatch()
	var packed []byte
	for _, e := range p.spilled {
		packed = batch.Resize(packed, int(e.size))
		if _, err := w.spill.ReadAt(packed, e.offset); err != nil {
			return nil, fmt.Errorf("reading rows back from a temporary file: %w", err)
		}
		unpack(piece, packed, int(e.rows))
		all.Append(piece)
	}
	if p.buffer != nil {
		all.Append(p.buffer)
	}
	return all, nil
}

// pack appends a batch whose columns were built by appending, so that their values lie back to back.
func pack(dst []byte, b *batch.Batch) []byte {
	for i := range b.Columns {
		c := &b.Columns[i]
		for _, part := range [][]byte{c.Def, c.Rep, c.Data} {
			dst = append(binary.AppendUvarint(dst, uint64(len(part))), part...)
		}
		dst = binary.AppendUvarint(dst, uint64(len(c.Spans)))
		for _, s := range c.Spans {
			dst = binary.AppendUvarint(dst, uint64(s.End-s.Start))
		}
	}
	return dst
}

// unpack points b at the batch in src.
func unpack(b *batch.Batch, src []byte, rows int) {
	number := func() uint32 {
		n, size := binary.Uvarint(src)
		src = src[size:]
		return uint32(n)
	}
	b.Rows = rows
	for i := range b.Columns {
		c := &b.Columns[i]
		for _, part := range []*[]byte{&c.Def, &c.Rep, &c.Data} {
			size := number()
			*part, src = src[:size], src[size:]
		}
		c.Spans = batch.Resize(c.Spans, int(number()))
		var end uint32
		for s := range c.Spans {
			start := end
			end += number()
			c.Spans[s] = batch.Span{Start: start, End: end}
		}
	}
}
