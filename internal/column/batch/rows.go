package batch

import (
	"bytes"
	"encoding/binary"
)

// A row is the cells of its columns in order. It may skip columns, so that a sparse row costs only the cells that it has: a mark
// and a count stand for a run of columns, and the row ends after its last cell. A skipped column is null. In a patch, which has the
// same form, a skipped column keeps its value.

// RowFormat reads and writes the rows of some columns. It is read-only, so goroutines may share it.
type RowFormat struct {
	columns []Node
	shapes  []shape // by column; far smaller than a Node, so that a wide row's shapes stay in the processor's cache
	leaves  *Batch  // has no rows, and describes the leaves of nested columns
}

type shape struct {
	leaf, width int32
	isFlat      bool
	nullDepth   uint8 // of the first leaf; 0 if the column is "not null"
	mark        byte  // a byte that no cell of the column starts with
}

// NewRowFormat returns the format of some columns of batches such as b.
func NewRowFormat(b *Batch, columns []Node) *RowFormat {
	f := &RowFormat{columns: columns, shapes: make([]shape, len(columns)), leaves: &Batch{Columns: make([]Column, len(b.Columns))}}
	for i := range b.Columns {
		c := &b.Columns[i]
		f.leaves.Columns[i] = Column{MaxDef: c.MaxDef, Repeated: c.Repeated, Width: c.Width}
	}
	for i := range columns {
		n, s := &columns[i], &f.shapes[i]
		first := &b.Columns[n.First]
		s.leaf, s.width, s.isFlat = int32(n.First), int32(first.Width), len(n.Children) == 0
		if !n.Field.Required {
			s.nullDepth = first.MaxDef
		}
		if !first.Repeated { // its cells start with a depth, and the others with a count from 1
			s.mark = 0xff
		}
	}
	return f
}

// Skip appends to a row whose next column is from what makes its next column to.
func (f *RowFormat) Skip(row []byte, from, to int) []byte {
	if from == to {
		return row
	}
	return binary.AppendUvarint(append(row, f.shapes[from].mark), uint64(to-from))
}

// seek passes over the skipped columns at the start of cells, whose next column is given. At the end of the row, it returns the
// number of columns.
func (f *RowFormat) seek(cells []byte, column int) (_ []byte, next int) {
	if len(cells) == 0 {
		return nil, len(f.shapes)
	} else if cells[0] != f.shapes[column].mark {
		return cells, column
	}
	count, rest := CutNumber(cells[1:])
	return rest, column + int(count)
}

// cellSize returns the size of the first cell, which must belong to the column.
func (f *RowFormat) cellSize(cells []byte, column int) int {
	switch s := &f.shapes[column]; {
	case !s.isFlat:
		return len(cells) - len(f.leaves.readCell(cells, &f.columns[column], false))
	case cells[0] > 0:
		return 1
	case s.width > 0:
		return 1 + int(s.width)
	}
	_, rest := CutSized(cells[1:])
	return len(cells) - len(rest)
}

func (f *RowFormat) isNull(cell []byte, column int) bool {
	s := &f.shapes[column]
	if s.mark == 0 {
		_, cell = CutSized(cell) // the repetition levels
	}
	return s.nullDepth > 0 && cell[0] == s.nullDepth
}

// Patch appends the row that results from a patch. If the old row skips its nulls then so does the new one, so the two are equal
// exactly when their values are.
func (f *RowFormat) Patch(dst, row, patch []byte) []byte { return f.overlay(dst, row, patch, false) }

// JoinPatches appends the patch that does what two patches do, one after the other.
func (f *RowFormat) JoinPatches(dst, first, second []byte) []byte {
	return f.overlay(dst, first, second, true)
}

func (f *RowFormat) overlay(dst, under, over []byte, keepsNulls bool) []byte {
	next := 0 // the next column of dst
	under, old := f.seek(under, 0)
	for over, column := f.seek(over, 0); ; {
		if old < column { // the cells before this column are copied together
			dst = f.Skip(dst, next, old)
			start, size := under, 0
			for ; old < column; under, old = f.seek(start[size:], next) {
				size, next = len(start)-len(under)+f.cellSize(under, old), old+1
			}
			dst = append(dst, start[:size]...)
		}
		if column == len(f.shapes) {
			return dst
		} else if old == column {
			under, old = f.seek(under[f.cellSize(under, old):], old+1)
		}
		size := f.cellSize(over, column)
		if keepsNulls || !f.isNull(over, column) {
			dst, next = append(f.Skip(dst, next, column), over[:size]...), column+1
		}
		over, column = f.seek(over[size:], column+1)
	}
}

// FirstSkipped returns the first of some ascending columns that a row skips, or -1.
func (f *RowFormat) FirstSkipped(row []byte, columns []int) int {
	row, at := f.seek(row, 0)
	for _, column := range columns {
		for at < column {
			row, at = f.seek(row[f.cellSize(row, at):], at+1)
		}
		if at > column {
			return column
		}
	}
	return -1
}

// Split returns a row's cell for each column, or nil where the row skips it. It reuses the memory of cells.
func (f *RowFormat) Split(cells [][]byte, row []byte) [][]byte {
	cells = Resize(cells, len(f.shapes))
	clear(cells)
	for row, column := f.seek(row, 0); column < len(cells); row, column = f.seek(row[len(cells[column]):], column+1) {
		cells[column] = row[:f.cellSize(row, column)]
	}
	return cells
}

// Join appends the row that Split would turn into some cells.
func (f *RowFormat) Join(dst []byte, cells [][]byte) []byte {
	next := 0
	for column, cell := range cells {
		if cell != nil {
			dst, next = append(f.Skip(dst, next, column), cell...), column+1
		}
	}
	return dst
}

