package maintain

import (
	"context"
	"errors"
	"fmt"
	"path"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/audit"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
)

// tableCheck is one pass over a table.
type tableCheck struct {
	*checker
	audit.Audit
	faults []Fault
	live   []manifest.File // the newest version's
	leads  []manifest.Entry
	last   meta.Commit
}

func (c *checker) checkTable(ctx context.Context, entry meta.Table) (faults []Fault, files int, err error) {
	t := tableCheck{checker: c}
	if t.Table, err = inventoryOf(ctx, c.db, entry); err == nil {
		files, err = t.run(ctx)
	}
	if errors.Is(err, lake.ErrDamaged) {
		t.faults, err = append(t.faults, metaFault(err, t.Table.All())), nil
	}
	absence := c.TableOf(entry).View(ctx, func(*meta.Tx, meta.Table) error { return nil })
	if errors.Is(absence, lake.ErrUnavailable) {
		return nil, files, absence
	}
	if entry.Attachment != nil && absence == nil && err == nil {
		err = t.checkSource(ctx)
	}
	for i := range t.faults {
		t.faults[i].Table, t.faults[i].Dropped = entry.Name, errors.Is(absence, lake.ErrNotFound)
	}
	return t.faults, files, err
}

func (t *tableCheck) run(ctx context.Context) (files int, err error) {
	table := &t.Table
	table.SkipsDamage, t.Store = true, t.Lake.Store
	for _, bad := range t.bad {
		if bad.Table != table.Entry.ID {
			continue
		}
		var versions manifest.SpanSet
		for _, span := range bad.Versions {
			versions.Add(table.Kept(span)...)
		}
		fault := metaFault(bad.Err, versions)
		if bad.IsLookup {
			fault.mends = mendLeads
		}
		t.faults = append(t.faults, fault)
	}
	t.Visitor = inventory.Visitor{
		Record: func(r manifest.Entry) error { return t.checkRecord(ctx, r) },
		Commit: func(c meta.Commit) error { return t.checkCommit(ctx, c) },
	}
	t.Progress = func() {
		if t.done++; t.options.Progress != nil {
			t.options.Progress(min(t.done, t.total), t.total)
		}
	}
	faults, files, err := t.Run(ctx)
	if err == nil {
		err = t.checkTags(ctx)
	}
	isReadable := true
	for _, f := range faults {
		fault := Fault{File: lake.MetaFile, Problem: f.Problem, Versions: rangesOf(f.Versions), run: f.Run}
		if len(f.Changes) > 0 {
			fault.Changes = rangesOf(f.Changes)
		}
		if f.Object != "" {
			fault.File = path.Join(lake.DataFolder, f.Object)
		}
		if f.Run != nil {
			fault.mends = mendIndex
		} else if f.Problem == lostLead {
			fault.mends = mendLeads
		}
		isReadable = isReadable && (!f.Versions.Overlaps(manifest.SpanOf(table.Entry.Head)) || f.Problem == lostLead)
		t.faults = append(t.faults, fault)
	}
	if err == nil && isReadable {
		err = t.checkIndex(ctx)
	}
	return files, err
}

// checkSource reads all of an attached table's newest version, whose files have no checksums of ours.
func (t *tableCheck) checkSource(ctx context.Context) error {
	entry := t.Table.Entry
	newest, err := t.tree.TableOf(entry).Snapshot(ctx, lake.Latest)
	if err == nil {
		err = newest.Rows.Scan(ctx, func(*batch.Batch) error { return nil })
	}
	if err == nil || errors.Is(err, lake.ErrUnavailable) {
		return err
	}
	t.faults = append(t.faults, Fault{File: entry.Attachment.Path, Problem: err.Error(), Versions: rangesOf(nil)})
	return nil
}

const lostLead = "an entry that leads from a file's name to its record is missing or wrong"

func (t *tableCheck) checkRecord(ctx context.Context, r manifest.Entry) error {
	const mostAtOnce = 512
	if (manifest.SpanSet{r.Versions()}).Overlaps(manifest.SpanOf(t.Table.Entry.Head)) {
		t.live = append(t.live, r.File)
	}
	if t.leads = append(t.leads, r); len(t.leads) < mostAtOnce {
		return nil
	}
	return t.checkLeads(ctx)
}

func (t *tableCheck) checkLeads(ctx context.Context) error {
	defer func() { t.leads = t.leads[:0] }()
	return t.db.View(ctx, func(tx *meta.Tx) error {
		for _, r := range t.leads {
			if entry := t.Table.Entry; r.From <= entry.Head && !tx.HasLookups(entry, r) {
				t.Report(r.Versions(), lostLead)
			}
		}
		return nil
	})
}

func (t *tableCheck) checkCommit(ctx context.Context, c meta.Commit) error {
	if len(t.leads) > 0 { // the records have all come
		if err := t.checkLeads(ctx); err != nil {
			return err
		}
	}
	before := t.last
	if t.last = c; before.ID != "" && before.Time >= c.Time {
		t.Report(manifest.SpanOf(c.Version), "the commit is not later than the one before")
	}
	if before.ID != "" && before.Definition == c.Definition {
		return nil
	}
	return t.db.View(ctx, func(tx *meta.Tx) error {
		if _, err := tx.Definition(t.Table.Entry.ID, c.Definition); err != nil {
			t.Report(manifest.SpanOf(c.Version), "the definition cannot be read, nor can the versions that go on with it")
		}
		return nil
	})
}

func (t *tableCheck) checkTags(ctx context.Context) error {
	table := t.Table
	return table.Tags(ctx, func(tag meta.Tag) error {
		if table.Gaps.Overlaps(manifest.SpanOf(tag.Version)) {
			t.faults = append(t.faults, metaFault(fmt.Errorf("the tag %q names v%d, which is not kept", tag.Name, tag.Version), nil))
		}
		return nil
	})
}

func (t *tableCheck) checkIndex(ctx context.Context) error {
	var d meta.Definition
	var runs []meta.StackedRun
	entry := t.Table.Entry
	err := t.db.View(ctx, func(tx *meta.Tx) (err error) {
		if d, err = tx.Definition(entry.ID, t.last.Definition); err == nil && len(d.Key) > 0 {
			runs, err = tx.Runs(entry.ID, t.last)
		}
		return err
	})
	if err != nil || len(d.Key) == 0 {
		return err
	}
	table := keyed.Table{Runs: write.RunsIn(d, runs), DigestsFrom: d.DigestsFrom}
	if table.Projection, err = view.NewProjection(read.ViewOf(entry.ID, d, t.Store), view.VersionFolder); err != nil {
		return err
	}
	options := keyed.Options{Key: d.ColumnsOf(d.Key), Precombine: d.ColumnsOf(d.Precombine)}
	options.Stage.Table = table.Projection.Layout
	if err = keyed.Verify(ctx, options, table, t.Store, t.live); errors.As(err, new(*keyed.MismatchError)) {
		fault := Fault{File: path.Join(lake.DataFolder, entry.ID), Problem: err.Error(), Versions: rangesOf(manifest.SpanSet{manifest.SpanOf(entry.Head)}), mends: mendIndex}
		t.faults, err = append(t.faults, fault), nil
	}
	return err
}
