package stage

import "sort"

// RowRef is where a row has gone, before it is known which file that is.
type RowRef struct {
	Partition int
	Row       int64 // among those of the partition
}

// fileStart says with which of a partition's rows a file starts.
type fileStart struct {
	file int
	row  int64
}

// place returns the place of the first of some new rows.
func (p *partition) place(rows int64) RowRef {
	p.added += rows
	return RowRef{p.number, p.added - rows}
}

// Refs returns the place of each row of the last Add. It is valid until the next.
func (w *Writer) Refs() []RowRef { return w.places }

// NextRef returns the place that the first row of AddGroup would get.
func (w *Writer) NextRef(values [][]byte) (RowRef, error) {
	p, err := w.partitionWith(values)
	if err != nil {
		return RowRef{}, err
	}
	return p.place(0), nil
}

// Locate returns which of the files from Finish holds a row, and its position there.
func (w *Writer) Locate(place RowRef) (file int, row uint32) {
	starts := w.partitions[place.Partition].starts
	start := starts[0]
	if len(starts) > 1 {
		start = starts[sort.Search(len(starts), func(i int) bool { return starts[i].row > place.Row })-1]
	}
	return start.file, uint32(place.Row - start.row)
}
