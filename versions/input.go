package versions

import (
	"context"
	"io"

	"lakefs-mount/internal/source"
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

// gather finds the files behind the write's inputs.
func (w *write) gather(ctx context.Context) (*source.Set, error) {
	specs := make([]source.Spec, len(w.inputs))
	for i, input := range w.inputs {
		specs[i] = source.Spec(input)
	}
	return source.Gather(ctx, specs, source.Options{ScratchDir: w.scratchDir, Progress: w.options.Progress, Notice: w.options.Notice})
}
