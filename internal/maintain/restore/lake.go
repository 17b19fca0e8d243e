package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Lake restores all the tables that a branch had at a lake tag or a time, in one joint commit. Each gets the name back that
// it had then, even if it has been dropped. The tables that the branch did not have then are left alone.
type Lake struct {
	When string
}

// Run commits the operation. The result has every table that was restored or found unchanged, and each change of a name.
func (op Lake) Run(ctx context.Context, l *lake.Lake, options write.Options) (write.JointResult, error) {
	j := write.NewJoint(l, lake.OpRestore, options)
	return j.Run(ctx, func(ctx context.Context) (result write.JointResult, err error) {
		if !options.DryRun {
			unlock, err := l.SharedLock(ctx, lake.FamilyLock) // a table may have to be cloned from another branch
			if err != nil {
				return result, err
			}
			defer unlock()
		}
		var p plan
		if err := l.View(ctx, func(tx *meta.Tx) error { return p.start(ctx, tx, l, op.When) }); err != nil {
			return result, err
		}
		ids := p.ids()
		if err := j.Lock(ctx, ids...); err != nil {
			return result, err
		}
		if err := l.View(ctx, p.find); err != nil { // the names may have changed during the wait
			return result, err
		} else if !slices.Equal(p.ids(), ids) {
			return result, errors.New("a table has been dropped or brought back meanwhile, so nothing was changed; try again")
		}
		if err := p.join(ctx, j); err != nil {
			return result, err
		}
		if result, err = j.Commit(ctx, nil, p.adoptRecords); err == nil && !result.Repeated {
			p.notice(options)
		}
		return result, err
	})
}

// plan says what becomes of each table of the branch.
type plan struct {
	point    meta.Point
	restored []branch.Held
	// replaced are tables that a merge has brought anew since, in place of one that comes back. A branch has a table only once.
	replaced        []meta.Table
	newer, attached []string // the names of the tables that are left alone
	// records has the transaction records of each table that comes back as a clone, by its name.
	records map[string]*write.Transactions
}

// start finds the point, and keeps vacuum from its versions. It fails if any of them is gone.
func (p *plan) start(ctx context.Context, tx *meta.Tx, l *lake.Lake, when string) (err error) {
	if p.point, err = branch.At(tx, when); err != nil {
		return err
	} else if err := branch.CheckHasTables(l, p.point); err != nil {
		return err
	}
	if err := p.find(tx); err != nil {
		return err
	}
	var entries []meta.Table
	var versions []int64
	for _, t := range p.restored {
		entries, versions = append(entries, t.Entry), append(versions, t.Version)
	}
	if err = l.LeaseEach(ctx, tx, entries, versions); errors.Is(err, lake.ErrNotFound) {
		err = fmt.Errorf("%w\nno table was restored; choose a later time, or restore the other tables one by one", err)
	}
	return err
}

// find pairs the tables of the point with those that the branch has now.
func (p *plan) find(tx *meta.Tx) error {
	held, err := branch.Hold(tx, p.point)
	if err != nil {
		return err
	}
	*p = plan{point: p.point, records: map[string]*write.Transactions{}}
	byOrigin, byName := map[string]branch.Held{}, map[string]branch.Held{}
	for _, t := range held {
		if t.Entry.Attachment != nil {
			p.attached = append(p.attached, t.Name)
		} else {
			p.restored, byName[schema.Fold(t.Name)] = append(p.restored, t), t
		}
		byOrigin[t.Origin] = t
	}
	tables, err := tx.Tables()
	for _, t := range tables {
		was, existed := byOrigin[t.Origin]
		switch owner, isInWay := byName[schema.Fold(t.Name)]; {
		case existed && t.Attachment == nil && was.Entry.ID != t.ID:
			p.replaced = append(p.replaced, t)
		case existed && t.Attachment == nil:
		case isInWay:
			return lake.Errorf(lake.ErrExists, "the table that was %s then cannot get its name back, as another has it now; drop or rename that one, and restore again", owner.Name)
		case !existed:
			p.newer = append(p.newer, t.Name)
		}
	}
	return err
}

// ids returns the tables to lock.
func (p *plan) ids() (ids []string) {
	for _, t := range p.restored {
		if t.IsOwn {
			ids = append(ids, t.Entry.ID)
		}
	}
	for _, t := range p.replaced {
		ids = append(ids, t.ID)
	}
	return ids
}

// join works out all the changes, and adds them to a joint commit.
func (p *plan) join(ctx context.Context, j *write.Joint) error {
	for _, t := range p.replaced {
		j.Drop(t)
	}
	for _, t := range p.restored {
		if t.IsDropped {
			j.Undrop(t.Entry, t.Name)
		} else if t.IsOwn && t.Entry.Name != t.Name {
			j.Rename(t.Entry, t.Name)
		}
	}
	for _, t := range p.restored {
		if err := p.restore(ctx, j, t); err != nil {
			return fmt.Errorf("%s cannot be restored, so no table was: %w", t.Name, err)
		}
	}
	return nil
}

// restore adds one table's version to a joint commit. A table that only another branch still has comes back as a clone.
func (p *plan) restore(ctx context.Context, j *write.Joint, t branch.Held) (err error) {
	table, version := j.Lake.TableOf(t.Entry), strconv.FormatInt(t.Version, 10)
	if table.ByID = t.IsDropped || !t.IsOwn; !t.IsOwn {
		if _, err = (write.Clone{From: table, Version: version, KeepsOrigin: true}).RunIn(ctx, j.NewCreateTxn(j.Lake.NewTable(t.Name), 0, nil)); err == nil {
			p.records[t.Name], err = write.TableVersion{Lake: j.Lake, Entry: t.Entry, Version: t.Version}.TransactionsFor(ctx, nil, nil)
		}
		return err
	}
	txn := j.NewTxn(table)
	txn.Options.Notice = func(text string) { j.Options.Noticef("%s: %s", t.Name, text) }
	_, err = Restore{Version: version}.RunIn(ctx, txn)
	return err
}

// adoptRecords gives the clones their transaction records, so that a retry of a write whose rows have come back is a repeat.
func (p *plan) adoptRecords(tx *meta.Tx, _ int64) error {
	for name, records := range p.records {
		entry, _, err := tx.Table(name)
		if err == nil {
			err = records.Adopt(tx, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) notice(options write.Options) {
	for _, name := range p.attached {
		options.Noticef("%s is attached, so it is not restored", name)
	}
	for _, name := range p.newer {
		options.Noticef("%s did not exist then, and is left as it is", name)
	}
}
