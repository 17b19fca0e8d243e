package inventory

import (
	"context"
	"maps"
	"slices"
	"time"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Free is Needs.Free, but spares the orphans that were written after a time. An orphan is an object that no entry names, kept
// or not. Most are from writers that crashed, but they may hold commits that this metadata has lost or never had.
func (t Table) Free(ctx context.Context, store storage.Store, n Needs, settled []string, since time.Time, dryRun bool) (Freed, error) {
	spared, err := t.recentOrphans(ctx, store, settled, n, since)
	if err != nil {
		return Freed{}, err
	}
	freed, err := n.Free(ctx, store, slices.DeleteFunc(settled, func(name string) bool { return spared[name] }), dryRun)
	freed.Spared = len(spared)
	return freed, err
}

func (t Table) recentOrphans(ctx context.Context, store storage.Store, settled []string, n Needs, since time.Time) (map[string]bool, error) {
	orphans := map[string]bool{}
	for _, name := range settled {
		if !n.Objects[name] {
			orphans[name] = true
		}
	}
	if len(orphans) == 0 || since.UnixMicro() == manifest.Forever {
		return nil, nil
	}
	written, err := store.Written(ctx, t.Table)
	maps.DeleteFunc(orphans, func(name string, _ bool) bool { return !written[name].After(since) })
	if err != nil || len(orphans) == 0 {
		return nil, err
	}
	named := func(s manifest.Selection) error {
		s.Objects(func(name string) { delete(orphans, name) })
		return ctx.Err()
	}
	err = t.ManifestEntries(ctx, func(r manifest.Entry) error { return named(manifest.Whole(r.File, "")) })
	if err == nil {
		err = t.Changes(ctx, named)
	}
	if err == nil {
		err = t.Runs(ctx, func(run meta.StackedRun) error {
			delete(orphans, run.Object)
			return nil
		})
	}
	return orphans, err
}
