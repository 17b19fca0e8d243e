package check

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// remedy is what a repair does about a fault. Its zero value is nothing.
type remedy int

const (
	rebuildLookups remedy = iota + 1
	rebuildIndex
)

// checkAndRepair checks one table, repairs it if asked to, and adds it to the result.
func (c *checker) checkAndRepair(ctx context.Context, entry meta.Table) error {
	faults, files, err := c.checkTable(ctx, entry)
	if err != nil {
		return err
	}
	c.bad = slices.DeleteFunc(c.bad, func(bad meta.BadEntry) bool { return bad.Table == entry.ID })
	for i := range faults {
		faults[i].Repairable = c.isSound && (faults[i].remedy == rebuildLookups || faults[i].remedy == rebuildIndex && !faults[i].Dropped)
	}
	if c.options.Repair && slices.ContainsFunc(faults, func(f Fault) bool { return f.Repairable }) {
		if err := c.repair(ctx, entry, faults); err != nil {
			base.Notifier(c.options.Notice).Printf("%s could not be repaired: %v", entry.Name, err)
		} else if faults, err = c.confirm(ctx, entry, faults); err != nil {
			return err
		}
	}
	table, err := inventory.Load(ctx, c.DB, entry)
	if errors.Is(err, lake.ErrUnavailable) { // any damage has been reported above
		return err
	}
	r := &c.result
	r.Tables, r.Versions, r.Files, r.Faults = r.Tables+1, r.Versions+table.All().Count(), r.Files+files, append(r.Faults, faults...)
	return nil
}

// confirm checks a table again after a repair. A fault counts as repaired only if this check does not find it.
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
	needs := func(m remedy) bool { return slices.ContainsFunc(faults, func(f Fault) bool { return f.remedy == m }) }
	if needs(rebuildLookups) {
		err = c.DB.Update(ctx, func(tx *meta.Tx) error { return tx.RebuildLookups(entry.ID) })
	}
	if err != nil || !needs(rebuildIndex) {
		return err
	}
	txn := write.NewTxn(c.Lake.TableOf(entry), lake.OpRepair, write.Options{Notice: c.options.Notice})
	_, err = txn.Run(ctx, func(ctx context.Context) (write.Result, error) { return write.Result{}, repairIndex(ctx, txn, faults) })
	return err
}

// repairIndex salvages what can be read of the damaged runs, to keep their tombstones, and indexes the newest rows again if
// it must. It makes no version.
func repairIndex(ctx context.Context, txn *write.Txn, faults []Fault) error {
	h, err := txn.ReadHead(ctx, write.AllFiles)
	if err != nil {
		return err
	}
	var stored []meta.StackedRun
	var rebuilds bool
	for _, fault := range faults {
		if fault.run == nil {
			rebuilds = rebuilds || fault.remedy == rebuildIndex
			continue
		}
		rest, err := keyindex.Salvage(ctx, txn.Pending, fault.run.IndexRun)
		if err != nil {
			return err
		}
		run := fault.run.WithRun(rest)
		run.Salvaged = true
		if i := slices.IndexFunc(h.Runs, func(r meta.StackedRun) bool { return r.Number == run.Number }); i >= 0 {
			h.Runs[i], rebuilds = run, true
		}
		if stored = append(stored, run); len(h.Definition.Precombine) > 0 {
			txn.Options.Noticef("%s has lost %d of its %d entries; where one was a tombstone, a late row can bring its key back",
				fault.File, fault.run.Entries-run.Entries, fault.run.Entries)
		}
	}
	if rebuilds {
		runs, err := txn.RebuildIndex(ctx, h.Definition, h.Files, write.RunsIn(h.Definition, h.Runs))
		if err != nil {
			return err
		}
		stacked := write.StackRuns(runs, nil, h.Entry.LastRun)
		if stored, h.Commit.TopRun = append(stored, stacked...), 0; len(stacked) > 0 {
			h.Commit.TopRun = stacked[0].Number
		}
	}
	return storeRuns(ctx, txn, h.Commit, stored)
}

func storeRuns(ctx context.Context, txn *write.Txn, head meta.Commit, runs []meta.StackedRun) error {
	names := map[string]bool{}
	for _, run := range runs {
		names[run.Object] = true
	}
	if err := txn.Pending.Keep(ctx, names); err != nil {
		return err
	}
	err := txn.Table.Lake.Update(ctx, func(tx *meta.Tx) error {
		entry, err := txn.Table.Entry(tx)
		for _, run := range runs {
			err, entry.LastRun = cmp.Or(err, tx.PutRun(entry.ID, run)), max(entry.LastRun, run.Number)
		}
		if err != nil {
			return err
		}
		return errors.Join(tx.PutCommit(entry.ID, head), tx.PutTable(entry))
	})
	return lake.UnknownIfInDoubt(err, "check again")
}
