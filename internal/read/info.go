package read

import (
	"context"
	"iter"
	"math"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// History yields the table's commits, newest first. It ends after an error.
func (t *Table) History(ctx context.Context) iter.Seq2[lake.Commit, error] {
	const pageSize = 128 // so that writers wait only briefly
	return yielding(func(yield func(lake.Commit, error) bool) error {
		if t.Attachment != nil {
			a, err := t.Tree.Attachments.Open(ctx, t)
			if err == nil {
				a.Commits(yield)
			}
			return err
		}
		for next, first := int64(math.MaxInt64), int64(0); next >= first; next -= pageSize {
			var page []lake.Commit
			err := t.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
				next, first = min(next, entry.Head), entry.First
				page, err = lake.CommitsFrom(tx, entry, next, pageSize)
				return err
			})
			if err != nil {
				return err
			}
			for _, c := range page {
				if !yield(c, nil) {
					return errStopped
				}
			}
		}
		return nil
	})
}

// Tables describes every table, ordered by name.
func (tr *Tree) Tables(ctx context.Context) (infos []lake.Info, err error) {
	var entries []meta.Table
	err = tr.View(ctx, func(tx *meta.Tx) (err error) {
		entries, err = tx.Tables()
		infos = make([]lake.Info, len(entries))
		for i := 0; i < len(entries) && err == nil; i++ {
			infos[i], err = lake.Describe(tx, entries[i])
		}
		return err
	})
	for i := 0; i < len(entries) && err == nil; i++ {
		if entries[i].Attachment == nil {
			continue
		}
		if info, problem := tr.TableOf(entries[i]).Info(ctx); problem == nil {
			infos[i] = info
		} else {
			infos[i].Source.Problem, err = problem.Error(), ctx.Err()
		}
	}
	return infos, err
}

// Info describes the table as it is now.
func (t *Table) Info(ctx context.Context) (info lake.Info, err error) {
	if t.Attachment != nil {
		a, err := t.Tree.Attachments.Open(ctx, t)
		if err != nil {
			return info, err
		}
		return a.Describe()
	}
	err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		info, err = lake.Describe(tx, entry)
		return err
	})
	return info, err
}
