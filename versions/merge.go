package versions

import (
	"context"

	"lakefs-mount/internal/branch/merge"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/meta"
)

// MergeOptions are the options of Merge. Of the WriteOptions, IfVersion is refused, and those about input are ignored.
type MergeOptions struct {
	WriteOptions
	// Prefer is "source" or "target" to let that side win each conflict that a side can win. If it is empty, a conflict fails the merge.
	Prefer string
	// Conflict, if set, is called with every conflict, while the target's tables are locked. An error from it ends the merge.
	Conflict func(Conflict) error
}

// MergeResult is the outcome of a merge. It embeds a [LakeResult], and has these fields:
//
//	Source, Target string // the branches
//	Resolved       int64  // the conflicts that Prefer resolved
type MergeResult = merge.Result

// Merged is what the commit of a merge took in.
//
//	Branch  string // the source
//	Version int64  // of the table there
type Merged = meta.Merged

// Conflict is something that both sides of a merge have changed, in different ways.
//
//	Table  string
//	Kind   string          // "cell", "row", "schema", "option" or "table"
//	Key    json.RawMessage // of a cell or a row, as an object; nil if the table has no key
//	Column string          // the cell's or the schema's column, or the option
//	Base, Source, Target json.RawMessage // the value, row, column, option or table; nil where a side has none
//	Reason string
type Conflict = threeway.Conflict

// ConflictError is the error of a merge that has conflicts. It has the methods Error and Unwrap, which gives ErrConflict.
//
//	Count int64
//	First []Conflict // the first few of each table; MergeOptions.Conflict gets them all
type ConflictError = merge.ConflictError

// Merge takes into this lake's branch all that another branch has changed since the last state that both have. Each table that
// changes gets one version, all at one time. If there is any conflict, nothing changes and the error is a *ConflictError.
func (l *Lake) Merge(ctx context.Context, source string, options MergeOptions) (MergeResult, error) {
	op := merge.Merge{Source: source, Prefer: threeway.Preference(options.Prefer), Conflict: options.Conflict}
	return op.Run(ctx, l.engine().Lake, options.engine())
}
