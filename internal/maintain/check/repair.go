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

// checkFamily checks some tables of one family, repairs them if asked to, and adds them to the result. It checks them all
// first, as the repair of one may mend or change what the others have.
func (c *checker) checkFamily(ctx context.Context, family []meta.Table) (err error) {
	found, faults := newFindings(), make([][]Fault, len(family))
	for i, entry := range family {
		if faults[i], err = c.checkTable(ctx, entry, found); err != nil {
			return err
		}
		for f := range faults[i] {
			faults[i][f].Repairable = c.isSound && faults[i][f].remedy != 0
		}
	}
	c.result.Files += len(found.seen)
	var repaired []int
	for i, entry := range family {
		if !c.options.Repair || !slices.ContainsFunc(faults[i], func(f Fault) bool { return f.Repairable }) {
			continue
		} else if err := c.repair(ctx, entry, faults[i]); err != nil {
			base.Notifier(c.options.Notice).Printf("%s could not be repaired: %v", faults[i][0].place(), err)
		} else {
			repaired = append(repaired, i)
		}
	}
	if len(repaired) > 0 {
		c.repairRelatives(ctx, family[0].StorageID)
	}
	found = newFindings()
	for _, i := range repaired {
		if faults[i], err = c.confirm(ctx, family[i], faults[i], found); err != nil {
			return err
		}
	}
	for i, entry := range family {
		table, err := inventory.Load(ctx, c.DB, entry)
		if errors.Is(err, lake.ErrUnavailable) { // any damage has been reported above
			return err
		}
		r := &c.result
		r.Tables, r.Versions, r.Faults = r.Tables+1, r.Versions+table.All().Count(), append(r.Faults, faults[i]...)
	}
	return nil
}

// confirm checks a table again after a repair. A fault counts as repaired only if this check does not find it.
func (c *checker) confirm(ctx context.Context, entry meta.Table, faults []Fault, found *findings) ([]Fault, error) {
	left, err := c.checkTable(ctx, entry, found)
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
	for _, owner := range entry.Owners() { // lookup entries follow from their owner's entries alone, so no relative can lose by this
		if err == nil && needs(rebuildLookups) {
			err = c.DB.Update(ctx, func(tx *meta.Tx) error { return tx.RebuildLookups(owner) })
			c.bad = slices.DeleteFunc(c.bad, func(bad meta.BadEntry) bool { return err == nil && bad.IsLookup && bad.Table == owner })
		}
	}
	if err != nil || !needs(rebuildIndex) {
		return err
	}
	return c.repairIndex(ctx, entry, faults)
}

// repairRelatives indexes the rows again in each table of a family whose newest index has a salvaged run. Such a table takes
// no write until then, even if it was not to be checked.
func (c *checker) repairRelatives(ctx context.Context, storageID string) {
	family, err := meta.Query(ctx, c.DB, func(tx *meta.Tx) ([]meta.Table, error) { return tx.Family(storageID) })
	for _, entry := range family {
		if entry.Attachment == nil && len(family) > 1 {
			err = errors.Join(err, c.repairIndex(ctx, entry, nil))
		}
	}
	if err != nil {
		base.Notifier(c.options.Notice).Printf("a table that shares the repaired files could not be repaired: %v", err)
	}
}

func (c *checker) repairIndex(ctx context.Context, entry meta.Table, faults []Fault) error {
	table := &lake.Table{Lake: c.Lake, Name: entry.Name, ID: entry.ID, ByID: true}
	txn := write.NewTxn(table, lake.OpRepair, write.Options{Notice: c.options.Notice})
	_, err := txn.Run(ctx, func(ctx context.Context) (write.Result, error) { return write.Result{}, repairIndex(ctx, txn, faults) })
	return err
}

