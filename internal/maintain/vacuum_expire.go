package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// cutoffs are the times before which versions are no longer retained, orphans are no longer spared, and tombstones expire.
// tombstones is the zero time unless the table has the option tombstone-retain.
type cutoffs struct{ history, orphans, tombstones time.Time }

// retention is the time to retain, unless a table's option applies.
func (v *vacuum) retention() time.Duration {
	return *cmp.Or(v.options.Retain, new(lake.DefaultRetention))
}

func (v *vacuum) cutoffs(tx *meta.Tx, entry meta.Table) (c cutoffs, err error) {
	_, d, err := lake.Newest(tx, entry)
	retain := v.retention()
	if err == nil && v.options.Retain == nil && d.Options[lake.RetainOption] != "" {
		retain, err = lake.ParseRetention(d.Options[lake.RetainOption])
	}
	if err == nil {
		c.history, err = ago(tx, retain)
	}
	if err == nil {
		c.orphans, err = v.graceCutoff(tx, retain, v.Lake.Settings.HasServers())
	}
	if err != nil || d.Options[lake.TombstonesOption] == "" {
		return c, err
	}
	if retain, err = lake.ParseDuration(lake.TombstonesOption, d.Options[lake.TombstonesOption]); err == nil {
		c.tombstones, err = ago(tx, retain)
	}
	return c, err
}

func (v *vacuum) graceCutoff(tx *meta.Tx, retain time.Duration, mayBeUnleased bool) (time.Time, error) {
	if mayBeUnleased {
		retain = max(retain, leastUnleasedGrace)
	}
	return ago(tx, *cmp.Or(v.options.Grace, &retain))
}

// ago returns the start of the period to retain.
func ago(tx *meta.Tx, retain time.Duration) (time.Time, error) {
	if retain < 0 {
		return time.Time{}, fmt.Errorf("the time to retain is %v; give one from 0 up", retain)
	} else if retain == 0 {
		return lake.TimeOf(manifest.Forever), nil // a commit's time may be ahead of the clock
	}
	return tx.Now().Add(-retain), nil
}

// expire adds the versions that are no longer retained to a table's gaps, and expires its old tombstones.
func (v *vacuum) expire(ctx context.Context, tx *meta.Tx, p *tablePlan) error {
	result, table, since := &p.VacuumResult, &p.table, p.since
	oldest, err := lake.CommitAt(tx, table.Entry, since.history)
	if err != nil && !errors.Is(err, lake.ErrNotFound) { // not found: all versions are retained
		return err
	}
	tags, err := tx.Tags(table.Entry.ID)
	if err != nil {
		return err
	}
	leased, err := v.Lake.Leases.Taken(ctx, tx.KV(), table.Entry.ID)
	if err != nil {
		return err
	}
	named := slices.Clone(v.pins.Of(table.Entry.ID))
	for _, tag := range tags {
		named.Add(manifest.SpanOf(tag.Version))
	}
	for _, old := range table.Kept(manifest.Span{Last: oldest.Version - 1}) {
		for _, unnamed := range named.Missing(old) {
			gone := leased.Missing(unnamed)
			table.Gaps.Add(gone...)
			result.Removed, result.InUse = result.Removed+gone.Count(), result.InUse+manifest.SpanSet{unnamed}.Count()-gone.Count()
		}
	}
	table.Entry.Horizon, result.Kept = max(table.Entry.Horizon, oldest.Version), table.All().Count()
	if since.tombstones.IsZero() {
		return nil
	}
	last, err := lake.CommitAt(tx, table.Entry, since.tombstones)
	if errors.Is(err, lake.ErrNotFound) { // the table is younger than that
		return nil
	}
	table.Entry.TombstonesFrom = max(table.Entry.TombstonesFrom, last.Version+1)
	return err
}

func (v *vacuum) isRead(ctx context.Context, tx *meta.Tx, entry meta.Table) (bool, error) {
	leased, err := v.Lake.Leases.Taken(ctx, tx.KV(), entry.ID)
	return len(leased) > 0, err
}

// retainsBranch reports whether a deleted branch is still retained, as it is while any of its tables would be after a drop. If it
// has no unmerged commits, a table's option cannot lengthen that. One table would otherwise keep old files of all the others.
func (v *vacuum) retainsBranch(tx *meta.Tx, b meta.Branch, tables []meta.Table) (bool, error) {
	deleted := lake.TimeOf(b.Deleted)
	since, err := ago(tx, v.retention())
	isRecent := deleted.After(since)
	if err != nil || len(tables) == 0 {
		return isRecent, err
	}
	for _, entry := range tables {
		switch own, err := v.cutoffs(tx, entry); {
		case err != nil:
			return false, err
		case !deleted.After(own.history):
		case isRecent:
			return true, nil
		default:
			info, err := branch.Describe(tx, b)
			return info.Unmerged > 0, err
		}
	}
	return false, nil
}

