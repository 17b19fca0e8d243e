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

// amendment is the metadata entries that a purge replaces.
type amendment struct {
	// Newest is how many rows the newest version loses.
	Newest int64

	table        string
	entries      []manifest.Entry // an entry with no rows is deleted
	changes      map[int64][]manifest.Selection
	commits      []meta.Commit
	transactions []meta.Commit
	tags         []meta.Tag
	runs         []meta.StackedRun
}

// IsEmpty reports whether there is nothing to replace.
func (a *amendment) IsEmpty() bool {
	return len(a.entries)+len(a.changes)+len(a.commits)+len(a.transactions)+len(a.tags)+len(a.runs) == 0
}

// Objects visits the objects that the new entries name.
func (a *amendment) Objects(visit func(name string)) {
	for _, r := range a.entries {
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
func (a *amendment) Apply(tx *meta.Tx) (err error) {
	for _, r := range a.entries {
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
	for _, c := range a.transactions {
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

// amender builds an amendment.
type amender struct {
	*job
	out     amendment
	lost    map[int64]int64 // by version, how many more rows it loses than the one before
	touched map[int64]bool  // the commits whose changes may name a rewritten object
}

// amend writes the objects that replace the ones with purged rows, and returns the metadata that names them. It follows find.
func (j *job) amend(ctx context.Context) (*amendment, error) {
	j.bitmaps = view.NewBitmapWriter(j.txn.Pending)
	if err := j.rewriteFiles(ctx); err != nil {
		return nil, err
	}
	a := amender{job: j, lost: map[int64]int64{}, touched: map[int64]bool{}}
	a.out.table, a.out.changes = j.table.Entry.ID, map[int64][]manifest.Selection{}
	for _, run := range j.runs {
		rest, err := j.rewriteRun(ctx, run)
		if err != nil {
			return nil, err
		} else if rest != nil {
			a.out.runs = append(a.out.runs, *rest)
		}
	}
	err := j.table.ManifestEntries(ctx, func(r manifest.Entry) error { return a.amendEntry(ctx, r) })
	if err == nil {
		err = j.table.Changes(ctx, func(change manifest.Selection) error {
			a.touched[change.Version] = a.touched[change.Version] || j.objects[change.File.Object] != nil
			return nil
		})
	}
	if err == nil {
		err = j.table.Commits(ctx, manifest.Span{Last: j.table.Entry.Head}, func(c meta.Commit) error { return a.amendCommit(ctx, c) })
	}
	if err == nil {
		err = j.table.TxnRecords(ctx, func(c meta.Commit) error {
			if j.eraseValues(&c) {
				a.out.transactions = append(a.out.transactions, c)
			}
			return nil
		})
	}
	if err == nil {
		err = j.table.Tags(ctx, func(tag meta.Tag) error {
			if j.terms.AreIn(tag.Message) {
				tag.Message = j.terms.Erase(tag.Message)
				a.out.tags = append(a.out.tags, tag)
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return &a.out, j.bitmaps.Close()
}

// eraseValues erases from a commit record all that may spell out a row's values: the predicate, any path with a folder like
// col=value, and the terms. It reports whether there was any.
func (j *job) eraseValues(c *meta.Commit) (had bool) {
	if had = c.Predicate != "" && c.Predicate != blank; had {
		c.Predicate = blank
	}
	if j.terms.AreIn(c.Message) {
		c.Message, had = j.terms.Erase(c.Message), true
	}
	for i, source := range c.Sources {
		if strings.Contains(source, "=") || j.terms.AreIn(source) {
			c.Sources[i], had = blank, true
		}
	}
	return had
}

// without returns the state of a file once the purged rows are gone.
func (j *job) without(ctx context.Context, f manifest.File) (manifest.File, error) {
	r := j.objects[f.Object]
	if r == nil {
		return f, nil
	}
	gone, err := view.DeletedPositions(ctx, &f, j.txn.Pending)
	if err != nil {
		return f, err
	}
	f.Rows -= int64(r.erased.GetCardinality() - r.erased.AndCardinality(gone))
	f.Blob, f.Fingerprint, f.Dropped = r.Blob, r.Fingerprint, r.Dropped
	return f, nil
}

func (a *amender) amendEntry(ctx context.Context, r manifest.Entry) (err error) {
	if a.objects[r.File.Object] == nil || !a.table.KeepsFile(r) || r.From > a.table.Entry.Head {
		return nil
	}
	had := r.File.Rows
	if r.File, err = a.without(ctx, r.File); err != nil {
		return err
	}
	a.out.entries, a.lost[r.From], a.touched[r.From] = append(a.out.entries, r), a.lost[r.From]+had-r.File.Rows, true
	if r.To != 0 {
		a.lost[r.To], a.touched[r.To] = a.lost[r.To]-(had-r.File.Rows), true
	}
	return nil
}

// amendCommit must be given the commits in order.
func (a *amender) amendCommit(ctx context.Context, c meta.Commit) error {
	a.out.Newest += a.lost[c.Version]
	hasChanges := a.touched[c.Version] && a.table.KeepsChanges(c.Version)
	if hasChanges {
		if err := a.amendChanges(ctx, &c); err != nil {
			return err
		}
	}
	hasRows := a.out.Newest > 0 && !a.table.Gaps.Overlaps(manifest.SpanOf(c.Version))
	if hasRows {
		c.Rows -= a.out.Newest
	}
	if a.eraseValues(&c) || hasChanges || hasRows {
		a.out.commits = append(a.out.commits, c)
	}
	return nil
}