// repairIndex salvages what can be read of the damaged runs, to keep their tombstones, and indexes the newest rows again if
// it must.
func repairIndex(ctx context.Context, txn *write.Txn, faults []Fault) error {
	h, err := txn.ReadHead(ctx, write.AllFiles)
	if err != nil {
		return err
	}
	var salvaged []meta.StackedRun
	var rebuilds bool
	for _, fault := range faults {
		if fault.run == nil {
			rebuilds = rebuilds || fault.remedy == rebuildIndex
			continue
		}
		run, hasSalvaged, err := salvage(ctx, txn, h, fault)
		if err != nil {
			return err
		} else if hasSalvaged {
			salvaged = append(salvaged, run)
		}
		if i := slices.IndexFunc(h.Runs, func(r meta.StackedRun) bool { return r.Number == run.Number }); i >= 0 {
			h.Runs[i] = run
		}
	}
	var index []meta.StackedRun
	if rebuilds = rebuilds || write.HasSalvaged(h.Runs); rebuilds {
		runs, err := txn.RebuildIndex(ctx, h.Definition, h.Files, write.RunsIn(h.Definition, h.Runs))
		if err != nil {
			return err
		}
		index = write.StackRuns(runs, nil, h.Entry.LastRun)
	} else if len(salvaged) == 0 {
		return nil
	}
	return storeRuns(ctx, txn, slices.Concat(salvaged, index), func(tx *meta.Tx, entry *meta.Table) error {
		if !rebuilds {
			return nil
		}
		return storeIndex(tx, entry, h.Commit, index)
	})
}

// salvage returns what is left of a fault's run. It does no work if the repair of a relative has replaced the run already.
func salvage(ctx context.Context, txn *write.Txn, h write.Head, fault Fault) (_ meta.StackedRun, hasSalvaged bool, _ error) {
	run, err := meta.Query(ctx, txn.Table.Lake, func(tx *meta.Tx) (meta.StackedRun, error) { return tx.Run(h.Entry, fault.run.Number) })
	if err != nil || run.Object != fault.run.Object {
		return run, false, err
	}
	rest, err := keyindex.Salvage(ctx, txn.Pending, run.IndexRun)
	run = run.WithRun(rest)
	if run.Salvaged = true; err == nil && len(h.Definition.Precombine) > 0 {
		txn.Options.Noticef("%s has lost %d of its %d entries; where one was a tombstone, a late row can bring its key back",
			fault.File, fault.run.Entries-run.Entries, fault.run.Entries)
	}
	return run, true, err
}

// storeRuns stores some runs, each where the table reads it, in a transaction that ends with finish.
func storeRuns(ctx context.Context, txn *write.Txn, runs []meta.StackedRun, finish func(*meta.Tx, *meta.Table) error) error {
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
			err, entry.LastRun = cmp.Or(err, tx.PutRun(entry.OwnerOfRun(run.Number), run)), max(entry.LastRun, run.Number)
		}
		if err == nil {
			err = finish(tx, &entry)
		}
		if err != nil {
			return err
		}
		return tx.ReplaceTable(entry)
	})
	return lake.UnknownIfInDoubt(err, "check again")
}

// storeIndex gives the newest version another index. If a fork and its ancestor share that version's commit, it must stay
// as it is, since a run's number means another run in each. The table then gets a version.
func storeIndex(tx *meta.Tx, entry *meta.Table, head meta.Commit, index []meta.StackedRun) error {
	family, err := tx.Family(entry.StorageID)
	sharesHead := func(t meta.Table) bool { return t.ID != entry.ID && t.OwnerOf(head.Version) == entry.ID }
	if entry.OwnerOf(head.Version) != entry.ID || slices.ContainsFunc(family, sharesHead) {
		entry.Head++
		head = meta.Commit{
			ID: lake.RandomID(), Version: entry.Head, Time: max(tx.Now().UnixMicro(), head.Time+1), Operation: lake.OpRepair,
			Rows: head.Rows, Definition: head.Definition, User: lake.ProcessUser(),
		}
	}
	head.TopRun = append(index, meta.StackedRun{})[0].Number
	return errors.Join(err, tx.PutCommit(entry.ID, head))
}
