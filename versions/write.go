package versions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/source"
	"lakefs-mount/internal/stage"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Input is a source of rows: a file, a folder of files, or a stream.
type Input struct {
	// Path is a file, or a folder whose col=value subfolders become columns.
	// With a Reader it is only a name, for messages and the commit record.
	Path   string
	Reader io.Reader
	// Format is "parquet", "csv", "tsv" or "jsonl". If empty, the name or the first bytes tell.
	Format string
}

// WriteOptions are what every write takes. The zero value is a plain write.
type WriteOptions struct {
	Message string
	User    string // if empty, the user of this process
	// IfVersion makes the write fail with ErrNotNewest unless that version is the newest.
	IfVersion *int64
	// TxnID makes a repeat of the write change nothing and return the first result.
	TxnID string
	// DryRun reads and checks all input and returns the result, but changes nothing.
	DryRun bool

	Progress func(done, total int64) // in bytes of input
	Notice   func(text string)       // told of anything that the caller may not expect
}

func (o *WriteOptions) notice(format string, args ...any) {
	if o.Notice != nil {
		o.Notice(fmt.Sprintf(format, args...))
	}
}

// CreateOptions are the options of Lake.Create.
type CreateOptions struct {
	WriteOptions
	// Schema declares some or all columns. The input gives the rest.
	Schema      schema.Schema
	PartitionBy []string
}

// OverwriteOptions are the options of Table.Overwrite.
type OverwriteOptions struct {
	WriteOptions
	// Partitions replaces only the partitions that the input has rows for.
	Partitions bool
	// AllowEmpty accepts an input with no rows, which is otherwise taken for a mistake.
	AllowEmpty bool
}

// Result is the outcome of a write.
type Result struct {
	Commit
	// Unchanged means that no row was touched, so Version is the one that was newest already.
	Unchanged bool `json:"unchanged,omitempty"`
	DryRun    bool `json:"dry_run,omitempty"`
	// Repeated means that this is the result of an earlier write with the same TxnID.
	Repeated bool `json:"-"`
}

const (
	operationCreate    = "create"
	operationAppend    = "append"
	operationOverwrite = "overwrite"
)

// Create makes version 0 of a new table, with the rows of the inputs, if any.
func (l *Lake) Create(ctx context.Context, name string, inputs []Input, options CreateOptions) (Result, error) {
	if err := checkName(name); err != nil {
		return Result{}, err
	}
	defer l.tidyUnborn()()
	if !IsLake(l.dir) && hasOtherFiles(l.dir) {
		options.notice("%s holds other files, and now becomes a lake too, with %s, %s and %s", l.dir, settingsName, metaFolder, dataFolder)
	}
	w := write{
		table: &Table{lake: l, name: name, id: randomID()}, operation: operationCreate, inputs: inputs,
		options: options.WriteOptions, declared: options.Schema, partitionBy: options.PartitionBy,
	}
	return w.run(ctx)
}

// Append adds the rows of the inputs as one commit.
func (t *Table) Append(ctx context.Context, inputs []Input, options WriteOptions) (Result, error) {
	w := write{table: t, operation: operationAppend, inputs: inputs, options: options}
	return w.run(ctx)
}

// Overwrite replaces the table's rows, or some partitions, with those of the inputs as one commit.
func (t *Table) Overwrite(ctx context.Context, inputs []Input, options OverwriteOptions) (Result, error) {
	w := write{
		table: t, operation: operationOverwrite, inputs: inputs,
		options: options.WriteOptions, onlyPartitions: options.Partitions, allowEmpty: options.AllowEmpty,
	}
	return w.run(ctx)
}

func randomID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	return fmt.Sprintf("%x", id)
}

// write is one write on its way. It stages its files with no lock, then commits them in one short transaction.
type write struct {
	table     *Table
	operation string
	inputs    []Input
	options   WriteOptions

	declared                   schema.Schema // create
	partitionBy                []string
	onlyPartitions, allowEmpty bool // overwrite

	definition meta.Definition // under which the files are staged
	files      []view.File
}

