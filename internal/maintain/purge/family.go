package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// family is a purge's work on the tables that share one folder of objects. They share metadata entries too, so one
// transaction amends them all, and a row that is found in any of them leaves them all.
type family struct {
	purger *purger
	txn    *write.Txn      // on the table whose names and types the predicate or the keys have
	where  *edit.Predicate // nil if the rows are given by their keys
	terms  *terms

	members []*member      // the first is the transaction's table
	jobs    []*job         // the first searches that table
	absent  []schema.Field // see allNames
	objects map[string]*object
	runs    []*sharedRun
	bitmaps *view.BitmapWriter
}

// member is a table of a family.
type member struct {
	inventory.Table
	place inventory.Place
	columns
	job *job

	files []manifest.File // each object that its kept versions and changes need
	runs  []inventory.Run
	bySeq map[int64]*object // one object of each file
	// isAmended means that a data file or an index run of the table is rewritten.
	isAmended bool
}

// run purges the family. It holds all compaction locks and write locks from the start, so that no copy of a row is on its
// way into a table. It erases the inputs before it unlocks, so that no input is committed before it has been searched.
func (f *family) run(ctx context.Context, ids []string) (write.Result, error) {
	unlock, err := f.txn.LockFamily(ctx, ids)
	if err != nil {
		return write.Result{}, err
	}
	defer unlock()
	return f.txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		result, err := f.eraseHistory(ctx)
		for i := 0; i < len(f.members) && err == nil; i++ {
			f.members[i].eraseInputs(ctx)
		}
		if err == nil {
			f.eraseLocations(ctx)
		}
		return result, err
	})
}

// eraseHistory erases the rows from the versions of all members, in one commit.
func (f *family) eraseHistory(ctx context.Context) (_ write.Result, err error) {
	commit := func(keys *keyed.Writer) (write.Result, error) {
		return f.txn.Commit(ctx, write.NoFiles, func(h write.Head) (write.Effect, error) { return f.effect(ctx, h, keys) })
	}
	if err := f.txn.KeepDryRunFiles(ctx); err != nil {
		return write.Result{}, err
	} else if f.where != nil {
		return commit(nil)
	} else if len(f.txn.Start.Definition.Key) == 0 {
		return write.Result{}, fmt.Errorf("%s has no key; say which rows to purge with --where", f.txn.Table.Name)
	}
	if p := f.purger; p.keyInputs == nil {
		if p.keyInputs, err = write.Gather(ctx, f.txn, p.Keys); err != nil {
			return write.Result{}, err
		}
	}
	return write.WithKeys(ctx, f.txn, f.purger.keyInputs, commit)
}

// effect finds the rows, and writes the objects that replace theirs. keys is nil if the predicate selects the rows.
func (f *family) effect(ctx context.Context, h write.Head, keys *keyed.Writer) (e write.Effect, err error) {
	txn := f.txn
	if err := f.start(ctx, h.Entry); err != nil {
		return e, err
	}
	if keys != nil {
		err = keys.EachKey(f.jobs[0].addGivenKey)
	} else {
		f.terms.isInconclusive = !f.where.IsLookup
		for _, literal := range f.where.Literals {
			f.terms.add(literal)
		}
	}
	txn.Options.Message, txn.Options.User = f.terms.erase(txn.Options.Message), f.terms.erase(cmp.Or(txn.Options.User, lake.ProcessUser()))
	if e = h.NoEffect(); err == nil {
		err = f.find(ctx)
	}
	if misfit, is := errors.AsType[*view.ValueError](err); is {
		err = fmt.Errorf("nothing was purged, since a row of an older version does not fit the newest columns (%w); "+
			"vacuum the versions in which that column has another type, and purge again", misfit)
	}
	if err == nil {
		err = f.noticeSurvivors(ctx)
	}
	if err == nil {
		e.Erasure, err = f.amend(ctx)
	}
	if err != nil {
		return e, err
	}
	e.Touches = len(e.Erasure.Updates) > 0
	e.Erasure.Updates = append(e.Erasure.Updates, func(tx *meta.Tx) error {
		return markPurge(tx, "", false, h.Entry.StorageID) // no log position, as this commit moves it on
	})
	if e.Touches && e.Erasure.Rows == 0 {
		txn.Options.Noticef("no row was found, but there are tombstones, entries of the index or recorded values to erase")
	}
	if e.Touches {
		err = txn.Persist(ctx, h, &e, nil)
		e.Runs = h.Runs // the rewritten runs keep their numbers
	}
	return e, err
}

// start reads the members, lists their objects, and divides the search among jobs.
func (f *family) start(ctx context.Context, first meta.Table) error {
	db, err := f.txn.Table.Lake.Readable(ctx)
	if err != nil {
		return err
	}
	err = db.View(ctx, func(tx *meta.Tx) error {
		entries, err := tx.Family(first.StorageID)
		if err != nil {
			return err
		}
		// A dry run has no lock, so the first table may have moved on.
		entries = slices.Insert(slices.DeleteFunc(entries, func(t meta.Table) bool { return t.ID == first.ID }), 0, first)
		places, err := inventory.Places(tx, entries)
		f.members = make([]*member, len(entries))
		for i := 0; i < len(entries) && err == nil; i++ {
			f.members[i] = &member{place: places[i]}
			f.members[i].Table, err = inventory.Read(db, tx, entries[i])
		}
		return err
	})
	if err == nil {
		slices.SortStableFunc(f.members[1:], func(a, b *member) int { return cmp.Compare(a.place.Branch.Created, b.place.Branch.Created) })
		err = f.listObjects(ctx)
	}
	if err == nil {
		err = f.readColumns(ctx)
	}
	if err != nil {
		return err
	}
	return f.assignJobs()
}

// describe names a member for the user.
func (m *member) describe() string { return describe(m.Entry, m.place, m.job.purger.table.Lake) }

// describe names a table for the user of a branch.
func describe(table meta.Table, place inventory.Place, from *lake.Lake) string {
	text := "the table " + table.Name
	switch b := place.Branch; {
	case b.Deleted != 0:
		text += " of the deleted branch " + b.Name
	case b.Name == "":
		text += " of a deleted branch"
	case !b.HasName(cmp.Or(from.Branch, meta.Main)):
		text += " of the branch " + b.Name
	}
	if place.Dropped != 0 {
		text += fmt.Sprintf(" that was dropped at %s", lake.Timestamp{Time: lake.TimeOf(place.Dropped)})
	}
	return text
}
