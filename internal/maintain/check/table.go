package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/zeebo/xxh3"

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
	found     *findings
	objects   *verifier
	faults    []Fault
	live      []manifest.File  // the files of the newest version
	unchecked []manifest.Entry // the entries whose file lookup entries are yet to be checked
	last      meta.Commit      // the last commit that was visited
}

func (c *checker) checkTable(ctx context.Context, entry meta.Table, found *findings) (_ []Fault, err error) {
	t := tableCheck{checker: c, found: found}
	if t.table, err = inventory.Load(ctx, c.DB, entry); err == nil {
		err = t.run(ctx)
	}
	if errors.Is(err, lake.ErrDamaged) {
		t.faults, err = append(t.faults, metaFault(err, t.table.All())), nil
	}
	places, placeErr := meta.Query(ctx, c.DB, func(tx *meta.Tx) ([]inventory.Place, error) { return inventory.Places(tx, []meta.Table{entry}) })
	if placeErr != nil && !errors.Is(placeErr, lake.ErrDamaged) { // a damaged entry is reported on its own
		return nil, placeErr
	}
	place := append(places, inventory.Place{})[0]
	if entry.Attachment != nil && place.Dropped == 0 && place.Branch.Deleted == 0 && err == nil {
		err = t.checkAttached(ctx, place.Branch)
	}
	for i := range t.faults {
		t.faults[i].Table, t.faults[i].Dropped = entry.Name, place.Dropped != 0
		t.faults[i].setBranch(place.Branch)
	}
	return t.faults, err
}

// reportBadEntries reports the entries that fail their checksums, among the table's own and those that it inherits.
func (t *tableCheck) reportBadEntries() {
	entry := t.table.Entry
	for _, bad := range t.checker.bad {
		at := slices.IndexFunc(entry.Ancestors, func(a meta.Ancestor) bool { return a.ID == bad.Table })
		var versions manifest.SpanSet
		for _, span := range bad.Versions {
			if at < 0 || span.First <= entry.Ancestors[at].Version {
				versions.Add(t.table.Kept(span)...)
			}
		}
		if bad.Table != entry.ID && (at < 0 || len(versions) == 0 && !bad.IsLookup) {
			continue
		}
		fault := metaFault(bad.Err, versions)
		if bad.IsLookup {
			fault.remedy = rebuildLookups
		}
		t.faults, t.checker.reported[bad.Err] = append(t.faults, fault), true
	}
}

func (t *tableCheck) run(ctx context.Context) error {
	c, table := t.checker, &t.table
	table.SkipsDamage = true
	t.reportBadEntries()
	t.objects = newVerifier(*table, c.Lake.Store, nil, t.found)
	t.objects.onFile = func(entry manifest.Entry) error { return t.checkFile(ctx, entry) }
	t.objects.onCommit = func(commit meta.Commit) error { return t.checkCommit(ctx, commit) }
	t.objects.onObject = func() { c.advance(1) }
	faults, err := t.objects.run(ctx)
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
	return err
}

// checkAttached reads all rows of an attached table's newest version, since the lake has no checksums of its files.
func (t *tableCheck) checkAttached(ctx context.Context, b meta.Branch) error {
	entry := t.table.Entry
	err, isRead := t.found.damage[entry.Attachment.Path]
	if !isRead {
		var newest *read.Snapshot
		if newest, err = t.checker.tree.On(b.Name).TableOf(entry).Snapshot(ctx, lake.Latest); err == nil {
			err = newest.Rows.Scan(ctx, func(*batch.Batch) error { return nil })
		}
		t.found.damage[entry.Attachment.Path] = err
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
	digest := indexDigest(d, runs, t.live)
	if write.HasSalvaged(runs) {
		t.reportIndex("the index has lost entries to the repair of an older version or of a relative")
		return nil
	} else if t.found.indexes[digest] {
		return nil
	}
	table := keyed.Table{Runs: write.RunsIn(d, runs), DigestsFrom: d.DigestsFrom}
	if table.Projection, err = view.NewProjection(read.ViewOf(entry.ID, d, t.checker.Lake.Store), view.VersionFolder); err != nil {
		return err
	}
	options := keyed.Options{Key: d.ColumnsOf(d.Key), Precombine: d.ColumnsOf(d.Precombine)}
	options.Stage.Table = table.Projection.Layout
	err = keyed.Verify(ctx, options, table, t.checker.Lake.Store, t.live)
	if t.found.indexes[digest] = err == nil; errors.Is(err, keyed.ErrMismatch) {
		t.reportIndex(err.Error())
		return nil
	}
	return err
}

func (t *tableCheck) reportIndex(problem string) {
	entry := t.table.Entry
	head := manifest.SpanSet{manifest.SpanOf(entry.Head)}
	t.faults = append(t.faults, Fault{File: path.Join(lake.DataFolder, entry.StorageID), Problem: problem, Versions: head, remedy: rebuildIndex})
}

// indexDigest is equal for versions with the same index and the same files, as a fork has until it or its ancestor changes.
func indexDigest(d meta.Definition, runs []meta.StackedRun, files []manifest.File) xxh3.Uint128 {
	hash := xxh3.New()
	files = slices.SortedFunc(slices.Values(files), func(a, b manifest.File) int { return cmp.Compare(a.Seq, b.Seq) })
	out := json.NewEncoder(hash)
	_, _ = out.Encode(d), out.Encode(runs) // they were read as JSON
	for i := range files {
		_ = out.Encode(&files[i])
	}
	return hash.Sum128()
}
