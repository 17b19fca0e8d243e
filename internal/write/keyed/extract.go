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
	batch   *batch.Batch
	lacking []int32 // by row, how many of the table's columns are absent
	updates []bool
	actions []action
	puts    []int32
	digests []uint32

	transposer               batch.Transposer
	records                  spill.Buffer
	mutation                 mutation
	key, record, blank, word []byte
}

func (w *Writer) newExtractor(layout *batch.Layout) *extractor {
	stored := len(w.options.Stage.Table.Columns)
	x := &extractor{Writer: w, layout: layout, columns: layout.Columns[:stored], control: layout.Columns[stored:]}
	x.keys, x.orders = fieldsOf(layout.Node, w.options.Key), fieldsOf(layout.Node, w.options.Precombine)
	x.transposer.RowFormat = w.format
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

func (x *extractor) isAbsent(column, row int) bool { return x.batch.IsAbsent(column, row) }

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
	x.first, x.batch, x.puts = first, b, x.puts[:0]
	x.actions, x.updates = batch.Resize(x.actions, b.Rows), batch.Resize(x.updates, b.Rows)
	clear(x.updates)
	if len(x.control) > 0 {
		x.countAbsent()
	}
	hasNullKey := slices.ContainsFunc(x.keys, func(f field) bool { return b.Columns[f.leaf].Values() < b.Rows })
	for row := range b.Rows {
		if x.actions[row] = put; len(x.control) > 0 {
			if x.actions[row], err = x.actionOf(row); err != nil {
				return err
			}
		}
		if hasNullKey || len(x.required) > 0 {
			if err := x.checkNulls(row); err != nil {
				return err
			}
		}
		if x.actions[row] == put {
			x.puts = append(x.puts, int32(row))
		}
	}
	return nil
}

// countAbsent fills lacking. It notes where each range of absent rows starts and ends, and then sums those changes up.
func (x *extractor) countAbsent() {
	x.lacking = batch.Resize(x.lacking, x.batch.Rows+1)
	clear(x.lacking)
	for _, spans := range x.batch.Absent[:len(x.columns)] {
		for _, span := range spans {
			x.lacking[span.Start]++
			x.lacking[span.End]--
		}
	}
	for row := range x.batch.Rows {
		x.lacking[row+1] += x.lacking[row]
	}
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
	case x.lacking[row] > 0:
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
	var patches [][]byte
	if slices.Contains(x.actions, patch) {
		patches = x.transposer.Patches(x.batch)
	}
	for row, action := range x.actions {
		m.action, m.ordinal, m.cells = action, x.first+int64(row), nil
		m.explicit, m.isUpdate = x.options.Mode == Upsert && len(x.controlValue(changeColumn, row)) > 0, x.updates[row]
		switch action {
		case ignore:
			continue
		case put:
			m.ref, m.digest, puts = refOf(puts), digests[row], puts+1
		case patch:
			m.cells = patches[row]
		case blank:
			m.cells = x.blankPatch(row)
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

// blankPatch returns the patch of a soft delete: its nulls, and the precombine values that the row has.
func (x *extractor) blankPatch(row int) []byte {
	x.blank = x.blank[:0]
	next := 0
	for column, null := range x.blanks {
		n := &x.columns[column]
		if null != nil {
			x.blank, next = append(x.format.Skip(x.blank, next, column), null...), column+1
		} else if slices.Contains(x.options.Precombine, column) && !x.picker.IsNull(n, row) {
			x.blank, next = x.picker.AppendCell(x.format.Skip(x.blank, next, column), n, row), column+1
		}
	}
	return x.blank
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
	if len(x.orders) > 0 {
		if m.order, err = x.encode(m.order[:0], x.orders, row, "precombine value"); err != nil {
			return err
		}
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

// addGroup records the mutations of a row group of complete rows, given their digests, and the ordinal and staged position of
// the first. It reads only the indexedLeaves.
func (x *extractor) addGroup(g *parquetio.RowGroup, digests []uint32, ordinal int64, next stage.RowRef) error {
	rows, err := g.NewScanner(x.options.Stage.ScratchDir, x.indexedLeaves(), nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	for {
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
