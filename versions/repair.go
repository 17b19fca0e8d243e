package versions

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/access"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
)

// mending is what a repair does about a fault.
type mending int

const (
	mendNothing mending = iota
	mendLeads
	mendIndex
)

// checkAndRepair adds a table to the result. A fault counts as repaired only if another check does not find it.
func (c *checker) checkAndRepair(ctx context.Context, entry meta.Table) error {
	faults, files, err := c.checkTable(ctx, entry)
	if err != nil {
		return err
	}
	c.bad = slices.DeleteFunc(c.bad, func(bad meta.BadEntry) bool { return bad.Table == entry.ID })
	for i := range faults {
		faults[i].Repairable = c.isSound && (faults[i].mends == mendLeads || faults[i].mends == mendIndex && !faults[i].Dropped)
	}
	if c.options.Repair && slices.ContainsFunc(faults, func(f Fault) bool { return f.Repairable }) {
		if err := c.repair(ctx, entry, faults); err != nil {
			c.notice("%s could not be repaired: %v", entry.Name, err)
		} else if faults, err = c.confirm(ctx, entry, faults); err != nil {
			return err
		}
	}
	table, err := inventoryOf(ctx, c.db, entry)
	if errors.Is(err, ErrUnavailable) { // its damage has been reported
		return err
	}
	c.Tables, c.Versions, c.Files, c.Faults = c.Tables+1, c.Versions+table.All().Count(), c.Files+files, append(c.Faults, faults...)
	return nil
}

func (c *checker) confirm(ctx context.Context, entry meta.Table, faults []Fault) ([]Fault, error) {
	left, _, err := c.checkTable(ctx, entry)
	for i, old := range faults {
		same := slices.IndexFunc(left, func(f Fault) bool { return f.File == old.File && f.Problem == old.Problem })
		if faults[i].Repaired = same < 0 && old.Repairable; same >= 0 {
			left = slices.Delete(left, same, same+1)
		}
	}
	return append(faults, left...), err
}

func (c *checker) repair(ctx context.Context, entry meta.Table, faults []Fault) (err error) {
	needs := func(m mending) bool { return slices.ContainsFunc(faults, func(f Fault) bool { return f.mends == m }) }
	if needs(mendLeads) {
		err = c.db.Update(ctx, func(tx *meta.Tx) error { return tx.RebuildLeads(entry.ID) })
	}
	if err != nil || !needs(mendIndex) {
		return err
	}
	w := write{table: c.tableOf(entry), options: WriteOptions{Notice: c.options.Notice}, needsRecords: true}
	_, err = w.run(ctx, func(ctx context.Context) (Result, error) { return Result{}, w.repairIndex(ctx, faults) })
	return err
}

// repairIndex keeps what can be read of the damaged runs, for their delete markers, and indexes the newest rows again if need be. It makes no version.
func (w *write) repairIndex(ctx context.Context, faults []Fault) error {
	s, err := w.startTurn(ctx)
	if err != nil {
		return err
	}
	var stored []meta.StackedRun
	var rebuilds bool
	for _, fault := range faults {
		if fault.run == nil {
			rebuilds = rebuilds || fault.mends == mendIndex
			continue
		}
		rest, err := keyindex.Salvage(ctx, w.draft, fault.run.Run)
		if err != nil {
			return err
		}
		run := fault.run.Holding(rest)
		run.Salvaged = true
		if i := slices.IndexFunc(s.runs, func(r meta.StackedRun) bool { return r.Number == run.Number }); i >= 0 {
			s.runs[i], rebuilds = run, true
		}
		if stored = append(stored, run); len(s.definition.Precombine) > 0 {
			w.options.notice("%s has lost %d of its %d entries; where one was a delete marker, a late row can bring its key back",
				fault.File, fault.run.Entries-run.Entries, fault.run.Entries)
		}
	}
	if rebuilds {
		runs, err := w.rebuildIndex(ctx, s.definition, s.records, runsIn(s.definition, s.runs))
		if err != nil {
			return err
		}
		stacked := stack(runs, nil, s.entry.LastRun)
		if stored, s.head.TopRun = append(stored, stacked...), 0; len(stacked) > 0 {
			s.head.TopRun = stacked[0].Number
		}
	}
	return w.storeRuns(ctx, s.head, stored)
}

// rebuildIndex returns an index of a version's rows, with the delete markers of some runs.
func (w *write) rebuildIndex(ctx context.Context, d meta.Definition, records []meta.Record, old []keyindex.Run) ([]keyindex.Run, error) {
	shape, err := w.draftShape(d)
	if err != nil {
		return nil, err
	}
	options := w.keyedOptions(w.stageOptions(shape.Layout))
	options.Key, options.Precombine = columnsOf(d, d.Key), columnsOf(d, d.Precombine)
	return keyed.Rebuild(ctx, options, shape, filesOf(records), old)
}

func (w *write) storeRuns(ctx context.Context, head meta.Commit, runs []meta.StackedRun) error {
	names := map[string]bool{}
	for _, run := range runs {
		names[run.Object] = true
	}
	if err := w.draft.Keep(ctx, names); err != nil {
		return err
	}
	err := w.table.lake.update(ctx, func(tx *meta.Tx) error {
		entry, err := w.table.entry(tx)
		for _, run := range runs {
			err, entry.LastRun = cmp.Or(err, tx.PutRun(entry.ID, run)), max(entry.LastRun, run.Number)
		}
		if err != nil {
			return err
		}
		return errors.Join(w.table.lake.upgrade(tx, formatTended), tx.PutCommit(entry.ID, head), tx.PutTable(entry))
	})
	return unknownIfInDoubt(err, "check again")
}

func (c *checker) repairSettings(format int) error {
	return storage.ReplaceIn(access.Lake(c.dir), c.settingsPath(), localSettings(max(format, formatLocal)).write)
}
