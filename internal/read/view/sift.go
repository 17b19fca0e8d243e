package view

import (
	"os"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
)

// rowTest applies a filter to the rows of a scan's batches, which must have the filter's columns.
type rowTest struct {
	filter   *Filter
	byColumn []testedColumn
	picker   batch.Picker // of the last batch
	passed   []int32
}

func newRowTest(filter *Filter, scan *Scan) *rowTest {
	t := &rowTest{filter: filter, byColumn: make([]testedColumn, len(scan.unnarrowed.Layout.Columns))}
	for _, column := range filter.testedColumns() {
		node := scan.Node(column)
		t.byColumn[column] = testedColumn{node: node, keyOf: scalar.NewKeyEncoder(&node.Field.Type)}
	}
	return t
}

// passing returns the rows of a batch that pass. The slice is valid until the next call.
func (t *rowTest) passing(b *batch.Batch) []int32 {
	t.picker.Index(b)
	t.passed = t.passed[:0]
	for row := range b.Rows {
		if t.filter.holds(func(test *Filter) Outcomes { return t.byColumn[test.Column].outcomeIn(test, &t.picker, row) }) {
			t.passed = append(t.passed, int32(row))
		}
	}
	return t.passed
}

// testedColumn is a column of a scan's batches that a filter tests row by row.
type testedColumn struct {
	node  *batch.Node
	keyOf scalar.KeyEncoder
	key   []byte
}

// outcomeIn returns the outcome of one row.
func (c *testedColumn) outcomeIn(test *Filter, rows *batch.Picker, row int) Outcomes {
	if !c.node.Field.Required && rows.IsNull(c.node, row) {
		return Null
	} else if len(test.Keys) == 0 { // the column may be nested
		return Less
	}
	value, _ := rows.Scalar(c.node.First, row)
	c.key = c.keyOf(c.key[:0], value)
	outcome, _ := test.compare(c.key)
	return outcome
}

// LeavesPerTest is how many leaves a scan must read for each test of its filter before sift pays. A test of a row costs
// about as much as decoding three values. It is a variable so that narrow tables can exercise sift.
var LeavesPerTest = 24

// sift narrows the current row group of a wide scan to the rows that pass the filter. It reads only the filter's columns, so
// the other columns are decoded only for those rows.
func (c *Cursor) sift() error {
	s, file := c.scan, &c.file.selection.File
	if !s.prunes(c.file.number) {
		return nil
	}
	tested := s.Filter.testedColumns()
	if len(s.projection.stored.Leaves) < LeavesPerTest*len(tested) || slices.ContainsFunc(tested, func(column int) bool { return !s.pruner.hasBounds(file, column) }) {
		return nil
	}
	narrow := Relation{Projection: s.unnarrowed}.NewScan(s.ctx, tested)
	mapping, err := narrow.projection.mappingOf(file, c.file.File)
	if err != nil {
		return err
	}
	group := *c.kept
	group.mapping = &mapping
	reader, err := group.newReader(os.TempDir())
	if err != nil {
		return err
	}
	defer reader.scanner.Close()
	test, passed := newRowTest(&s.Filter, narrow), roaring.New()
	var indexes []uint32 // of the batch's rows
	for {
		b, err := reader.next()
		if b == nil {
			c.kept = c.file.keptGroup(indexSet{listed: passed}, group.number)
			return err
		}
		indexes = indexes[:0]
		for _, span := range reader.taken {
			for row := span.Start; row < span.End; row++ {
				indexes = append(indexes, group.start+row)
			}
		}
		for _, row := range test.passing(b) {
			passed.Add(indexes[row])
		}
	}
}
