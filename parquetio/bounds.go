package parquetio

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/schema"
)

// Bounds describes the values of a scalar column in a row group or a file.
type Bounds struct {
	// No value is outside Min and Max. Both are nil if they are unknown, as they are if a value is NaN.
	Min, Max            []byte
	HasNulls, HasValues bool
	Nulls               int64 // negative if an external file does not count them
}

// Bounds returns the bounds of a top-level scalar column. They can be trusted in a file from OpenStored or OpenExternal.
func (g *RowGroup) Bounds(leaf int) Bounds { return chunkBounds(g.file.chunk(g.index, leaf)) }

// Bounds returns the bounds of a top-level scalar column in all row groups of a file from OpenStored.
func (f *File) Bounds(leaf int, t *schema.Type) Bounds {
	return fileBounds(f.footer.RowGroups, leaf, t)
}

// Bounds returns the bounds of a top-level scalar column in all row groups that have been written.
func (w *Writer) Bounds(leaf int, t *schema.Type) Bounds { return fileBounds(w.groups, leaf, t) }

func chunkBounds(m *format.ColumnMetaData) Bounds {
	nulls := m.Statistics.NullCount
	b := Bounds{HasNulls: nulls != 0, HasValues: nulls < m.NumValues, Nulls: nulls}
	if m.Statistics.MinValue != nil && m.Statistics.MaxValue != nil {
		b.Min, b.Max = m.Statistics.MinValue, m.Statistics.MaxValue
	}
	return b
}

func fileBounds(groups []format.RowGroup, leaf int, t *schema.Type) (all Bounds) {
	compare := Order(t)
	for i := range groups {
		b := chunkBounds(&groups[i].Columns[leaf].MetaData)
		switch {
		case !b.HasValues:
		case !all.HasValues || b.Min == nil:
			all.Min, all.Max = b.Min, b.Max
		case all.Min != nil:
			all.Min, all.Max = slices.MinFunc([][]byte{all.Min, b.Min}, compare), slices.MaxFunc([][]byte{all.Max, b.Max}, compare)
		}
		all.HasNulls, all.HasValues, all.Nulls = all.HasNulls || b.HasNulls, all.HasValues || b.HasValues, all.Nulls+b.Nulls
	}
	return all
}
