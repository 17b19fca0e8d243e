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

// frame is a Parquet file's columns, with those of a pandas index.
type frame struct {
	schema.Schema
	// ranged makes the last column, if pandas stored the index only as a range.
	ranged  *parquetio.RangeIndex
	unnamed []string // the names given to the levels that had none
	// tally is that of the only unnamed level, if it holds integers.
	tally *spelling.IndexStats
}

// newFrame copies a file's columns. An unnamed level keeps pandas' own name for it only if that is a known column.
func newFrame(parquet *parquetio.File, known schema.Schema) (f frame, err error) {
	hints := parquet.Hints()
	f.Fields, f.ranged = slices.Clone(parquet.Schema().Fields), hints.RangeIndex
	nameLevel := func() string {
		f.unnamed = append(f.unnamed, spelling.FreeName(spelling.IndexName, func(name string) bool { return f.Find(name) >= 0 }))
		return f.unnamed[len(f.unnamed)-1]
	}
	for _, name := range hints.UnnamedIndex {
		if column := f.Find(name); column >= 0 && known.Find(name) < 0 {
			if f.Fields[column].Name = nameLevel(); len(hints.UnnamedIndex) == 1 && f.Fields[column].Type.Kind.IsInteger() {
				f.tally, err = tallyOf(parquet, batch.NewLayout(f.Schema).Columns[column].First)
			}
		}
	}
	if r := f.ranged; r != nil {
		name := r.Name
		if name == "" {
			name, f.tally = nameLevel(), spelling.RangeIndexStats(r.Start, r.Step, r.Rows)
		}
		f.Fields = append(f.Fields, schema.Field{Name: name, Type: schema.Type{Kind: schema.Int64}})
	}
	return f, err
}

func tallyOf(parquet *parquetio.File, leaf int) (*spelling.IndexStats, error) {
	tally := new(spelling.IndexStats)
	for i := range parquet.NumRowGroups() {
		err := parquet.RowGroup(i).Pages(leaf, func(c *batch.Column) error {
			for v := range c.Values() {
				tally.Add(batch.Int(c.Value(v)))
			}
			if c.Values() < len(c.Def) {
				tally.AddNull()
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return tally, nil
}

// onlyCounts reports an unnamed index that asks for no column. A range is pandas' own counter, wherever a slice has made it start.
func (f *frame) onlyCounts() bool {
	return f.tally != nil && (f.tally.IsCounter() || f.ranged != nil && f.tally.IsSlice())
}

// placeIndex returns the unnamed levels that stay out of the table, and refuses one whose data would be lost.
func (s *Reader) placeIndex(from *file, f *frame, target *Destination) (ignored []string, _ error) {
	table := target.Layout.Schema
	for _, name := range f.unnamed {
		column, use := table.Find(name), target.indexUse(name)
		if f.ranged != nil && use == textio.KeepIndex && !target.Declared[column] {
			use = textio.KeepIndexUnlessCounter // pandas gives every frame a range, which must not pass for a column that the file lacks
		}
		switch {
		case use == textio.IgnoreIndex:
		case column >= 0 && (use == textio.KeepIndex || f.tally == nil || !f.tally.IsCounter()):
			continue
		case f.tally == nil:
			return nil, convert.Mismatch(textio.IndexError("", convert.UnknownColumn(name)), table, f.Schema)
		case !f.tally.MayBeRowNumbers():
			return nil, convert.Mismatch(textio.IndexError(f.tally.Example(), convert.UnknownColumn(name)), table, f.Schema)
		case f.ranged == nil || !f.tally.IsSlice():
			s.noticeAbout(from, textio.IndexDroppedNotice)
		}
		ignored = append(ignored, name)
	}
	if last := len(f.Fields) - 1; f.ranged != nil && slices.Contains(ignored, f.Fields[last].Name) {
		f.Fields, f.ranged = f.Fields[:last], nil
	}
	return ignored, nil
}
