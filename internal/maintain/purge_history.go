package maintain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// tablePurge is a purge's work on one table.
type tablePurge struct {
	*purging
	txn    *write.Txn
	job    *purge.Job // set once the search has begun
	newest meta.Definition
}

func (p *tablePurge) eraseHistory(ctx context.Context) (_ write.Result, err error) {
	commit := func(keys *keyed.Writer) (write.Result, error) {
		return p.txn.Commit(ctx, write.NoFiles, func(h write.Head) (write.Effect, error) { return p.effect(ctx, h, keys) })
	}
	if err := p.txn.KeepDryRunFiles(ctx); err != nil {
		return write.Result{}, err
	} else if p.Where != nil {
		return commit(nil)
	} else if len(p.txn.Start.Definition.Key) == 0 {
		return write.Result{}, fmt.Errorf("%s has no key; say which rows to purge with --where", p.txn.Table.Name)
	}
	if p.keys == nil {
		if p.keys, err = write.Gather(ctx, p.txn, p.Keys); err != nil {
			return write.Result{}, err
		}
	}
	return write.WithKeys(ctx, p.txn, p.keys, commit)
}

// eraseInputs erases the rows from the files that wait in the table's write/ folder.
func (p *tablePurge) eraseInputs(ctx context.Context) {
	t := p.txn.Table
	inputs := purge.Inputs{
		Job: p.job, Lake: t.Lake.Dir, Folder: path.Join(lake.InboxFolder, t.ID), Claims: lake.SubmissionsFolder,
		ScratchDir: t.Lake.ScratchDir(), TextOptions: p.newest.Options, Newest: p.newest.Schema, DryRun: p.options.DryRun,
		Erased: func(file, text string) { p.options.Noticef("%s %s", file, text) },
		Left:   func(file, text string) { p.left.add("%s, which %s", file, text) },
	}
	if inputs.DryRun {
		inputs.ScratchDir = os.TempDir()
	}
	if err := inputs.Erase(ctx); err != nil {
		p.left.add("%s/write/, which could not be searched: %v", t.Name, err)
	}
}

// startPurge prepares to show all of a table's history in one set of columns.
func startPurge(ctx context.Context, txn *write.Txn, s write.State) (*purge.Job, error) {
	db, err := txn.Table.Lake.Readable(ctx)
	if err != nil {
		return nil, err
	}
	job := &purge.Job{Progress: txn.Options.Progress, OnlyCounts: txn.Options.DryRun}
	if job.Table, err = inventoryOf(ctx, db, s.Entry); err != nil {
		return nil, err
	}
	job.Table.Entry = s.Entry // a dry run may have been overtaken
	definitions := map[int64]meta.Definition{}
	err = job.Table.Definitions(ctx, func(d meta.Definition) error {
		definitions[d.Version] = d
		return nil
	})
	if err != nil {
		return nil, err
	}
	d, shadowed := spanning(s.Definition, definitions)
	if job.Shape, err = txn.Projection(d); err != nil {
		return nil, err
	}
	job.Key, job.Precombine, job.Stage = d.ColumnsOf(d.Key), d.ColumnsOf(d.Precombine), stage.Options{Pending: txn.Pending, ScratchDir: txn.ScratchDir, Sizes: txn.Table.Lake.Sizes}
	job.Meanings = func(run inventory.Run) []purge.Meaning { return meaningsOf(run, definitions[run.Definition], d) }
	job.Namesakes, job.ShapeWith = shadowed, func(namesakes []schema.Field) (*view.Projection, error) {
		other := d
		other.Schema.Fields = slices.Clone(d.Schema.Fields)
		for _, f := range namesakes {
			other.Schema.Fields[d.Schema.Find(f.Name)] = f
		}
		return txn.Projection(other)
	}
	return job, nil
}

