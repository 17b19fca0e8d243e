package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage/remote"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// change is everything that one commit records.
type change struct {
	effect
	entry      meta.Table
	commit     meta.Commit
	definition *meta.Definition // nil if it stays
	firstNull  bool             // a column that older files have is now masked
	repeated   bool
}

// newRecord has what a commit says of its write.
func (w *write) newRecord() meta.Commit {
	record := w.recorded
	record.ID, record.TxnID, record.Operation = cmp.Or(w.options.CommitID, randomID()), w.options.TxnID, cmp.Or(record.Operation, w.operation)
	record.Message, record.User = cmp.Or(record.Message, w.options.Message), cmp.Or(record.User, w.options.User)
	if record.User == "" && record.Time == 0 { // a commit of another time was somebody else's
		record.User = processUser()
	}
	for _, input := range w.inputs {
		if input.Query == nil && w.operation != operationPurge {
			record.Sources = append(record.Sources, input.Path)
		}
	}
	if record.Predicate = cmp.Or(record.Predicate, w.predicate); len(record.Predicate) > maxMessageBytes {
		record.Predicate = strings.ToValidUTF8(record.Predicate[:maxMessageBytes], "") + "..."
	}
	return record
}

// commit records the effect that the write has on a version, which is still the newest. The transaction is the commit.
func (w *write) commit(ctx context.Context, e effect, on int64) (Result, error) {
	record := w.newRecord()
	var c change
	err := w.table.lake.transact(ctx, w.options.DryRun, func(tx *meta.Tx) (err error) {
		if c, err = w.plan(tx, record, e, on); err != nil || c.repeated || w.options.DryRun {
			return err
		}
		if err := w.table.lake.upgrade(tx, c.format()); err != nil {
			return err
		}
		return c.apply(tx)
	})
	if errors.Is(err, kv.ErrInDoubt) {
		err = w.resolveDoubt(context.WithoutCancel(ctx), c.commit, err)
	}
	if err != nil {
		return Result{}, err
	}
	if len(c.commit.Altered) > 0 && w.operation != operationAlter && !c.repeated {
		const most = 20
		steps := c.commit.Altered
		if len(steps) > most {
			steps = append(steps[:most:most], fmt.Sprintf("and %d more, which history --json lists", len(steps)-most))
		}
		cause := "the first values"
		if w.mergesSchema() {
			cause = "--merge-schema"
		}
		w.options.notice("%s %s", cause, strings.Join(steps, "; "))
	}
	if c.firstNull && c.restored == nil && c.commit.Rows > c.commit.Inserted+c.commit.Updated {
		w.options.notice("an integer column has its first null, so from v%d on pandas is told to use a nullable dtype; "+
			"for that, the older files get a new footer and name", c.commit.Version)
	}
	return w.result(c.commit, c.repeated), nil
}

// format returns the oldest format of a lake whose releases all do right by the change.
func (c *change) format() (format int) {
	switch {
	case c.entry.Source != nil:
		format = formatForeign
	case c.filesIn > 0 || c.restored != nil || c.purge != nil:
		format = formatTended
	case slices.ContainsFunc(c.Changes, func(s view.Selection) bool { return s.Only != nil || s.Change == view.Postimage }):
		format = formatKeyed
	}
	if c.definition != nil {
		format = max(format, formatOf(*c.definition))
	}
	return format
}

var processUser = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
})

