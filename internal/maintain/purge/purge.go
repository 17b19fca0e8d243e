// Package purge erases rows from all that a lake has stored of a table.
//
// A purge has three steps. First it searches every kept object of the table, deleted rows included, and rewrites each
// object that holds a purged row. The other rows keep their positions, so deletion vectors and index entries stay valid.
// One commit then amends the history, so that no metadata entry names an old object. Second, it erases the rows from the
// files that wait in the table's write/ folder. Third, it deletes the old objects, and clears the caches, the log and the
// metadata's free pages. If that step is interrupted, the next purge or vacuum finishes it.
//
// A tombstone goes with any purged row of its key, or if the predicate selects it as a row that has only key and precombine
// values. Files that no version has had may hold the rows too. They are deleted with no grace period, both for the purged
// table and for tables that the metadata does not know.
//
// Memory grows with the number of files and commits in history, and by 16 bytes for each purged key and each term.
package purge

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
)

// Purge erases rows from a table and from the dropped tables of its name. It cannot be undone. The table's writers wait meanwhile.
type Purge struct {
	// Keys has the keys of the rows, unless Where selects them. In a predicate, a column has the last name that it has had.
	Keys  []input.Input
	Where *edit.Predicate
}

// Run makes a version if it finds anything. If a place may still hold the rows, the error is ErrNotAllPurged, and the result is valid.
func (op Purge) Run(ctx context.Context, table *lake.Table, options write.Options) (write.Result, error) {
	p := &purger{Purge: op, table: table, options: options, terms: new(terms)}
	defer func() {
		if p.keyInputs != nil {
			p.keyInputs.Close()
		}
	}()
	return inventory.Hold(ctx, table.Lake, options.DryRun, p.run)
}

// FindTable returns the table with a name. If only dropped tables have had the name, it returns the last of them, which is
// good only for a purge.
func FindTable(ctx context.Context, l *lake.Lake, name string) (*lake.Table, error) {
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
	return tableOf(l, dropped[0]), nil
}

// tableOf returns a dropped table, for a purge to write to.
func tableOf(l *lake.Lake, d meta.Dropped) *lake.Table {
	return &lake.Table{Lake: l, Name: d.Name, ID: d.ID, ByID: true}
}

// droppedNamed returns the dropped tables of a name that still store rows, the last dropped first. It also returns the ids
// of the freed ones.
func droppedNamed(ctx context.Context, l *lake.Lake, name string) (tables []meta.Dropped, freed []string, err error) {
	all, err := meta.Query(ctx, l, (*meta.Tx).DroppedTables)
	for _, d := range all {
		if d.HasName(name) && d.Freed {
			freed = append(freed, d.ID)
		} else if d.HasName(name) && d.Attachment == nil {
			tables = append(tables, d)
		}
	}
	slices.SortFunc(tables, func(a, b meta.Dropped) int { return cmp.Compare(b.Dropped, a.Dropped) })
	return tables, freed, err
}

// purger is one run of a Purge, over all the tables that it reaches.
type purger struct {
	Purge
	table   *lake.Table
	options write.Options

	keyInputs *input.Reader // gathered once, since a stream cannot be read again
	terms     *terms
	obstacles obstacles
}

func (p *purger) run(ctx context.Context, s *inventory.Session) (result write.Result, err error) {
	if s.Lake.Server != nil && !s.ReadOnly {
		if err := s.Lake.Server.CheckOwner(ctx); err != nil {
			return result, err
		}
	}
	// This comes first, as an inbox that is emptied later may have committed its rows to the table.
	inboxes, err := s.Lake.Inboxes(ctx, "")
	if err != nil {
		return result, err
	}
	result, tables, err := p.purgeTables(ctx)
	if err != nil {
		return result, err
	}
	p.searchLogs()
	if err := p.nameOtherFolders(ctx, inboxes, tables); err != nil {
		p.obstacles.add("the write/ of other machines, of which the metadata could not be updated: %v", err)
	}
	if s.ReadOnly {
		p.predictObstacles(ctx, s, tables)
		return result, nil
	}
	// Even if no row was found, an orphan may hold one.
	left, err := erasePurged(context.WithoutCancel(ctx), s, tables)
	if err != nil {
		left.add("the files of %s that no version has any more: %v", p.table.Name, err)
	}
	p.noticeUnreached()
	return result, append(p.obstacles, left...).orNil()
}

