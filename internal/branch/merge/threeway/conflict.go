package threeway

import (
	"cmp"
	"encoding/json"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
)

// Conflict is documented as versions.Conflict.
type Conflict struct {
	Table  string          `json:"table"`
	Kind   string          `json:"kind"`
	Key    json.RawMessage `json:"key,omitempty"`
	Column string          `json:"column,omitempty"`
	Base   json.RawMessage `json:"base"`
	Source json.RawMessage `json:"source"`
	Target json.RawMessage `json:"target"`
	Reason string          `json:"reason"`
}

// The kinds of conflict, by what the two sides disagree about.
const (
	KindCell   = "cell"
	KindRow    = "row"
	KindSchema = "schema"
	KindOption = "option"
	KindTable  = "table"
)

// Sink takes conflicts. It is safe for concurrent use, and an error from it ends the merge.
type Sink func(Conflict) error

// Rows is one row on the three sides. Each has a cell for every merged column, as batch.Picker.AppendRow encodes them, or is
// nil if that side lacks the row.
type Rows struct{ Base, Source, Target []byte }

// CellConflict reports that the source and the target have different new values in some columns of a row, which are given by
// position. That is one conflict for each column.
func (t *Table) CellConflict(rows Rows, columns ...int) error {
	reason := "both sides changed the value"
	if rows.Base == nil {
		reason = "both sides inserted the key, with different values"
	}
	base, source, target := t.decode(rows.Base), t.decode(rows.Source), t.decode(rows.Target)
	key := t.keyOf(source)
	for _, column := range columns {
		err := t.Conflicts(Conflict{
			Table: t.Target.Entry.Name, Kind: KindCell, Key: key, Column: t.Definition.Schema.Fields[column].Name,
			Base: t.cellOf(base, column), Source: t.cellOf(source, column), Target: t.cellOf(target, column), Reason: reason,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// RowConflict reports a conflict about a whole row. reason is like "the source updated the row, and the target deleted it".
func (t *Table) RowConflict(rows Rows, reason string) error {
	base, source, target := t.decode(rows.Base), t.decode(rows.Source), t.decode(rows.Target)
	return t.Conflicts(Conflict{
		Table: t.Target.Entry.Name, Kind: KindRow, Key: t.keyOf(cmp.Or(base, source, target)),
		Base: t.rowOf(base), Source: t.rowOf(source), Target: t.rowOf(target), Reason: reason,
	})
}

func (t *Table) decode(cells []byte) *batch.Batch {
	if cells == nil {
		return nil
	}
	layout := t.Target.Projection.Layout
	row := layout.NewBatch()
	row.AddRow(cells, layout.Columns)
	return row
}

func (t *Table) keyOf(row *batch.Batch) json.RawMessage {
	if row == nil || len(t.Definition.Key) == 0 {
		return nil
	}
	return textio.NewJSONRows(t.Target.Projection.Layout, row).Columns(nil, t.Definition.ColumnsOf(t.Definition.Key))
}

func (t *Table) rowOf(row *batch.Batch) json.RawMessage {
	if row == nil {
		return nil
	}
	return textio.NewJSONRows(t.Target.Projection.Layout, row).Next(nil)
}

func (t *Table) cellOf(row *batch.Batch, column int) json.RawMessage {
	if row == nil {
		return nil
	}
	return textio.NewJSONRows(t.Target.Projection.Layout, row).Value(nil, column)
}
