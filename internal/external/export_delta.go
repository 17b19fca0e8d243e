package external

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/external/publish"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// DeltaExport describes a Delta table after Lake.ExportDelta.
type DeltaExport struct {
	Version              int64 // Delta's
	Committed            bool  // false if there was no difference
	Rows                 int64
	Added, Removed, Kept int // files
}

// ExportDelta makes dest, a local folder or an s3:// URL, a Delta Lake table with the rows at a path of the mount. It must be absent, empty, or an
// earlier such export of the same table whose rows nobody has changed; then one commit adds the difference. Any other is ErrExists.
// If the table has been purged since that export, the earlier versions of the Delta table are erased.
func ExportDelta(ctx context.Context, l *read.Tree, from, dest string, options read.ExportOptions) (DeltaExport, error) {
	ctx, done := lake.Reading(ctx)
	defer done()
	folder, err := l.FolderAt(dest)
	if err == nil {
		err = checkOutside(ctx, l, dest)
	}
	if err != nil {
		return DeltaExport{}, err
	}
	find := func() (publish.ExportedRows, error) { return publishable(ctx, l, from) }
	result, err := publish.Delta(ctx, folder, dest, find, publish.Options{Cache: l.CacheFiles.Load(), Progress: options.Progress, Notice: options.Notice})
	switch {
	case errors.As(err, new(publish.RefusedError)):
		err = lake.Errorf(lake.ErrExists, "%v", err)
	case errors.Is(err, publish.ErrInDoubt), errors.Is(err, publish.ErrUnerased):
		err = lake.Errorf(lake.ErrOutcomeUnknown, "%v", err)
	}
	return DeltaExport(result), err
}

// checkOutside refuses a destination in any lake, or in the source of one of this lake's tables.
func checkOutside(ctx context.Context, l *read.Tree, dest string) error {
	for dir := localfs.RealPath(dest); !foreign.IsURL(dest) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if lake.IsLake(dir) {
			return fmt.Errorf("%s is in the lake %s; export to a folder outside it", dest, dir)
		}
	}
	return l.CheckDestination(ctx, dest)
}

func publishable(ctx context.Context, l *read.Tree, from string) (publish.ExportedRows, error) {
	source := publish.ExportedRows{Provenance: publish.Provenance{Path: from}}
	name, folder, hasFolder := strings.Cut(from, "/")
	table, err := l.Table(ctx, name)
	if err != nil {
		return source, err
	}
	// The purges are counted before the rows are found, so that the next export follows one that comes between.
	err = table.View(ctx, func(_ *meta.Tx, entry meta.Table) error {
		source.Provenance.Purges = &entry.Purges
		return nil
	})
	if err != nil {
		return source, err
	}
	source.PurgedSince = func(since time.Time) (bool, error) { return purgedSince(ctx, table, since) }
	if hasFolder && folder != lake.Latest && (!lake.IsNumbered(folder) || folder[0] != 'v') {
		rows, err := l.Rows(ctx, from)
		if err == nil {
			source.Relation = rows.Relation()
		}
		return source, err
	} else if !hasFolder {
		folder = lake.Latest
	}
	snapshot, err := table.Snapshot(ctx, folder)
	if err != nil {
		return source, err
	}
	source.Relation = snapshot.Rows.Relation()
	source.Provenance.Version, source.Provenance.Time = snapshot.Commit.Version, snapshot.Commit.Time.UnixMicro()
	if table.Attachment == nil { // another format's name for an operation proves nothing
		source.HasRowsOf = func(earlier publish.Provenance) bool {
			return onlyCompacted(ctx, table, earlier, snapshot.Commit.Version)
		}
	}
	return source, nil
}

func purgedSince(ctx context.Context, t *read.Table, since time.Time) (bool, error) {
	for c, err := range t.History(ctx) {
		if err != nil || c.Time.Before(since) {
			return false, err
		} else if c.Operation == lake.OpPurge {
			return true, nil
		}
	}
	return false, nil
}

// onlyCompacted reports whether nothing else has happened from one commit to another. It
// looks at later ones too, since a purge changes the rows of the versions before it.
func onlyCompacted(ctx context.Context, t *read.Table, since publish.Provenance, upTo int64) bool {
	for c, err := range t.History(ctx) {
		switch {
		case err != nil || since.Time == 0 || since.Version > upTo:
			return false
		case c.Version <= since.Version:
			// A lake that was put back from a backup gives the same number to another commit.
			return c.Version == since.Version && c.Time.UnixMicro() == since.Time
		case c.Operation != lake.OpCompact:
			return false
		}
	}
	return false
}
