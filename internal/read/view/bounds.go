package view

import (
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Bounds says what a column may hold in a file or a row group, in the column's projected type.
type Bounds = parquetio.Bounds

// Filter reports whether a file or a row group may hold a wanted row. It asks for the bounds of a column by the column's position.
type Filter func(boundsOf func(column int) Bounds) bool

var unbounded = Bounds{HasNulls: true, HasValues: true}

// partitionBounds returns the bounds that a file's partition gives, without opening the file. A temporary file has no partition.
func (p *Projection) partitionBounds(f *manifest.File) func(column int) Bounds {
	values := p.Partition(f)
	return func(column int) Bounds {
		field := &p.Layout.Columns[column].Field
		i := slices.IndexFunc(p.partitionBy, func(by schema.Field) bool { return by.ID == field.ID })
		switch {
		case i < 0 || i >= len(values) || f.Foreign != nil && p.table.Naming.PartitionsInFiles:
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
	if t.Kind.IsFloat() { // the value may be NaN
		return Bounds{HasValues: true}
	}
	return Bounds{Min: value, Max: value, HasValues: true}
}

// groupBounds returns the bounds that a row group's statistics give. A widening keeps the order of
// values. A conversion need not, so a converted column has no bounds.
func (p *Projection) groupBounds(f *manifest.File, m *mapping, g *parquetio.RowGroup) func(column int) Bounds {
	return func(column int) Bounds {
		n := &p.Layout.Columns[column]
		switch {
		case column >= len(p.stored.Columns) || n.Field.Type.Kind.IsNested() || len(p.history(f).Types(n.Field.ID)) > 0:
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
