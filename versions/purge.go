package versions

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/input/source"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/storage/remote"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// PurgeKeys erases the rows that have the keys in the inputs from every version, tagged or not, of the table and of the dropped
// ones of its name. They go from the changes, the index, the caches, the metadata and the files in write/ too, and so
// do all recorded predicates. It cannot be undone. The table's writers wait meanwhile.
//
// If it finds anything, it makes a version, which shows no change. If a place may still hold the rows afterwards, the
// error is ErrNotAllPurged and names it, and the result is valid. A dry run tells of such places in its notices.
func (t *Table) PurgeKeys(ctx context.Context, inputs []Input, options WriteOptions) (Result, error) {
	return (&purging{table: t, inputs: inputs, options: options}).run(ctx)
}

// PurgeWhere is PurgeKeys for each row of history that a predicate selects, by the last name of any column. It is for package sqlrun.
func (t *Table) PurgeWhere(ctx context.Context, where edit.Predicate, options WriteOptions) (Result, error) {
	return (&purging{table: t, where: &where, options: options}).run(ctx)
}

// TableToPurge is Table, but if only dropped tables have had the name, it returns the last of those, which is good only for a purge.
func (l *Lake) TableToPurge(ctx context.Context, name string) (*Table, error) {
	table, absence := l.Table(ctx, name)
	if !errors.Is(absence, ErrNotFound) {
		return table, absence
	}
	dropped, _, err := l.droppedNamed(ctx, name)
	if err != nil {
		return nil, err
	} else if _, other := l.Find(ctx, name); len(dropped) == 0 || other == nil { // a table has the name in another letter case
		return table, absence
	}
	return dropped[0].Table, nil
}

// droppedTable is one that a purge can reach.
type droppedTable struct {
	*Table
	dropped Timestamp
}

// droppedNamed returns the dropped tables of a name that have rows of their own, the last first, and the ids of those that are freed.
func (l *Lake) droppedNamed(ctx context.Context, name string) (tables []droppedTable, freed []string, err error) {
	var all []meta.Dropped
	err = l.view(ctx, func(tx *meta.Tx) (err error) {
		all, err = tx.DroppedTables()
		return err
	})
	for _, d := range all {
		if d.HasName(name) && d.Freed {
			freed = append(freed, d.ID)
		} else if d.HasName(name) && d.Source == nil {
			tables = append(tables, droppedTable{&Table{lake: l, name: d.Name, id: d.ID, byID: true}, Timestamp{instant(d.Dropped)}})
		}
	}
	slices.SortFunc(tables, func(a, b droppedTable) int { return b.dropped.Compare(a.dropped.Time) })
	return tables, freed, err
}

// purging is one purge, by the keys in inputs or by a predicate.
type purging struct {
	table   *Table
	inputs  []Input
	where   *edit.Predicate
	options WriteOptions

	keys  *source.Set // the inputs, gathered once, since a stream cannot be read again
	terms *purge.Terms
	left  leftovers
}

