package versions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/input/source"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/schema"
)

func randomID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	return fmt.Sprintf("%x", id)
}

// write is one write on its way. It stages its files with no lock, then takes the table's turn and commits them in one short transaction.
type write struct {
	table     *Table
	operation string
	mode      keyed.Mode // if the table has a key
	inputs    []Input
	options   WriteOptions

	// recorded has what its commit is to say of itself, if that is not what the write is.
	recorded meta.Commit

	create       CreateOptions
	source       *meta.Source // of a table that is being attached
	first        int64        // the version that a create makes
	overwrite    OverwriteOptions
	opColumn     string
	opValues     []string
	alterations  []Alteration
	predicate    string
	where        *edit.Predicate                          // of an overwrite
	evaluate     func(context.Context, *edit.Edits) error // of an edit
	search       func(*purge.Job)                         // of a purge: called with its job before that starts
	needsRecords bool                                     // all those of the newest version

	draft      *storage.Draft
	scratchDir string
	endTurn    func()          // set while the write has the table's turn
	start      state           // in which staging began
	definition meta.Definition // under which the files are staged
	merged     *evolve.Edit    // how the input's columns got there from start, if they differ
	typing     typing
	altered    []string // what an alter did to get there
	files      []view.File
	preview    *Preview
}

// run calls perform with a draft, unless the write has been done before or cannot succeed.
func (w *write) run(ctx context.Context, perform func(context.Context) (Result, error)) (Result, error) {
	if err := w.checkOptions(); err != nil {
		return Result{}, err
	}
	defer w.leaveTurn()
	ctx, done := Reading(kv.Fenced(ctx))
	defer done()
	if w.readsTable() {
		if err := w.takeTurn(ctx); err != nil {
			return Result{}, err
		}
	}
	// The commit checks again; this saves staging for a write that cannot succeed.
	var found state
	err := w.table.lake.view(ctx, func(tx *meta.Tx) (err error) {
		found, err = w.inspect(tx)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	if found.receipt != nil {
		return w.repeat(ctx, *found.receipt)
	}
	w.start, w.definition = found, found.definition
	if err := w.checkDefinition(); err != nil {
		return Result{}, err
	}

	tidy, err := w.startDraft(ctx)
	if err != nil {
		return Result{}, err
	}
	defer tidy()
	defer w.noticeNewLake(w.table.lake)()
	result, err := perform(ctx)
	if isNamed := err == nil && !result.Repeated && !result.Unchanged && !result.DryRun; !isNamed && !errors.Is(err, ErrOutcomeUnknown) {
		w.draft.Discard(ctx)
	}
	return result, err
}

// noticeNewLake returns a function for the end of the write. It tells if a lake has come of it, as the folder may be a misspelling of another.
func (w *write) noticeNewLake(l *Lake) (atEnd func()) {
	if w.table != nil && w.operation != operationCreate || IsLake(l.dir) {
		return func() {}
	}
	return func() {
		if IsLake(l.dir) {
			w.options.notice("started a new lake in %s", l.dir)
		} else if w.options.DryRun && w.operation == operationCreate {
			w.options.notice("this would start a new lake in %s", l.dir)
		}
	}
}

const maxMessageBytes = 64 << 10

func (w *write) checkOptions() error {
	const maxTxnID = 1024
	if len(w.options.TxnID) > maxTxnID {
		return fmt.Errorf("the transaction id has %d bytes and the limit is %d; shorten it", len(w.options.TxnID), maxTxnID)
	}
	if len(w.options.Message) > maxMessageBytes {
		return fmt.Errorf("the message has %d bytes and the limit is %d; shorten it", len(w.options.Message), maxMessageBytes)
	}
	if len(w.create.Schema.Fields) == 0 {
		return nil
	}
	// Types built by hand must be ones that the metadata can read back.
	_, err := schema.Parse(w.create.Schema.String())
	return err
}

// readsTable reports whether the write's new rows come from a query of its own table.
func (w *write) readsTable() bool {
	return slices.ContainsFunc(w.inputs, func(input Input) bool { return input.Query != nil && input.Query.ReadsTable })
}

func (w *write) isKeyed() bool { return len(w.definition.Key)+len(w.create.Key) > 0 }

func (w *write) checkDefinition() error {
	if w.overwrite.Partitions && w.where != nil {
		return errors.New("an overwrite replaces partitions or the rows of a predicate; give only one")
	}
	if w.overwrite.Partitions && len(w.definition.PartitionBy) == 0 {
		return fmt.Errorf("%s has no partitions; leave out --partitions to replace all its rows", w.table.name)
	}
	if w.mode >= keyed.Upsert && !w.isKeyed() && w.operation == operationPurge {
		return fmt.Errorf("%s has no key; say which rows to purge with --where", w.table.name)
	}
	if w.mode >= keyed.Upsert && !w.isKeyed() {
		return fmt.Errorf("%s has no key, so there is no way to tell which rows to %s; use append or overwrite, or create a table with --key", w.table.name, w.operation)
	}
	return nil
}

// startDraft chooses where the write's files go, and keeps them from vacuum. A dry run leaves the lake alone.
func (w *write) startDraft(ctx context.Context) (tidy func(), err error) {
	lake := w.table.lake
	store, tidy := lake.store, func() {}
	switch w.scratchDir = lake.ScratchDir(); {
	case !w.options.DryRun:
	case !w.readsItsDraft():
		store, w.scratchDir = storage.Rehearsal{Store: storage.Discard{}, Real: lake.store}, os.TempDir()
	default:
		if w.scratchDir, err = os.MkdirTemp("", "lakefs-mount-"); err != nil {
			return nil, err
		}
		store, tidy = storage.Rehearsal{Store: storage.Local(w.scratchDir), Real: lake.store}, func() { _ = os.RemoveAll(w.scratchDir) }
	}
	if w.draft = storage.NewDraft(ctx, store, w.table.id); w.options.DryRun {
		return tidy, nil
	}
	if err := lake.checkOwnerOnce(ctx); err != nil {
		return nil, err
	}
	return tidy, lake.leaseDraft(ctx, w.draft)
}

// readsItsDraft reports whether a dry run reads back what it has written.
func (w *write) readsItsDraft() bool {
	switch w.operation {
	case operationAlter, operationCompact, operationRestore:
		return false
	}
	return w.isKeyed() || w.where != nil
}

// load commits the rows of the inputs. If the table's schema changes meanwhile, it stages them
// again, and so has the outcome of a write that began after that change.
func (w *write) load(ctx context.Context) (Result, error) {
	inputs, err := w.gather(ctx)
	if err != nil {
		return Result{}, err
	}
	defer inputs.Close()
	for attempt := 0; ; attempt++ {
		if err := w.settleText(inputs); err != nil {
			return Result{}, err
		}
		result, err := w.stageAndCommit(ctx, inputs)
		if err != nil && inputs.InferredTooSoon(ctx) {
			w.draft.Discard(ctx)
			result, err = w.stageAndCommit(ctx, inputs)
		}
		for w.operation != operationPurge && w.learnsType(err) {
			w.draft.Discard(ctx)
			result, err = w.stageAndCommit(ctx, inputs)
		}
		if err == nil && w.operation == operationCreate && !result.Repeated {
			w.noticeUntyped()
		}
		redefined, isRedefined := errors.AsType[*redefinedError](err)
		if !isRedefined {
			return result, err
		}
		if attempt == 0 { // a write that is overtaken twice keeps the turn, so that it cannot starve
			w.leaveTurn()
		}
		w.draft.Discard(ctx)
		w.start, w.definition, w.merged, w.typing = redefined.now, redefined.now.definition, nil, typing{}
	}
}

func (w *write) stageAndCommit(ctx context.Context, inputs *source.Set) (Result, error) {
	target, err := w.target(ctx, inputs)
	if err != nil {
		return Result{}, err
	}
	options := w.stageOptions(target.Layout)
	if w.isKeyed() {
		return w.runKeyed(ctx, inputs, target, options)
	}

	if err := w.stage(ctx, inputs, target, stage.NewWriter(ctx, options)); err != nil {
		return Result{}, err
	}
	names := map[string]bool{}
	for _, f := range w.files {
		names[f.Object] = true
	}
	if err := w.draft.Keep(ctx, names); err != nil { // before the turn, so that nobody waits for that
		return Result{}, err
	}
	return w.commitInTurn(ctx, func(s turnState) (effect, error) {
		s.revision.Add(w.files)
		return w.revise(ctx, s, effectOf(s.revision), nil)
	})
}

func (w *write) stageOptions(table *batch.Layout) stage.Options {
	return stage.Options{
		Draft: w.draft, ScratchDir: w.scratchDir, Table: table, PartitionBy: partitionLeaves(w.definition, table), Sizes: w.table.lake.sizesFor(w.definition),
	}
}

func (w *write) newSorter() *spill.Sorter {
	return &spill.Sorter{Dir: w.scratchDir, Sizes: w.table.lake.sortSizes}
}

// draftShape shows the write's own files too.
func (w *write) draftShape(d meta.Definition) (*view.Shape, error) {
	return view.NewShape(viewOf(w.table.id, d, w.draft), view.NoStamps)
}

// nextShape is the draftShape of the definition that the write leaves if it commits on some state.
func (w *write) nextShape(s state) (*view.Shape, error) {
	next, _, err := w.nextDefinition(s)
	if err != nil {
		return nil, err
	}
	return w.draftShape(next)
}

// stager takes a write's rows and makes files of them.
type stager interface {
	source.Sink
	Finish() ([]view.File, schema.Schema, error)
	Abandon(cause error) error
}

func (w *write) stage(ctx context.Context, inputs *source.Set, target source.Target, to stager) (err error) {
	if err := inputs.Feed(ctx, target, to); err != nil {
		return to.Abandon(err)
	}
	w.files, w.definition.Schema, err = to.Finish()
	if err == nil && len(w.files) == 0 && w.operation == operationOverwrite && !w.overwrite.AllowEmpty {
		err = errors.New("the input has no rows; if that is meant, say so with --allow-empty")
	}
	if err == nil && w.where != nil {
		err = w.refuseOutsiders(ctx)
	}
	if err == nil && w.options.DryRun {
		w.preview, err = previewOf(ctx, inputs, target)
	}
	return err
}

// repeat gives the result of an earlier write, which may have been killed before its commit was durable.
func (w *write) repeat(ctx context.Context, receipt meta.Commit) (Result, error) {
	if err := w.table.lake.transact(ctx, w.options.DryRun, func(*meta.Tx) error { return nil }); err != nil {
		return Result{}, err
	}
	return w.result(receipt, true), nil
}

func (w *write) result(c meta.Commit, repeated bool) Result {
	return Result{Commit: commitOf(c), Unchanged: c.Unchanged, DryRun: w.options.DryRun, Preview: w.preview, Repeated: repeated, NewName: c.NewName}
}
