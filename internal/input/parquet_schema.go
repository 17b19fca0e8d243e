package input

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// inferParquet adds a Parquet file's columns to an inference.
func (r *Reader) inferParquet(from *file, data *io.SectionReader, into *inference) error {
	parquet, err := parquetio.Open(data, data.Size())
	if err == nil && into.check != nil {
		err = into.check(parquet)
	}
	if err != nil {
		return err
	}
	declared := into.declared
	columns, err := newDataFrame(parquet, declared)
	if err != nil {
		return err
	}
	fields := markAllNull(parquet, batch.NewLayout(columns.Schema).Columns, declared.Fields, len(r.files) > 1)
	for _, name := range columns.unnamed {
		switch known := declared.Find(name); {
		case columns.isRowCounter() && (known < 0 || !declared.Fields[known].Type.Kind.IsInteger()):
			fields = slices.DeleteFunc(fields, func(f schema.Field) bool { return f.Name == name })
		case known < 0:
			r.noticeAbout(from, textio.IndexKeptNotice(name))
		}
	}
	for i := range fields {
		column := &fields[i]
		replaceOddZones(&column.Type, func(zone string) {
			if declared.Find(column.Name) < 0 {
				r.notice("%q has the time zone %s, which some readers fail on, so it keeps its instants in UTC; "+
					"--schema can give it a zone like Asia/Kolkata", column.Name, zone)
			}
		})
	}
	into.merge(fields)
	into.farYears = append(into.farYears, parquet.Hints().FarYears...)
	return nil
}

// replaceOddZones replaces with UTC each time zone that a schema could not declare, at any depth.
func replaceOddZones(t *schema.Type, report func(zone string)) {
	for i := range t.Fields {
		replaceOddZones(&t.Fields[i].Type, report)
	}
	if t.Zone != "" && scalar.PortableZone(t.Zone) != t.Zone {
		report(t.Zone)
		t.Zone = scalar.PortableZone(t.Zone)
	}
}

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
		if err != nil { // a value was found, or damage, which shows again when the rows are read
			return false
		}
	}
	return true
}

// markAllNull returns a file's fields, with Untyped set on the all-null ones so that they do not constrain the type. Checking reads data,
// so it checks only fields whose type may be a writer's placeholder, differs from the table's, or may conflict with another file's.
func markAllNull(parquet *parquetio.File, nodes []batch.Node, known []schema.Field, hasOtherFiles bool) []schema.Field {
	fields, index := make([]schema.Field, len(nodes)), schema.Schema{Fields: known}.Index()
	for i := range nodes {
		f, matters, isOpen := nodes[i].Field, hasOtherFiles, true
		var members []schema.Field
		if k := index.Find(f.Name); k >= 0 {
			isOpen, members = known[k].Untyped, known[k].Type.Fields
			matters = isOpen || known[k].Type.String() != f.Type.String()
		}
		isMadeUp := isOpen && parquet.MayBeUntyped(&nodes[i])
		f.Untyped = (matters || isMadeUp) && isAllNull(parquet, &nodes[i])
		if f.Inferred = f.Untyped && isMadeUp; f.Inferred && f.Type.Kind != schema.Float64 { // float64 stays, so that a data frame gets its NaNs back
			f.Type.Kind = schema.Null
		}
		if f.Type.Kind.IsNested() {
			f.Type.Fields = markAllNull(parquet, nodes[i].Children, members, hasOtherFiles)
		}
		fields[i] = f
	}
	return fields
}

// IsParquet reports whether every input is a Parquet file.
func (r *Reader) IsParquet() bool {
	return !slices.ContainsFunc(r.files, func(f *file) bool { return f.format.name != Parquet })
}

// PlainParquetColumns is Columns for files that another Parquet reader can be trusted with. ok is false for any others.
// The files must share one schema, since that reader would cast later files to the first one's. They must also have no
// value in Spark's legacy calendar, which that reader would not rebase.
func (r *Reader) PlainParquetColumns(ctx context.Context) (_ []schema.Field, ok bool) {
	if !r.IsParquet() {
		return nil, false
	}
	var first string
	fields, err := r.columns(ctx, &inference{check: func(parquet *parquetio.File) error {
		own := parquet.Schema().String()
		if first = cmp.Or(first, own); own != first || parquet.Rebases() {
			return errors.New("the file is not plain")
		}
		return nil
	}})
	return fields, err == nil // an error in a file shows again when its rows are read
}

// typeAt returns the type of the field at a path, or nil. It copies the fields along the path, so the caller may change the type.
func typeAt(fields *[]schema.Field, path []string) (t *schema.Type) {
	for _, name := range path {
		i := schema.Schema{Fields: *fields}.Find(name)
		if i < 0 {
			return nil
		}
		*fields = slices.Clone(*fields)
		t = &(*fields)[i].Type
		fields = &t.Fields
	}
	return t
}