func (p *purging) run(ctx context.Context) (result Result, err error) {
	p.terms = new(purge.Terms)
	defer func() {
		if p.keys != nil {
			p.keys.Close()
		}
	}()
	err = p.table.lake.withJanitor(ctx, p.options.DryRun, p.options.Notice, func(ctx context.Context, j *janitor) (err error) {
		if j.server != nil && !j.dryRun {
			if err := j.server.CheckOwner(ctx); err != nil {
				return err
			}
		}
		inboxes, err := j.inboxes(ctx, "") // first, as one that goes later may have put its rows in the table
		if err != nil {
			return err
		}
		var tables []string
		if result, tables, err = p.purgeTables(ctx); err != nil {
			return err
		}
		j.searchLogs(p.terms, &p.left)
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
			left.add("the files of %s that no version has any more: %v", p.table.name, err)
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
func (p *purging) purgeTables(ctx context.Context) (result Result, ids []string, err error) {
	dropped, ids, err := p.table.lake.droppedNamed(ctx, p.table.name)
	if err != nil {
		return result, nil, err
	}
	dropped = slices.DeleteFunc(dropped, func(d droppedTable) bool { return d.id == p.table.id })
	result, first := p.purgeTable(ctx, p.table, p.options)
	if first != nil && (len(dropped) == 0 || !isOfColumns(first)) {
		return result, nil, first
	} else if first != nil {
		result = Result{Commit: Commit{Operation: operationPurge}, Unchanged: true, DryRun: p.options.DryRun}
		p.left.add("the table %s, which could not be searched (%v); to purge a dropped one alone, undrop it under another name with --as", p.table.name, first)
	}
	for _, d := range dropped {
		options := p.options
		options.IfVersion, options.CommitID = nil, ""
		other, err := p.purgeTable(ctx, d.Table, options)
		if err != nil {
			p.left.add("the table %s that was dropped at %s, which could not be purged (%v); undrop it under another name with --as and purge it there, or let vacuum free it",
				d.name, d.dropped, err)
			continue
		}
		if first = nil; other.Purged > 0 && !other.Repeated {
			p.options.notice("the table %s that was dropped at %s loses %s", d.name, d.dropped, english.Plural(int(other.Purged), "stored row", ""))
		}
		ids = append(ids, d.id)
	}
	return result, append(ids, p.table.id), first
}

// isOfColumns reports whether an error may be due to what a table's columns make of the keys or the predicate.
func isOfColumns(err error) bool {
	kinds := []error{ErrNotFound, ErrNotNewest, ErrDamaged, ErrOutcomeUnknown, ErrCopy}
	return !remote.IsOfTheWay(err) && !errors.As(err, new(*os.PathError)) && !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// purgeTable erases the rows from one table's history, and then from its inputs.
func (p *purging) purgeTable(ctx context.Context, t *Table, options WriteOptions) (Result, error) {
	w := p.newWrite(t, options)
	result, err := w.runAlone(ctx, func(ctx context.Context) (Result, error) { return p.perform(ctx, w) })
	if err == nil && result.Repeated { // the first attempt may have left inputs, which a dry run finds out how to search
		options.DryRun, options.TxnID, options.IfVersion, options.Notice = true, "", nil, nil
		w = p.newWrite(t, options)
		if _, err := w.run(ctx, func(ctx context.Context) (Result, error) { return p.perform(ctx, w) }); err != nil {
			p.left.add("%s/write/, which could not be searched: %v", t.name, err)
		}
	}
	return result, err
}

func (p *purging) newWrite(t *Table, options WriteOptions) *write {
	w := &write{table: t, operation: operationPurge, inputs: p.inputs, options: options}
	if p.where == nil {
		w.mode = keyed.Delete
	}
	return w
}

// perform erases the inputs while it still has the table's turn, so that none is committed before it has been searched.
func (p *purging) perform(ctx context.Context, w *write) (result Result, err error) {
	var job *purge.Job
	w.search = func(started *purge.Job) {
		job = started
		job.Terms, job.Unsearched = p.terms, func(namesakes schema.Schema, cause error) {
			p.left.add("older files of %s, whose dropped column %s could not be searched (%v); write the predicate so that it suits that type too, as with a CAST to VARCHAR",
				w.table.name, namesakes, cause)
		}
	}
	if p.where != nil {
		result, err = w.commitInTurn(ctx, func(s turnState) (effect, error) { return w.purgeIn(ctx, s, nil, p.where) })
	} else {
		result, err = p.loadKeys(ctx, w)
	}
	if err != nil || job == nil {
		return result, err
	}
	lake := w.table.lake
	inputs := purge.Inputs{
		Job: job, Lake: lake.dir, Folder: path.Join(InboxFolder, w.table.id), Claims: ClaimsFolder,
		ScratchDir: lake.ScratchDir(), TextOptions: w.definition.Options, Newest: w.definition.Schema, DryRun: p.options.DryRun,
		Erased: func(file, text string) { p.options.notice("%s %s", file, text) },
		Left:   func(file, text string) { p.left.add("%s, which %s", file, text) },
	}
	if inputs.DryRun {
		inputs.ScratchDir = os.TempDir()
	}
	if err := inputs.Erase(ctx); err != nil {
		p.left.add("%s/write/, which could not be searched: %v", w.table.name, err)
	}
	return result, nil
}

func (p *purging) loadKeys(ctx context.Context, w *write) (_ Result, err error) {
	if p.keys == nil {
		if p.keys, err = w.gather(ctx); err != nil {
			return Result{}, err
		}
	}
	for {
		if err := w.settleText(p.keys); err != nil {
			return Result{}, err
		}
		result, err := w.stageAndCommit(ctx, p.keys)
		redefined, isRedefined := errors.AsType[*redefinedError](err) // only a dry run can be overtaken
		if !isRedefined {
			return result, err
		}
		w.start, w.definition = redefined.now, redefined.now.definition
	}
}

// runAlone keeps writers and compactions away from the start, so that no copy of a row is on its way into the table.
func (w *write) runAlone(ctx context.Context, perform func(context.Context) (Result, error)) (Result, error) {
	end, err := w.takeCompactionTurn(ctx)
	if err != nil {
		return Result{}, err
	}
	defer end()
	if err := w.takeTurn(ctx); err != nil {
		return Result{}, err
	}
	defer w.leaveTurn()
	return w.run(ctx, perform)
}

// foretell tells what a purge would not get past, as far as that shows beforehand.
func (p *purging) foretell(ctx context.Context, j *janitor, tables []string) {
	if err := j.eraseOldVersions(ctx, tables); err != nil {
		p.left.add("%v", err)
	}
	if j.server != nil {
		keepers, err := j.server.IdleKeepers(ctx)
		if err != nil {
			keepers = append(keepers, err.Error())
		}
		for _, keeper := range keepers {
			p.left.add("%s: %s", j.settings.Meta, keeper)
		}
	}
	for _, place := range p.left {
		p.options.notice("a purge would leave %s", place)
	}
}

// noticeUnreached tells of the copies that are not the lake's, and that it cannot know of.
func (p *purging) noticeUnreached() {
	p.options.notice("a purge cannot reach backups, exports, other tables, or files that are still open")
	if p.table.lake.settings.isShared() {
		p.options.notice("nor the database's backups")
	}
	if p.table.lake.settings.isOnS3() {
		p.options.notice("if the bucket is replicated, the replica still holds the rows")
	}
}
