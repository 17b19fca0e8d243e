package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage/inline"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Commit takes the table's write lock, asks the operation for its effect on the newest version, and commits that.
// In a joint commit, it leaves the last step to Joint.Commit.
func (t *Txn) Commit(ctx context.Context, needs Needs, effectOn func(Head) (Effect, error)) (Result, error) {
	h, err := t.ReadHead(ctx, needs)
	if err != nil {
		return Result{}, err
	} else if h.Repeats != nil {
		return t.Repeat(ctx, *h.Repeats)
	}
	e, err := effectOn(h)
	if err == nil {
		err = t.writeOut(ctx, h, e)
	}
	if err != nil {
		return Result{}, err
	}
	p := &proposal{txn: t, head: h.Entry.Head, effect: e, record: t.newRecord()}
	if t.joint != nil {
		return t.joint.propose(p, h.State), nil
	}
	var repeats *meta.Commit
	err = t.Table.Lake.Transact(ctx, t.Options.DryRun, func(tx *meta.Tx) error {
		s, err := p.inspect(tx)
		if repeats = s.Repeats; err != nil || repeats != nil {
			return err
		}
		if p.date(s, tx.Now().UnixMicro()); t.Options.DryRun {
			return nil
		}
		return p.save(tx)
	})
	if errors.Is(err, kv.ErrInDoubt) {
		err = t.resolveDoubt(context.WithoutCancel(ctx), p.change.commit, err)
	}
	if err != nil {
		return Result{}, err
	} else if repeats != nil {
		return ResultOf(*repeats, t.Options, true), nil
	}
	p.change.firstNull = p.change.firstNull && !t.Table.Lake.IsPrivate() // its notice names a version, so it waits for the real commit
	p.change.notice(t.Options)
	return ResultOf(p.change.commit, t.Options, false), nil
}

// proposal is an effect on its way into the metadata, alone or in a joint commit.
type proposal struct {
	txn    *Txn
	head   int64 // the version that the effect builds on
	effect Effect
	record meta.Commit
	change change // set by date
}

// inspect reads the table's state in the commit's transaction, and fails unless the effect still builds on it.
func (p *proposal) inspect(tx *meta.Tx) (State, error) {
	s, err := p.txn.Inspect(tx)
	if err == nil && s.Repeats == nil && s.Entry.Head != p.head && !p.txn.Options.DryRun {
		err = fmt.Errorf("%s got another commit in spite of its write lock, so nothing was written; try again, and leave the lock files in %s alone",
			p.txn.Table.Name, lake.MetaFolder)
	}
	if err == nil && s.Repeats == nil {
		err = p.txn.checkFieldIDs(tx, s, p.effect.Definition)
	}
	return s, err
}

func (p *proposal) date(s State, micros int64) {
	p.change = newChange(s, p.effect, p.record, micros, p.txn.newEntry != nil)
}

func (p *proposal) save(tx *meta.Tx) error {
	putTable := tx.PutTable
	if p.txn.Table.ByID { // the table may be a dropped one, which must stay dropped
		putTable = tx.ReplaceTable
	}
	return p.change.save(tx, p.txn.inlineObjects(), putTable)
}

// newRecord returns the commit record, without its version and counts.
func (t *Txn) newRecord() meta.Commit {
	record := t.Record
	record.ID, record.TxnID = cmp.Or(t.Options.CommitID, lake.RandomID()), t.Options.TxnID
	record.Message, record.User = cmp.Or(record.Message, t.Options.Message), cmp.Or(record.User, t.Options.User)
	if record.User == "" && record.Time == 0 { // an imported commit has its own time, and was somebody else's
		record.User = lake.ProcessUser()
	}
	if len(record.Predicate) > maxMessageBytes {
		record.Predicate = strings.ToValidUTF8(record.Predicate[:maxMessageBytes], "") + "..."
	}
	return record
}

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

// change is every metadata entry that one commit writes.
type change struct {
	Effect
	entry      meta.Table
	commit     meta.Commit
	definition *meta.Definition // nil if the table keeps its definition
	firstNull  bool             // an integer column of the older files is now masked
}

