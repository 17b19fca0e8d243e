package versions

import (
	"context"
	"io/fs"
	"strings"

	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
)

// rowFolder is a folder of rows: of a version, or with stamps, of the commits after one version up to another.
type rowFolder struct {
	stamps view.Stamps
	after  int64 // -1 from the start
	upTo   meta.Commit

	// moves is set for a folder that follows commits. Whatever it once listed still
	// opens, so a reader that lists and then opens gets one whole version.
	moves bool
	// floor is the least that after has ever been.
	floor int64
}

// versionFolder returns the folder of a version, or the file in it that rest names.
func (t tableTree) versionFolder(version string, rest []string) (*node, error) {
	c, err := findVersion(t.tx, t.entry, version)
	if err != nil {
		return nil, err
	}
	return t.rowNode(rowFolder{after: -1, floor: -1, upTo: c, moves: !isNumbered(version)}, rest)
}

func (t tableTree) rowNode(f rowFolder, rest []string) (*node, error) {
	switch {
	case len(rest) > 1:
		return nil, nil
	case len(rest) == 1:
		return t.rowFile(f, rest[0])
	}
	table := t.table
	n := &node{modTime: instant(f.upTo.Time)}
	n.rows = func(ctx context.Context) (rows *Rows, err error) {
		if f.stamps == view.ChangeStamps {
			return table.changes(ctx, f)
		}
		err = table.view(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
			rows, err = table.lake.rowsOf(tx, entry, f)
			return err
		})
		return rows, err
	}
	n.list = func(ctx context.Context) (children []child, err error) {
		rows, err := n.rows(ctx)
		if err != nil {
			return nil, err
		}
		for _, part := range rows.parts {
			children = append(children, child{name: part.Name(), content: part})
		}
		return children, nil
	}
	return n, nil
}

// rowFile finds a file by its name alone, without loading the folder.
func (t tableTree) rowFile(f rowFolder, name string) (*node, error) {
	if block, number, isChange := view.BlockOf(name); isChange {
		return t.changeFile(f, block, number, name)
	}
	seq, revised, isPart := view.FileOf(name)
	switch {
	case !isPart || seq > 0 && f.stamps == view.ChangeStamps:
		return nil, nil
	case seq == 0 && (f.moves || f.stamps != view.NoStamps || f.upTo.Rows == 0):
		return t.matchName(f, 0, f.upTo.Version, name, func(shape *view.Shape) (*view.Part, error) { return shape.Empty(), nil })
	}
	r, found, err := t.tx.RecordSince(t.entry.ID, seq, revised)
	if !found || r.File.Written <= f.floor {
		return nil, err
	}
	newest := f.upTo.Version
	if r.To != 0 {
		newest = min(newest, r.To-1)
	}
	return t.matchName(f, r.From, newest, name, func(shape *view.Shape) (*view.Part, error) { return shape.Part(r.File), nil })
}

// matchName tries a part under each definition with which the folder may have shown it, from version
// newest back to oldest. partIn returns nil if a definition has no such part.
func (t tableTree) matchName(f rowFolder, oldest, newest int64, name string, partIn func(*view.Shape) (*view.Part, error)) (*node, error) {
	if !f.moves {
		oldest = max(oldest, f.upTo.Version)
	}
	for version := newest; version >= oldest; {
		c, err := t.tx.Commit(t.entry.ID, version)
		if err != nil {
			return nil, err
		}
		shape, err := t.table.lake.shape(t.tx, t.entry.ID, c.Definition, f.stamps)
		if err != nil {
			return nil, err
		}
		part, err := partIn(shape)
		if err != nil {
			return nil, err
		}
		if part != nil && part.Name() == name {
			rows := rowsIn(shape, []*view.Part{part})
			return &node{modTime: part.ModTime(), content: part, rows: func(context.Context) (*Rows, error) { return rows, nil }}, nil
		}
		version = c.Definition - 1
	}
	return nil, nil
}

// Rows returns the rows at a path of the mount, such as "people/v3", or a
// table's newest for its name alone. If the path exists but holds no rows, as
// "people/commits" does, the error is ErrNotRows.
func (l *Lake) Rows(ctx context.Context, path string) (*Rows, error) {
	n, err := l.resolveOrLatest(ctx, path)
	if err != nil {
		return nil, err
	}
	if n.rows == nil {
		return nil, errorOf(ErrNotRows, "%s does not hold a table's rows; name a version, such as latest or v0", path)
	}
	return n.rows(ctx)
}

// resolveOrLatest resolves a path that the user gave, in which a bare table means its newest version.
func (l *Lake) resolveOrLatest(ctx context.Context, path string) (*node, error) {
	if !fs.ValidPath(path) || path == "." {
		return nil, notFound("%q is not a path like TABLE/latest", path)
	}
	if !strings.Contains(path, "/") {
		path += "/" + latestFolder
	}
	return l.resolve(ctx, path)
}