// plan works out the change against the present state, which may be newer than the one the files were staged in.
func (w *write) plan(tx *meta.Tx, record meta.Commit, e effect, on int64) (change, error) {
	s, err := w.inspect(tx)
	if err != nil {
		return change{}, err
	}
	if s.receipt != nil {
		return change{commit: *s.receipt, repeated: true}, nil
	}
	c := change{effect: e, entry: s.entry, commit: record}
	if s.entry.Head != on && !w.options.DryRun {
		return c, fmt.Errorf("%s got a commit out of turn, so nothing was written; try again, and leave the lock files in %s alone", w.table.name, metaFolder)
	}
	definition, altered, err := w.nextDefinition(s)
	if err != nil {
		return c, err
	}
	if c.commit.Stale = c.stale; !c.touches && w.operation != operationCreate {
		c.commit.Version, c.commit.Time, c.commit.Rows, c.commit.Unchanged = s.head.Version, s.head.Time, s.head.Rows, true
		return c, nil
	}

	c.entry.Head, c.entry.LastSeq = c.entry.Head+1, c.lastSeq
	// Each version gets an instant of its own, even if the clock is set back.
	c.commit.Version, c.commit.Time = c.entry.Head, max(cmp.Or(record.Time, tx.Now().UnixMicro()), s.head.Time+1)
	c.entry.Created = cmp.Or(c.entry.Created, c.commit.Time)
	c.commit.Inserted, c.commit.Updated, c.commit.Deleted = c.inserted, c.updated, c.deleted
	c.commit.Restored, c.commit.Purged, c.commit.FilesIn, c.commit.FilesOut = c.restored, c.purged, c.filesIn, c.filesOut
	if c.commit.Rows = s.head.Rows + c.inserted - c.deleted; c.purge != nil {
		c.commit.Rows, c.entry.Purges = c.commit.Rows-c.purge.Newest, c.entry.Purges+1
	}
	if c.SetTime(c.commit.Time); len(c.runs) > 0 {
		c.commit.TopRun = c.runs[0].Number
	}

	c.commit.Altered, c.commit.Definition = altered, s.definition.Version
	c.firstNull = gainsMask(s.definition.Schema, definition.Schema)
	if !reflect.DeepEqual(definition, s.definition) {
		definition.Version, definition.Time = c.commit.Version, c.commit.Time
		c.definition, c.commit.Definition = &definition, definition.Version
	}
	return c, nil
}

func (c *change) apply(tx *meta.Tx) error {
	id := c.entry.ID
	if c.commit.TxnID != "" {
		if err := putReceipt(tx, id, c.commit); err != nil {
			return err
		}
	}
	if c.commit.Unchanged {
		return nil
	}
	if c.purge != nil {
		if err := errors.Join(c.purge.Apply(tx), notePurge(tx, id, false)); err != nil {
			return err
		}
	}
	if c.definition != nil {
		if err := tx.PutDefinition(id, *c.definition); err != nil {
			return err
		}
	}
	for _, r := range c.Ended {
		if err := tx.Retire(id, r, c.commit.Version); err != nil {
			return err
		}
	}
	for _, f := range c.Added {
		if err := tx.PutRecord(id, meta.Record{File: f, From: c.commit.Version}); err != nil {
			return err
		}
	}
	for _, run := range slices.Backward(c.runs) {
		if run.Number > c.entry.LastRun {
			if err := tx.PutRun(id, run); err != nil {
				return err
			}
			c.entry.LastRun = run.Number
		}
	}
	putTable := tx.PutTable
	if c.purge != nil { // a dropped table must stay dropped
		putTable = tx.ReplaceTable
	}
	return errors.Join(tx.PutChanges(id, c.commit.Version, c.Changes), tx.PutCommit(id, c.commit), putTable(c.entry))
}

// resolveDoubt looks for a commit that failed while it was being saved. If it is
// absent, the write simply failed. If it shows, a crash might still undo it.
func (w *write) resolveDoubt(ctx context.Context, attempted meta.Commit, cause error) error {
	if errors.Is(cause, remote.ErrUnavailable) { // the store has looked, and the commit may still be on its way
		return errorOf(ErrOutcomeUnknown, "%v\nv%d of %s may or may not be this write; look at the history before you retry, or use --txn-id, which makes a retry safe",
			cause, attempted.Version, w.table.name)
	}
	var stored meta.Commit
	err := w.table.view(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		stored, err = commitNumbered(tx, entry, attempted.Version)
		return err
	})
	if errors.Is(err, ErrNotFound) || err == nil && stored.ID != attempted.ID {
		return cause
	}
	return errorOf(ErrOutcomeUnknown, "%v; v%d of %s may or may not last, so check the disk and the history before you retry", cause, attempted.Version, w.table.name)
}
