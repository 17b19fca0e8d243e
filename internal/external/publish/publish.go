// Package publish makes a folder a Delta Lake table that holds some rows, in one commit with only the difference.
//
// A data file is durable before the commit that names it, and a commit never replaces another. No file
// is ever overwritten, and one that no commit names is never used. One that a commit has named is removed only after a purge.
// Each file holds one part, has the table's whole schema, and says in its name which part that is.
//
// It writes only to a table that it made, from the same table, and whose rows nobody else has changed.
// A value that Delta cannot hold exactly is refused, and statistics that a reader could misread are left out.
package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage/cache"
)

const commitsPerCheckpoint = 10

// ErrInDoubt means that the commit may be there, but cannot be relied on.
var ErrInDoubt = errors.New("the commit may or may not last")

// ExportedRows is the rows to publish.
type ExportedRows struct {
	view.Relation
	Provenance Provenance
	// HasRowsOf reports whether the rows are certainly those of an earlier export. It may be nil.
	HasRowsOf func(Provenance) bool
	// PurgedSince reports whether the table has had a purge after a time.
	PurgedSince func(time.Time) (bool, error)
}

// Provenance is what a commit records of where its rows are from.
type Provenance struct {
	Path string `json:"path"`
	// These tell the table's commit, if Time is set.
	Version int64 `json:"version,omitzero"`
	Time    int64 `json:"time,omitzero"`
	// Purges counts the purges of the table that the Delta table has followed. It is nil only in the commits of earlier releases.
	Purges *int64 `json:"purges,omitzero"`
	// Start is the oldest Delta version that may remain after the last of those.
	Start int64 `json:"start,omitzero"`
	// StatsRevision is the statsRevision of every file's statistics. A commit sets it.
	StatsRevision int `json:"statsRevision,omitzero"`
}

// Options has functions that may be nil.
type Options struct {
	Cache    *cache.Cache            // lends its folder to files on their way to S3
	Progress func(done, total int64) // in files
	Notice   func(string)
}

func (o *Options) notice(format string, args ...any) {
	if o.Notice != nil {
		o.Notice(fmt.Sprintf(format, args...))
	}
}

// Result describes the Delta table afterwards.
type Result struct {
	Version              int64
	Committed            bool
	Rows                 int64
	Added, Removed, Kept int
}

// Delta publishes to a folder, which the user knows by a name. It calls find only after
// it has read the table there, so that no export puts older rows over newer.
func Delta(ctx context.Context, folder foreign.Folder, name string, find func() (ExportedRows, error), options Options) (_ Result, err error) {
	d := &destination{Options: &options, name: name, folder: folder}
	if err := d.open(ctx); err != nil {
		return Result{}, err
	}
	defer d.close(ctx)
	before, err := d.read(ctx)
	if err != nil {
		return Result{}, err
	}
	source, err := find()
	if err != nil {
		return Result{}, err
	}
	origin, err := d.checkOwnership(ctx, before, source.Projection.TableID())
	if err != nil {
		return Result{}, err
	}
	erases, err := d.holdsPurged(before, origin, source)
	if err != nil {
		return Result{}, err
	}
	t, err := newTable(source.Relation)
	if err != nil {
		return Result{}, err
	}
	c, missing, err := d.compare(ctx, before, t)
	if err != nil {
		return Result{}, err
	}
	if err := c.define(t, source.Projection.TableID()); err != nil {
		return Result{}, err
	}
	if origin.StatsRevision < statsRevision {
		if err := d.correctStats(ctx, t, c); err != nil {
			return Result{}, err
		}
	}
	if c.added, err = d.copyAll(ctx, t, missing, before.Version+1); err != nil {
		return Result{}, err
	}
	// A commit counts a purge as followed only if no earlier version is to remain.
	next := source.Provenance
	if next.Start = origin.Start; erases {
		next.Purges = origin.Purges
	}
	if !c.isEmpty() {
		c.rearranges = !c.redefines && countRows(c.added) == countRows(c.removed) && source.HasRowsOf != nil && source.HasRowsOf(origin)
		if err := d.commit(ctx, c, next); err != nil {
			return Result{}, err
		}
		if len(c.corrected) > 0 {
			options.notice("corrected the bounds of decimals that an earlier release gave %s; Trino may still drop rows from its earlier versions", d.name)
		}
		for i := 0; c.redefines && i < len(t.notices); i++ {
			options.notice("%s", t.notices[i])
		}
	}
	return d.finish(ctx, c, source.Provenance, erases)
}

// finish does what follows the commit of a change, or the finding that it is empty.
func (d *destination) finish(ctx context.Context, c *change, origin Provenance, erases bool) (result Result, err error) {
	result, after := c.result(), c.after()
	if erases {
		if result.Version, err = d.eraseHistory(ctx, after, origin); err != nil {
			return Result{}, d.unerased(err)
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

func (d *destination) commit(ctx context.Context, c *change, origin Provenance) error {
	if c.breaksAppendOnly() {
		return d.refuse("has delta.appendOnly set, and this export would remove files; unset that")
	}
	actions, err := c.actions(origin, time.Now())
	if err == nil {
		err = d.site.sync()
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = delta.WriteCommit(ctx, d.folder, c.before.Version+1, actions)
	}
	switch version := c.before.Version + 1; {
	case errors.Is(err, foreign.ErrInDoubt):
		d.isCommitted = true
		return fmt.Errorf("%w: %s; running this again is safe", ErrInDoubt, err.Error())
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("another writer committed version %d of %s meanwhile, so nothing was published; run this again", version, d.name)
	}
	d.isCommitted = d.isCommitted || err == nil
	return err
}
