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

const maxMessageBytes, maxTxnIDBytes, maxUserBytes = 64 << 10, 1024, 1024

func (o *Options) check() error {
	if len(o.TxnID) > maxTxnIDBytes {
		return fmt.Errorf("the transaction id has %d bytes and the limit is %d; shorten it", len(o.TxnID), maxTxnIDBytes)
	}
	if len(o.Message) > maxMessageBytes {
		return fmt.Errorf("the message has %d bytes and the limit is %d; shorten it", len(o.Message), maxMessageBytes)
	}
	return CheckAuthor(o.User)
}

// CheckAuthor refuses a name that is too long to record as the user.
func CheckAuthor(user string) error {
	if len(user) > maxUserBytes {
		return fmt.Errorf("the author has %d bytes and the limit is %d; shorten it", len(user), maxUserBytes)
	}
	return nil
}

// Noticef tells the user of something that they may not expect.
func (o *Options) Noticef(format string, args ...any) {
	base.Notifier(o.Notice).Printf(format, args...)
}

// Result is documented as versions.Result.
type Result struct {
	lake.Commit
	Unchanged bool     `json:"unchanged,omitempty"`
	DryRun    bool     `json:"dry_run,omitempty"`
	Preview   *Preview `json:"preview,omitempty"`
	Repeated  bool     `json:"repeated,omitempty"`
	NewName   string   `json:"new_name,omitempty"`
}

// Preview is documented as versions.Preview.
type Preview struct {
	Schema schema.Schema     `json:"schema"`
	Rows   []json.RawMessage `json:"rows"`
}

// ResultOf returns the result of a write that has a commit record.
func ResultOf(c meta.Commit, options Options, repeated bool) Result {
	return Result{Commit: lake.CommitOf(c), Unchanged: c.Unchanged, DryRun: options.DryRun, Repeated: repeated, NewName: c.NewName}
}
