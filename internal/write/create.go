package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Create makes a new table, with the rows of its inputs if it has any.
type Create struct {
	Inputs []input.Input
	// Schema declares some or all columns. The inputs give the rest, and the types of the untyped ones.
	Schema                       schema.Schema
	PartitionBy, Key, Precombine []string
	Options                      map[string]string // the table's options, by name
}

// Run commits version 0 of the table.
func (op Create) Run(ctx context.Context, l *lake.Lake, name string, options Options) (Result, error) {
	defer l.CleanupIfNotCreated()()
	if err := cmp.Or(lake.CheckName(name, "table"), op.Check()); err != nil {
		return Result{}, err
	}
	l.NoticeOtherFiles(options.Noticef)
	return op.RunIn(ctx, NewCreateTxn(l.NewTable(name), 0, nil, options))
}

// RunIn is Run in a transaction that the caller has started with NewCreateTxn.
func (op Create) RunIn(ctx context.Context, txn *Txn) (Result, error) {
	return runLoad(ctx, txn, op, op.Inputs, func() error {
		txn.Start.Definition.Options = op.Options // they say how to read the inputs' text
		return nil
	})
}

// Check finds the faults that show without the inputs.
func (op Create) Check() error {
	switch {
	case len(op.Precombine) > 0 && len(op.Key) == 0:
		return errors.New("--precombine decides between rows that have one key; give --key too")
	case len(op.PartitionBy) > view.MaxPartitionColumns:
		return fmt.Errorf("a table can be partitioned by at most %d columns", view.MaxPartitionColumns)
	}
	for _, name := range slices.Sorted(maps.Keys(op.Options)) {
		if err := lake.CheckOption(name, op.Options[name]); err != nil {
			return err
		}
	}
	if len(op.Schema.Fields) == 0 {
		return nil
	}
	_, err := schema.Parse(op.Schema.String()) // the metadata must be able to read back types that were built by hand
	return err
}

func (Create) rules() keyed.Rules { return keyed.Rules{Mode: keyed.Replace} }

// destination infers the table's definition from the inputs.
func (op Create) destination(ctx context.Context, l *loader) (dest input.Destination, err error) {
	declared := schema.Schema{Fields: withValidUntyped(op.Schema.Fields)}
	inferred, err := l.inputs.Infer(ctx, declared)
	if err != nil {
		return dest, err
	}
	d, err := op.define(inferred)
	if err != nil {
		return dest, err
	}
	markPrecombine(d, declared)
	fixRoleTypes(d)
	editor := evolve.NewEditor(d.Schema, d.LastFieldID)
	if err := l.giveFirstTypes(d, editor); err != nil {
		return dest, err
	}
	d.Schema, d.LastFieldID = editor.Schema(), editor.LastID
	l.definition, dest = d, destinationOf(d)
	index := d.Schema.Index()
	for _, f := range op.Schema.Fields {
		dest.Declared[index.Find(f.Name)] = true
	}
	return dest, nil
}

// Definition returns the first definition of a table whose Schema is all declared.
func (op Create) Definition() (meta.Definition, error) {
	if err := cmp.Or(op.Schema.Validate(), op.Check()); err != nil {
		return meta.Definition{}, err
	}
	d, err := op.define(op.Schema)
	if err == nil {
		markPrecombine(d, op.Schema)
	}
	return d, err
}

// checkNewSchema refuses a schema that no table may have.
func checkNewSchema(s schema.Schema) error {
	for _, f := range s.Fields {
		if err := checkColumnName(f.Name); err != nil {
			return err
		}
	}
	return s.Validate()
}

// define returns the first definition of a table that has a schema.
func (op Create) define(s schema.Schema) (d meta.Definition, err error) {
	d.Schema.Fields = evolve.Numbered(s.Fields, &d.LastFieldID)
	for _, f := range s.Fields {
		if err := checkColumnName(f.Name); err != nil {
			return d, err
		}
	}
	for name, value := range op.Options {
		d.Options = lake.WithOption(d.Options, name, value)
	}
	partitionBy, err := lake.ScalarColumns(d.Schema, op.PartitionBy, "partition by", false)
	if err != nil {
		return d, err
	}
	d.Partitioning = meta.IdentityPartitioning(partitionBy)
	if d.Key, err = lake.ScalarColumns(d.Schema, op.Key, "make a key of", false); err != nil {
		return d, err
	}
	d.Precombine, err = lake.ScalarColumns(d.Schema, op.Precombine, "precombine by", true)
	return d, err
}

// explainOrder tells the user of a create how to declare the type of a precombine column whose order is in doubt.
func (l *loader) explainOrder(err error) error {
	doubt, is := errors.AsType[*keyed.AmbiguousOrderError](err)
	switch {
	case !is || l.txn.newEntry == nil:
		return err
	case l.rules.Unordered:
		return errors.New(doubt.Explain("(%s %s) after the table's name"))
	}
	return errors.New(doubt.Explain("--schema '%s %s'"))
}

// withValidUntyped returns declared fields in which only strings and inferred types are untyped.
// A caller may have taken the schema of another table, and given its untyped fields other types.
func withValidUntyped(fields []schema.Field) []schema.Field {
	return convert.MapFields(fields, func(_ int, f *schema.Field) { f.Untyped = f.Untyped && (f.Type.Kind == schema.String || f.Inferred) })
}

// markPrecombine records of each precombine string of a new table whether its type was declared or inferred.
func markPrecombine(d meta.Definition, declared schema.Schema) {
	for i := range d.Schema.Fields {
		f := &d.Schema.Fields[i]
		at := declared.Find(f.Name)
		isOpen := at < 0 || declared.Fields[at].Untyped || declared.Fields[at].Inferred
		isOrderedText := f.Type.Kind == schema.String && slices.Contains(d.Precombine, f.ID)
		f.Inferred, f.Declared = isOrderedText && isOpen, isOrderedText && !isOpen
	}
}

// fixRoleTypes makes float64 the type of an untyped key, precombine or partition column, as a later change of type would change its id.
func fixRoleTypes(d meta.Definition) {
	for _, column := range d.ColumnsOf(slices.Concat(d.Key, d.Precombine, d.PartitionColumns())) {
		f := &d.Schema.Fields[column]
		f.Untyped = f.Untyped && f.Type.Kind == schema.String
	}
}
