package versions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// startPurge prepares to show all of a table's history in one set of columns.
func (w *write) startPurge(ctx context.Context, s state) (*purge.Job, error) {
	w.definition = s.definition
	db, err := w.table.lake.readable(ctx)
	if err != nil {
		return nil, err
	}
	job := &purge.Job{Progress: w.options.Progress, OnlyCounts: w.options.DryRun}
	if job.Table, err = inventoryOf(ctx, db, s.entry); err != nil {
		return nil, err
	}
	job.Table.Entry = s.entry // a dry run may have been overtaken
	definitions := map[int64]meta.Definition{}
	err = job.Table.Definitions(ctx, func(d meta.Definition) error {
		definitions[d.Version] = d
		return nil
	})
	if err != nil {
		return nil, err
	}
	d, shadowed := spanning(s.definition, definitions)
	if job.Shape, err = w.draftShape(d); err != nil {
		return nil, err
	}
	job.Key, job.Precombine, job.Stage = columnsOf(d, d.Key), columnsOf(d, d.Precombine), stage.Options{Draft: w.draft, ScratchDir: w.scratchDir, Sizes: w.table.lake.sizes}
	job.Meanings = func(run inventory.Run) []purge.Meaning { return meaningsOf(run, definitions[run.Definition], d) }
	job.Namesakes, job.ShapeWith = shadowed, func(namesakes []schema.Field) (*view.Shape, error) {
		other := d
		other.Schema.Fields = slices.Clone(d.Schema.Fields)
		for _, f := range namesakes {
			other.Schema.Fields[d.Schema.Find(f.Name)] = f
		}
		return w.draftShape(other)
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
	for _, f := range withOldRows(columns, &d, true) {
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
	columns, _ := columnsOfRun(older, run.StackedRun)
	r := retyping(columns, d)
	key, order := r.Recoders()
	meanings := []purge.Meaning{{Key: key, Order: order}}
	if r.History = d.Conversions.After(older.Version); r.Converts() {
		key, order = r.Recoders()
		meanings = append(meanings, purge.Meaning{Key: key, Order: order})
	}
	return meanings
}

// purgeIn takes either keys or a predicate.
func (w *write) purgeIn(ctx context.Context, s turnState, keys *keyed.Intake, where *edit.Predicate) (e effect, err error) {
	job, err := w.startPurge(ctx, s.state)
	if err != nil {
		return e, err
	}
	if w.search(job); keys != nil {
		err = keys.EachKey(job.AddKey)
	} else {
		job.Terms.IsInconclusive = !where.IsLookup
		for _, literal := range where.Literals {
			job.Terms.Add(literal)
		}
		job.Select = func(rows view.Relation, visit func(view.Place)) error {
			return where.Select(ctx, rows, false, func(places []view.Place) error {
				for _, place := range places {
					visit(place)
				}
				return nil
			})
		}
	}
	w.options.Message = job.Terms.Erase(w.options.Message)
	if e = s.noEffect(); err == nil {
		e.purged, err = job.Find(ctx)
	}
	if misfit, is := errors.AsType[*view.MisfitError](err); is {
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
		w.options.notice("the keys of these rows have %s that the predicate does not select; to erase those too, purge by key",
			english.Plural(int(survivors), "other row", ""))
	}
	if e.purge, err = job.Write(ctx); err != nil {
		return e, err
	}
	if e.touches = !e.purge.IsEmpty(); e.touches && e.purged == 0 {
		w.options.notice("no row was found, but there are delete markers, entries of the index or recorded values to erase")
	}
	if e.touches {
		err = w.keep(ctx, s, &e, nil)
		e.runs = s.runs // they keep their numbers
	}
	return e, err
}
