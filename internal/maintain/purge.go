package maintain

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
)

// Purge erases rows from every version of a table and of the dropped tables of its name, and from the changes, the
// index, the caches, the metadata and the files in write/. It cannot be undone. The table's writers wait meanwhile.
type Purge struct {
	// Keys has the keys of the rows, unless Where selects them. A predicate knows each column by its last name.
	Keys  []input.Input
	Where *edit.Predicate
}

// Run makes a version if it finds anything. If a place may still hold the rows, the error is ErrNotAllPurged, and the result is valid.
func (op Purge) Run(ctx context.Context, table *lake.Table, options write.Options) (write.Result, error) {
	return (&purging{Purge: op, table: table, options: options}).run(ctx)
}

// TableToPurge is Table, but if only dropped tables have had the name, it returns the last of those, which is good only for a purge.
func TableToPurge(ctx context.Context, l *lake.Lake, name string) (*lake.Table, error) {
	table, absence := l.Table(ctx, name)
	if !errors.Is(absence, lake.ErrNotFound) {
		return table, absence
	}
	dropped, _, err := droppedNamed(ctx, l, name)
	if err != nil {
		return nil, err
	} else if _, other := l.Find(ctx, name); len(dropped) == 0 || other == nil { // a table has the name in another letter case
		return table, absence
	}
	return dropped[0].Table, nil
}

// droppedTable is one that a purge can reach.
type droppedTable struct {
	*lake.Table
	dropped lake.Timestamp
}

// droppedNamed returns the dropped tables of a name that have rows of their own, the last first, and the ids of those that are freed.
func droppedNamed(ctx context.Context, l *lake.Lake, name string) (tables []droppedTable, freed []string, err error) {
	var all []meta.Dropped
	err = l.View(ctx, func(tx *meta.Tx) (err error) {
		all, err = tx.DroppedTables()
		return err
	})
	for _, d := range all {
		if d.HasName(name) && d.Freed {
			freed = append(freed, d.ID)
		} else if d.HasName(name) && d.Attachment == nil {
			tables = append(tables, droppedTable{&lake.Table{Lake: l, Name: d.Name, ID: d.ID, ByID: true}, lake.Timestamp{lake.TimeOf(d.Dropped)}})
		}
	}
	slices.SortFunc(tables, func(a, b droppedTable) int { return b.dropped.Compare(a.dropped.Time) })
	return tables, freed, err
}

// purging is one purge, by the keys in inputs or by a predicate.
type purging struct {
	Purge
	table   *lake.Table
	options write.Options

	keys  *input.Reader // the inputs, gathered once, since a stream cannot be read again
	terms *purge.Terms
	left  leftovers
}

func (p *purging) run(ctx context.Context) (result write.Result, err error) {
	p.terms = new(purge.Terms)
	defer func() {
		if p.keys != nil {
			p.keys.Close()
		}
	}()
	err = withJanitor(ctx, p.table.Lake, p.options.DryRun, p.options.Notice, func(ctx context.Context, j *janitor) (err error) {
		if j.Server != nil && !j.dryRun {
			if err := j.Server.CheckOwner(ctx); err != nil {
				return err
			}
		}
		inboxes, err := j.Inboxes(ctx, "") // first, as one that goes later may have put its rows in the table
		if err != nil {
			return err
		}
		var tables []string
		if result, tables, err = p.purgeTables(ctx); err != nil {
			return err
		}
		searchLogs(j.Lake, p.terms, &p.left)
		if err := p.nameOtherFolders(ctx, inboxes, tables); err != nil {
			p.left.add("the write/ of other machines, of which the metadata could not be updated: %v", err)
		}
		if j.dryRun {
			p.foretell(ctx, j, tables)
			return nil
		}
		// Even if no row is found, files that nothing names may hold one.
		var left leftovers
		if err := j.erasePurged(context.WithoutCancel(ctx), &left, tables...); err != nil {
			left.add("the files of %s that no version has any more: %v", p.table.Name, err)
		}
		if p.noticeUnreached(); len(p.left)+len(left) > 0 {
			return append(p.left, left...)
		}
		return nil
	})
	return result, err
}