// freeBranch frees a deleted branch once it is not retained, and none of its tables is being read.
func (v *vacuum) freeBranch(ctx context.Context, b meta.Branch) error {
	stays, isSame := true, func(d meta.Branch) bool { return d.ID == b.ID && d.Deleted == b.Deleted }
	err := v.transact(ctx, func(tx *meta.Tx) error {
		deleted, err := tx.DeletedBranches()
		if stays = !slices.ContainsFunc(deleted, isSame); err != nil || stays { // it may have been brought back meanwhile
			return err
		}
		tables, err := tx.TablesOf(b)
		if err == nil {
			stays, err = v.retainsBranch(tx, b, tables)
		}
		for i := 0; i < len(tables) && err == nil && !stays; i++ {
			stays, err = v.isRead(ctx, tx, tables[i])
		}
		if err != nil || stays || v.options.DryRun {
			return err
		}
		return tx.FreeBranch(b)
	})
	if err == nil && !stays {
		v.pins.Without, v.hasRemoved = append(v.pins.Without, b.ID), true
	}
	return err
}

// expireTables removes the versions of some tables that are no longer retained, in one transaction. A dropped table keeps them
// all until it is freed. A table that has been freed meanwhile has no plan.
//
// The metadata is scanned twice. The first scan comes before any version is removed, as old versions may be all that is
// left of a table whose newer entries are damaged. It cannot also decide what to delete: until the removal is committed, a
// restore, a tag or a reader may still take an old version.
func (v *vacuum) expireTables(ctx context.Context, tables []meta.Table) (plans []tablePlan, err error) {
	plan := func(tx *meta.Tx) error {
		plans = nil
		for _, was := range tables {
			if p, err := v.plan(ctx, tx, was); err == nil {
				plans = append(plans, p)
			} else if !errors.Is(err, lake.ErrNotFound) {
				return err
			}
		}
		return nil
	}
	removes := func(p tablePlan) bool { return p.Removed > 0 }
	changes := func(p tablePlan) bool { return removes(p) || p.movesEntry }
	if !v.options.DryRun {
		err = v.DB.View(ctx, plan)
		for _, p := range plans {
			if err == nil && removes(p) && !p.frees {
				_, err = p.table.Needs(ctx)
			}
		}
		// An unchanged plan is saved too, in case an earlier vacuum's was visible but not durable. Once is enough.
		if err != nil || v.hasSaved && !slices.ContainsFunc(plans, changes) {
			return plans, err
		}
	}
	err = v.transact(ctx, func(tx *meta.Tx) error {
		err := plan(tx)
		for i := 0; i < len(plans) && err == nil && !v.options.DryRun; i++ {
			err = plans[i].save(tx)
		}
		return err
	})
	if err == nil && len(plans) > 0 {
		v.hasSaved, v.hasRemoved = true, v.hasRemoved || slices.ContainsFunc(plans, removes)
	}
	return plans, err
}

// tablePlan is what vacuum does to the versions of one table.
type tablePlan struct {
	VacuumResult
	table      inventory.Table // afterwards
	since      cutoffs
	dropped    int64 // the time, or 0
	frees      bool
	movesEntry bool // it changes the table's entry
}

func (p *tablePlan) save(tx *meta.Tx) error {
	if p.frees {
		return tx.PutDropped(meta.Dropped{Table: p.table.Entry, Dropped: p.dropped, Freed: true})
	}
	return errors.Join(tx.PutGaps(p.table.Entry.ID, p.table.Gaps), tx.ReplaceTable(p.table.Entry))
}

func (v *vacuum) plan(ctx context.Context, tx *meta.Tx, was meta.Table) (p tablePlan, err error) {
	entry, found, err := tx.Current(was)
	if !found {
		return p, cmp.Or(err, lake.ErrNotFound)
	}
	d, isDropped, err := tx.DroppedTable(entry.ID)
	if err == nil {
		p.table, err = inventory.Read(v.DB, tx, entry)
	}
	if err == nil {
		p.since, err = v.cutoffs(tx, entry)
	}
	if err == nil {
		err = v.pins.Update(tx)
	}
	isBranchFreed := slices.Contains(v.pins.Without, entry.Branch) // a dry run has not dropped its tables
	if err == nil && isDropped && !isBranchFreed {
		isBranchFreed, err = tx.IsBranchFreed(entry.Branch)
	}
	if err != nil {
		return p, err
	}
	p.Table, p.DryRun, p.dropped = entry.Name, v.options.DryRun, d.Dropped
	if p.Dropped = isDropped || isBranchFreed; p.Dropped {
		all := p.table.All().Count()
		if !isBranchFreed && lake.TimeOf(d.Dropped).After(p.since.history) { // it can still be undropped
			p.Kept = all
			return p, nil
		}
		switch isRead, err := v.isRead(ctx, tx, entry); {
		case err != nil || isRead:
			p.Kept, p.InUse = all, all
			return p, err
		case len(v.pins.Of(entry.ID)) == 0:
			p.Removed, p.frees, p.table.Gaps = all, true, manifest.SpanSet{{Last: entry.Head}}
			return p, nil
		}
	}
	err = v.expire(ctx, tx, &p)
	p.movesEntry = p.table.Entry.Horizon != entry.Horizon || p.table.Entry.TombstonesFrom != entry.TombstonesFrom
	return p, err
}
