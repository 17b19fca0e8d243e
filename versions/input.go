package versions

import (
	"context"
	"encoding/json"
	"io"

	"lakefs-mount/internal/input/source"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/schema"
)

// Input is a source of rows: a file, a folder of files, or a stream.
type Input struct {
	// Path is a file, or a folder whose col=value subfolders become columns.
	// With a Reader it is only a name, for messages and the commit record.
	Path   string
	Reader io.Reader
	// Format is "parquet", "csv", "tsv", "jsonl", "json" or "xlsx". If empty, the name or
	// the first bytes tell. Text may be compressed with gzip or zstd.
	Format string
	// Dir, if set, is the folder that Path is relative to. It stays out of messages and the commit record, and gives no columns.
	Dir string
	// Query makes the rows, and Path is then only a name. It is for package sqlrun.
	Query *source.Query
}

// gather finds the files behind the write's inputs.
func (w *write) gather(ctx context.Context) (*source.Set, error) {
	specs := make([]source.Spec, len(w.inputs))
	for i, input := range w.inputs {
		specs[i] = source.Spec(input)
	}
	return source.Gather(ctx, specs, source.Options{ScratchDir: w.scratchDir, Progress: w.options.Progress, Notice: w.options.Notice})
}

// settleText tells the inputs how to read text under the definition in which staging begins.
func (w *write) settleText(inputs *source.Set) error {
	stored := w.start.definition.Options
	if w.operation == operationCreate {
		stored = w.create.Options
	}
	text, err := textio.NewOptions(w.options.Text.byName(), stored)
	if err == nil {
		inputs.ReadTextWith(text)
	}
	return err
}

// Preview is how a dry run read its input.
type Preview struct {
	// Schema is the table's, as the write would leave it.
	Schema schema.Schema `json:"schema"`
	// Rows are the first of the input, as Rows.JSON gives them. Columns that an upsert or a delete lacks are left out.
	Rows []json.RawMessage `json:"rows"`
}

func previewOf(ctx context.Context, inputs *source.Set, target source.Target) (*Preview, error) {
	const shownRows = 10
	layout, first, err := inputs.Preview(ctx, target, shownRows)
	if err != nil {
		return nil, err
	}
	p, rows := &Preview{Schema: target.Layout.Schema, Rows: []json.RawMessage{}}, textio.NewJSONRows(layout, first)
	for range first.Rows {
		p.Rows = append(p.Rows, rows.Next(nil))
	}
	return p, nil
}
