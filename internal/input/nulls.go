package input

import (
	"errors"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// isAllNull reports whether a field of a file is null in every row. It reads up to the first value, as statistics may be absent or wrong.
func isAllNull(parquet *parquetio.File, n *batch.Node) bool {
	if n.First >= parquet.NumLeaves() { // a range index
		return false
	}
	errValue := errors.New("the field has a value")
	for i := range parquet.NumRowGroups() {
		g := parquet.RowGroup(i)
		if g.Rows() == 0 {
			continue
		}
		err := g.Pages(n.First, func(c *batch.Column) error {
			if slices.ContainsFunc(c.Def, func(def uint8) bool { return def >= n.Def }) {
				return errValue
			}
			return nil
		})
		if err != nil { // damage shows again when the rows are read
			return false
		}
	}
	return true
}

// markAllNull returns a file's fields, with Untyped on those that are all null, so that they ask for no type.
// It looks only at those whose types the writer may have made up, or could count against a known field's, or if hasRivals, another input's.
func markAllNull(parquet *parquetio.File, nodes []batch.Node, known []schema.Field, hasRivals bool) []schema.Field {
	fields, index := make([]schema.Field, len(nodes)), schema.Schema{Fields: known}.Index()
	for i := range nodes {
		f, matters, isOpen := nodes[i].Field, hasRivals, true
		var members []schema.Field
		if k := index.Find(f.Name); k >= 0 {
			isOpen, members = known[k].Untyped, known[k].Type.Fields
			matters = isOpen || known[k].Type.String() != f.Type.String()
		}
		isMadeUp := isOpen && parquet.MayBeUntyped(&nodes[i])
		f.Untyped = (matters || isMadeUp) && isAllNull(parquet, &nodes[i])
		if f.Inferred = f.Untyped && isMadeUp; f.Inferred && f.Type.Kind != schema.Float64 { // a data frame gets its NaNs back
			f.Type.Kind = schema.Null
		}
		if f.Type.Kind.IsNested() {
			f.Type.Fields = markAllNull(parquet, nodes[i].Children, members, hasRivals)
		}
		fields[i] = f
	}
	return fields
}

// untypedAsText returns a layout in which any text fits an untyped column, whatever type that shows.
func untypedAsText(layout *batch.Layout) *batch.Layout {
	fields := slices.Clone(layout.Schema.Fields)
	for i := range fields {
		if fields[i].Untyped {
			fields[i].Type = schema.Type{Kind: schema.String}
		}
	}
	return batch.NewLayout(schema.Schema{Fields: fields})
}

// refuseFirstValues fails if rows that no plan has fitted, such as those of text, have a value in an untyped field.
func (t *Destination) refuseFirstValues(b *batch.Batch) error {
	for i := 0; i < len(t.Layout.Leaves) && t.AsksForTypes; i++ {
		if f := &t.Layout.Leaves[i].Field; f.Untyped && b.Columns[i].Values() > 0 {
			return &convert.FirstValueError{Field: *f, Type: f.Type}
		}
	}
	return nil
}
