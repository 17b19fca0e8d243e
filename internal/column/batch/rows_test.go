package batch_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// A row of the model has a cell for each column, or nil where it has a null.
type modelRow [][]byte

const rowsSchema = "a int64, b string, c list<int32>, d struct<x string, y list<bool>>, e float64, f list<string> not null, g int32 not null, h bool"

// randomCell returns a cell of a column that is not null. Some lists have 255 entries, whose count starts with a mark of other columns.
func randomCell(random *rand.Rand, layout *batch.Layout, n *batch.Node) []byte {
	b := layout.NewBatch()
	for leaf := n.First; leaf < n.End; leaf++ {
		c, entries := &b.Columns[leaf], 1
		if c.Repeated {
			entries = []int{0, 1, 3, 255}[random.IntN(4)]
		}
		if entries == 0 {
			c.AppendEntry(0, c.MaxDef-2)
		}
		for entry := range entries {
			c.AppendEntry(uint8(min(entry, 1)), c.MaxDef)
			c.AppendValue(bytes.Repeat([]byte{byte(random.IntN(2))}, cmp.Or(c.Width, random.IntN(300)/entries)))
		}
	}
	var picker batch.Picker
	picker.Index(b)
	return picker.AppendCell(nil, n, 0)
}

// batchOf returns a batch of rows. A cell that is empty but not nil is absent.
func batchOf(layout *batch.Layout, rows []modelRow) *batch.Batch {
	b := layout.NewBatch()
	b.Absent = make([][]batch.Span, len(layout.Columns))
	for row, cells := range rows {
		var joined []byte
		for column, cell := range cells {
			if cell != nil && len(cell) == 0 {
				b.MarkAbsent(column, row, row+1)
			}
			if joined = append(joined, cell...); len(cell) == 0 {
				joined = layout.AppendNullCell(joined, layout.Node(column))
			}
		}
		b.AddRow(joined, layout.Columns)
	}
	return b
}

func TestSparseRowsAndPatchesAgreeWithAModel(t *testing.T) {
	parsed, err := schema.Parse(rowsSchema)
	if err != nil {
		t.Fatal(err)
	}
	layout := batch.NewLayout(parsed)
	format := batch.NewRowFormat(layout.NewBatch(), layout.Columns)
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := func(isPatch bool) (rows []modelRow) {
			for range 40 {
				row := make(modelRow, len(layout.Columns))
				for column := range row {
					switch n := layout.Node(column); {
					case n.Field.Required || random.IntN(5) < int(seed%5):
						row[column] = randomCell(random, layout, n)
					case isPatch && random.IntN(3) > 0:
						row[column] = []byte{}
					}
				}
				rows = append(rows, row)
			}
			return rows
		}
		stored, first, second := draw(false), draw(true), draw(true)
		var want []modelRow
		for i := range stored {
			want = append(want, slices.Clone(stored[i]))
			for _, patch := range []modelRow{first[i], second[i]} {
				for column, cell := range patch {
					if cell == nil || len(cell) > 0 {
						want[i][column] = cell
					}
				}
			}
		}
		transposer := func() *batch.Transposer { return &batch.Transposer{RowFormat: format} }
		rows, wanted := transposer().Rows(batchOf(layout, stored)), transposer().Rows(batchOf(layout, want))
		firsts, seconds := transposer().Patches(batchOf(layout, first)), transposer().Patches(batchOf(layout, second))

		got := layout.NewBatch()
		out := batch.Assembler{Batch: layout.NewBatch(), Columns: layout.Columns, MaxRows: 7, MaxBytes: 1 << 20}
		out.Emit = func(b *batch.Batch) error { got.Append(b); return nil }
		for i := range rows {
			patched := format.Patch(nil, rows[i], format.JoinPatches(nil, firsts[i], seconds[i]))
			if !bytes.Equal(patched, wanted[i]) {
				t.Fatalf("seed %d, row %d: the patched row is %x, want %x", seed, i, patched, wanted[i])
			}
			if cells := format.Split(nil, patched); !bytes.Equal(format.Join(nil, cells), patched) || !bytes.Equal(format.Join(nil, want[i]), patched) {
				t.Fatalf("seed %d, row %d: the cells are %x, want %x", seed, i, cells, want[i])
			}
			absent := slices.IndexFunc(first[i], func(cell []byte) bool { return cell != nil && len(cell) == 0 })
			if skipped := format.FirstSkipped(firsts[i], []int{0, 1, 2, 3, 4, 5, 6, 7}); skipped != absent {
				t.Fatalf("seed %d, row %d: the first skipped column is %d, want %d", seed, i, skipped, absent)
			}
			_ = out.Add(patched) // Emit cannot fail
		}
		_ = out.Flush()
		if wantBatch := batchOf(layout, want); !reflect.DeepEqual(got.Columns, wantBatch.Columns) {
			t.Fatalf("seed %d: the assembled batch differs", seed)
		}
	}
}

func TestASparseRowTakesOnlyItsCells(t *testing.T) {
	var wide schema.Schema
	for i := range 3000 {
		wide.Fields = append(wide.Fields, schema.Field{Name: fmt.Sprint("c", i), Type: schema.Type{Kind: schema.Int32}})
	}
	layout, row := batch.NewLayout(wide), make(modelRow, 3000)
	row[1000] = []byte{0, 1, 2, 3, 4}
	b := batchOf(layout, []modelRow{row})
	transposer := batch.Transposer{RowFormat: batch.NewRowFormat(b, layout.Columns)}
	if got := transposer.Rows(b)[0]; len(got) != 3+5 {
		t.Errorf("the row is %x", got)
	}
}
