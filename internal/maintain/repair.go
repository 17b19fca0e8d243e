package maintain

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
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
	if errors.Is(err, lake.ErrUnavailable) { // its damage has been reported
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
		err = c.db.Update(ctx, func(tx *meta.Tx) error { return tx.RebuildLookups(entry.ID) })
	}
	if err != nil || !needs(mendIndex) {
		return err
	}
	txn := write.NewTxn(c.TableOf(entry), "repair", write.Options{Notice: c.options.Notice})
	_, err = txn.Run(ctx, func(ctx context.Context) (write.Result, error) { return write.Result{}, repairIndex(ctx, txn, faults) })
	return err
}

// repairIndex keeps what can be read of the damaged runs, for their delete markers, and indexes the newest rows again if need be. It makes no version.
func repairIndex(ctx context.Context, txn *write.Txn, faults []Fault) error {
	s, err := txn.ReadHead(ctx, write.AllFiles)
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
		rest, err := keyindex.Salvage(ctx, txn.Pending, fault.run.IndexRun)
		if err != nil {
			return err
		}
		run := fault.run.WithRun(rest)
		run.Salvaged = true
		if i := slices.IndexFunc(s.Runs, func(r meta.StackedRun) bool { return r.Number == run.Number }); i >= 0 {
			s.Runs[i], rebuilds = run, true
		}
		if stored = append(stored, run); len(s.Definition.Precombine) > 0 {
			txn.Options.Noticef("%s has lost %d of its %d entries; where one was a delete marker, a late row can bring its key back",
				fault.File, fault.run.Entries-run.Entries, fault.run.Entries)
		}
	}
	if rebuilds {
		runs, err := txn.RebuildIndex(ctx, s.Definition, s.Files, write.RunsIn(s.Definition, s.Runs))
		if err != nil {
			return err
		}
		stacked := write.StackRuns(runs, nil, s.Entry.LastRun)
		if stored, s.Commit.TopRun = append(stored, stacked...), 0; len(stacked) > 0 {
			s.Commit.TopRun = stacked[0].Number
		}
	}
	return storeRuns(ctx, txn, s.Commit, stored)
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
