package textio

import (
	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/convert"
	"lakefs-mount/internal/scalar"
)

// rowBuilder adds values to a batch, field by field.
type rowBuilder struct {
	table    *batch.Layout
	defaults map[int][]byte
	out      *batch.Batch
	emit     func(*batch.Batch) error

	row       int64 // the one being built, from 1
	textBytes int   // of the rows in out
	value     []byte
}

// name returns a field's dotted path.
func (b *rowBuilder) name(n *batch.Node) string {
	leaf := b.table.Leaves[n.First]
	for ; len(n.Children) > 0; n = &n.Children[0] {
		leaf.Path = leaf.Path[:len(leaf.Path)-1]
	}
	return leaf.Name()
}

func (b *rowBuilder) fault(n *batch.Node, err error) error {
	return &convert.RowError{Row: b.row, Column: b.name(n), Err: err}
}

// scalar adds the value that text spells.
func (b *rowBuilder) scalar(n *batch.Node, rep uint8, text []byte) (err error) {
	if b.value, err = scalar.Parse(b.value[:0], &n.Field.Type, text); err != nil {
		return b.fault(n, scalar.Misfit(text, &n.Field.Type, err))
	}
	b.add(n, rep, b.value)
	return nil
}

func (b *rowBuilder) add(n *batch.Node, rep uint8, value []byte) {
	column := &b.out.Columns[n.First]
	column.AppendEntry(rep, column.MaxDef)
	column.AppendValue(value)
}

// stop ends every leaf under a field at a definition level.
func (b *rowBuilder) stop(n *batch.Node, rep, def uint8) {
	for leaf := n.First; leaf < n.End; leaf++ {
		b.out.Columns[leaf].AppendEntry(rep, def)
	}
	b.textBytes += n.End - n.First
}

func (b *rowBuilder) null(n *batch.Node, rep uint8) error {
	if n.Field.Required {
		return b.fault(n, convert.ErrNull)
	}
	b.stop(n, rep, n.Null())
	return nil
}

// absent fills in a column that the row lacks.
func (b *rowBuilder) absent(column int) error {
	n := &b.table.Columns[column]
	if value, found := b.defaults[column]; value != nil {
		b.add(n, 0, value)
		return nil
	} else if !found {
		b.out.Absent[column] = append(b.out.Absent[column], int32(b.out.Rows))
	}
	return b.null(n, 0)
}

func (b *rowBuilder) endRow(textBytes int) error {
	b.row++
	b.out.Rows++
	if b.textBytes += textBytes; b.out.Rows < batchRows && b.textBytes < batchBytes {
		return nil
	}
	return b.flush()
}

func (b *rowBuilder) flush() error {
	if b.out.Rows == 0 {
		return nil
	}
	err := b.emit(b.out)
	b.out.Reset()
	b.textBytes = 0
	return err
}