// purgeTables purges the table and the dropped tables of its name, and returns the ids of them all. A table whose columns
// do not suit the keys or the predicate becomes an obstacle. If that is so of every table, it is an error, and nothing has
// changed.
func (p *purger) purgeTables(ctx context.Context) (result write.Result, ids []string, err error) {
	dropped, ids, err := droppedNamed(ctx, p.table.Lake, p.table.Name)
	if err != nil {
		return result, nil, err
	}
	dropped = slices.DeleteFunc(dropped, func(d meta.Dropped) bool { return d.ID == p.table.ID })
	result, first := p.purgeTable(ctx, p.table, p.options)
	if first != nil && (len(dropped) == 0 || !mayBeSchemaMismatch(first)) {
		return result, nil, first
	} else if first != nil {
		result = write.Result{Commit: lake.Commit{Operation: lake.OpPurge}, Unchanged: true, DryRun: p.options.DryRun}
		p.obstacles.add("the table %s, which could not be searched (%v); to purge a dropped one alone, undrop it under another name with --as", p.table.Name, first)
	}
	for _, d := range dropped {
		options, at := p.options, lake.Timestamp{Time: lake.TimeOf(d.Dropped)}
		options.IfVersion, options.CommitID = nil, ""
		other, err := p.purgeTable(ctx, tableOf(p.table.Lake, d), options)
		if err != nil {
			p.obstacles.add("the table %s that was dropped at %s, which could not be purged (%v); undrop it under another name with --as and purge it there, or let vacuum free it",
				d.Name, at, err)
			continue
		}
		if first = nil; other.Purged > 0 && !other.Repeated {
			p.options.Noticef("the table %s that was dropped at %s loses %s", d.Name, at, english.Plural(int(other.Purged), "stored row", ""))
		}
		ids = append(ids, d.ID)
	}
	return result, append(ids, p.table.ID), first
}

// mayBeSchemaMismatch reports whether an error may mean that the keys or the predicate do not suit a table's columns.
func mayBeSchemaMismatch(err error) bool {
	kinds := []error{lake.ErrNotFound, lake.ErrNotNewest, lake.ErrDamaged, lake.ErrOutcomeUnknown, lake.ErrCopy}
	return !storage.IsUnreachable(err) && !errors.As(err, new(*os.PathError)) && !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// purgeTable erases the rows from one table's history, and then from its inputs.
func (p *purger) purgeTable(ctx context.Context, t *lake.Table, options write.Options) (write.Result, error) {
	result, err := p.runLocked(ctx, t, options)
	if err == nil && result.Repeated { // the first attempt may have left inputs, and a dry run searches for them
		options.DryRun, options.TxnID, options.IfVersion, options.Notice = true, "", nil, nil
		if _, err := p.runLocked(ctx, t, options); err != nil {
			p.obstacles.add("%s/write/, which could not be searched: %v", t.Name, err)
		}
	}
	return result, err
}

// runLocked purges one table. It holds the compaction lock and the write lock from the start, so that no copy of a row is
// on its way into the table. It erases the inputs before it unlocks, so that no input is committed before it has been
// searched.
func (p *purger) runLocked(ctx context.Context, t *lake.Table, options write.Options) (write.Result, error) {
	j := &job{purger: p, where: p.Where, terms: p.terms, txn: write.NewTxn(t, lake.OpPurge, options)}
	unlock, err := j.txn.LockCompaction(ctx)
	if err != nil {
		return write.Result{}, err
	}
	defer unlock()
	if err := j.txn.Lock(ctx); err != nil {
		return write.Result{}, err
	}
	return j.txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		result, err := j.eraseHistory(ctx)
		if err == nil && j.projection != nil {
			j.eraseInputs(ctx)
		}
		return result, err
	})
}

// predictObstacles tells the user of a dry run what a purge would leave, as far as that can be known.
func (p *purger) predictObstacles(ctx context.Context, s *inventory.Session, tables []string) {
	if err := EraseOldVersions(ctx, s, tables, p.options.Notice); err != nil {
		p.obstacles.add("%v", err)
	}
	if s.Lake.Server != nil {
		keepers, err := s.Lake.Server.IdleKeepers(ctx)
		if err != nil {
			keepers = append(keepers, err.Error())
		}
		for _, keeper := range keepers {
			p.obstacles.add("%s: %s", s.Lake.Settings.Meta, keeper)
		}
	}
	for _, place := range p.obstacles {
		p.options.Noticef("a purge would leave %s", place)
	}
}

// noticeUnreached tells the user of the copies that are outside the lake.
func (p *purger) noticeUnreached() {
	p.options.Noticef("a purge cannot reach backups, exports, other tables, or files that are still open")
	if p.table.Lake.Settings.IsShared() {
		p.options.Noticef("nor the database's backups")
	}
	if p.table.Lake.Settings.HasRemoteData() {
		p.options.Noticef("if the bucket is replicated, the replica still holds the rows")
	}
}
