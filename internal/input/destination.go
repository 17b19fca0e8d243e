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

// Destination describes the table that the rows are converted for, and what the write expects of its input.
type Destination struct {
	Layout      *batch.Layout
	PartitionBy []int        // leaf indexes of the partition columns
	Declared    map[int]bool // columns whose types the user has just given
	// Loose, if set, is the layout of the batches: the table's columns, all nullable, followed by extra columns such
	// as an operation column. Only a file with exactly the table's columns is then fed as row groups.
	Loose *batch.Layout
	// Leading lists the columns that come first in a file with no header.
	Leading []int
	// Needed selects the nullable fields that each file must have nevertheless.
	Needed convert.Needed
	// AsksForTypes makes a value in an untyped field fail with *convert.FirstValueError, so that the write can infer
	// the type and start again. Otherwise an untyped field takes any scalar as text.
	AsksForTypes bool
	// Picked is a column of Loose that a Parquet file may supply from a path inside a struct. The rest of the struct is ignored.
	Picked struct {
		Column int
		Path   []string
	}
	// IndexUse says what to do with a data frame's unnamed index. Keyed lists the key and precombine columns, which an index always fills.
	IndexUse textio.IndexUse
	Keyed    []int
	// Unused, if set, marks by position the columns that a batch may leave empty.
	Unused []bool
	// OnlyBatches makes Feed send batches only, and never whole row groups.
	OnlyBatches bool
	// Advise, if set, returns better advice for the error about a column that the table lacks, or "" to keep the default.
	Advise func(unknown string) string
}

func (d *Destination) batchLayout() *batch.Layout { return cmp.Or(d.Loose, d.Layout) }

// ExpectedColumns returns the table's columns in the order that a file is likely to have them.
func (d *Destination) ExpectedColumns() (s schema.Schema) {
	s.Fields = slices.Grow(s.Fields, len(d.Layout.Schema.Fields))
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

// explain makes a schema mismatch show the table's schema instead of the Loose layout. Other errors pass through.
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

// indexUse returns what to do with an unnamed index, given the column name that it was assigned.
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

// refuseFirstValues applies AsksForTypes to rows that did not pass through a convert.Plan, such as rows parsed from text.
func (d *Destination) refuseFirstValues(b *batch.Batch) error {
	for i := 0; i < len(d.Layout.Leaves) && d.AsksForTypes; i++ {
		if f := &d.Layout.Leaves[i].Field; f.Untyped && b.Columns[i].Values() > 0 {
			return &convert.FirstValueError{Field: *f, Type: f.Type}
		}
	}
	return nil
}

// planBatches plans the conversion of a file's columns to the batch layout. It takes the Picked field out of its
// struct, unless the file has a column of exactly that name.
func (d *Destination) planBatches(input *batch.Layout, options convert.Options) (convert.Plan, error) {
	batches, path := d.batchLayout(), d.Picked.Path
	holder := -1
	if path != nil && d.Layout.Schema.Find(path[0]) < 0 {
		holder = input.Schema.Find(path[0])
	}
	if holder < 0 || input.Columns[holder].Field.Type.Kind != schema.Struct {
		return convert.NewPlan(input, batches, options)
	}
	options.Ignored = append(slices.Clip(options.Ignored), input.Columns[holder].Field.Name)
	plan, err := convert.NewPlan(input, batches, options)
	if err == nil && input.Schema.Find(batches.Columns[d.Picked.Column].Field.Name) < 0 {
		err = plan.ExtractField(input, batches, d.Picked.Column, path)
	}
	return plan, err
}
