package input

import (
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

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
	hints := parquet.Hints()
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
	for i := range parquet.NumRowGroups() {
		err := parquet.RowGroup(i).Pages(leaf, func(c *batch.Column) error {
			for v := range c.Values() {
				stats.Add(batch.Int(c.Value(v)))
			}
			if c.Values() < len(c.Def) {
				stats.AddNull()
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return stats, nil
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
