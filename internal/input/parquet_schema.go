package input

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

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
	for i, column := range fields {
		for _, leaf := range parquetio.LeafFields(nil, fields[i:i+1]) {
			zone := leaf.Type.Zone
			if zone == "" || scalar.PortableZone(zone) == zone {
				continue
			}
			leaf.Type.Zone = "UTC"
			if declared.Find(column.Name) < 0 {
				r.notice("%q has the time zone %s, which some readers fail on, so it keeps its instants in UTC; "+
					"--schema can give it a zone like Asia/Kolkata", column.Name, zone)
			}
		}
	}
	into.merge(fields)
	into.farYears = append(into.farYears, parquet.Hints.FarYears...)
	return nil
}

// isAllNull reports whether a field of a file is null in every row. It reads up to the first value, as statistics may be absent or wrong.
func isAllNull(parquet *parquetio.File, n *batch.Node) bool {
	if n.First >= parquet.NumLeaves() { // a range index
		return false
	}
	return eachPage(parquet, n.First, func(c *batch.Column) error { // damage counts as a value, and shows again when the rows are read
		if slices.ContainsFunc(c.Def, func(def uint8) bool { return def >= n.Def }) {
			return errEnough
		}
		return nil
	}) == nil
}

func eachPage(parquet *parquetio.File, leaf int, visit func(*batch.Column) error) (err error) {
	for i := 0; i < parquet.NumRowGroups() && err == nil; i++ {
		if g := parquet.RowGroup(i); g.Rows() > 0 {
			err = g.Pages(leaf, visit)
		}
	}
	return err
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

// dataFrame is a Parquet file's schema, including the columns of a pandas index.
type dataFrame struct {
	schema.Schema
	// ranged generates the last column, if pandas stored the index only as a range.
	ranged  *parquetio.RangeIndex
	unnamed []string // the column names assigned to unnamed index levels
	// stats is set if there is exactly one unnamed level, and it holds integers.
	stats *spelling.IndexStats
}

// newDataFrame copies a file's schema and names its unnamed index levels. A level keeps pandas' internal name
// only if the table has a column of that name.
func newDataFrame(parquet *parquetio.File, known schema.Schema) (f dataFrame, err error) {
	hints := parquet.Hints
	f.Fields, f.ranged = slices.Clone(parquet.Schema().Fields), hints.RangeIndex
	nameLevel := func() string {
		f.unnamed = append(f.unnamed, spelling.FreeName(spelling.IndexName, func(name string) bool { return f.Find(name) >= 0 }))
		return f.unnamed[len(f.unnamed)-1]
	}
	for _, name := range hints.UnnamedIndex {
		if column := f.Find(name); column >= 0 && known.Find(name) < 0 {
			if f.Fields[column].Name = nameLevel(); len(hints.UnnamedIndex) == 1 && f.Fields[column].Type.Kind.IsInteger() {
				f.stats, err = indexStatsOf(parquet, batch.NewLayout(f.Schema).Columns[column].First)
			}
		}
	}
	if r := f.ranged; r != nil {
		name := r.Name
		if name == "" {
			name, f.stats = nameLevel(), spelling.RangeIndexStats(r.Start, r.Step, r.Rows)
		}
		f.Fields = append(f.Fields, schema.Field{Name: name, Type: schema.Type{Kind: schema.Int64}})
	}
	return f, err
}

func indexStatsOf(parquet *parquetio.File, leaf int) (*spelling.IndexStats, error) {
	stats := new(spelling.IndexStats)
	return stats, eachPage(parquet, leaf, func(c *batch.Column) error {
		for v := range c.Values() {
			stats.Add(batch.Int(c.Value(v)))
		}
		if c.Values() < len(c.Def) {
			stats.AddNull()
		}
		return nil
	})
}

// isRowCounter reports whether the unnamed index only counts rows, and so needs no column. A pandas range does,
// even if slicing has moved its start.
func (f *dataFrame) isRowCounter() bool {
	return f.stats != nil && (f.stats.IsCounter() || f.ranged != nil && f.stats.IsSlice())
}

// placeIndex returns the unnamed index levels to ignore. It fails if ignoring a level would lose data.
func (r *Reader) placeIndex(from *file, f *dataFrame, dest *Destination) (ignored []string, _ error) {
	table := dest.Layout.Schema
	for _, name := range f.unnamed {
		column, use := table.Find(name), dest.indexUse(name)
		if f.ranged != nil && use == textio.KeepIndex && !dest.Declared[column] {
			use = textio.KeepIndexUnlessCounter // every frame has a default range, which must not fill a column that the file lacks
		}
		switch {
		case use == textio.IgnoreIndex:
		case column >= 0 && (use == textio.KeepIndex || f.stats == nil || !f.stats.IsCounter()):
			continue
		case f.stats == nil:
			return nil, convert.Mismatch(textio.IndexError("", convert.UnknownColumn(name)), table, f.Schema)
		case !f.stats.MayBeRowNumbers():
			return nil, convert.Mismatch(textio.IndexError(f.stats.Example(), convert.UnknownColumn(name)), table, f.Schema)
		case f.ranged == nil || !f.stats.IsSlice():
			r.noticeAbout(from, textio.IndexDroppedNotice)
		}
		ignored = append(ignored, name)
	}
	if last := len(f.Fields) - 1; f.ranged != nil && slices.Contains(ignored, f.Fields[last].Name) {
		f.Fields, f.ranged = f.Fields[:last], nil
	}
	return ignored, nil
}
