package write

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Alter changes a table's schema or options, as one version in which no row changes. It holds the table's write lock throughout.
//
// Adding, dropping, renaming and widening touch no data file: widening is exact arithmetic, so readers can do it.
// Any other change of type must look at every value anyway. It stores the results, so that a version's rows do not
// depend on how later releases parse text. Rows keep their positions.
type Alter struct {
	Alterations []Alteration
}

// Run commits the operation, unless nothing would differ.
func (op Alter) Run(ctx context.Context, table *lake.Table, options Options) (Result, error) {
	txn := NewTxn(table, lake.OpAlter, options)
	return txn.Run(ctx, func(ctx context.Context) (Result, error) {
		var before, after meta.Definition
		result, err := txn.commitAfresh(ctx, NoFiles, func(h Head) (Effect, error) {
			e, err := op.effect(ctx, txn, h)
			before, after = h.Definition, e.Definition
			return e, err
		})
		if err == nil && !result.Repeated {
			noticePrecombineChanges(options, before, after)
		}
		return result, err
	})
}

// setStep is the prefix of a step in Commit.Altered that changes an option.
const setStep = "set "

func (op Alter) effect(ctx context.Context, txn *Txn, h Head) (e Effect, err error) {
	d, options := h.Definition, h.Definition.Options
	editor, err := txn.newEditor(ctx, h.State)
	if err != nil {
		return e, err
	}
	editor.Precombine = d.Precombine
	for _, a := range op.Alterations {
		if a.kind == AlterSet {
			options, editor.Steps = lake.WithOption(options, a.name, a.value), append(editor.Steps, setStep+a.text)
			continue
		}
		if err = a.apply(editor, h.Commit.Rows > 0); err == nil {
			err = CheckRoles(d, editor.Schema())
		}
		if err != nil {
			return e, a.fault(err)
		}
	}
	e = h.NoEffect()
	if e.Definition, err = NextDefinition(h.State, editor); err != nil {
		return e, err
	}
	e.Definition.Options, e.Altered = options, editor.Steps
	reshapes := !SameColumns(d.Schema, e.Definition.Schema) || len(editor.Conversion.From.Fields) > 0
	if e.Touches = reshapes || !maps.Equal(lake.OptionsOf(d), lake.OptionsOf(e.Definition)); reshapes {
		err = AdaptStored(ctx, txn, h, &e, editor.Narrows)
	}
	return e, err
}

// AdaptStored rewrites the index for the effect's definition if it must, and with converts the data files too. It makes the
// new objects durable.
func AdaptStored(ctx context.Context, txn *Txn, h Head, e *Effect, converts bool) (err error) {
	runs, keys := RunsIn(h.Definition, h.Runs), Retyping(h.Definition.Schema, e.Definition)
	if keys.History = e.Definition.Conversions.After(h.Entry.Head); keys.Converts() {
		var dropped int64
		runs, dropped, err = keys.Reindex(ctx, h.keyedTable(h.Definition), txn.NewSorter())
		if err == nil && dropped > 0 {
			txn.Options.Noticef("the new type cannot hold %s, so if it is widened again, late rows with them will not be stale",
				english.Plural(int(dropped), "deleted key", ""))
		}
	}
	if err == nil && converts {
		err = convertFiles(ctx, txn, h, e)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be altered: %w", txn.Table.Name, err)
	}
	return txn.Persist(ctx, h, e, runs)
}

// convertFiles rewrites every file in the effect's types, and fails on the first value that does not fit. Rows keep their
// file, position and lineage, so no row counts as changed.
func convertFiles(ctx context.Context, txn *Txn, h Head, e *Effect) (err error) {
	h.Files, err = meta.Query(ctx, txn.Table.Lake, func(tx *meta.Tx) ([]manifest.Entry, error) { return tx.Manifest(h.Entry, h.Entry.Head) })
	if err == nil {
		err = unmaskConverted(ctx, txn, h, e.Definition)
	}
	if err != nil {
		return err
	}
	projection, err := txn.Projection(e.Definition)
	if err != nil {
		return err
	}
	e.Files = edit.Files{Ended: h.Files, Added: manifest.Files(h.Files)}
	err = txn.RewriteFiles(ctx, projection, e.Added)
	for i := range e.Added {
		e.Added[i].Revised = h.Revision.Version
	}
	return err
}

// RewriteFiles writes each of some files again in a projection's types, and updates it to match. It fails with a
// *view.ValueError on the first value that does not fit.
func (t *Txn) RewriteFiles(ctx context.Context, projection *view.Projection, files []manifest.File) error {
	var total int64
	for _, f := range files {
		total += f.Size
	}
	bitmaps, advance := view.NewBitmapWriter(t.Pending), base.CountProgress(t.Options.Progress, total)
	for i, f := range storage.Prefetching(ctx, t.Pending, slices.Clone(files), view.AllColumns.File) {
		removed, err := view.DeletedPositions(ctx, &f, t.Pending)
		if err == nil {
			err = bitmaps.Rewrite(ctx, projection, &files[i], removed)
		}
		if err != nil {
			return err
		}
		advance(f.Size)
	}
	return bitmaps.Close()
}

// unmaskConverted removes the mask that a column of the next definition got for becoming an integer, unless a row is null in it.
func unmaskConverted(ctx context.Context, txn *Txn, h Head, next meta.Definition) error {
	projection, err := txn.Projection(h.Definition)
	conversion := next.Conversions.After(h.Entry.Head)
	var columns []int
	for column, old := range h.Definition.Schema.Fields {
		f := lake.FieldWithID(next.Schema, old.ID)
		if f != nil && f.Masked && f.Type.Kind.IsInteger() && !old.Type.Kind.IsInteger() && len(conversion.Types(f.ID)) > 0 {
			columns = append(columns, column)
		}
	}
	for i := 0; i < len(h.Files) && len(columns) > 0 && err == nil; i++ {
		deleted, readErr := view.ReadBitmap(ctx, h.Files[i].File.Bitmap, txn.Pending)
		if readErr != nil {
			return readErr
		}
		columns, err = projection.NullFree(ctx, h.Files[i].File, columns, deleted)
	}
	for _, column := range columns {
		lake.FieldWithID(next.Schema, h.Definition.Schema.Fields[column].ID).Masked = false
	}
	return err
}

// noticePrecombineChanges tells the user how a precombine column's new type changes which row wins.
func noticePrecombineChanges(options Options, before, after meta.Definition) {
	for _, f := range after.Schema.Fields {
		old := lake.FieldWithID(before.Schema, f.ID)
		switch {
		case old == nil || old.Type.Kind == f.Type.Kind || !slices.Contains(before.Precombine, f.ID):
		case old.Type.Kind.IsFloat() && f.Type.Kind.IsFloat():
			options.Noticef("the precombine column %q keeps its stored values exactly, so a stored 0.1 no longer ties with a new 0.1", f.Name)
		case f.Type.Kind == schema.String:
			options.Noticef("the precombine column %q is now a string, so it compares as text, in which 9 follows 10", f.Name)
		}
	}
}
