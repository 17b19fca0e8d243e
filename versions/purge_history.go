package versions

import (
	"context"
	"maps"
	"slices"

	"lakefs-mount/internal/convert"
	"lakefs-mount/internal/inventory"
	"lakefs-mount/internal/purge"
	"lakefs-mount/internal/stage"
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
	job := &purge.Job{Progress: w.options.Progress, Notice: w.options.notice, OnlyCounts: w.options.DryRun}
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
	for _, f := range shadowed {
		other := meta.Definition{Schema: schema.Schema{Fields: slices.Clone(d.Schema.Fields)}, Conversions: d.Conversions}
		other.Schema.Fields[d.Schema.Find(f.Name)] = f
		shape, err := w.draftShape(other)
		if err != nil {
			return nil, err
		}
		job.Namesakes = append(job.Namesakes, purge.Namesake{Field: f, Shape: shape})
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
	for _, f := range withOldNulls(columns, d.OnceNull, true) {
		if f.Required = false; d.Schema.Find(f.Name) < 0 {
			d.Schema.Fields = append(d.Schema.Fields, f)
		} else {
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
