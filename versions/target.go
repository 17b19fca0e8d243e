package versions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/frameindex"
	"lakefs-mount/internal/input/source"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// target returns what the input is fitted to, which for a new table or with MergeSchema the input decides.
func (w *write) target(ctx context.Context, inputs *source.Set) (source.Target, error) {
	var err error
	if w.operation == operationCreate {
		err = w.inferDefinition(ctx, inputs)
	} else if w.mergesSchema() || w.typing.surveys {
		err = w.fitSchema(ctx, inputs)
	}
	if err != nil {
		return source.Target{}, err
	}
	target := w.targetOf(w.definition)
	index := w.definition.Schema.Index()
	for _, f := range w.create.Schema.Fields {
		target.Declared[index.Find(f.Name)] = true
	}
	if w.operation == operationOverwrite && !w.overwrite.AllowMissing {
		stored := w.start.definition.LastFieldID // a field that the write itself adds has no values to lose
		target.Needed = func(f *schema.Field) bool { return f.ID <= stored }
	}
	return target, nil
}

func (w *write) targetOf(d meta.Definition) source.Target {
	target := source.Target{Layout: batch.NewLayout(d.Schema), Declared: map[int]bool{}, Advise: w.advise, AsksForTypes: w.operation != operationPurge}
	target.Keyed = columnsOf(d, slices.Concat(d.Key, d.Precombine))
	if w.readsKeys() {
		target.Leading, target.IndexUse = target.Keyed, frameindex.Ignore
	} else if w.operation == operationUpsert {
		target.IndexUse = frameindex.UnlessCounter
	}
	target.PartitionBy = partitionLeaves(d, target.Layout)
	return target
}

// inferDefinition gives the write that of a new table.
func (w *write) inferDefinition(ctx context.Context, inputs *source.Set) error {
	declared := schema.Schema{Fields: withTrueMarks(w.create.Schema.Fields)}
	inferred, err := inputs.Infer(ctx, declared)
	if err != nil {
		return err
	}
	d, err := define(inferred, w.create)
	if err != nil {
		return err
	}
	markPrecombine(d, declared)
	fixRoleTypes(d)
	edit := evolve.Start(d.Schema, d.LastFieldID)
	err = w.giveFirstTypes(d, edit)
	w.definition = d
	w.definition.Schema, w.definition.LastFieldID = edit.Schema(), edit.LastID
	return err
}

func (w *write) mergesSchema() bool { return w.options.MergeSchema && !w.readsKeys() }

// readsKeys reports whether the input only tells which rows are meant.
func (w *write) readsKeys() bool {
	return w.operation == operationDelete || w.operation == operationPurge
}

func partitionLeaves(d meta.Definition, table *batch.Layout) (leaves []int) {
	for _, column := range columnsOf(d, d.PartitionBy) {
		leaves = append(leaves, table.Columns[column].First)
	}
	return leaves
}

// advise knows the usual reasons for an input to have a column that the table lacks.
func (w *write) advise(unknown string) string {
	switch {
	case isStamp(unknown):
		return "to apply a table's changes, upsert them into a table with a key"
	case w.readsKeys():
		return "leave it out of the file of keys"
	case w.opColumn != "":
		return fmt.Sprintf("if it tells which rows are deletes, give it to --op-column in place of %q; if not, %s", w.opColumn, convert.UnknownColumnAdvice)
	case w.operation == operationUpsert && strings.Contains(unknown, "."): // a nested field that was flattened
		return "if it tells which rows are deletes, name it with --op-column; if not, " + convert.UnknownColumnAdvice
	case w.operation == operationUpsert:
		return fmt.Sprintf("if it tells which rows are deletes, name it with --op-column, or a field of it as in --op-column %s.op; if not, %s", unknown, convert.UnknownColumnAdvice)
	}
	return ""
}

// fitSchema gives untyped fields the types of the input. With MergeSchema, it also holds the input's columns, as far as adding and widening can.
func (w *write) fitSchema(ctx context.Context, inputs *source.Set) error {
	d := w.start.definition
	target, edit := w.targetOf(d), evolve.Start(d.Schema, d.LastFieldID)
	columns, err := inputs.Columns(ctx, target.Likely())
	if err != nil {
		return err
	}
	if w.mergesSchema() {
		edit.Merge(w.withoutSteering(columns), slices.Concat(d.Key, d.PartitionBy, d.Precombine))
	} else {
		edit.Adopt(columns)
	}
	return w.redefine(edit)
}

// withoutSteering leaves out the columns of an input that only say what to do with its rows.
func (w *write) withoutSteering(columns []schema.Field) []schema.Field {
	op := w.opColumn
	if path := keyed.OpPath(op); path != nil && w.start.definition.Schema.Find(path[0]) < 0 && (schema.Schema{Fields: columns}).Find(op) < 0 {
		op = path[0]
	}
	return slices.DeleteFunc(columns, func(f schema.Field) bool { return isStamp(f.Name) || strings.EqualFold(f.Name, op) })
}
