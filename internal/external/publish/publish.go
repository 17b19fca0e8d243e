// Package publish exports a table's rows as a Delta Lake table, in one commit that has only the difference from the last export.
//
// A data file is durable before the commit that names it, and a commit never replaces another. No file is overwritten, and a file that no
// commit names is never used. A file that a commit has named is removed only after a purge. Each data file is a copy of one served file,
// has the table's whole schema, and is named by a hash of what it holds. So a change of schema copies every file, and so does the first
// null in an integer column.
//
// An export writes only to a Delta table that was exported from the same table, and whose rows nobody else has changed. A value that Delta
// cannot hold exactly is refused, and statistics that a reader could misread are left out.
package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage"
)

const commitsPerCheckpoint = 10

// Result describes the Delta table after an export.
type Result struct {
	Version              int64 // the Delta table's version
	Committed            bool  // false if there was no difference
	Rows                 int64
	Added, Removed, Kept int // data files
}

// Delta makes dest, a local folder or a URL, a Delta Lake table with the rows at a path of the mount. dest must be absent,
// empty, or an earlier export of the same table whose rows nobody has changed. Anything else is lake.ErrExists. If the table has been
// purged since the last export, the Delta table's earlier versions are erased.
func Delta(ctx context.Context, tree *read.Tree, from, dest string, options read.ExportOptions) (Result, error) {
	tree, from = tree.Follow(from)
	ctx, done := lake.Reading(ctx)
	defer done()
	d := &destination{name: dest, progress: options.Progress, notice: base.Notifier(options.Notice).Printf}
	if err := d.open(ctx, tree); err != nil {
		return Result{}, err
	}
	defer d.close(ctx)
	before, err := d.read(ctx)
	if err != nil {
		return Result{}, err
	}
	// The rows are found after the Delta table is read, so that no export puts older rows over newer.
	rows, err := findRows(ctx, tree, from)
	if err != nil {
		return Result{}, err
	}
	last, err := d.checkOwnership(ctx, before, rows.Projection.TableID())
	if err != nil {
		return Result{}, err
	}
	erases, err := d.holdsPurged(ctx, before, last, rows)
	if err != nil {
		return Result{}, err
	}
	t, err := newTable(rows.Relation)
	if err != nil {
		return Result{}, err
	}
	c, missing, err := d.compare(ctx, before, t)
	if err != nil {
		return Result{}, err
	}
	if err := c.define(t, rows.Projection.TableID()); err != nil {
		return Result{}, err
	}
	if last.StatsRevision < statsRevision {
		if err := d.correctStats(ctx, t, c); err != nil {
			return Result{}, err
		}
	}
	if c.added, err = d.copyAll(ctx, t, missing, before.Version+1); err != nil {
		return Result{}, err
	}
	// A purge is recorded as applied only by the commit that erases the earlier versions.
	next := rows.provenance
	if next.Start = last.Start; erases {
		next.Purges = last.Purges
	}
	if !c.isEmpty() {
		c.rearranges = !c.redefines && countRows(c.added) == countRows(c.removed) && rows.onlyCompactedSince(ctx, last)
		if err := d.commit(ctx, c, next); err != nil {
			return Result{}, err
		}
		if len(c.corrected) > 0 {
			d.notice("corrected the bounds of decimals that an earlier release gave %s; Trino may still drop rows from its earlier versions", d.name)
		}
		for i := 0; c.redefines && i < len(t.notices); i++ {
			d.notice("%s", t.notices[i])
		}
	}
	return d.finish(ctx, c, rows.provenance, erases)
}

// finish runs after the commit, or after finding that there is nothing to commit. It erases purged
// history or writes a checkpoint, and removes leftovers.
func (d *destination) finish(ctx context.Context, c *change, from provenance, erases bool) (result Result, err error) {
	after := c.after()
	result = Result{after.Version, !c.isEmpty(), countRows(after.Files), len(c.added), len(c.removed), len(c.kept)}
	if erases {
		if result.Version, err = d.eraseHistory(ctx, after, from); err != nil {
			return Result{}, lake.Errorf(lake.ErrOutcomeUnknown,
				"%s has the new rows, but its earlier versions may still hold purged rows: %v; running this again finishes it", d.name, err)
		}
		result.Committed = true
		d.notice("the table has been purged since the last export, so the versions of %s before %d are erased", d.name, result.Version)
	} else if result.Committed && after.Version > 0 && after.Version%commitsPerCheckpoint == 0 {
		if err := delta.WriteCheckpoint(ctx, d.folder, after, false); err != nil {
			d.notice("the commit is done, but its checkpoint, which only saves readers time, is not: %v", err)
		}
	}
	if err := d.removeLeftovers(ctx, result.Version); err != nil {
		d.notice("the export is done, but files that are never used may be left until the next: %v", err)
	}
	return result, nil
}

func (d *destination) commit(ctx context.Context, c *change, from provenance) error {
	if len(c.removed) > 0 && !c.rearranges && strings.EqualFold(c.metadata.Configuration["delta.appendOnly"], "true") {
		return d.refuse("has delta.appendOnly set, and this export would remove files; unset that")
	}
	actions, err := c.actions(from, time.Now())
	if err == nil {
		err = d.batch.Place(delta.LogDir)
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = delta.WriteCommit(ctx, d.folder, c.before.Version+1, actions)
	}
	switch version := c.before.Version + 1; {
	case errors.Is(err, storage.ErrInDoubt):
		d.isCommitted = true
		return lake.Errorf(lake.ErrOutcomeUnknown, "the commit may or may not last: %v; running this again is safe", err)
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("another writer committed version %d of %s meanwhile, so nothing was published; run this again", version, d.name)
	}
	d.isCommitted = d.isCommitted || err == nil
	return err
}