// purgeTables purges the table and the dropped ones of its name, and returns the ids of them all. One whose columns
// do not suit the keys or the predicate is among the leftovers, unless that holds for all, and nothing has changed.
func (p *purging) purgeTables(ctx context.Context) (result write.Result, ids []string, err error) {
	dropped, ids, err := droppedNamed(ctx, p.table.Lake, p.table.Name)
	if err != nil {
		return result, nil, err
	}
	dropped = slices.DeleteFunc(dropped, func(d droppedTable) bool { return d.ID == p.table.ID })
	result, first := p.purgeTable(ctx, p.table, p.options)
	if first != nil && (len(dropped) == 0 || !isOfColumns(first)) {
		return result, nil, first
	} else if first != nil {
		result = write.Result{Commit: lake.Commit{Operation: lake.OpPurge}, Unchanged: true, DryRun: p.options.DryRun}
		p.left.add("the table %s, which could not be searched (%v); to purge a dropped one alone, undrop it under another name with --as", p.table.Name, first)
	}
	for _, d := range dropped {
		options := p.options
		options.IfVersion, options.CommitID = nil, ""
		other, err := p.purgeTable(ctx, d.Table, options)
		if err != nil {
			p.left.add("the table %s that was dropped at %s, which could not be purged (%v); undrop it under another name with --as and purge it there, or let vacuum free it",
				d.Name, d.dropped, err)
			continue
		}
		if first = nil; other.Purged > 0 && !other.Repeated {
			p.options.Noticef("the table %s that was dropped at %s loses %s", d.Name, d.dropped, english.Plural(int(other.Purged), "stored row", ""))
		}
		ids = append(ids, d.ID)
	}
	return result, append(ids, p.table.ID), first
}

// isOfColumns reports whether an error may be due to what a table's columns make of the keys or the predicate.
func isOfColumns(err error) bool {
	kinds := []error{lake.ErrNotFound, lake.ErrNotNewest, lake.ErrDamaged, lake.ErrOutcomeUnknown, lake.ErrCopy}
	return !storage.IsUnreachable(err) && !errors.As(err, new(*os.PathError)) && !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// purgeTable erases the rows from one table's history, and then from its inputs.
func (p *purging) purgeTable(ctx context.Context, t *lake.Table, options write.Options) (write.Result, error) {
	result, err := p.runAlone(ctx, t, options)
	if err == nil && result.Repeated { // the first attempt may have left inputs, which a dry run finds out how to search
		options.DryRun, options.TxnID, options.IfVersion, options.Notice = true, "", nil, nil
		if _, err := p.runAlone(ctx, t, options); err != nil {
			p.left.add("%s/write/, which could not be searched: %v", t.Name, err)
		}
	}
	return result, err
}

// runAlone keeps writers and compactions away from the start, so that no copy of a row is on its way into the table.
// It erases the inputs while it still has the write lock, so that none is committed before it has been searched.
func (p *purging) runAlone(ctx context.Context, t *lake.Table, options write.Options) (write.Result, error) {
	one := tablePurge{purging: p, txn: write.NewTxn(t, lake.OpPurge, options)}
	unlock, err := lockCompaction(ctx, one.txn)
	if err != nil {
		return write.Result{}, err
	}
	defer unlock()
	if err := one.txn.Lock(ctx); err != nil {
		return write.Result{}, err
	}
	return one.txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		result, err := one.eraseHistory(ctx)
		if err == nil && one.job != nil {
			one.eraseInputs(ctx)
		}
		return result, err
	})
}

// foretell tells what a purge would not get past, as far as that shows beforehand.
func (p *purging) foretell(ctx context.Context, j *janitor, tables []string) {
	if err := j.eraseOldVersions(ctx, tables); err != nil {
		p.left.add("%v", err)
	}
	if j.Server != nil {
		keepers, err := j.Server.IdleKeepers(ctx)
		if err != nil {
			keepers = append(keepers, err.Error())
		}
		for _, keeper := range keepers {
			p.left.add("%s: %s", j.Settings.Meta, keeper)
		}
	}
	for _, place := range p.left {
		p.options.Noticef("a purge would leave %s", place)
	}
}

// noticeUnreached tells of the copies that are not the lake's, and that it cannot know of.
func (p *purging) noticeUnreached() {
	p.options.Noticef("a purge cannot reach backups, exports, other tables, or files that are still open")
	if p.table.Lake.Settings.IsShared() {
		p.options.Noticef("nor the database's backups")
	}
	if p.table.Lake.Settings.HasRemoteData() {
		p.options.Noticef("if the bucket is replicated, the replica still holds the rows")
	}
}
