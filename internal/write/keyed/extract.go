package keyed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/parquetio"
)

// extractor turns batches into mutations. Each goroutine has its own extractor.
type extractor struct {
	*Writer
	layout   *batch.Layout // of the batches
	columns  []batch.Node  // the batches' columns that the table has
	control  []batch.Node  // the control columns
	keys     []field
	orders   []field
	required []int // columns that are "not null" in the table, but not in the batches
	nestedOp nestedOp

	// The current batch:
	picker  batch.Picker
	first   int64 // the ordinal of its first row
	absent  [][]int32
	partial []bool
	updates []bool
	actions []action
	puts    []int32
	digests []uint32

	records                 spill.Buffer
	mutation                mutation
	key, record, cell, word []byte
}

func (w *Writer) newExtractor(layout *batch.Layout) *extractor {
	stored := len(w.options.Stage.Table.Columns)
	x := &extractor{Writer: w, layout: layout, columns: layout.Columns[:stored], control: layout.Columns[stored:]}
	x.keys, x.orders = fieldsOf(layout.Node, w.options.Key), fieldsOf(layout.Node, w.options.Precombine)
	x.nestedOp = findNestedOp(layout, OpPath(w.options.OpColumn))
	for i, stored := range w.options.Stage.Table.Schema.Fields {
		if stored.Required && !x.columns[i].Field.Required {
			x.required = append(x.required, i)
		}
	}
	return x
}

func (x *extractor) fault(row int, n *batch.Node, err error) error {
	return &RowError{x.first + int64(row), n.Field.Name, err}
}

func (x *extractor) isAbsent(column, row int) bool {
	if column >= len(x.absent) {
		return false
	}
	_, found := slices.BinarySearch(x.absent[column], int32(row))
	return found
}

// controlValue returns a row's value in a control column, or nil.
func (x *extractor) controlValue(column, row int) []byte {
	if column >= len(x.control) {
		return nil
	}
	value, _ := x.picker.Scalar(x.control[column].First, row)
	return value
}

// classify decides each row's action, and lists the puts.
func (x *extractor) classify(b *batch.Batch, first int64) (err error) {
	x.picker.Index(b)
	x.first, x.absent, x.puts = first, b.Absent, x.puts[:0]
	x.actions, x.partial, x.updates = batch.Resize(x.actions, b.Rows), batch.Resize(x.partial, b.Rows), batch.Resize(x.updates, b.Rows)
	clear(x.partial)
	clear(x.updates)
	for i := 0; i < len(x.columns) && len(x.control) > 0; i++ {
		for _, row := range b.Absent[i] {
			x.partial[row] = true
		}
	}
	for row := range b.Rows {
		if x.actions[row] = put; len(x.control) > 0 {
			if x.actions[row], err = x.actionOf(row); err != nil {
				return err
			}
		}
		if err := x.checkNulls(row); err != nil {
			return err
		}
		if x.actions[row] == put {
			x.puts = append(x.puts, int32(row))
		}
	}
	return nil
}

func (x *extractor) actionOf(row int) (action, error) {
	switch x.options.Mode {
	case Delete:
		return remove, nil
	case SoftDelete:
		return blank, nil
	}
	switch change := x.controlValue(changeColumn, row); string(change) {
	case manifest.Delete:
		return remove, nil
	case manifest.Preimage:
		return before, nil
	case manifest.Postimage:
		x.updates[row] = true
	case manifest.Insert, "":
	default:
		return 0, x.fault(row, &x.control[changeColumn], fmt.Errorf("the value %.80q is not %s, %s, %s or %s; correct it",
			change, manifest.Insert, manifest.Preimage, manifest.Postimage, manifest.Delete))
	}
	meaning := opUpsert
	value, err := x.opOf(row)
	if err == nil && x.options.OpColumn != "" {
		meaning, err = x.meaningOf(value)
	}
	switch x.updates[row] = x.updates[row] || meaning == opUpdate; {
	case err != nil:
		return 0, x.fault(row, &x.control[opColumn], err)
	case meaning == opDelete:
		return remove, nil
	case meaning == opBefore:
		return before, nil
	case meaning == opSkip:
		return ignore, nil
	case x.partial[row]:
		return patch, nil
	}
	return put, nil
}

var (
	errNullKey   = errors.New("the value is null, but the column is part of the key; fill it in, or remove the row")
	errAbsentKey = errors.New("the input lacks this column, which is part of the key; add it")
)