// newChange numbers and dates an effect as the version after a state.
func newChange(s State, e Effect, record meta.Commit, micros int64, creates bool) change {
	c := change{Effect: e, entry: s.Entry, commit: record}
	if c.commit.Stale = e.Stale; !e.Touches && !creates {
		c.commit.Version, c.commit.Time, c.commit.Rows, c.commit.Unchanged = s.Commit.Version, s.Commit.Time, s.Commit.Rows, true
		return c
	}
	c.entry.Head, c.entry.LastSeq = c.entry.Head+1, e.LastSeq
	// Each version gets an instant of its own, even if the clock is set back.
	c.commit.Version, c.commit.Time = c.entry.Head, max(cmp.Or(record.Time, micros), s.Commit.Time+1)
	c.entry.Created = cmp.Or(c.entry.Created, c.commit.Time)
	c.SetTime(c.commit.Time)

	c.commit.Inserted, c.commit.Updated, c.commit.Deleted = e.Inserted, e.Updated, e.Deleted
	c.commit.Restored, c.commit.FilesIn, c.commit.FilesOut = e.Restored, e.FilesIn, e.FilesOut
	if c.commit.Rows = s.Commit.Rows + e.Inserted - e.Deleted; e.Erasure != nil {
		c.commit.Purged, c.commit.Rows, c.entry.Purges = e.Erasure.Rows, c.commit.Rows-e.Erasure.NewestRows, c.entry.Purges+1
	}
	if len(e.Runs) > 0 {
		c.commit.TopRun = e.Runs[0].Number
	}

	c.commit.Altered, c.commit.Definition = e.Altered, s.Definition.Version
	c.firstNull = gainsMask(s.Definition.Schema, e.Definition.Schema)
	if d := e.Definition; !reflect.DeepEqual(d, s.Definition) {
		d.Version, d.Time = c.commit.Version, c.commit.Time
		c.definition, c.commit.Definition = &d, d.Version
	}
	return c
}

func (c *change) save(tx *meta.Tx, objects []inline.Object, putTable func(meta.Table) error) error {
	id := c.entry.ID
	if c.commit.TxnID != "" {
		if err := putTransaction(tx, c.entry, c.commit); err != nil {
			return err
		} else if c.commit.Unchanged {
			return tx.PutLooseTxnID(id, c.commit)
		}
	}
	if c.commit.Unchanged {
		return nil
	}
	if c.commit.Merged == nil && c.commit.Operation != lake.OpCompact && c.commit.Operation != lake.OpPurge { // SQL's MERGE has the operation of a merge
		if err := tx.CountWrite(); err != nil {
			return err
		}
	}
	if c.Erasure != nil {
		if err := c.Erasure.save(tx, c.commit, c.entry.StorageID); err != nil {
			return err
		}
	}
	if c.definition != nil {
		if err := tx.PutDefinition(id, *c.definition); err != nil {
			return err
		}
	}
	for _, r := range c.Ended {
		if err := tx.Retire(c.entry, r, c.commit.Version); err != nil {
			return err
		}
	}
	for _, f := range c.Added {
		if err := tx.PutManifestEntry(id, manifest.Entry{File: f, From: c.commit.Version}); err != nil {
			return err
		}
	}
	for _, run := range slices.Backward(c.Runs) {
		if run.Number > c.entry.LastRun {
			if err := tx.PutRun(id, run); err != nil {
				return err
			}
			c.entry.LastRun = run.Number
		}
	}
	return errors.Join(tx.PutInline(objects), tx.PutChanges(id, c.commit.Version, c.Changes), tx.PutCommit(id, c.commit), putTable(c.entry))
}

// notice tells the user of changes to the schema that they did not ask for.
func (c *change) notice(options Options) {
	const most = 20
	if steps := c.commit.Altered; len(steps) > 0 && c.AlteredBy != "" {
		if len(steps) > most {
			steps = append(steps[:most:most], fmt.Sprintf("and %d more, which history --json lists", len(steps)-most))
		}
		options.Noticef("%s %s", c.AlteredBy, strings.Join(steps, "; "))
	}
	if c.firstNull && c.Restored == nil && c.commit.Rows > c.commit.Inserted+c.commit.Updated {
		options.Noticef("an integer column has its first null, so from v%d on pandas is told to use a nullable dtype; "+
			"for that, the older files get a new footer and name", c.commit.Version)
	}
}
