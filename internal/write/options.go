package write

import (
	"encoding/json"
	"fmt"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Options are the settings that every write takes. versions.WriteOptions documents them, and converts to this type.
type Options struct {
	Message, User       string
	IfVersion           *int64
	TxnID, CommitID     string
	DryRun, MergeSchema bool
	Text                lake.TextOptions
	Searched, Forget    []string
	Progress            func(done, total int64)
	Notice              func(text string)
}

const maxMessageBytes, maxTxnIDBytes = 64 << 10, 1024

func (o *Options) check() error {
	if len(o.TxnID) > maxTxnIDBytes {
		return fmt.Errorf("the transaction id has %d bytes and the limit is %d; shorten it", len(o.TxnID), maxTxnIDBytes)
	}
	if len(o.Message) > maxMessageBytes {
		return fmt.Errorf("the message has %d bytes and the limit is %d; shorten it", len(o.Message), maxMessageBytes)
	}
	return nil
}

// Noticef tells the user of something that they may not expect.
func (o *Options) Noticef(format string, args ...any) {
	base.Notifier(o.Notice).Printf(format, args...)
}

// Result is the outcome of a write.
type Result struct {
	lake.Commit
	// Unchanged means that no row was touched, or nothing altered, so Version is the one that was newest already.
	Unchanged bool `json:"unchanged,omitempty"`
	DryRun    bool `json:"dry_run,omitempty"`
	// Preview is set by a dry run that has input.
	Preview *Preview `json:"preview,omitempty"`
	// Repeated means that this is the result of an earlier write with the same TxnID.
	Repeated bool `json:"repeated,omitempty"`
	// NewName is set by a rename.
	NewName string `json:"new_name,omitempty"`
}

// Preview shows how a dry run read its input.
type Preview struct {
	// Schema is the table's schema as the write would leave it.
	Schema schema.Schema `json:"schema"`
	// Rows are the first rows of the input, as JSON objects. Columns that an upsert or a delete lacks are left out.
	Rows []json.RawMessage `json:"rows"`
}

// ResultOf returns the result of a write that has a commit record.
func ResultOf(c meta.Commit, options Options, repeated bool) Result {
	return Result{Commit: lake.CommitOf(c), Unchanged: c.Unchanged, DryRun: options.DryRun, Repeated: repeated, NewName: c.NewName}
}
