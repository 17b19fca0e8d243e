package input

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/schema"
)

// Destination is the table that rows are fitted to.
type Destination struct {
	Layout      *batch.Layout
	PartitionBy []int        // leaves
	Declared    map[int]bool // columns whose types the user has just given
	// Loose, if set, is the layout of batches: the table's columns, none "not null", then
	// others. Only a file with all the table's columns and no other is fed as row groups.
	Loose *batch.Layout
	// Leading lists the columns that come first in a file with no header.
	Leading []int
	// Needed tells the fields that each file must have, although they could be null.
	Needed convert.Needed
	// AsksForTypes makes a value for an untyped field a *convert.FirstValueError. Otherwise such a field takes any scalar as text.
	AsksForTypes bool
	// Picked is a column of Loose that a Parquet file may have at a path in a struct. The rest of the struct is left out.
	Picked struct {
		Column int
		Path   []string
	}
	// IndexUse is what the write wants of a data frame's unnamed index, unless its column is one of Keyed: the key and precombine columns.
	IndexUse textio.IndexUse
	Keyed    []int
	// Unused, if set, tells by position the columns that a batch may leave empty.
	Unused []bool
	// OnlyBatches rules out row groups altogether.
	OnlyBatches bool
	// Advise returns a better way out for a column that the table lacks, or "".
	Advise func(unknown string) string
}

func (d *Destination) batchLayout() *batch.Layout { return cmp.Or(d.Loose, d.Layout) }

// ExpectedColumns returns the columns in the order that a file is likely to have them.
func (d *Destination) ExpectedColumns() (s schema.Schema) {
	for _, column := range d.Leading {
		s.Fields = append(s.Fields, d.Layout.Schema.Fields[column])
	}
	for column, f := range d.Layout.Schema.Fields {
		if !slices.Contains(d.Leading, column) {
			s.Fields = append(s.Fields, f)
		}
	}
	return s
}

// explain makes a mismatch speak of the table, and not of the loose layout.
func (d *Destination) explain(err error) error {
	m, isMismatch := errors.AsType[*schema.MismatchError](err)
	if !isMismatch {
		return err
	}
	if m.Table = d.Layout.Schema; m.Unknown != "" && d.Advise != nil {
		if advice := d.Advise(m.Unknown); advice != "" {
			m.Reason = strings.TrimSuffix(m.Reason, convert.UnknownColumnAdvice) + advice
		}
	}
	return err
}

// indexUse returns what the write wants of the unnamed index that has been given a name.
func (d *Destination) indexUse(name string) textio.IndexUse {
	column := d.Layout.Schema.Find(name)
	if column < 0 {
		return d.IndexUse
	}
	switch f := &d.Layout.Schema.Fields[column]; {
	case f.Required || d.Declared[column] || slices.Contains(d.Keyed, column):
		return textio.KeepIndex
	case d.IndexUse == textio.KeepIndex && !f.Type.Kind.IsInteger():
		return textio.KeepIndexUnlessCounter
	}
	return d.IndexUse
}

// refuseFirstValues fails if rows that no plan has fitted, such as those of text, have a value in an untyped field.
func (d *Destination) refuseFirstValues(b *batch.Batch) error {
	for i := 0; i < len(d.Layout.Leaves) && d.AsksForTypes; i++ {
		if f := &d.Layout.Leaves[i].Field; f.Untyped && b.Columns[i].Values() > 0 {
			return &convert.FirstValueError{Field: *f, Type: f.Type}
		}
	}
	return nil
}
