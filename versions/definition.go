package versions

import (
	"fmt"
	"reflect"
	"slices"

	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// define makes the first definition of a table.
func define(s schema.Schema, partitionBy []string) (meta.Definition, error) {
	var d meta.Definition
	d.Schema.Fields = numbered(s.Fields, &d.LastFieldID)
	for _, f := range s.Fields {
		if slices.Contains([]string{"__filename", "__fragment_index", "__batch_index", "__last_in_fragment"}, f.Name) {
			return d, fmt.Errorf("pandas cannot read a folder that has a column named %q; rename it", f.Name)
		}
	}
	if len(partitionBy) > view.MaxPartitionColumns {
		return d, fmt.Errorf("a table can be partitioned by at most %d columns", view.MaxPartitionColumns)
	}
	for _, name := range partitionBy {
		i := s.Find(name)
		if i < 0 {
			return d, fmt.Errorf("cannot partition by %q: there is no such column among %s", name, s)
		}
		f := d.Schema.Fields[i]
		if f.Type.Kind.IsNested() || f.Type.Kind.IsFloat() {
			return d, fmt.Errorf("cannot partition by %q, which is %s; choose a column that is neither nested nor floating-point", name, f.Type)
		}
		if slices.Contains(d.PartitionBy, f.ID) {
			return d, fmt.Errorf("cannot partition by %q twice", name)
		}
		d.PartitionBy = append(d.PartitionBy, f.ID)
	}
	return d, nil
}

// numbered returns a copy of fields with new ids, depth first.
func numbered(fields []schema.Field, last *int32) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		*last++
		fields[i].ID = *last
		fields[i].Type.Fields = numbered(fields[i].Type.Fields, last)
	}
	return fields
}

// partitionColumns returns the positions of the partition columns.
func partitionColumns(d meta.Definition) []int {
	columns := make([]int, len(d.PartitionBy))
	for i, id := range d.PartitionBy {
		columns[i] = slices.IndexFunc(d.Schema.Fields, func(f schema.Field) bool { return f.ID == id })
	}
	return columns
}

func partitionNames(d meta.Definition) []string {
	names := []string{}
	for _, column := range partitionColumns(d) {
		names = append(names, d.Schema.Fields[column].Name)
	}
	return names
}

// withMasks returns the current schema plus the masks of the one that files were
// staged under. It fails if the two differ in anything else.
func withMasks(current, staged schema.Schema) (merged schema.Schema, changed bool, err error) {
	merged.Fields = slices.Clone(current.Fields)
	sameColumns := slices.EqualFunc(current.Fields, staged.Fields, func(a, b schema.Field) bool {
		a.Masked = b.Masked
		return reflect.DeepEqual(a, b)
	})
	if !sameColumns {
		return merged, false, fmt.Errorf("the table's schema changed to (%s) during the write; try again", current)
	}
	for i, f := range staged.Fields {
		if f.Masked && !merged.Fields[i].Masked {
			merged.Fields[i].Masked, changed = true, true
		}
	}
	return merged, changed, nil
}

type shapeKey struct {
	table      string
	definition int64
}

// shape returns how a definition shows files. Definitions never change, so one epoch serves for ever.
func (l *Lake) shape(tx *meta.Tx, table string, definition int64) (*view.Shape, error) {
	return l.shapes.get(0, shapeKey{table, definition}, func() (*view.Shape, error) {
		d, err := tx.Definition(table, definition)
		if err != nil {
			return nil, err
		}
		return view.NewShape(l.store, table, d.Schema, partitionNames(d), instant(d.Time))
	})
}
