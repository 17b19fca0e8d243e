package versions

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Alter makes some alterations in order, as one version in which no row changes. Adding, dropping, renaming
// and widening touch no data file. Any other change of type converts every value without loss, or
// fails; the table's other writers wait meanwhile. If nothing would differ, there is no new version.
func (t *Table) Alter(ctx context.Context, alterations []Alteration, options WriteOptions) (Result, error) {
	w := write{table: t, operation: operationAlter, alterations: alterations, options: options}
	return w.run(ctx, w.alter)
}

// alter does all its work in the table's turn.
func (w *write) alter(ctx context.Context) (Result, error) {
	var before meta.Definition
	result, err := w.commitInTurn(ctx, func(s turnState) (effect, error) {
		before = s.definition
		return w.alterIn(ctx, s)
	})
	if err == nil && !result.Repeated {
		w.noticeSideEffects(before)
	}
	return result, err
}

func (w *write) alterIn(ctx context.Context, s turnState) (effect, error) {
	edit, options, err := w.applyAlterations(s.state)
	if err == nil {
		w.definition, err = successor(s.state, edit)
	}
	if err != nil {
		return effect{}, err
	}
	w.definition.Options, w.altered = options, edit.Steps

	e := s.noEffect()
	reshapes := !sameColumns(s.definition.Schema, w.definition.Schema) || len(edit.Conversion.From.Fields) > 0
	if e.touches = reshapes || !maps.Equal(optionsOf(s.definition), optionsOf(w.definition)); reshapes {
		err = w.adaptStored(ctx, s, edit.Narrows, &e)
	}
	return e, err
}

// setStep starts the words in which a commit records a change of an option.
const setStep = "set "

func (w *write) applyAlterations(s state) (edit *evolve.Edit, options map[string]string, err error) {
	d := s.definition
	edit, options = evolve.Start(d.Schema, d.LastFieldID), d.Options
	edit.Precombine = d.Precombine
	for _, a := range w.alterations {
		if a.kind == AlterSet {
			options, edit.Steps = withOption(options, a.name, a.value), append(edit.Steps, setStep+a.text)
			continue
		}
		if err = a.edit(edit, s.head.Rows > 0); err == nil {
			err = checkRoles(d, edit.Schema())
		}
		if err != nil {
			return nil, nil, a.fault(err)
		}
	}
	return edit, options, nil
}

// role is a job that some columns have in a table.
type role struct {
	name        string
	ids         []int32
	takesFloats bool
}

func rolesOf(d meta.Definition) []role {
	return []role{{"key", d.Key, false}, {"partition", d.PartitionBy, false}, {"precombine", d.Precombine, true}}
}

// checkRoles refuses a schema in which a definition's key, precombine or partition columns could not do their job.
func checkRoles(d meta.Definition, s schema.Schema) error {
	const wayOut = "a table keeps those, so create another from this one's rows"
	for _, role := range rolesOf(d) {
		for _, id := range role.ids {
			switch f := fieldWithID(s, id); {
			case f == nil:
				return fmt.Errorf("it is a %s column; %s", role.name, wayOut)
			case f.Type.Kind == schema.JSON:
				return fmt.Errorf("it is a %s column, and one json value can be written in several ways; keep it a string", role.name)
			case f.Type.Kind.IsFloat() && !role.takesFloats:
				return fmt.Errorf("it is a %s column, and floating-point numbers are not exact; choose an integer or decimal type", role.name)
			}
		}
	}
	return nil
}

// adaptStored writes the index and the files that the new definition needs, if any, and makes them durable.
func (w *write) adaptStored(ctx context.Context, s turnState, narrows bool, e *effect) error {
	var err error
	runs, keys := runsIn(s.definition, s.runs), retyping(s.definition.Schema, w.definition)
	if keys.History = w.definition.Conversions.After(s.entry.Head); keys.Converts() {
		var dropped int64
		runs, dropped, err = keys.Reindex(ctx, s.keyedTable(s.definition), w.newSorter())
		if err == nil && dropped > 0 {
			w.options.notice("the new type cannot hold %s, so if it is widened again, late rows with them will not be stale",
				english.Plural(int(dropped), "deleted key", ""))
		}
	}
	if err == nil && narrows {
		err = w.convertFiles(ctx, s, e)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be altered: %w", w.table.name, err)
	}
	return w.keep(ctx, s, e, runs)
}

func (w *write) convertFiles(ctx context.Context, s turnState, e *effect) error {
	var records []meta.Record
	err := w.table.lake.view(ctx, func(tx *meta.Tx) (err error) {
		records, err = tx.Records(s.entry, s.entry.Head)
		return err
	})
	if err == nil {
		err = w.maskConverted(ctx, s, records)
	}
	if err != nil {
		return err
	}
	shape, err := w.draftShape(w.definition)
	if err != nil {
		return err
	}
	var done, total int64
	for _, r := range records {
		total += r.File.Size
	}
	e.Result, err = s.revision.Convert(ctx, shape, records, func(f *view.File) {
		if done += f.Size; w.options.Progress != nil {
			w.options.Progress(done, total)
		}
	})
	return err
}

// maskConverted takes back the mask that a column got for becoming an integer, unless a row is null in it.
func (w *write) maskConverted(ctx context.Context, s turnState, records []meta.Record) error {
	shape, err := w.draftShape(s.definition)
	conversion := w.definition.Conversions.After(s.entry.Head)
	for column, old := range s.definition.Schema.Fields {
		f := fieldWithID(w.definition.Schema, old.ID)
		if f == nil || !f.Masked || !f.Type.Kind.IsInteger() || old.Type.Kind.IsInteger() || len(conversion.Types(f.ID)) == 0 {
			continue
		}
		f.Masked = false
		for i := 0; i < len(records) && !f.Masked && err == nil; i++ {
			deleted, readErr := records[i].File.Bitmap.Read(ctx, w.draft)
			if readErr != nil {
				return readErr
			}
			f.Masked, err = shape.HasNull(ctx, records[i].File, column, deleted)
		}
	}
	return err
}

// noticeSideEffects tells of what a change of type does that its text may not show.
func (w *write) noticeSideEffects(before meta.Definition) {
	for _, f := range w.definition.Schema.Fields {
		old := fieldWithID(before.Schema, f.ID)
		switch {
		case old == nil || old.Type.Kind == f.Type.Kind || !slices.Contains(before.Precombine, f.ID):
		case old.Type.Kind.IsFloat() && f.Type.Kind.IsFloat():
			w.options.notice("the precombine column %q keeps its stored values exactly, so a stored 0.1 no longer ties with a new 0.1", f.Name)
		case f.Type.Kind == schema.String:
			w.options.notice("the precombine column %q is now a string, so it compares as text, in which 9 follows 10", f.Name)
		}
	}
}
