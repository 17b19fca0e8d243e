package maintain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// VacuumOptions is documented as versions.VacuumOptions.
type VacuumOptions struct {
	Retain *time.Duration
	Grace  *time.Duration
	DryRun bool
	Notice func(text string)
}

// leastUnleasedGrace is the least default for VacuumOptions.Grace where a writer may hold no lease: in a table's location, and
// in a lake on servers, where files that the metadata does not know may belong to another copy of the metadata.
const leastUnleasedGrace = 24 * time.Hour

// VacuumResult is documented as versions.VacuumResult.
type VacuumResult struct {
	Table   string `json:"table"`
	Branch  string `json:"branch,omitempty"`
	Dropped bool   `json:"dropped,omitempty"`
	Removed int64  `json:"removed"`
	Kept    int64  `json:"kept"`
	InUse   int64  `json:"in_use,omitempty"`
	Files   int    `json:"files"`
	Bytes   int64  `json:"bytes"`
	Spared  int    `json:"spared,omitempty"`
	DryRun  bool   `json:"dry_run,omitempty"`
}

// with adds the outcome of deleting files to a result.
func (r VacuumResult) with(freed inventory.Freed, err error) (VacuumResult, error) {
	r.Files, r.Bytes, r.Spared = r.Files+freed.Files, r.Bytes+freed.Bytes, r.Spared+freed.Spared
	return r, err
}

// vacuum is one run of vacuum.
type vacuum struct {
	*inventory.Session
	options     VacuumOptions
	pins        branch.Pins
	branchNames map[string]string // by id, without main
	hasSaved    bool              // a transaction has made the earlier ones durable
	hasRemoved  bool              // some versions are gone, even if the run fails
}

// runVacuum calls work under the maintenance lock, and then finishes any purge that was interrupted.
func runVacuum[T any](ctx context.Context, l *lake.Lake, options VacuumOptions, work func(context.Context, *vacuum) (T, error)) (T, error) {
	return inventory.Hold(ctx, l, options.DryRun, func(ctx context.Context, s *inventory.Session) (result T, err error) {
		if l.Server != nil && !options.DryRun {
			if err := l.Server.AwaitLeases(ctx); err != nil {
				return result, err
			}
		}
		v := vacuum{Session: s, options: options}
		result, err = work(ctx, &v)
		if options.DryRun || ctx.Err() != nil {
			return result, err
		}
		defer s.DB.SetReserve(true)
		_ = localfs.RemoveAbandonedSpills(l.ScratchDir()) // only a purge must know of a failure, and it tries again
		err = cmp.Or(err, purge.FinishInterrupted(ctx, s))
		// Deleted inline objects must be as gone as deleted files. If that fails, the vacuum's work stands, and the next one tries again.
		if failure := s.WithRoom(func() error { return l.ScrubInline(ctx) }); failure != nil && !errors.Is(err, lake.ErrDamaged) {
			base.Notifier(options.Notice).Printf("%v", failure)
		}
		if err != nil && v.hasRemoved {
			err = lake.Errorf(lake.ErrOutcomeUnknown, "old versions have been removed, but the vacuum did not finish: %v; mend that, and vacuum again", err)
		}
		return result, err
	})
}

// VacuumTable removes the versions that are no longer retained, and deletes unneeded files. versions.Table.Vacuum has the contract.
func VacuumTable(ctx context.Context, t *lake.Table, options VacuumOptions) (VacuumResult, error) {
	return runVacuum(ctx, t.Lake, options, func(ctx context.Context, v *vacuum) (VacuumResult, error) {
		entry, err := meta.Query(ctx, v.DB, t.Entry)
		if err != nil {
			return VacuumResult{}, err
		}
		results, err := v.family(ctx, entry.StorageID, []meta.Table{entry})
		if len(results) == 0 {
			return VacuumResult{}, cmp.Or(err, t.Lake.NoTable(t.Name))
		}
		if results[0].Branch = t.Lake.Branch; err != nil {
			return results[0], err
		}
		return results[0].with(v.freeLocations(ctx, func(id string) bool { return id == entry.ID }))
	})
}

// Vacuum vacuums every table of the lake's branch, and frees its dropped tables that are no longer retained. For a whole lake it
// does so for all branches, and frees the deleted ones that are no longer retained. It goes on after an error in one family.
func Vacuum(ctx context.Context, l *lake.Lake, options VacuumOptions) ([]VacuumResult, error) {
	return runVacuum(ctx, l, options, func(ctx context.Context, v *vacuum) (results []VacuumResult, failures error) {
		scope, err := meta.Query(ctx, v.DB, v.readScope)
		if err != nil {
			return nil, err
		}
		note := func(err error, more ...VacuumResult) {
			if !errors.Is(err, context.Canceled) {
				failures = errors.Join(failures, err)
			}
			for _, r := range more {
				if r.Kept > 0 && r.Branch == l.Branch || r.Removed > 0 || r.InUse > 0 || r.Files > 0 || r.Spared > 0 {
					results = append(results, r)
				}
			}
		}
		for _, b := range scope.deleted {
			note(v.freeBranch(ctx, b))
		}
		for _, storageID := range scope.order {
			more, err := v.family(ctx, storageID, scope.tables[storageID])
			note(err, more...)
		}
		if failures == nil && !options.DryRun {
			note(v.removePoints(ctx))
		}
		orphans, err := VacuumResult{DryRun: options.DryRun}.with(v.FreeFailedCreates(ctx, scope.graceSince))
		note(err)
		orphans, err = orphans.with(v.freeLocations(ctx, func(id string) bool { return !scope.others[id] }))
		note(err, orphans)
		return results, errors.Join(failures, ctx.Err())
	})
}

