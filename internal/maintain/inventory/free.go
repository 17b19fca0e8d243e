package inventory

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Needs is what the kept versions need.
type Needs struct {
	Objects map[string]bool
	runs    map[int64]bool
}

// Needs surveys the table.
func (t Table) Needs(ctx context.Context) (Needs, error) {
	n := Needs{map[string]bool{}, map[int64]bool{}}
	note := func(s manifest.Selection) error {
		s.Objects(func(name string) { n.Objects[name] = true })
		return ctx.Err()
	}
	return n, t.Survey(ctx, Visitor{
		Record: func(r manifest.Entry) error { return note(manifest.Whole(r.File, "")) },
		Change: note,
		Run: func(run Run) error {
			if n.runs[run.Number] = true; run.Entries > 0 {
				n.Objects[run.Object] = true
			}
			return nil
		},
	})
}

// Settled returns the objects in a table's folder that belong to no running write. Of those, a survey
// that starts afterwards finds all that any version will ever need. drafts returns the numbers of the running ones.
func Settled(ctx context.Context, store storage.Store, table string, drafts func() (manifest.SpanSet, error)) ([]string, error) {
	names, err := store.List(ctx, table)
	if err != nil {
		return nil, err
	}
	running, err := drafts()
	return slices.DeleteFunc(names, func(name string) bool {
		isOurs := slices.Contains([]string{".parquet", ".bitmaps", ".index"}, path.Ext(name))
		return !isOurs || running.Overlaps(manifest.SpanOf(storage.PendingNumberOf(name)))
	}), err
}

// Freed counts objects.
type Freed struct {
	Files int
	Bytes int64
	// Spared is how many orphans stay, as they are recent.
	Spared int
}

// Free durably deletes those of some objects of one folder that are not needed. A dry run only counts them.
func (n Needs) Free(ctx context.Context, store storage.Store, settled []string, dryRun bool) (freed Freed, err error) {
	const atOnce = 8 // on S3, each takes two round trips
	var bytes atomic.Int64
	deleting, running := errgroup.WithContext(ctx)
	deleting.SetLimit(atOnce)
	for _, name := range settled {
		if n.Objects[name] || running.Err() != nil {
			continue
		}
		freed.Files++
		deleting.Go(func() error {
			size, _ := storage.SizeOf(running, store, name) // it is only for the report
			if bytes.Add(size); dryRun || running.Err() != nil {
				return running.Err()
			}
			return store.Delete(running, name)
		})
	}
	err = cmp.Or(deleting.Wait(), ctx.Err())
	if freed.Bytes = bytes.Load(); err != nil {
		return freed, err
	}
	if freed.Files > 0 && !dryRun {
		if err := store.Sync(ctx, path.Dir(settled[0])); !errors.Is(err, fs.ErrNotExist) { // the folder goes with its last object
			return freed, err
		}
	}
	return freed, nil
}

// Prune removes the records, changes and runs that are not needed, in short transactions.
func (t Table) Prune(ctx context.Context, n Needs) error {
	const mostAtOnce = 256 // and so in few pages, for a disk that is nearly full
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
	err := t.ManifestEntries(ctx, func(r manifest.Entry) error {
		return removeUnless(t.KeepsRecord(r), func(tx *meta.Tx) error { return tx.DeleteManifestEntry(t.Entry.ID, r) })
	})
	if err == nil {
		err = t.Changes(ctx, func(c manifest.Selection) error {
			return removeUnless(t.KeepsChanges(c.Version), func(tx *meta.Tx) error { return tx.DeleteChanges(t.Entry.ID, c.Version) })
		})
	}
	if err == nil {
		err = t.Runs(ctx, func(run meta.StackedRun) error {
			return removeUnless(n.runs[run.Number] || run.Number > t.Entry.LastRun, func(tx *meta.Tx) error { return tx.DeleteRun(t.Entry.ID, run.Number) })
		})
	}
	if err != nil || len(pending) == 0 {
		return err
	}
	return flush()
}