func (w *write) run(ctx context.Context) (Result, error) {
	if err := w.checkOptions(); err != nil {
		return Result{}, err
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
		return w.result(*found.receipt, true), nil
	}
	if w.definition = found.definition; w.onlyPartitions && len(w.definition.PartitionBy) == 0 {
		return Result{}, fmt.Errorf("%s has no partitions; leave out --partitions to replace all its rows", w.table.name)
	}

	staged, err := w.stage(ctx)
	if err != nil {
		return Result{}, err
	}
	result, err := w.commit(ctx)
	if isNamed := err == nil && !result.Repeated; !isNamed && !errors.Is(err, ErrOutcomeUnknown) {
		err = staged.Discard(err)
	}
	return result, err
}

func (w *write) checkOptions() error {
	const maxTxnID, maxMessage = 1024, 64 << 10
	if len(w.options.TxnID) > maxTxnID {
		return fmt.Errorf("the transaction id has %d bytes and the limit is %d; shorten it", len(w.options.TxnID), maxTxnID)
	}
	if len(w.options.Message) > maxMessage {
		return fmt.Errorf("the message has %d bytes and the limit is %d; shorten it", len(w.options.Message), maxMessage)
	}
	if len(w.declared.Fields) == 0 {
		return nil
	}
	// Types built by hand must be ones that the metadata can read back.
	_, err := schema.Parse(w.declared.String())
	return err
}

// stage writes the input as durable files.
func (w *write) stage(ctx context.Context) (*stage.Writer, error) {
	lake := w.table.lake
	options := stage.Options{Store: lake.store, Folder: w.table.id, ScratchDir: filepath.Join(lake.dir, scratchName), Sizes: lake.sizes}
	if w.options.DryRun {
		options.Store, options.ScratchDir = storage.Discard{}, os.TempDir()
	}
	specs := make([]source.Spec, len(w.inputs))
	for i, input := range w.inputs {
		specs[i] = source.Spec(input)
	}
	inputs, err := source.Gather(ctx, specs, source.Options{ScratchDir: options.ScratchDir, Progress: w.options.Progress, Notice: w.options.Notice})
	if err != nil {
		return nil, err
	}
	defer inputs.Close()
	target, err := w.target(ctx, inputs)
	if err != nil {
		return nil, err
	}

	options.Table, options.PartitionBy = target.Layout, target.PartitionBy
	staged := stage.NewWriter(ctx, options)
	if err = inputs.Feed(ctx, target, staged); err == nil {
		w.files, w.definition.Schema, err = staged.Finish()
	}
	if err == nil && len(w.files) == 0 && w.operation == operationOverwrite && !w.allowEmpty {
		err = errors.New("the input has no rows; if that is meant, say so with --allow-empty")
	}
	if err != nil {
		return nil, staged.Discard(err)
	}
	return staged, nil
}

// target returns what the input is fitted to, which for a new table the input decides.
func (w *write) target(ctx context.Context, inputs *source.Set) (source.Target, error) {
	if w.operation == operationCreate {
		inferred, err := inputs.Infer(ctx, w.declared)
		if err == nil {
			w.definition, err = define(inferred, w.partitionBy)
		}
		if err != nil {
			return source.Target{}, err
		}
	}
	target := source.Target{Layout: batch.NewLayout(w.definition.Schema), Declared: map[int]bool{}}
	for _, f := range w.declared.Fields {
		target.Declared[w.definition.Schema.Find(f.Name)] = true
	}
	for _, column := range partitionColumns(w.definition) {
		target.PartitionBy = append(target.PartitionBy, target.Layout.Columns[column].First)
	}
	return target, nil
}

func (w *write) result(c meta.Commit, repeated bool) Result {
	return Result{Commit: commitOf(c), Unchanged: c.Unchanged, DryRun: w.options.DryRun, Repeated: repeated}
}
