package write

import (
	"context"
	"errors"
	"path"
	"reflect"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Ingest makes one version of what another engine has done: the Parquet files that it wrote into the lake's store, and the rows
// that it removed. The version has copies of the files, which the caller deletes once it has committed.
//
// The table's rules hold as they do for SQL. A row that is removed and added again as it was is no change. With a key,
// a removed and an added row with one key are an update.
type Ingest struct {
	// Create, which has no inputs, defines the table. It is set if the transaction creates one, and only then.
	Create *Create
	// Alter, if set, changes the schema through the editor, and any other part of the definition directly, though not a map or
	// slice in place. It may be called more than once. Files have the columns that it leaves.
	Alter func(editor *evolve.Editor, d *meta.Definition, hasRows bool) error
	// FileSchema has the field ids that the files use, under the names that the table has after Create or Alter. Its types say only
	// how fields nest. If it has no fields, the files use the table's ids.
	FileSchema schema.Schema

	Files []IngestFile
	// Removed has the positions of the stored rows that leave, by their file's Seq. A nil bitmap means all of the file's rows.
	// A position whose row has left before is ignored. The write fails with lake.ErrNotNewest if the newest version lacks a file.
	Removed map[int64]*roaring.Bitmap
	// Matches delete stored rows by their values. They do not apply to Files.
	Matches []IngestMatch
	// Replaces is set if the engine has said that it overwrites. A new row may then take the place of a stored row that has its key.
	// Without a key, equal rows are then not looked for.
	Replaces manifest.Scope
	// Compacts means that the engine has only rewritten the Removed files. They are compacted, and Files are not read, so no row can
	// change. Alter is not called.
	Compacts bool

	// Check, if set, may refuse the newest version. It is called before any file is read, and again under the table's write lock.
	Check func(context.Context, State) error
	// AlwaysCommits makes a version even if nothing changes.
	AlwaysCommits bool
}

// IngestFile is a Parquet file with new rows.
type IngestFile struct {
	Name string          // in the lake's store
	Skip *roaring.Bitmap // the numbers of the rows to leave out, if any
}

// IngestMatch is a Parquet file whose rows delete the stored rows that equal them in some top-level columns. Null equals null.
type IngestMatch struct {
	Name    string  // in the lake's store
	Columns []int32 // field ids, as the file has them
}

// RunIn commits the operation in a transaction from NewTxn, NewCreateTxn or a Joint. The caller fills in the transaction's Record.
// It fails with lake.ErrNotNewest if another write changes the schema meanwhile.
func (op Ingest) RunIn(ctx context.Context, txn *Txn) (Result, error) {
	if op.Compacts {
		return Compaction{of: op}.RunIn(ctx, txn)
	}
	in := &ingestion{Ingest: op, staging: staging{txn: txn, rules: keyed.Rules{Mode: keyed.Append, Unordered: true}}}
	if op.Replaces != manifest.NoRows || op.Create != nil {
		in.rules.Mode = keyed.Replace
	}
	return txn.Run(ctx, func(ctx context.Context) (Result, error) {
		if err := op.check(ctx, txn.Start); err != nil {
			return Result{}, err
		}
		result, err := in.attempt(ctx)
		for in.learnsType(err) {
			txn.Pending.Discard(ctx)
			result, err = in.attempt(ctx)
		}
		if IsRedefined(err) {
			err = lake.Errorf(lake.ErrNotNewest, "the schema of %s changed during the write; load the table again, then retry", txn.Table.Name)
		}
		return result, explainKeyFault(err)
	})
}

func (op Ingest) check(ctx context.Context, s State) error {
	if op.Check == nil {
		return nil
	}
	return op.Check(ctx, s)
}

// ingestion is a running Ingest.
type ingestion struct {
	Ingest
	staging
	fieldIDs input.FieldIDs
}

// attempt stages the files without the lock, and commits them.
func (in *ingestion) attempt(ctx context.Context) (result Result, err error) {
	if in.definition, _, err = in.define(ctx, in.txn.Start); err != nil {
		return result, err
	}
	if err := in.txn.KeepDryRunFiles(ctx); err != nil {
		return result, err
	}
	in.fieldIDs = input.NewFieldIDs(in.FileSchema, in.definition.Schema, in.definition.LastFieldID)
	dest := destinationOf(in.definition)
	if !in.isKeyed() {
		if err := in.stage(ctx, dest, stage.NewWriter(ctx, in.options(dest.Layout).Stage)); err != nil {
			return result, err
		}
		return in.commit(ctx, func(h Head) (Effect, error) { return in.applyUnkeyed(ctx, h) })
	}
	writer, err := keyed.NewWriter(ctx, in.options(dest.Layout))
	if err != nil {
		return result, err
	}
	defer writer.Close()
	if err := in.stage(ctx, dest, writer); err != nil {
		return result, err
	}
	return in.commit(ctx, func(h Head) (Effect, error) { return in.applyKeyed(ctx, h, writer, dest.Layout.Schema) })
}

// define returns the definition that the write gives the version after a state, and the editor that has made its schema.
func (in *ingestion) define(ctx context.Context, s State) (d meta.Definition, editor *evolve.Editor, err error) {
	was, creates := s.Definition, in.Create != nil
	if creates {
		if was, err = in.Create.Definition(); err != nil {
			return d, nil, err
		}
	}
	d, editor = was, evolve.NewEditor(was.Schema, was.LastFieldID)
	if !creates && (in.Alter != nil || len(in.firstValues) > 0) {
		editor, err = in.txn.newEditor(ctx, s)
	}
	if editor.Precombine = was.Precombine; err == nil && in.Alter != nil {
		err = in.Alter(editor, &d, s.Commit.Rows > 0)
	}
	if err == nil && !creates && !reflect.DeepEqual(rolesOf(d), rolesOf(was)) {
		err = errors.New("a table keeps its key, precombine and partition columns; create another from this one's rows")
	}
	if err == nil {
		err = CheckRoles(d, editor.Schema())
	}
	if d.Schema = editor.Schema(); err == nil {
		err = in.giveFirstTypes(d, editor)
	}
	if err != nil {
		return d, nil, err
	} else if creates {
		d.Schema, d.LastFieldID = editor.Schema(), editor.LastID
		return d, editor, checkNewSchema(d.Schema)
	}
	d.Schema = was.Schema
	s.Definition = d
	d, err = NextDefinition(s, editor)
	return d, editor, err
}

// open returns a reader of some files of the store.
func (in *ingestion) open(ctx context.Context, files ...IngestFile) (*input.Reader, error) {
	inputs := make([]input.Input, len(files))
	for i, f := range files {
		inputs[i] = input.Input{Path: path.Base(f.Name), Object: &input.Object{Store: in.txn.Table.Lake.Store, Name: f.Name, Skip: f.Skip, FieldIDs: in.fieldIDs}}
	}
	return Gather(ctx, in.txn, inputs)
}

// stage copies the new rows into pending files, and waits until the store has them, so that no other writer has to.
func (in *ingestion) stage(ctx context.Context, dest input.Destination, to stager) error {
	inputs, err := in.open(ctx, in.Files...)
	if err == nil {
		defer inputs.Close()
		err = inputs.Feed(ctx, dest, to)
	}
	if err != nil {
		return to.Abandon(err)
	}
	if in.files, in.definition.Schema, err = to.Finish(); err != nil {
		return err
	}
	return in.txn.Pending.Wait()
}

// commit takes the lock. apply adds the staged rows to a head that has the next definition, and from which the removed rows have left.
func (in *ingestion) commit(ctx context.Context, apply func(Head) (Effect, error)) (Result, error) {
	if in.Create != nil {
		return in.txn.Commit(ctx, NoFiles, func(h Head) (Effect, error) {
			if err := in.check(ctx, h.State); err != nil {
				return Effect{}, err
			}
			return apply(h)
		})
	}
	return in.txn.Commit(ctx, in.needs(), func(h Head) (e Effect, err error) {
		if err := in.check(ctx, h.State); err != nil {
			return e, err
		}
		next, editor, err := in.define(ctx, h.State)
		if err != nil {
			return e, err
		}
		if len(in.files)+len(in.Removed)+len(in.Matches) > 0 {
			if e, err = in.changeRows(ctx, h, next, editor, apply); err != nil {
				return e, err
			}
		}
		if !e.Touches {
			e = h.NoEffect()
			if e.Definition, e.Touches = next, in.AlwaysCommits || !reflect.DeepEqual(next, h.Definition); e.Touches {
				err = AdaptStored(ctx, in.txn, h, &e, editor.Narrows)
			}
		}
		e.Altered, e.AlteredBy = editor.Steps, ""
		return e, err
	})
}

func (in *ingestion) changeRows(ctx context.Context, h Head, next meta.Definition, editor *evolve.Editor, apply func(Head) (Effect, error)) (Effect, error) {
	if !SameColumns(next.Schema, in.definition.Schema) {
		return Effect{}, &redefinedError{h.State}
	}
	h.Definition, in.start.Definition = next, next
	if err := in.remove(ctx, h); err != nil {
		return Effect{}, err
	}
	_, _, removed := h.Revision.Counts()
	readsOldRows := h.Commit.Rows > removed || removed > 0 && (in.isKeyed() || in.findsEqualRows())
	if editor.Narrows && (readsOldRows || len(editor.Conversion.From.Fields) > 0) {
		return Effect{}, errors.New(`a conversion or a new "not null" must check the stored rows; commit it by itself, and then change the rows`)
	}
	return apply(h)
}

// findsEqualRows reports whether some new rows may be removed ones that the engine has only carried over.
func (in *ingestion) findsEqualRows() bool {
	return len(in.files) > 0 && in.Replaces == manifest.NoRows
}

func (in *ingestion) applyUnkeyed(ctx context.Context, h Head) (Effect, error) {
	if h.Revision.AddUnkeyed(in.files, in.Replaces); in.findsEqualRows() {
		projection, err := in.nextProjection(h.State)
		if err == nil {
			err = h.Revision.KeepCarriedRows(ctx, projection, in.txn.NewSorter)
		}
		if err != nil {
			return Effect{}, err
		}
	}
	return in.finish(ctx, h, effectOf(h.Revision), nil)
}
