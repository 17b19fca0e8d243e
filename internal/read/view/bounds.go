package view

import (
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Bounds says what a column may hold in a file or a row group, in the type that the shape shows.
type Bounds = parquetio.Bounds

// Filter reports whether any row within some bounds might be wanted. It asks for them by a column's position.
type Filter func(boundsOf func(column int) Bounds) bool

var unbounded = Bounds{HasNulls: true, HasValues: true}

// partitionBounds knows what the metadata does, without opening the file. A scratch file has no partition.
func (s *Projection) partitionBounds(f *manifest.File) func(column int) Bounds {
	values := s.Partition(f)
	return func(column int) Bounds {
		field := &s.Layout.Columns[column].Field
		i := slices.IndexFunc(s.partitionBy, func(by schema.Field) bool { return by.ID == field.ID })
		switch {
		case i < 0 || i >= len(values) || f.Foreign != nil && s.table.Naming.PartitionsInFiles:
			return unbounded
		case values[i] == nil:
			return Bounds{HasNulls: true}
		}
		value, err := scalar.Parse([]byte{}, &field.Type, []byte(*values[i]))
		if err != nil {
			return unbounded
		}
		return constantBounds(&field.Type, value)
	}
}

func constantBounds(t *schema.Type, value []byte) Bounds {
	if t.Kind.IsFloat() { // it may be NaN
		return Bounds{HasValues: true}
	}
	return Bounds{Min: value, Max: value, HasValues: true}
}

// groupBounds knows a row group's statistics. A widening keeps the order of values, but a conversion need not.
func (s *Projection) groupBounds(f *manifest.File, m *mapping, g *parquetio.RowGroup) func(column int) Bounds {
	return func(column int) Bounds {
		n := &s.Layout.Columns[column]
		switch {
		case column >= len(s.stored.Columns) || n.Field.Type.Kind.IsNested() || len(s.history(f).Types(n.Field.ID)) > 0:
			return unbounded
		case m.isAdded(n.First) && m.plan[n.First].Constant() == nil:
			return Bounds{HasNulls: true}
		case m.isAdded(n.First):
			return constantBounds(&n.Field.Type, m.plan[n.First].Constant())
		}
		rule := &m.plan[n.First]
		bounds, stored := g.Bounds(rule.Source), m.file.Leaves[rule.Source].NewColumn()
		if bounds.Min == nil || rule.Verbatim() {
			return bounds
		} else if f.Foreign != nil && !convert.Widens(&m.file.Leaves[rule.Source].Field.Type, &n.Field.Type) {
			return unbounded
		}
		for _, value := range [][]byte{bounds.Min, bounds.Max} {
			stored.AppendEntry(0, stored.MaxDef)
			stored.AppendValue(value)
		}
		shown, err := rule.Apply(&stored, 2, 0)
		if err != nil {
			return unbounded
		}
		bounds.Min, bounds.Max = shown.Value(0), shown.Value(1)
		return bounds
	}
}