// Transposer turns batches into rows. It goes column by column, which keeps a wide batch in the processor's cache and passes over
// runs of nulls at once. The rows that it returns are valid until its next call.
type Transposer struct {
	*RowFormat
	picker Picker
	rows   [][]byte
	next   []int32 // by row, its next column
	memory []byte
}

// Rows returns the rows of a batch, which skip their nulls.
func (t *Transposer) Rows(b *Batch) [][]byte {
	t.start(b)
	for column := range t.shapes {
		s := &t.shapes[column]
		switch def, value := b.Columns[s.leaf].Def, 0; {
		case s.nullDepth == 0:
			t.add(column, 0, b.Rows, 0)
		case s.isFlat:
			for from, to := indexFrom(def, 0, 1), 0; from < len(def); from = indexFrom(def, to, 1) {
				to = indexFrom(def, from, 0)
				value = t.add(column, from, to, value)
			}
		default:
			for row := range b.Rows {
				if !t.picker.IsNull(&t.columns[column], row) {
					t.add(column, row, row+1, 0)
				}
			}
		}
	}
	return t.rows
}

// Patches returns the rows of a batch as patches, which skip what is Absent.
func (t *Transposer) Patches(b *Batch) [][]byte {
	t.start(b)
	for column := range t.shapes {
		from, value := 0, 0
		for _, absent := range b.Absent[column] {
			from, value = int(absent.End), t.add(column, from, int(absent.Start), value)
		}
		t.add(column, from, b.Rows, value)
	}
	return t.rows
}

// indexFrom returns the index of the next occurrence of a level, or len(levels).
func indexFrom(levels []uint8, from int, level uint8) int {
	if i := bytes.IndexByte(levels[from:], level); i >= 0 {
		return from + i
	}
	return len(levels)
}

// start gives each row a little more than the average room. A larger row moves to memory of its own.
func (t *Transposer) start(b *Batch) {
	t.picker.Index(b)
	room := b.Bytes()/max(b.Rows, 1)*9/8 + 16
	clear(t.rows)
	t.memory, t.rows, t.next = Resize(t.memory, room*b.Rows), Resize(t.rows, b.Rows), Resize(t.next, b.Rows)
	clear(t.next)
	for row := range t.rows {
		t.rows[row] = t.memory[row*room : row*room : (row+1)*room]
	}
}

// add appends a column's cell to a range of rows. If the column is flat, it takes and returns the index of its next value.
func (t *Transposer) add(column, from, to, value int) int {
	s := t.shapes[column]
	c := &t.picker.source.Columns[s.leaf]
	for row := from; row < to; row++ {
		cells := t.Skip(t.rows[row], int(t.next[row]), column)
		switch {
		case !s.isFlat:
			cells = t.picker.AppendCell(cells, &t.columns[column], row)
		case c.Def[row] < c.MaxDef:
			cells = append(cells, 1)
		case s.width == 0:
			cells, value = AppendSized(append(cells, 0), c.Value(value)), value+1
		case s.width == 8 && !c.IsFloat:
			cells, value = binary.LittleEndian.AppendUint64(append(cells, 0), binary.LittleEndian.Uint64(c.Data[8*value:])), value+1
		default:
			cells, value = append(append(cells, 0), c.Comparable(value)...), value+1
		}
		t.rows[row], t.next[row] = cells, int32(column+1)
	}
	return value
}

// Assembler gathers rows into batches, and passes on each batch once it has MaxRows or MaxBytes. It ends with Flush.
type Assembler struct {
	Batch             *Batch // the rows that wait; a column gets its skipped nulls with its next value, or at Flush
	Columns           []Node // of the rows; the caller must append to the batch's other columns
	MaxRows, MaxBytes int
	Emit              func(*Batch) error // the batch is valid during the call

	format *RowFormat
	filled []int32 // by column, the rows that it has
	bytes  int
}

// Add adds a row.
func (a *Assembler) Add(row []byte) error {
	if a.format == nil {
		a.format, a.filled = NewRowFormat(a.Batch, a.Columns), make([]int32, len(a.Columns))
	}
	a.bytes += len(row) + len(a.Columns) // less one for each cell, as a skipped null takes a byte in the batch
	for row, column := a.format.seek(row, 0); column < len(a.Columns); row, column = a.format.seek(row, column+1) {
		a.fillNulls(column)
		a.filled[column], a.bytes = a.filled[column]+1, a.bytes-1
		s := &a.format.shapes[column]
		switch c := &a.Batch.Columns[s.leaf]; {
		case !s.isFlat || row[0] > 0 || s.width == 0:
			row = a.Batch.readCell(row, &a.Columns[column], true)
		case s.width == 8:
			c.Def, c.Data, row = append(c.Def, c.MaxDef), binary.LittleEndian.AppendUint64(c.Data, binary.LittleEndian.Uint64(row[1:])), row[9:]
		default:
			c.Def, c.Data, row = append(c.Def, c.MaxDef), append(c.Data, row[1:1+s.width]...), row[1+s.width:]
		}
	}
	if a.Batch.Rows++; a.Batch.Rows < a.MaxRows && a.bytes < a.MaxBytes {
		return nil
	}
	return a.Flush()
}

func (a *Assembler) fillNulls(column int) {
	if missing := a.Batch.Rows - int(a.filled[column]); missing > 0 {
		a.Batch.AppendNulls(&a.Columns[column], missing)
		a.filled[column] = int32(a.Batch.Rows)
	}
}

// Flush passes on the rows that wait, if there are any.
func (a *Assembler) Flush() error {
	if a.Batch.Rows == 0 {
		return nil
	}
	for column := range a.filled {
		a.fillNulls(column)
	}
	defer a.Batch.Reset()
	clear(a.filled)
	a.bytes = 0
	return a.Emit(a.Batch)
}
