package textio

import (
	"runtime"
	"slices"

	"lakefs-mount/internal/column/batch"
)

// pieceBytes is a variable so that tests can end a piece anywhere.
var pieceBytes = 256 << 10

// piece is a copy of consecutive rows, which a goroutine of its own formats.
type piece struct {
	formatter
	batch  *batch.Batch
	weight int // about the size of the rows, and of their text
	done   chan struct{}
}

func (p *piece) run() {
	// What changes with each value is allocated here, so that it shares no cache line with the other pieces.
	f, rows := p.formatter, p.cursorsOf(p.batch)
	if !f.format.IsJSON() {
		f.findOrdinaryLeaves(p.batch)
	}
	for range p.batch.Rows {
		f.addRow(rows)
	}
	p.formatter = f
	p.done <- struct{}{}
}

// pieceQueue formats rows on all cores, and delivers their text in order on the calling goroutine. It needs no Close,
// since a goroutine ends with its piece.
type pieceQueue struct {
	style     *style
	deliver   func(*formatter) error
	rows      int64 // the number of the last row that was added
	rowWeight int   // what a row's text has besides its values

	open    *piece // takes the next rows, or is nil
	running []*piece
	weight  int // of the running pieces
	idle    []*piece
}

func newPieceQueue(s *style, rowsBefore int64, deliver func(*formatter) error) *pieceQueue {
	q := &pieceQueue{style: s, deliver: deliver, rows: rowsBefore}
	for i := 0; i < len(s.layout.Leaves) && s.format.IsJSON(); i++ {
		q.rowWeight += len(s.layout.Leaves[i].Field.Name) + len(`,"":null`)
	}
	return q
}

// add copies the rows of a batch. It splits a large batch, as one with values from a dictionary may be.
func (q *pieceQueue) add(b *batch.Batch) error {
	weight := b.Bytes() + b.Rows*q.rowWeight
	if parts := min(weight/pieceBytes, b.Rows); parts > 1 {
		for ; parts > 0; parts-- {
			var head *batch.Batch
			head, b = cutBatch(b, b.Rows/parts)
			if err := q.add(head); err != nil {
				return err
			}
		}
		return nil
	}
	if q.open == nil {
		q.open = q.newPiece()
	}
	q.open.batch.Append(b)
	if q.rows, q.open.weight = q.rows+int64(b.Rows), q.open.weight+weight; q.open.weight < pieceBytes/2 {
		return nil
	}
	const maxCores, piecesPerCore = 16, 6
	return q.start(piecesPerCore * min(runtime.GOMAXPROCS(0), maxCores) * pieceBytes)
}

func (q *pieceQueue) newPiece() (p *piece) {
	if last := len(q.idle) - 1; last >= 0 {
		p, q.idle = q.idle[last], q.idle[:last]
		p.batch.Reset()
	} else {
		p = &piece{formatter: formatter{style: q.style}, batch: q.style.layout.NewBatch(), done: make(chan struct{}, 1)}
	}
	p.rows, p.weight = q.rows, 0
	return p
}

// start begins to format the open piece, and then delivers the oldest pieces until the others weigh no more than budget.
func (q *pieceQueue) start(budget int) error {
	if p := q.open; p != nil {
		q.open, q.running, q.weight = nil, append(q.running, p), q.weight+p.weight
		go p.run()
	}
	for q.weight > budget {
		p := q.running[0]
		<-p.done
		q.running, q.weight = slices.Delete(q.running, 0, 1), q.weight-p.weight
		if err := q.deliver(&p.formatter); err != nil {
			return err
		}
		if p.weight < 4*pieceBytes { // the memory of a very long row is not kept
			q.idle = append(q.idle, p)
		}
	}
	return nil
}

// finish delivers all the rows.
func (q *pieceQueue) finish() error { return q.start(0) }

// cutBatch splits a batch after some rows. Both halves share its memory.
func cutBatch(b *batch.Batch, rows int) (head, tail *batch.Batch) {
	head = &batch.Batch{Rows: rows, Columns: make([]batch.Column, len(b.Columns))}
	tail = &batch.Batch{Rows: b.Rows - rows, Columns: make([]batch.Column, len(b.Columns))}
	for i := range b.Columns {
		head.Columns[i], tail.Columns[i] = b.Columns[i].Cut(rows)
	}
	return head, tail
}