func (x *extractor) checkNulls(row int) error {
	if x.actions[row] == ignore {
		return nil
	}
	for _, key := range x.keys {
		if _, hasValue := x.picker.Scalar(key.leaf, row); hasValue {
			continue
		}
		if x.isAbsent(key.column, row) {
			return x.fault(row, &x.columns[key.column], errAbsentKey)
		}
		return x.fault(row, &x.columns[key.column], errNullKey)
	}
	if x.actions[row] > patch {
		return nil
	}
	for _, i := range x.required {
		if x.picker.IsNull(&x.columns[i], row) && !x.isAbsent(i, row) {
			return x.fault(row, &x.columns[i], convert.ErrNull)
		}
	}
	return nil
}

// emit records the mutations of the classified batch, given the digest of each row and the staged position of each put.
func (x *extractor) emit(digests []uint32, refOf func(put int) stage.RowRef) error {
	m, puts := &x.mutation, 0
	for row, action := range x.actions {
		m.action, m.ordinal, m.cells = action, x.first+int64(row), m.cells[:0]
		m.explicit, m.isUpdate = x.options.Mode == Upsert && len(x.controlValue(changeColumn, row)) > 0, x.updates[row]
		switch action {
		case ignore:
			continue
		case put:
			m.ref, m.digest, puts = refOf(puts), digests[row], puts+1
		case patch, blank:
			for column := range x.columns {
				m.cells = batch.AppendSized(m.cells, x.cellOf(column, row))
			}
		}
		if err := x.add(row); err != nil {
			return err
		}
	}
	return nil
}

// lacks reports whether a row's null in a column means "keep the stored value". For a delete, it always does.
func (x *extractor) lacks(column, row int) bool {
	return x.actions[row] > patch || x.actions[row] == patch && x.isAbsent(column, row)
}

func (x *extractor) cellOf(column, row int) []byte {
	n := &x.columns[column]
	switch {
	case x.actions[row] == blank && !slices.Contains(x.options.Precombine, column):
		return x.blanks[column]
	case x.picker.IsNull(n, row) && x.lacks(column, row):
		return nil
	}
	x.cell = x.picker.AppendCell(x.cell[:0], n, row)
	return x.cell
}

// encode appends a row's key or precombine values, and fails if they are too long for the index.
func (x *extractor) encode(dst []byte, fields []field, row int, what string) ([]byte, error) {
	for _, f := range fields {
		switch value, hasValue := x.picker.Scalar(f.leaf, row); {
		case hasValue:
			dst = f.encode(dst, value)
		case x.lacks(f.column, row):
			dst = append(dst, scalar.KeyAbsent)
		default:
			dst = append(dst, scalar.KeyNull)
		}
		if len(dst) > keyindex.MaxBytes {
			return dst, x.fault(row, &x.columns[f.column], fmt.Errorf("the %s takes more than the limit of %d bytes; use a digest of it", what, keyindex.MaxBytes))
		}
	}
	return dst, nil
}

func (x *extractor) add(row int) (err error) {
	m := &x.mutation
	if x.key, err = x.encode(x.key[:0], x.keys, row, "key"); err != nil {
		return err
	}
	if m.order, err = x.encode(m.order[:0], x.orders, row, "precombine value"); err != nil {
		return err
	}
	var version []byte
	if m.explicit {
		version = x.controlValue(versionColumn, row)
	}
	x.key, x.record = m.appendSequence(x.key, version), m.appendTo(x.record[:0])
	if x.records.Add(x.key, x.record); x.mutations.IsFull(&x.records) {
		return x.mutations.AddBuffer(&x.records)
	}
	return nil
}

// addGroup records the mutations of a row group of complete rows, given the ordinal and staged position of its first row.
func (x *extractor) addGroup(g *parquetio.RowGroup, ordinal int64, next stage.RowRef) (err error) {
	if x.digests, err = digestGroup(x.digests, x.layout, g); err != nil {
		return err
	}
	var leaves []int
	for _, f := range slices.Concat(x.keys, x.orders) {
		leaves = append(leaves, f.leaf)
	}
	slices.Sort(leaves)
	rows, err := g.NewScanner(x.options.Stage.ScratchDir, slices.Compact(leaves), nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	for digests := x.digests; ; {
		b, err := rows.Next()
		if b == nil {
			return cmp.Or(err, x.mutations.AddBuffer(&x.records))
		}
		if err = x.classify(b, ordinal); err == nil {
			err = x.emit(digests, func(put int) stage.RowRef { return stage.RowRef{Partition: next.Partition, Row: next.Row + int64(put)} })
		}
		if err != nil {
			return err
		}
		ordinal, next.Row, digests = ordinal+int64(b.Rows), next.Row+int64(b.Rows), digests[b.Rows:]
	}
}
