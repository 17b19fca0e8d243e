package versions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

func (o *CreateOptions) check() error {
	switch {
	case len(o.Precombine) > 0 && len(o.Key) == 0:
		return errors.New("--precombine decides between rows that have one key; give --key too")
	case len(o.PartitionBy) > view.MaxPartitionColumns:
		return fmt.Errorf("a table can be partitioned by at most %d columns", view.MaxPartitionColumns)
	}
	_, err := o.tableOptions()
	return err
}

// define makes the first definition of a table.
func define(s schema.Schema, options CreateOptions) (d meta.Definition, err error) {
	d.Schema.Fields = evolve.Numbered(s.Fields, &d.LastFieldID)
	for _, f := range s.Fields {
		if err := checkColumnName(f.Name); err != nil {
			return d, err
		}
	}
	if d.Options, err = options.tableOptions(); err != nil {
		return d, err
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

func checkColumnName(name string) error {
	if slices.Contains([]string{"__filename", "__fragment_index", "__batch_index", "__last_in_fragment"}, name) {
		return fmt.Errorf("pandas cannot read a folder that has a column named %q; rename it", name)
	}
	if isStamp(name) {
		return fmt.Errorf("a table cannot have a column %q, since changes/ adds one; rename it, "+
			"or to copy a table, create the copy from a version and then upsert the changes", name)
	}
	return nil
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
		case f.Type.Kind == schema.JSON:
			return nil, fmt.Errorf("cannot %s %q, which is json, as one value can be written in several ways; choose another column, or make it a string", use, name)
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

// fieldWithID returns a column, or nil.
func fieldWithID(s schema.Schema, id int32) *schema.Field {
	// Ids ascend, as a new column goes last, unless an import has followed its source.
	if i, found := slices.BinarySearchFunc(s.Fields, id, func(f schema.Field, id int32) int { return cmp.Compare(f.ID, id) }); found {
		return &s.Fields[i]
	}
	if i := slices.IndexFunc(s.Fields, func(f schema.Field) bool { return f.ID == id }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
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

// formatOf returns the oldest format of a lake whose releases all do right by a definition.
func formatOf(d meta.Definition) int {
	switch {
	case d.IsExtended():
		return formatExtended
	case d.Evolved || len(optionsOf(d)) > 1:
		return formatEvolved
	case len(d.Key) > 0:
		return formatKeyed
	}
	return 0
}

// formatOfTable is formatOf for a table's entry.
func formatOfTable(entry meta.Table) int {
	switch {
	case entry.Source != nil || entry.First > 0:
		return formatForeign
	case entry.Horizon > 0 || entry.Purges > 0:
		return formatTended
	}
	return 0
}

func viewOf(table string, d meta.Definition, store storage.Store) view.Table {
	return view.Table{
		ID: table, Schema: d.Schema, PartitionBy: namesOf(d, d.PartitionBy), History: d.Conversions, Time: instant(d.Time), Store: store,
	}
}

type shapeKey struct {
	table      string
	definition int64
	commit     string // that made it
	stamps     view.Stamps
}

// commitID tells a version from one that had its number before a database was put back to an earlier state.
func commitID(tx *meta.Tx, table string, version int64) string {
	c, _ := tx.Commit(table, version) // whoever needs more of it reports that
	return c.ID
}

// shape returns how a definition shows files. Definitions never change, so one epoch serves for ever.
func (l *Lake) shape(tx *meta.Tx, table string, definition int64, stamps view.Stamps) (*view.Shape, error) {
	return l.shapes.Get(0, shapeKey{table, definition, commitID(tx, table, definition), stamps}, func() (*view.Shape, error) {
		d, err := tx.Definition(table, definition)
		if err != nil {
			return nil, err
		}
		if stamps == view.ChangeStamps {
			d.Schema.Fields = withOldRows(d.Schema.Fields, &d, true)
		}
		t := viewOf(table, d, l.store)
		t.Cache = &l.cache
		return view.NewShape(t, stamps)
	})
}
