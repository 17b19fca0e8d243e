package versions

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// mergeOption is the name of a table's Merge among its options.
const mergeOption = "merge"

func (o *CreateOptions) check() error {
	switch {
	case o.Merge != "" && o.Merge != MergeOnRead && o.Merge != MergeOnWrite:
		return fmt.Errorf("%q is not a way to merge; use %s or %s", o.Merge, MergeOnRead, MergeOnWrite)
	case len(o.Precombine) > 0 && len(o.Key) == 0:
		return errors.New("--precombine decides between rows that have one key; give --key too")
	case len(o.PartitionBy) > view.MaxPartitionColumns:
		return fmt.Errorf("a table can be partitioned by at most %d columns", view.MaxPartitionColumns)
	}
	return nil
}

// define makes the first definition of a table.
func define(s schema.Schema, options CreateOptions) (d meta.Definition, err error) {
	d.Schema.Fields = numbered(s.Fields, &d.LastFieldID)
	for _, f := range s.Fields {
		if slices.Contains([]string{"__filename", "__fragment_index", "__batch_index", "__last_in_fragment"}, f.Name) {
			return d, fmt.Errorf("pandas cannot read a folder that has a column named %q; rename it", f.Name)
		}
		if isStamp(f.Name) {
			return d, fmt.Errorf("a table cannot have a column %q, since changes/ adds one; rename it, "+
				"or to copy a table, create the copy from a version and then upsert the changes", f.Name)
		}
	}
	if options.Merge != "" {
		d.Options = map[string]string{mergeOption: string(options.Merge)}
	}
	if d.PartitionBy, err = scalarColumns(d.Schema, options.PartitionBy, "partition by", false); err != nil {
		return d, err
	}
	if d.Key, err = scalarColumns(d.Schema, options.Key, "make a key of", false); err != nil {
		return d, err
	}
	d.Precombine, err = scalarColumns(d.Schema, options.Precombine, "precombine by", true)
	return d, err
}

// isStamp reports whether changes/ adds a column of this name.
func isStamp(name string) bool {
	return schema.Schema{Fields: view.ChangeStamps.Fields()}.Find(name) >= 0
}

// scalarColumns returns the ids of columns that are named for some use.
func scalarColumns(s schema.Schema, names []string, use string, takesFloats bool) (ids []int32, err error) {
	for _, name := range names {
		i := s.Find(name)
		if i < 0 {
			return nil, fmt.Errorf("cannot %s %q: there is no such column among %s", use, name, s)
		}
		switch f := s.Fields[i]; {
		case f.Type.Kind.IsNested():
			return nil, fmt.Errorf("cannot %s %q, which is %s; choose a column that is not nested", use, name, f.Type)
		case f.Type.Kind.IsFloat() && !takesFloats:
			return nil, fmt.Errorf("cannot %s %q, which is %s, as floating-point numbers are not exact; "+
				"choose another column, or give it another type with --schema", use, name, f.Type)
		case slices.Contains(ids, f.ID):
			return nil, fmt.Errorf("cannot %s %q twice", use, name)
		}
		ids = append(ids, s.Fields[i].ID)
	}
	return ids, nil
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

// columnsOf returns the positions of the columns that have some ids.
func columnsOf(d meta.Definition, ids []int32) []int {
	columns := make([]int, len(ids))
	for i, id := range ids {
		columns[i] = slices.IndexFunc(d.Schema.Fields, func(f schema.Field) bool { return f.ID == id })
	}
	return columns
}

func namesOf(d meta.Definition, ids []int32) []string {
	names := []string{}
	for _, column := range columnsOf(d, ids) {
		names = append(names, d.Schema.Fields[column].Name)
	}
	return names
}

// optionsOf returns all the options of a table, with their defaults.
func optionsOf(d meta.Definition) map[string]string {
	options := map[string]string{mergeOption: string(MergeOnRead)}
	maps.Copy(options, d.Options)
	return options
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
	stamps     view.Stamps
}

// shape returns how a definition shows files. Definitions never change, so one epoch serves for ever.
func (l *Lake) shape(tx *meta.Tx, table string, definition int64, stamps view.Stamps) (*view.Shape, error) {
	return l.shapes.Get(0, shapeKey{table, definition, stamps}, func() (*view.Shape, error) {
		d, err := tx.Definition(table, definition)
		if err != nil {
			return nil, err
		}
		return view.NewShape(view.Table{
			ID: table, Schema: d.Schema, PartitionBy: namesOf(d, d.PartitionBy), Time: instant(d.Time), Store: l.store, Cache: &l.cache,
		}, stamps)
	})
}