// spanning returns the newest definition with room for rows of any age: no column is "not null", each has the widest type
// that it has had, and those that are gone are back. It also returns those that cannot be, as another has taken their name.
func spanning(d meta.Definition, all map[int64]meta.Definition) (_ meta.Definition, shadowed []schema.Field) {
	columns := slices.Clone(d.Schema.Fields)
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		for _, was := range all[version].Schema.Fields {
			i := slices.IndexFunc(columns, func(f schema.Field) bool { return f.ID == was.ID })
			if i < 0 {
				columns = append(columns, was)
			} else if now := &columns[i].Type; !now.Kind.IsNested() && convert.Widens(now, &was.Type) && !convert.Widens(&was.Type, now) &&
				(!slices.Contains(d.Key, was.ID) || convert.KeepsNumbers(now, &was.Type)) { // the keys of an input must stay as they are
				*now = was.Type
			}
		}
	}
	d.Schema.Fields = nil
	for _, f := range read.WithOldRows(columns, &d, true) {
		if f.Required = false; d.Schema.Find(f.Name) < 0 {
			d.Schema.Fields = append(d.Schema.Fields, f)
		} else if !f.Untyped { // that has no values to search
			shadowed = append(shadowed, f)
		}
	}
	slices.SortFunc(d.Schema.Fields, func(a, b schema.Field) int { return int(a.ID - b.ID) })
	return d, shadowed
}

// meaningsOf reads a run of an older definition in a later one's types.
func meaningsOf(run inventory.Run, older, d meta.Definition) []purge.Meaning {
	columns, _ := write.ColumnsOfRun(older, run.StackedRun)
	r := write.Retyping(columns, d)
	key, order := r.Recoders()
	meanings := []purge.Meaning{{Key: key, Order: order}}
	if r.History = d.Conversions.After(older.Version); r.Converts() {
		key, order = r.Recoders()
		meanings = append(meanings, purge.Meaning{Key: key, Order: order})
	}
	return meanings
}

// effect takes keys, or nil for the purge's predicate.
func (p *tablePurge) effect(ctx context.Context, s write.Head, keys *keyed.Writer) (e write.Effect, err error) {
	txn, where := p.txn, p.Where
	job, err := startPurge(ctx, txn, s.State)
	if err != nil {
		return e, err
	}
	p.job, p.newest, job.Terms = job, s.Definition, p.terms
	job.Unsearched = func(namesakes schema.Schema, cause error) {
		p.left.add("older files of %s, whose dropped column %s could not be searched (%v); write the predicate so that it suits that type too, as with a CAST to VARCHAR",
			txn.Table.Name, namesakes, cause)
	}
	if keys != nil {
		err = keys.EachKey(job.AddKey)
	} else {
		job.Terms.IsInconclusive = !where.IsLookup
		for _, literal := range where.Literals {
			job.Terms.Add(literal)
		}
		job.Select = func(rows view.Relation, visit func(view.RowID)) error {
			return where.Select(ctx, rows, false, func(places []view.RowID) error {
				for _, place := range places {
					visit(place)
				}
				return nil
			})
		}
	}
	txn.Options.Message = job.Terms.Erase(txn.Options.Message)
	var purged int64
	if e = s.NoEffect(); err == nil {
		purged, err = job.Find(ctx)
	}
	if misfit, is := errors.AsType[*view.ValueError](err); is {
		err = fmt.Errorf("nothing was purged, since a row of an older version does not fit the newest columns (%w); "+
			"vacuum the versions in which that column has another type, and purge again", misfit)
	}
	if err != nil {
		return e, err
	}
	survivors, err := job.Survivors(ctx)
	if err != nil {
		return e, err
	} else if survivors > 0 {
		txn.Options.Noticef("the keys of these rows have %s that the predicate does not select; to erase those too, purge by key",
			english.Plural(int(survivors), "other row", ""))
	}
	amendment, err := job.Write(ctx)
	if err != nil {
		return e, err
	}
	e.Erasure = &write.Erasure{Rows: purged, NewestRows: amendment.Newest, Objects: amendment.Objects, Apply: func(tx *meta.Tx) error {
		return errors.Join(amendment.Apply(tx), markPurge(tx, "", false, txn.Table.ID)) // the database's log then has the entries up to a later position
	}}
	if e.Touches = !amendment.IsEmpty(); e.Touches && purged == 0 {
		txn.Options.Noticef("no row was found, but there are delete markers, entries of the index or recorded values to erase")
	}
	if e.Touches {
		err = txn.Persist(ctx, s, &e, nil)
		e.Runs = s.Runs // they keep their numbers
	}
	return e, err
}
