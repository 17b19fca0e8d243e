package versions

import (
	"context"
	"errors"
	"iter"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// LakeResult is the outcome of a write to several tables in one step.
//
//	Time             Timestamp // of every new version
//	Operation, TxnID string
//	Tables           []TableResult
//	Unchanged        bool // nothing was different
//	DryRun, Repeated bool // as in Result
type LakeResult = write.JointResult

// TableResult is what a write to several tables did to one. It embeds a [Result], and has the name that the table had before
// as Table, and its id as TableID. A table that got both a version and another name has two.
type TableResult = write.TableResult

// LakeTag names a moment of all the tables of a lake.
//
//	Name          string
//	At            Timestamp        // that moment
//	Versions      map[string]int64 // by the name that each table had
//	Time          Timestamp        // when the tag was set
//	User, Message string
type LakeTag = branch.TagInfo

// Tags returns the tags of the whole lake, ordered by name.
func (l *Lake) Tags(ctx context.Context) ([]LakeTag, error) {
	return meta.Query(ctx, l.engine(), branch.Tags)
}

// Tag names a moment of the whole lake, and tags each table's version of that moment, in one step. when is "latest", a time or
// another tag of the lake. Vacuum keeps those versions, even of tables that are dropped later. Attached tables are passed over.
func (l *Lake) Tag(ctx context.Context, name, when string, options TagOptions) (LakeResult, error) {
	return l.runOnAll(ctx, branch.Tag{Name: name, When: when, Force: options.Force}.Run, options.WriteOptions)
}

// Untag removes a tag of the whole lake, with the tags that it has given the tables.
func (l *Lake) Untag(ctx context.Context, name string, options WriteOptions) (LakeResult, error) {
	return l.runOnAll(ctx, branch.Untag{Name: name}.Run, options)
}

// Restore restores every table that the lake had at one of its tags or at a time, in one step. Each gets back the name that it had,
// even if it has been dropped. Newer and attached tables are left alone. If any version has been vacuumed, nothing changes.
func (l *Lake) Restore(ctx context.Context, when string, options WriteOptions) (LakeResult, error) {
	return l.runOnAll(ctx, restore.Lake{When: when}.Run, options)
}

func (l *Lake) runOnAll(ctx context.Context, run func(context.Context, *lake.Lake, write.Options) (LakeResult, error), options WriteOptions) (LakeResult, error) {
	if options.IfVersion != nil {
		return LakeResult{}, errors.New("--if-version is for one table, as each numbers its own versions; leave it out")
	}
	return run(ctx, l.engine().Lake, options.engine())
}

// Event is an entry of a lake's history: a commit, or a drop, an undrop, a rename or an import, which have the version that they acted on.
// It embeds a [Commit].
//
//	Table, TableID string // the table's name at that time, and its id
//	NewName        string // of a rename
type Event = branch.Event

// History yields the events of all tables, newest first, including the dropped tables that vacuum has not freed. It has
// no commits from the source of an attached table. It ends after an error.
func (l *Lake) History(ctx context.Context) iter.Seq2[Event, error] {
	return branch.History(ctx, l.engine().Lake)
}
