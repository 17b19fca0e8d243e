package inventory

import (
	"context"
	"errors"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Needs is the objects and index runs that a table's kept versions need.
type Needs struct {
	Objects map[string]bool
	runs    map[int64]bool
}

// Needs scans the table's metadata. It fails if the entries do not add up.
func (t Table) Needs(ctx context.Context) (Needs, error) {
	n := Needs{map[string]bool{}, map[int64]bool{}}
	note := func(s manifest.Selection) error {
		s.Objects(func(name string) { n.Objects[name] = true })
		return ctx.Err()
	}
	return n, t.Scan(ctx, Visitor{
		File:   func(r manifest.Entry) error { return note(manifest.Whole(r.File, "")) },
		Change: note,
		Run: func(run Run) error {
			if n.runs[run.Number] = true; run.Entries > 0 {
				n.Objects[run.Object] = true
			}
			return nil
		},
	})
}

// NeededObjects returns the objects that a table's kept versions need, which is none if db lacks the table or has freed it.
func NeededObjects(ctx context.Context, db *meta.DB, entry meta.Table) (map[string]bool, error) {
	table, err := Load(ctx, db, entry)
	if errors.Is(err, lake.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	needs, err := table.Needs(ctx)
	return needs.Objects, err
}

// prune removes the manifest entries, changes and runs that are not needed, in short transactions.
func (t Table) prune(ctx context.Context, n Needs) error {
	const mostAtOnce = 256 // a transaction then needs few new pages, which matters on a nearly full disk
	var pending []func(*meta.Tx) error
	flush := func() error {
		defer func() { pending = pending[:0] }()
		return t.DB.Update(ctx, func(tx *meta.Tx) (err error) {
			for i := 0; i < len(pending) && err == nil; i++ {
				err = pending[i](tx)
			}
			return err
		})
	}
	removeUnless := func(isKept bool, remove func(*meta.Tx) error) error {
		if isKept {
			return nil
		}
		if pending = append(pending, remove); len(pending) < mostAtOnce {
			return nil
		}
		return flush()
	}
	err := t.eachEntry(ctx, func(r manifest.Entry) error {
		return removeUnless(t.KeepsFile(r), func(tx *meta.Tx) error { return tx.DeleteManifestEntry(t.Entry.ID, r) })
	}, func(c manifest.Selection) error {
		return removeUnless(t.KeepsChanges(c.Version), func(tx *meta.Tx) error { return tx.DeleteChanges(t.Entry.ID, c.Version) })
	}, func(run meta.StackedRun) error {
		return removeUnless(n.runs[run.Number] || run.Number > t.Entry.LastRun, func(tx *meta.Tx) error { return tx.DeleteRun(t.Entry.ID, run.Number) })
	})
	if err != nil || len(pending) == 0 {
		return err
	}
	return flush()
}

// recentOrphans returns the orphans among some objects that were written after a cutoff. An orphan is an object that no
// metadata entry names, kept or not. Most are from writers that crashed, but they may hold commits that this metadata has
// lost or never had.
func (t Table) recentOrphans(ctx context.Context, store storage.Store, names []string, cutoff time.Time) (map[string]bool, error) {
	if len(names) == 0 || cutoff.Equal(NoGrace) {
		return nil, nil
	}
	orphans := map[string]bool{}
	written, err := storage.Written(ctx, store, t.Table)
	for _, name := range names {
		if written[name].After(cutoff) {
			orphans[name] = true
		}
	}
	if err != nil || len(orphans) == 0 {
		return nil, err
	}
	named := func(s manifest.Selection) error {
		s.Objects(func(name string) { delete(orphans, name) })
		return ctx.Err()
	}
	return orphans, t.eachEntry(ctx, func(r manifest.Entry) error { return named(manifest.Whole(r.File, "")) }, named, func(run meta.StackedRun) error {
		delete(orphans, run.Object)
		return nil
	})
}