// scope is what a vacuum of a lake works on.
type scope struct {
	order      []string                // the storage ids
	tables     map[string][]meta.Table // by storage id, without the freed ones
	others     map[string]bool         // the ids of the tables of other branches
	deleted    []meta.Branch
	graceSince time.Time
}

func (v *vacuum) readScope(tx *meta.Tx) (s scope, err error) {
	own, err := tx.Branch()
	tables, tablesErr := tx.AllTables()
	dropped, droppedErr := tx.AllDroppedTables()
	branches, branchesErr := tx.AllBranches()
	if err = cmp.Or(err, tablesErr, droppedErr, branchesErr); err != nil {
		return s, err
	}
	s.tables, s.others, v.branchNames = map[string][]meta.Table{}, map[string]bool{}, map[string]string{}
	for _, b := range branches[1:] {
		if v.branchNames[b.ID] = b.Name; b.Deleted != 0 && v.Lake.IsWhole() {
			s.deleted = append(s.deleted, b)
		}
	}
	add := func(t meta.Table, members ...meta.Table) {
		if s.others[t.ID] = !v.Lake.IsWhole() && t.Branch != own.ID; !s.others[t.ID] {
			if _, isKnown := s.tables[t.StorageID]; !isKnown {
				s.order = append(s.order, t.StorageID)
			}
			s.tables[t.StorageID] = append(s.tables[t.StorageID], members...)
		}
	}
	for _, t := range tables {
		add(t, t)
	}
	for _, d := range dropped { // the vacuum that freed one may have been interrupted
		add(d.Table)
	}
	s.graceSince, err = v.graceCutoff(tx, v.retention(), v.Lake.Settings.HasServers())
	return s, err
}

// family expires the versions of some tables of a family, and then deletes what no table of it needs. The files count for the
// first result. If there is an error, there is no result.
func (v *vacuum) family(ctx context.Context, storageID string, tables []meta.Table) (results []VacuumResult, err error) {
	removed, cutoff := map[string]manifest.SpanSet{}, inventory.NoGrace
	const mostAtOnce = 32 // writers wait for the transaction
	for some := range slices.Chunk(tables, mostAtOnce) {
		plans, err := v.expireTables(ctx, some)
		if err != nil {
			return nil, err
		}
		for _, p := range plans {
			if p.Branch, removed[p.table.Entry.ID] = v.branchNames[p.table.Entry.Branch], p.table.Gaps; p.since.orphans.Before(cutoff) {
				cutoff = p.since.orphans
			}
			results = append(results, p.VacuumResult)
		}
	}
	if len(results) == 0 { // all are freed, but other branches may have tables of the family, and orphans that those retain
		results, cutoff = []VacuumResult{{Dropped: true, DryRun: v.options.DryRun}}, time.Time{}
	}
	if results[0], err = results[0].with(v.FreeUnneeded(ctx, storageID, removed, cutoff)); err != nil {
		return nil, err
	}
	return results, nil
}

// freeLocations deletes what engines have left in the locations of some tables, by id, before the grace period.
func (v *vacuum) freeLocations(ctx context.Context, isWanted func(id string) bool) (freed inventory.Freed, err error) {
	ids, err := inventory.Locations(ctx, v.Lake.Store)
	if err != nil || len(ids) == 0 {
		return freed, err
	}
	cutoff, err := meta.Query(ctx, v.DB, func(tx *meta.Tx) (time.Time, error) { return v.graceCutoff(tx, v.retention(), true) })
	for i := 0; i < len(ids) && err == nil; i++ {
		if isWanted(ids[i]) {
			err = v.FreeLocation(ctx, ids[i], cutoff, &freed)
		}
	}
	return freed, err
}

// removePoints removes the points that are not pinned. Those within the retained time stay, as a branch that is made from a
// past time may have them as merge bases.
func (v *vacuum) removePoints(ctx context.Context) error {
	if hasPoints, err := meta.Query(ctx, v.DB, (*meta.Tx).HasPoints); !hasPoints {
		return err
	}
	return v.transact(ctx, func(tx *meta.Tx) error {
		since, err := ago(tx, v.retention())
		if err = cmp.Or(err, v.pins.Update(tx)); err != nil {
			return err
		}
		return tx.RemovePoints(since.UnixMicro(), v.pins.Moments)
	})
}

// transact runs a metadata transaction. If the disk is full, it makes room and tries again.
func (v *vacuum) transact(ctx context.Context, fn func(*meta.Tx) error) error {
	err := v.WithRoom(func() error { return v.Lake.Transact(ctx, v.options.DryRun, fn) })
	return lake.UnknownIfInDoubt(err, "vacuum again")
}
