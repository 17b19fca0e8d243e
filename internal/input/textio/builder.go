package textio

import (
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

const (
	batchRows  = 8192
	batchBytes = 2 << 20
)

// rowBuilder adds the values of one block to batches, field by field.
type rowBuilder struct {
	*readState
	out     *batch.Batch
	yield   func(parseResult) error
	summary parseResult // what the block showed besides its rows

	filled    []int32 // by column, the rows of out that it has; it gets the rows that lack it with its next value, or at flush
	textBytes int     // the size of the rows in out as text, and a byte for the level of each leaf
	parser    spelling.Parser
	value     []byte
}

// name returns a field's dotted path.
func (b *rowBuilder) name(n *batch.Node) string {
	leaf := b.Layout.Leaves[n.First]
	for ; len(n.Children) > 0; n = &n.Children[0] {
		leaf.Path = leaf.Path[:len(leaf.Path)-1]
	}
	return leaf.Name()
}

// row returns the number of the row being built, from 1 in each batch.
func (b *rowBuilder) row() int64 { return int64(b.out.Rows) + 1 }

func (b *rowBuilder) valueError(n *batch.Node, err error) error {
	return &convert.RowError{Row: b.row(), Column: b.name(n), Err: err}
}

// scalar parses a text and adds its value, which may be null. Values whose meaning is certain take a fast path.
func (b *rowBuilder) scalar(n *batch.Node, rep uint8, text []byte, syntax spelling.Syntax) error {
	column, l := &b.out.Columns[n.First], &b.leaves[n.First]
	switch {
	case n.Field.Type.Kind == schema.JSON:
		return b.jsonCell(n, rep, text, syntax)
	case len(text) == 0 && (syntax == spelling.Unquoted || l.parse != nil):
		return b.null(n, rep)
	case !b.allowsPlain:
	case l.isUTF8 && (spelling.IsPlainText(text) || syntax == spelling.SheetText || syntax == spelling.JSONString):
		column.AppendEntry(rep, column.MaxDef)
		column.AppendValue(text)
		return nil
	case syntax == spelling.JSONString && b.VerifySample != nil && n.Field.Type.Kind != schema.Date && n.Field.Type.Unit == 0: // a string such as "1" contradicts a sampled type
	case l.parse != nil && (spelling.IsPlainNumber(text) || syntax == spelling.Typed):
		var ok bool
		if column.Data, ok = l.parse(column.Data, text); ok {
			column.AppendEntry(rep, column.MaxDef)
			return nil
		}
	}
	return b.formatted(n, rep, text, syntax)
}

// formatted adds a value whose meaning may depend on the file's conventions. The first call may start an inference pass.
func (b *rowBuilder) formatted(n *batch.Node, rep uint8, text []byte, syntax spelling.Syntax) error {
	if b.provisional != nil {
		return b.addProvisional(n, rep, text, syntax)
	}
	columnFormats, err := b.columnFormats()
	if err != nil {
		return err
	}
	if columnFormats[n.First].IsNull(n.Field.Type.Kind, text, syntax) {
		return b.null(n, rep)
	}
	if b.value, err = b.parser.Parse(b.value[:0], &columnFormats[n.First], &n.Field.Type, text, syntax); err != nil {
		return b.valueError(n, err)
	}
	b.add(n, rep, b.value)
	return nil
}

func (b *rowBuilder) add(n *batch.Node, rep uint8, value []byte) {
	column := &b.out.Columns[n.First]
	column.AppendEntry(rep, column.MaxDef)
	column.AppendValue(value)
}

// stop adds an entry with no value, at definition level def, to every leaf under a field.
func (b *rowBuilder) stop(n *batch.Node, rep, def uint8) {
	for leaf := n.First; leaf < n.End; leaf++ {
		b.out.Columns[leaf].AppendEntry(rep, def)
	}
	b.textBytes += n.End - n.First
}

func (b *rowBuilder) null(n *batch.Node, rep uint8) error {
	if n.Field.Required {
		return b.valueError(n, convert.ErrNull)
	}
	b.stop(n, rep, n.Null())
	return nil
}

// has reports whether the current row has given a column.
func (b *rowBuilder) has(column int) bool { return int(b.filled[column]) > b.out.Rows }

// startColumn must come before the current row's value of a column.
func (b *rowBuilder) startColumn(column int) {
	if int(b.filled[column]) < b.out.Rows {
		b.fillAbsent(column)
	}
	b.filled[column]++
}

// fillAbsent adds the default or a null for each finished row since the last one that had a column. Filling such rows together
// makes a sparse row cost only the columns that it has.
func (b *rowBuilder) fillAbsent(column int) {
	n, from := &b.Layout.Columns[column], int(b.filled[column])
	b.filled[column] = int32(b.out.Rows)
	switch value, hasDefault := b.Defaults[column]; {
	case b.isUnused(column):
	case value != nil:
		for range b.out.Rows - from {
			b.add(n, 0, value)
		}
	case !hasDefault:
		b.out.MarkAbsent(column, from, b.out.Rows)
		fallthrough
	default:
		b.out.AppendNulls(n, b.out.Rows-from)
	}
}

func (b *rowBuilder) startRow() {
	if b.out != nil {
		return
	}
	b.filled = batch.Resize(b.filled, len(b.Layout.Columns))
	clear(b.filled)
	if b.out, _ = b.batches.Get().(*batch.Batch); b.out != nil {
		b.out.Reset()
		return
	}
	b.out = b.Layout.NewBatch()
	b.out.Absent = make([][]batch.Span, len(b.Layout.Columns))
}

func (b *rowBuilder) endRow(textBytes int) error {
	for _, column := range b.required {
		if !b.has(column) {
			return b.valueError(&b.Layout.Columns[column], convert.ErrNull)
		}
	}
	b.out.Rows++
	if b.textBytes += textBytes + len(b.leaves); b.out.Rows < batchRows && b.textBytes < batchBytes {
		return nil
	}
	return b.flush()
}

func (b *rowBuilder) flush() error {
	rows := b.out
	if rows == nil {
		return nil
	}
	isGiven := make([]bool, len(b.filled))
	for column, filled := range b.filled {
		if isGiven[column] = filled > 0; int(filled) < rows.Rows {
			b.fillAbsent(column)
		}
	}
	if b.summary.given != nil {
		b.summary.given.add(&b.Layout.Columns[0], isGiven)
	}
	b.out, b.textBytes = nil, 0
	return b.yield(parseResult{rows: rows})
}
