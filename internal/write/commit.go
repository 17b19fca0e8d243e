package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Commit takes the table's write lock, asks the operation for its effect on the newest version, and commits that.
func (t *Txn) Commit(ctx context.Context, needs Needs, effectOn func(Head) (Effect, error)) (Result, error) {
	h, err := t.ReadHead(ctx, needs)
	if err != nil {
		return Result{}, err
	} else if h.Repeats != nil {
		return t.Repeat(ctx, *h.Repeats)
	}
	e, err := effectOn(h)
	if err != nil {
		return Result{}, err
	}
	var c change
	var repeats *meta.Commit
	record, l := t.newRecord(), t.Table.Lake
	err = l.Transact(ctx, t.Options.DryRun, func(tx *meta.Tx) error {
		s, err := t.Inspect(tx)
		if repeats = s.Repeats; err != nil || repeats != nil {
			return err
		}
		if s.Entry.Head != h.Entry.Head && !t.Options.DryRun {
			return fmt.Errorf("%s got another commit in spite of its write lock, so nothing was written; try again, and leave the lock files in %s alone",
				t.Table.Name, lake.MetaFolder)
		}
		if c = newChange(s, e, record, tx.Now(), t.newEntry != nil); t.Options.DryRun {
			return nil
		}
		return c.save(tx)
	})
	if errors.Is(err, kv.ErrInDoubt) {
		err = t.resolveDoubt(context.WithoutCancel(ctx), c.commit, err)
	}
	if err != nil {
		return Result{}, err
	} else if repeats != nil {
		return ResultOf(*repeats, t.Options, true), nil
	}
	c.notice(t.Options)
	return ResultOf(c.commit, t.Options, false), nil
}

// newRecord returns the commit record, without its version and counts.
func (t *Txn) newRecord() meta.Commit {
	record := t.Record
	record.ID, record.TxnID = cmp.Or(t.Options.CommitID, lake.RandomID()), t.Options.TxnID
	record.Message, record.User = cmp.Or(record.Message, t.Options.Message), cmp.Or(record.User, t.Options.User)
	if record.User == "" && record.Time == 0 { // an imported commit has its own time, and was somebody else's
		record.User = processUser()
	}
	if len(record.Predicate) > maxMessageBytes {
		record.Predicate = strings.ToValidUTF8(record.Predicate[:maxMessageBytes], "") + "..."
	}
	return record
}

var processUser = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
})

// resolveDoubt looks for a commit that failed while it was being saved. If the commit is
// absent, the write simply failed. If it shows, a crash might still undo it.
func (t *Txn) resolveDoubt(ctx context.Context, attempted meta.Commit, cause error) error {
	if errors.Is(cause, lake.ErrUnavailable) { // the store has looked, and the commit may still be on its way
		return lake.Errorf(lake.ErrOutcomeUnknown, "%v\nv%d of %s may or may not be this write; look at the history before you retry, or use --txn-id, which makes a retry safe",
			cause, attempted.Version, t.Table.Name)
	}
	var stored meta.Commit
	err := t.Table.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		stored, err = lake.CommitNumbered(tx, entry, attempted.Version)
		return err
	})
	if errors.Is(err, lake.ErrNotFound) || err == nil && stored.ID != attempted.ID {
		return cause
	}
	return lake.Errorf(lake.ErrOutcomeUnknown, "%v; v%d of %s may or may not last, so check the disk and the history before you retry", cause, attempted.Version, t.Table.Name)
}
