package stage

import "lakefs-mount/internal/column/batch"

func (w *Writer) bufferOf(p *partition) *batch.Batch {
	const emptyColumnBytes = 160
	if p.buffer == nil {
		select {
		case p.buffer = <-w.spare:
		default:
			p.buffer = w.options.Table.NewBatch()
		}
		p.held = emptyColumnBytes * len(p.buffer.Columns)
		w.waiting += p.held
	}
	return p.buffer
}

func (w *Writer) account(p *partition, rows, bytes int) {
	p.rows, p.bytes, p.held, w.waiting = p.rows+rows, p.bytes+bytes, p.held+bytes, w.waiting+bytes
}

func (w *Writer) releaseBuffer(p *partition) {
	w.waiting -= p.held
	p.buffer, p.held = nil, 0
}

// recycle keeps an encoded row group's batch for the next row group. A partitioned write does not, as the large batch might
// go to a partition with few rows.
func (w *Writer) recycle(rows *batch.Batch) {
	if len(w.options.PartitionBy) > 0 {
		return
	}
	rows.Reset()
	select {
	case w.spare <- rows:
	default:
	}
}

// spillAll moves the rows in every partition's buffer to disk.
func (w *Writer) spillAll() error {
	for _, p := range w.partitions {
		if p.buffer == nil {
			continue
		}
		extent, err := w.spill.Put(p.buffer.Columns...)
		if err != nil {
			return err
		}
		p.spilled = append(p.spilled, extent)
		w.releaseBuffer(p)
	}
	return nil
}

// gather returns all the rows that wait in a partition.
func (w *Writer) gather(p *partition) (*batch.Batch, error) {
	if len(p.spilled) == 0 {
		return p.buffer, nil
	}
	all, piece := w.options.Table.NewBatch(), w.options.Table.NewBatch()
	var memory []byte
	for _, extent := range p.spilled {
		if err := w.spill.Get(extent, &memory, piece.Columns); err != nil {
			return nil, err
		}
		all.Append(piece)
	}
	if p.buffer != nil {
		all.Append(p.buffer)
	}
	all.Rows = p.rows
	return all, nil
}
