package stage

import "sort"

// RowRef identifies a staged row before its file is known. Locate resolves it.
type RowRef struct {
	Partition int
	Row       int64 // the row's number within the partition
}

// fileStart is the number, within its partition, of a file's first row.
type fileStart struct {
	file int
	row  int64
}

// reserve numbers some new rows, and returns the reference of the first.
func (p *partition) reserve(rows int64) RowRef {
	p.added += rows
	return RowRef{p.number, p.added - rows}
}

// Refs returns a reference for each row of the last Add. The slice is valid until the next Add.
func (w *Writer) Refs() []RowRef { return w.refs }

// NextRef returns the reference that the first row of an AddGroup to a partition would get.
func (w *Writer) NextRef(values [][]byte) (RowRef, error) {
	p, err := w.partitionWith(values)
	if err != nil {
		return RowRef{}, err
	}
	return p.reserve(0), nil
}

// Locate returns the index of a row's file among the files from Finish, and the row's position in that file.
func (w *Writer) Locate(ref RowRef) (file int, row uint32) {
	starts := w.partitions[ref.Partition].starts
	start := starts[0]
	if len(starts) > 1 {
		start = starts[sort.Search(len(starts), func(i int) bool { return starts[i].row > ref.Row })-1]
	}
	return start.file, uint32(ref.Row - start.row)
}
