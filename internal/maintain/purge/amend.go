package purge

import (
	"context"
	"strings"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

const blank = "(purged)"

// amender works out the metadata entries that a purge replaces.
type amender struct {
	*job
	id      string // of the table
	out     write.Erasure
	lost    map[int64]int64 // by version, how many more rows it loses than the one before
	touched map[int64]bool  // the commits whose changes may name a rewritten object
}

func (a *amender) update(put func(*meta.Tx) error) { a.out.Updates = append(a.out.Updates, put) }
func (a *amender) need(object string)              { a.out.Objects[object] = true }

// amend writes the objects that replace the ones with purged rows, and returns the metadata that names them. It follows find.
func (j *job) amend(ctx context.Context) (*write.Erasure, error) {
	j.bitmaps = view.NewBitmapWriter(j.txn.Pending)
	if err := j.rewriteFiles(ctx); err != nil {
		return nil, err
	}
	a := amender{job: j, id: j.table.Entry.ID, lost: map[int64]int64{}, touched: map[int64]bool{}}
	a.out.Objects = map[string]bool{}
	for _, run := range j.prefetchedRuns(ctx) {
		rest, err := j.rewriteRun(ctx, run)
		if err != nil {
			return nil, err
		} else if rest != nil {
			a.need(rest.Object)
			a.update(func(tx *meta.Tx) error { return tx.PutRun(a.id, *rest) })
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
				a.update(func(tx *meta.Tx) error { return tx.PutTxnRecord(a.id, c) })
			}
			return nil
		})
	}
	if err == nil {
		err = j.table.Tags(ctx, func(tag meta.Tag) error {
			if j.terms.areIn(tag.Message) {
				tag.Message = j.terms.erase(tag.Message)
				a.update(func(tx *meta.Tx) error { return tx.PutTag(a.id, tag) })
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
	if j.terms.areIn(c.Message) {
		c.Message, had = j.terms.erase(c.Message), true
	}
	for i, source := range c.Sources {
		if strings.Contains(source, "=") || j.terms.areIn(source) {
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
	f.TakeObject(&r.File)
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
	manifest.Whole(r.File, "").Objects(a.need)
	a.update(func(tx *meta.Tx) error {
		if r.File.Rows == 0 {
			return tx.DeleteManifestEntry(a.id, r)
		}
		return tx.PutManifestEntry(a.id, r)
	})
	a.lost[r.From], a.touched[r.From] = a.lost[r.From]+had-r.File.Rows, true
	if r.To != 0 {
		a.lost[r.To], a.touched[r.To] = a.lost[r.To]-(had-r.File.Rows), true
	}
	return nil
}

// amendCommit must be given the commits in order.
func (a *amender) amendCommit(ctx context.Context, c meta.Commit) error {
	a.out.NewestRows += a.lost[c.Version]
	hasChanges := a.touched[c.Version] && a.table.KeepsChanges(c.Version)
	if hasChanges {
		if err := a.amendChanges(ctx, &c); err != nil {
			return err
		}
	}
	hasRows := a.out.NewestRows > 0 && !a.table.Gaps.Overlaps(manifest.SpanOf(c.Version))
	if hasRows {
		c.Rows -= a.out.NewestRows
	}
	if a.eraseValues(&c) || hasChanges || hasRows {
		a.update(func(tx *meta.Tx) error { return tx.PutCommit(a.id, c) })
	}
	return nil
}
