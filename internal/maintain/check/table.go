package check

import (
	"context"
	"errors"
	"fmt"
	"path"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/lake"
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
	checker   *checker
	table     inventory.Table
	objects   *verifier
	faults    []Fault
	live      []manifest.File  // the files of the newest version
	unchecked []manifest.Entry // the entries whose file lookup entries are yet to be checked
	last      meta.Commit      // the last commit that was visited
}

func (c *checker) checkTable(ctx context.Context, entry meta.Table) (faults []Fault, files int, err error) {
	t := tableCheck{checker: c}
	if t.table, err = inventory.Load(ctx, c.DB, entry); err == nil {
		files, err = t.run(ctx)
	}
	if errors.Is(err, lake.ErrDamaged) {
		t.faults, err = append(t.faults, metaFault(err, t.table.All())), nil
	}
	absence := c.Lake.TableOf(entry).View(ctx, func(*meta.Tx, meta.Table) error { return nil })
	if errors.Is(absence, lake.ErrUnavailable) {
		return nil, files, absence
	}
	if entry.Attachment != nil && absence == nil && err == nil {
		err = t.checkAttached(ctx)
	}
	for i := range t.faults {
		t.faults[i].Table, t.faults[i].Dropped = entry.Name, errors.Is(absence, lake.ErrNotFound)
	}
	return t.faults, files, err
}

func (t *tableCheck) run(ctx context.Context) (files int, err error) {
	c, table := t.checker, &t.table
	table.SkipsDamage = true
	for _, bad := range c.bad {
		if bad.Table != table.Entry.ID {
			continue
		}
		var versions manifest.SpanSet
		for _, span := range bad.Versions {
			versions.Add(table.Kept(span)...)
		}
		fault := metaFault(bad.Err, versions)
		if bad.IsLookup {
			fault.remedy = rebuildLookups
		}
		t.faults = append(t.faults, fault)
	}
	t.objects = newVerifier(*table, c.Lake.Store, nil)
	t.objects.onFile = func(entry manifest.Entry) error { return t.checkFile(ctx, entry) }
	t.objects.onCommit = func(commit meta.Commit) error { return t.checkCommit(ctx, commit) }
	t.objects.onObject = func() { c.advance(1) }
	faults, files, err := t.objects.run(ctx)
	if err == nil {
		err = t.checkTags(ctx)
	}
	isReadable := true
	for _, f := range faults {
		fault := Fault{File: lake.MetaFile, Problem: f.Problem, Versions: f.Versions, Changes: f.Changes, run: f.run}
		if f.Object != "" {
			fault.File = path.Join(lake.DataFolder, f.Object)
		}
		if f.run != nil {
			fault.remedy = rebuildIndex
		} else if f.Problem == lostLookup {
			fault.remedy = rebuildLookups
		}
		isReadable = isReadable && (!f.Versions.Overlaps(manifest.SpanOf(table.Entry.Head)) || f.Problem == lostLookup)
		t.faults = append(t.faults, fault)
	}
	if err == nil && isReadable {
		err = t.checkIndex(ctx)
	}
	return files, err
}

// checkAttached reads all rows of an attached table's newest version, since the lake has no checksums of its files.
func (t *tableCheck) checkAttached(ctx context.Context) error {
	entry := t.table.Entry
	newest, err := t.checker.tree.TableOf(entry).Snapshot(ctx, lake.Latest)
	if err == nil {
		err = newest.Rows.Scan(ctx, func(*batch.Batch) error { return nil })
	}
	if err == nil || errors.Is(err, lake.ErrUnavailable) {
		return err
	}
	t.faults = append(t.faults, Fault{File: entry.Attachment.Path, Problem: err.Error()})
	return nil
}

const lostLookup = "a file lookup entry is missing or wrong"

func (t *tableCheck) checkFile(ctx context.Context, r manifest.Entry) error {
	const mostAtOnce = 512
	if (manifest.SpanSet{r.Versions()}).Overlaps(manifest.SpanOf(t.table.Entry.Head)) {
		t.live = append(t.live, r.File)
	}
	if t.unchecked = append(t.unchecked, r); len(t.unchecked) < mostAtOnce {
		return nil
	}
	return t.checkLookups(ctx)
}

func (t *tableCheck) checkLookups(ctx context.Context) error {
	defer func() { t.unchecked = t.unchecked[:0] }()
	return t.table.DB.View(ctx, func(tx *meta.Tx) error {
		for _, r := range t.unchecked {
			if entry := t.table.Entry; r.From <= entry.Head && !tx.HasLookups(entry, r) {
				t.objects.report(r.Versions(), lostLookup)
			}
		}
		return nil
	})
}

func (t *tableCheck) checkCommit(ctx context.Context, c meta.Commit) error {
	if len(t.unchecked) > 0 { // the scan has visited all manifest entries by now
		if err := t.checkLookups(ctx); err != nil {
			return err
		}
	}
	before := t.last
	if t.last = c; before.ID != "" && before.Time >= c.Time {
		t.objects.report(manifest.SpanOf(c.Version), "the commit is not later than the one before")
	}
	if before.ID != "" && before.Definition == c.Definition {
		return nil
	}
	return t.table.DB.View(ctx, func(tx *meta.Tx) error {
		if _, err := tx.Definition(t.table.Entry, c.Definition); err != nil {
			t.objects.report(manifest.SpanOf(c.Version), "the definition cannot be read, nor can the versions that go on with it")
		}
		return nil
	})
}

func (t *tableCheck) checkTags(ctx context.Context) error {
	table := t.table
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
	entry := t.table.Entry
	err := t.table.DB.View(ctx, func(tx *meta.Tx) (err error) {
		if d, err = tx.Definition(entry, t.last.Definition); err == nil && len(d.Key) > 0 {
			runs, err = tx.Runs(entry, t.last)
		}
		return err
	})
	if err != nil || len(d.Key) == 0 {
		return err
	}
	table := keyed.Table{Runs: write.RunsIn(d, runs), DigestsFrom: d.DigestsFrom}
	if table.Projection, err = view.NewProjection(read.ViewOf(entry.ID, d, t.checker.Lake.Store), view.VersionFolder); err != nil {
		return err
	}
	options := keyed.Options{Key: d.ColumnsOf(d.Key), Precombine: d.ColumnsOf(d.Precombine)}
	options.Stage.Table = table.Projection.Layout
	if err = keyed.Verify(ctx, options, table, t.checker.Lake.Store, t.live); errors.Is(err, keyed.ErrMismatch) {
		fault := Fault{File: path.Join(lake.DataFolder, entry.ID), Problem: err.Error(), Versions: manifest.SpanSet{manifest.SpanOf(entry.Head)}, remedy: rebuildIndex}
		t.faults, err = append(t.faults, fault), nil
	}
	return err
}
