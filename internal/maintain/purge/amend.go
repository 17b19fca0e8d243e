package purge

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

const blank = "(purged)"

// Amendment is the entries of the metadata that a purge replaces.
type Amendment struct {
	// Newest is how many rows the newest version loses.
	Newest int64

	table    string
	records  []manifest.Entry // one with no rows goes
	changes  map[int64][]manifest.Selection
	commits  []meta.Commit
	receipts []meta.Commit
	tags     []meta.Tag
	runs     []meta.StackedRun
}

// IsEmpty reports whether there is nothing to replace.
func (a *Amendment) IsEmpty() bool {
	return len(a.records)+len(a.changes)+len(a.commits)+len(a.receipts)+len(a.tags)+len(a.runs) == 0
}

// Objects calls visit with those that the new entries name.
func (a *Amendment) Objects(visit func(name string)) {
	for _, r := range a.records {
		manifest.Whole(r.File, "").Objects(visit)
	}
	for _, changes := range a.changes {
		for _, change := range changes {
			change.Objects(visit)
		}
	}
	for _, run := range a.runs {
		visit(run.Object)
	}
}

// Apply stores the entries.
func (a *Amendment) Apply(tx *meta.Tx) (err error) {
	for _, r := range a.records {
		store := tx.PutManifestEntry
		if r.File.Rows == 0 {
			store = tx.DeleteManifestEntry
		}
		err = errors.Join(err, store(a.table, r))
	}
	for _, version := range slices.Sorted(maps.Keys(a.changes)) {
		err = errors.Join(err, tx.DeleteChanges(a.table, version), tx.PutChanges(a.table, version, a.changes[version]))
	}
	for _, c := range a.commits {
		err = errors.Join(err, tx.PutCommit(a.table, c))
	}
	for _, c := range a.receipts {
		err = errors.Join(err, tx.PutTxnRecord(a.table, c))
	}
	for _, tag := range a.tags {
		err = errors.Join(err, tx.PutTag(a.table, tag))
	}
	for _, run := range a.runs {
		err = errors.Join(err, tx.PutRun(a.table, run))
	}
	return err
}

// amender works an amendment out.
type amender struct {
	*Job
	Amendment
	lost    map[int64]int64 // by version, how many more rows it loses than the one before
	touched map[int64]bool  // the commits whose changes may name a rewritten object
}

// Write writes the objects that take the place of those with purged rows. It follows Find.
func (j *Job) Write(ctx context.Context) (*Amendment, error) {
	j.bitmaps = view.NewBitmapWriter(j.Stage.Pending)
	if err := j.rewriteFiles(ctx); err != nil {
		return nil, err
	}
	a := amender{Job: j, lost: map[int64]int64{}, touched: map[int64]bool{}}
	a.table, a.changes = j.Table.Entry.ID, map[int64][]manifest.Selection{}
	for _, run := range j.runs {
		rest, err := j.rewriteRun(ctx, run)
		if err != nil {
			return nil, err
		} else if rest != nil {
			a.Amendment.runs = append(a.Amendment.runs, *rest)
		}
	}
	err := j.Table.ManifestEntries(ctx, func(r manifest.Entry) error { return a.amendRecord(ctx, r) })
	if err == nil {
		err = j.Table.Changes(ctx, func(change manifest.Selection) error {
			a.touched[change.Version] = a.touched[change.Version] || j.objects[change.File.Object] != nil
			return nil
		})
	}
	if err == nil {
		err = j.Table.Commits(ctx, manifest.Span{Last: j.Table.Entry.Head}, func(c meta.Commit) error { return a.amendCommit(ctx, c) })
	}
	if err == nil {
		err = j.Table.TxnRecords(ctx, func(c meta.Commit) error {
			if j.eraseValues(&c) {
				a.receipts = append(a.receipts, c)
			}
			return nil
		})
	}
	if err == nil {
		err = j.Table.Tags(ctx, func(tag meta.Tag) error {
			if j.Terms.AreIn(tag.Message) {
				tag.Message = j.Terms.Erase(tag.Message)
				a.tags = append(a.tags, tag)
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return &a.Amendment, j.bitmaps.Close()
}

// eraseValues erases all that may spell out a row's values: a predicate, a path with a folder like col=value, and the terms.
func (j *Job) eraseValues(c *meta.Commit) (had bool) {
	if had = c.Predicate != "" && c.Predicate != blank; had {
		c.Predicate = blank
	}
	if j.Terms.AreIn(c.Message) {
		c.Message, had = j.Terms.Erase(c.Message), true
	}
	for i, source := range c.Sources {
		if strings.Contains(source, "=") || j.Terms.AreIn(source) {
			c.Sources[i], had = blank, true
		}
	}
	return had
}

// without returns a file as it is without the purged rows.
func (j *Job) without(ctx context.Context, f manifest.File) (manifest.File, error) {
	r := j.objects[f.Object]
	if r == nil {
		return f, nil
	}
	gone, err := view.DeletedPositions(ctx, &f, j.Stage.Pending)
	if err != nil {
		return f, err
	}
	f.Rows -= int64(r.erased.GetCardinality() - r.erased.AndCardinality(gone))
	f.Blob, f.Fingerprint, f.Dropped = r.Blob, r.Fingerprint, r.Dropped
	return f, nil
}

func (a *amender) amendRecord(ctx context.Context, r manifest.Entry) (err error) {
	if a.objects[r.File.Object] == nil || !a.Table.KeepsRecord(r) || r.From > a.Table.Entry.Head {
		return nil
	}
	had := r.File.Rows
	if r.File, err = a.without(ctx, r.File); err != nil {
		return err
	}
	a.records, a.lost[r.From], a.touched[r.From] = append(a.records, r), a.lost[r.From]+had-r.File.Rows, true
	if r.To != 0 {
		a.lost[r.To], a.touched[r.To] = a.lost[r.To]-(had-r.File.Rows), true
	}
	return nil
}

// amendCommit takes the commits in order.
func (a *amender) amendCommit(ctx context.Context, c meta.Commit) error {
	a.Newest += a.lost[c.Version]
	hasChanges := a.touched[c.Version] && a.Table.KeepsChanges(c.Version)
	if hasChanges {
		if err := a.amendChanges(ctx, &c); err != nil {
			return err
		}
	}
	hasRows := a.Newest > 0 && !a.Table.Gaps.Overlaps(manifest.SpanOf(c.Version))
	if hasRows {
		c.Rows -= a.Newest
	}
	if a.eraseValues(&c) || hasChanges || hasRows {
		a.commits = append(a.commits, c)
	}
	return nil
}
