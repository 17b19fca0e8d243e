// Package purge erases rows from all that a lake has stored of a table, on every branch and in every clone.
//
// A purge has three steps. First it searches every kept object of the table's family, deleted rows included, and rewrites each
// object that holds a purged row. The other rows keep their positions, so deletion vectors and index entries stay valid.
// One commit then amends the history, so that no metadata entry names an old object. Second, it erases the rows from the
// files that wait in the table's write/ folder or location. Third, it deletes the old objects and the catalog's generated files, and
// clears the caches, the log and the metadata's free pages. If that step is interrupted, the next purge or vacuum finishes it.
//
// Each table of the family is searched in its own columns, under the names that the purged table gives them. A column that
// only its relatives have is null. A stored row that is found in one table leaves all that share its file, so a merge finds
// it on neither side, nor in their base.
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
	"math"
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

// Purge erases rows from a table, from the tables of its name on all branches, dropped or not, and from the families of them
// all. It cannot be undone. Their writers wait meanwhile.
type Purge struct {
	// Keys has the keys of the rows, unless Where selects them. In a predicate, a column has the last name that it has had in the table.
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

// FindTable returns the table with a name. If the branch has none, it returns a dropped table or one of another branch,
// which is good only for a purge.
func FindTable(ctx context.Context, l *lake.Lake, name string) (*lake.Table, error) {
	table, absence := l.Table(ctx, name)
	if !errors.Is(absence, lake.ErrNotFound) {
		return table, absence
	}
	targets, err := meta.Query(ctx, l, func(tx *meta.Tx) ([]target, error) { return targetsOf(tx, name, "") })
	if err != nil {
		return nil, err
	} else if _, other := l.Find(ctx, name); len(targets) == 0 || targets[0].ID == "" || other == nil { // a table has the name in another letter case
		return table, absence
	}
	return &lake.Table{Lake: l, Name: targets[0].Name, ID: targets[0].ID, ByID: true}, nil
}

// target is a family that a purge reaches, and the table through which it does. That has no ID if all of the family is freed.
type target struct {
	meta.Table
	place   inventory.Place
	members []meta.Table
}

// targetsOf returns the families of the table with an id and of the tables that have a name, or had it when they were dropped.
// They are ordered by how near their tables are: that table, those of the transaction's branch, and the last dropped first.
func targetsOf(tx *meta.Tx, name, id string) (targets []target, _ error) {
	here, branchErr := tx.Branch()
	tables, err := tx.AllTables()
	dropped, droppedErr := tx.AllDroppedTables()
	if err = cmp.Or(branchErr, err, droppedErr); err != nil {
		return nil, err
	}
	families := map[string][]meta.Table{}
	for _, t := range tables {
		families[t.StorageID] = append(families[t.StorageID], t)
	}
	isOther := func(t meta.Table) bool {
		return t.ID != id && (!(meta.Dropped{Table: t}).HasName(name) || t.Attachment != nil)
	}
	tables = slices.DeleteFunc(tables, isOther)
	named := len(tables)
	var freed []target
	for _, d := range dropped {
		if family := families[d.StorageID]; d.Freed && !isOther(d.Table) && len(family) > 0 {
			tables = append(tables, family[0])
		} else if d.Freed && !isOther(d.Table) {
			freed = append(freed, target{Table: meta.Table{StorageID: d.StorageID}, members: []meta.Table{d.Table}})
		}
	}
	places, err := inventory.Places(tx, tables)
	if err != nil {
		return nil, err
	}
	for i, t := range tables {
		targets = append(targets, target{t, places[i], families[t.StorageID]})
	}
	distance := func(t target) int { return slices.Index([]bool{t.ID == id, t.Branch == here.ID, true}, true) }
	slices.SortStableFunc(targets[:named], func(a, b target) int {
		return cmp.Or(distance(a)-distance(b), cmp.Compare(cmp.Or(b.place.Dropped, math.MaxInt64), cmp.Or(a.place.Dropped, math.MaxInt64)))
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(append(targets, freed...), func(t target) bool {
		defer func() { seen[t.StorageID] = true }()
		return seen[t.StorageID]
	}), nil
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
	result, purged, err := p.purgeFamilies(ctx)
	if err != nil {
		return result, err
	}
	var tables []meta.Table
	var families []string
	for _, t := range purged {
		tables, families = append(tables, t.members...), append(families, t.StorageID)
	}
	p.searchLogs()
	if err := p.nameOtherFolders(ctx, inboxes, tables); err != nil {
		p.obstacles.add("the write/ of other machines, of which the metadata could not be updated: %v", err)
	}
	if s.ReadOnly {
		p.predictObstacles(ctx, s, families)
		return result, nil
	}
	// Even if no row was found, an orphan may hold one.
	left, err := erasePurged(context.WithoutCancel(ctx), s, families)
	if err != nil {
		left.add("the files of %s that no version has any more: %v", p.table.Name, err)
	}
	p.noticeUnreached()
	return result, append(p.obstacles, left...).orNil()
}

// purgeFamilies purges all targets, and returns those that it has purged. A target whose columns do not suit the keys or the
// predicate becomes an obstacle. If that is so of every target, it is an error, and nothing has changed.
func (p *purger) purgeFamilies(ctx context.Context) (result write.Result, purged []target, err error) {
	l := p.table.Lake
	if !p.options.DryRun { // so no family gets another member, and no rows pass between its members
		unlock, err := l.Lock(ctx, lake.FamilyLock)
		if err != nil {
			return result, nil, err
		}
		defer unlock()
	}
	targets, err := meta.Query(ctx, l, func(tx *meta.Tx) ([]target, error) {
		if _, err := p.table.Entry(tx); err != nil {
			return nil, err
		}
		return targetsOf(tx, p.table.Name, p.table.ID)
	})
	if err != nil {
		return result, nil, err
	}
	result, first := p.purgeFamily(ctx, p.table, targets[0], p.options)
	if first != nil && (!mayBeSchemaMismatch(first) || ctx.Err() != nil) {
		return result, nil, first
	} else if first != nil {
		result = write.Result{Commit: lake.Commit{Operation: lake.OpPurge}, Unchanged: true, DryRun: p.options.DryRun}
		p.obstacles.add("the table %s, which could not be searched (%v); to purge a dropped one alone, undrop it under another name with --as", p.table.Name, first)
	}
	options := p.options
	options.IfVersion, options.CommitID = nil, ""
	for _, t := range targets[1:] {
		if t.ID != "" {
			if _, err := p.purgeFamily(ctx, &lake.Table{Lake: l, Name: t.Name, ID: t.ID, ByID: true}, t, options); err != nil {
				p.obstacles.add("%s, which could not be purged (%v); %s", describe(t.Table, t.place, l), err, t.remedy(p.table.Name))
				continue
			}
			first = nil
		}
		purged = append(purged, t)
	}
	return result, append(purged, targets[0]), first
}

// remedy says how to purge a target apart from the other tables of a name.
func (t target) remedy(name string) string {
	switch {
	case !(meta.Dropped{Table: t.Table}).HasName(name):
		return "it is a clone or a fork of an earlier " + name + ", so purge it by its own name"
	case t.place.Branch.Deleted != 0 || t.place.Branch.Name == "":
		return "undelete the branch, rename the table and purge it there, or let vacuum free it"
	case t.place.Dropped != 0:
		return "undrop it under another name with --as and purge it there, or let vacuum free it"
	}
	return "rename it, and purge it under that name"
}

// mayBeSchemaMismatch reports whether an error may mean that the keys or the predicate do not suit a table's columns.
func mayBeSchemaMismatch(err error) bool {
	kinds := []error{lake.ErrNotFound, lake.ErrNotNewest, lake.ErrDamaged, lake.ErrOutcomeUnknown, lake.ErrCopy}
	return !storage.IsUnreachable(err) && !errors.As(err, new(*os.PathError)) && !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// purgeFamily erases the rows from one family's history, and then from its inputs. It tells the user of each table that loses
// rows, other than the one that they named.
func (p *purger) purgeFamily(ctx context.Context, table *lake.Table, t target, options write.Options) (write.Result, error) {
	var ids []string
	for _, m := range t.members {
		ids = append(ids, m.ID)
	}
	start := func() *family {
		return &family{purger: p, where: p.Where, terms: p.terms, txn: write.NewTxn(table, lake.OpPurge, options)}
	}
	f := start()
	result, err := f.run(ctx, ids)
	switch {
	case err != nil:
	case result.Repeated: // the first attempt may have left inputs, and a dry run searches for them
		options.DryRun, options.TxnID, options.IfVersion, options.Notice = true, "", nil, nil
		if _, err := start().run(ctx, ids); err != nil {
			p.obstacles.add("%s/write/, which could not be searched: %v", table.Name, err)
		}
	default:
		for _, m := range f.members {
			if rows := f.countLost(m); rows > 0 && (m.Entry.ID != p.table.ID || p.table.ByID) {
				p.options.Noticef("%s loses %s", m.describe(), english.Plural(int(rows), "stored row", ""))
			}
		}
	}
	return result, err
}

// predictObstacles tells the user of a dry run what a purge would leave, as far as that can be known.
func (p *purger) predictObstacles(ctx context.Context, s *inventory.Session, families []string) {
	if err := EraseOldVersions(ctx, s, families, p.options.Notice); err != nil {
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
	p.options.Noticef("a purge cannot reach backups, exports, unrelated tables, or files that are still open")
	if p.table.Lake.Settings.IsShared() {
		p.options.Noticef("nor the database's backups")
	}
	if p.table.Lake.Settings.HasRemoteData() {
		p.options.Noticef("if the bucket or cluster is replicated, the replica still holds the rows")
	}
}
