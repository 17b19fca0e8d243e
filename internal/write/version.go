package write

import (
	"context"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// Version is all that a table has in one version, as a restore or a clone takes it.
type Version struct {
	Entry      meta.Table // the table as it is now
	Commit     meta.Commit
	Definition meta.Definition
	Files      []manifest.Entry
	Runs       []meta.StackedRun // the key index, newest first
}

// LeaseVersion reads a version, and keeps vacuum from removing it.
func LeaseVersion(ctx context.Context, t *lake.Table, version string) (v Version, err error) {
	err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		v.Entry = entry
		if v.Commit, err = lake.FindVersion(tx, entry, version); err != nil {
			return err
		}
		if v.Definition, err = tx.Definition(entry, v.Commit.Definition); err == nil {
			v.Files, err = lake.VerifiedManifest(tx, entry, v.Commit)
		}
		if err == nil && len(v.Definition.Key) > 0 {
			v.Runs, err = tx.Runs(entry, v.Commit)
		}
		if err != nil {
			return err
		}
		return t.Lake.Lease(ctx, tx, entry, manifest.SpanOf(v.Commit.Version))
	})
	return v, err
}

// HasSalvaged reports whether a repair has dropped entries from an index, so that it must be rebuilt before it is used.
func HasSalvaged(runs []meta.StackedRun) bool {
	return slices.ContainsFunc(runs, func(r meta.StackedRun) bool { return r.Salvaged })
}
