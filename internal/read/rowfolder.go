package read

import (
	"context"
	"io/fs"
	"strings"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
	"lakefs-mount/meta/lease"
)

// rowFolder is a folder of rows: of a version, or with stamps, of the commits after one version up to another.
type rowFolder struct {
	kind  view.FolderKind
	after int64 // -1 from the start
	upTo  meta.Commit

	// moves is set for a folder that follows commits or a tag. Whatever it once listed still
	// opens, so a reader that lists and then opens gets one whole version.
	moves bool
	// follows is set if it always ends at the newest version.
	follows bool
	// floor is the least that after has ever been, and ceiling the most that upTo has.
	floor, ceiling int64
}

// folderUpTo returns one that starts before v0.
func folderUpTo(tx *meta.Tx, entry meta.Table, version string) (f rowFolder, err error) {
	f = rowFolder{after: -1, floor: -1, moves: !lake.IsNumbered(version), follows: version == lake.Latest}
	f.upTo, err = lake.FindVersion(tx, entry, version)
	if f.ceiling = f.upTo.Version; lake.IsTag(version) {
		f.ceiling = entry.Head
	}
	return f, err
}

// needs returns the versions without which the folder is gone.
func (f rowFolder) needs() []manifest.Span {
	switch {
	case f.kind == view.ChangesFolder && f.follows:
		return []manifest.Span{{First: max(f.after, 0), Last: lease.MaxNumber}}
	case f.kind == view.ChangesFolder:
		return []manifest.Span{{First: max(f.after, 0), Last: f.upTo.Version}}
	case f.after >= 0:
		return []manifest.Span{manifest.SpanOf(f.after), manifest.SpanOf(f.upTo.Version)}
	}
	return []manifest.Span{manifest.SpanOf(f.upTo.Version)}
}

// find returns the folder that the path means in a transaction.
func (p RowPath) find(tx *meta.Tx, entry meta.Table) (f rowFolder, err error) {
	if f, err = folderUpTo(tx, entry, p.End); err != nil || p.Kind == view.VersionFolder {
		return f, err
	}
	f.kind = p.Kind
	f.after, err = p.After(f.upTo.Version, func(version string) (int64, error) {
		c, err := lake.FindVersion(tx, entry, version)
		return c.Version, err
	})
	if err != nil {
		return f, err
	}
	if p.isSingle || lake.IsNumbered(p.start) {
		f.floor = f.after
	}
	return f, lake.CheckKept(tx, entry, f.needs()[0])
}

// RowNode implements TableState.
func (t nativeState) RowNode(folder RowPath, name string) (*Node, error) {
	f, err := folder.find(t.tx, t.entry)
	if err != nil {
		return nil, err
	} else if name != "" {
		return t.rowFile(f, name)
	}
	table := t.table
	n := &Node{ModTime: lake.TimeOf(f.upTo.Time)}
	n.Rows = func(ctx context.Context) (*Rows, error) {
		rows, _, err := table.rowsOf(ctx, folder)
		return rows, err
	}
	n.List = func(ctx context.Context) (children []Child, err error) {
		rows, err := n.Rows(listing(ctx, f))
		if err != nil {
			return nil, err
		}
		for _, part := range rows.Files {
			children = append(children, Child{Name: part.Name(), Content: part})
		}
		return children, nil
	}
	return n, nil
}

// rowsOf leases a folder's versions, and returns its rows.
func (t *Table) rowsOf(ctx context.Context, folder RowPath) (_ *Rows, f rowFolder, err error) {
	var shape *view.Projection
	var records []manifest.Entry
	err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		if f, err = folder.find(tx, entry); err == nil {
			shape, records, err = t.Tree.openFolder(ctx, tx, entry, f)
		}
		return err
	})
	if err != nil {
		return nil, f, err
	}
	var parts []*view.ServedFile
	if f.kind == view.ChangesFolder {
		parts, err = t.changes(ctx, shape, f)
	} else {
		parts, err = filesAfter(ctx, shape, records, f.after)
	}
	return rowsIn(shape, parts), f, err
}

// openFolder returns no records for one of changes/.
func (l *Tree) openFolder(ctx context.Context, tx *meta.Tx, entry meta.Table, f rowFolder) (shape *view.Projection, records []manifest.Entry, err error) {
	if err := l.Lease(ctx, tx, entry, f.needs()...); err != nil {
		return nil, nil, err
	}
	if shape, err = l.projection(tx, entry.ID, f.upTo.Definition, f.kind); err == nil && f.kind != view.ChangesFolder {
		records, err = lake.VerifiedManifest(tx, entry, f.upTo)
	}
	return shape, records, err
}

func filesAfter(ctx context.Context, shape *view.Projection, records []manifest.Entry, version int64) (parts []*view.ServedFile, err error) {
	for _, r := range records {
		if part, err := shape.ServeAfter(ctx, r.File, version); err != nil {
			return nil, err
		} else if part != nil {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

// Rows returns the rows at a path of the mount, such as "people/v3", or a
// table's newest for its name alone. If the path exists but holds no rows, as
// "people/commits" does, the error is ErrNotRows. See Reading for how long they last.
func (l *Tree) Rows(ctx context.Context, path string) (*Rows, error) {
	n, err := l.resolveOrLatest(ctx, path)
	if err != nil {
		return nil, err
	}
	if n.Rows == nil {
		return nil, lake.Errorf(lake.ErrNotRows, "%s does not hold a table's rows; name a version, such as latest or v0", path)
	}
	rows, err := n.Rows(ctx)
	if err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(path, "/")
	table, err := l.Table(ctx, name)
	return &Rows{Projection: rows.Projection, Files: rows.Files, table: table}, err
}

// resolveOrLatest resolves a path that the user gave, in which a bare table means its newest version.
func (l *Tree) resolveOrLatest(ctx context.Context, path string) (*Node, error) {
	if !fs.ValidPath(path) || path == "." {
		return nil, lake.NotFound("%q is not a path like TABLE/latest", path)
	}
	if !strings.Contains(path, "/") {
		path += "/" + lake.Latest
	}
	return l.Resolve(ctx, path)
}
