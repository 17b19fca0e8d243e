package versions

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
)

// reach says which files open in a row folder.
type reach bool

const (
	// fixed folders always show one version, and hold only its files.
	fixed reach = false
	// moving folders follow commits. Whatever they once listed still opens, so a
	// reader that lists and then opens gets one whole version.
	moving reach = true
)

// rowFolder returns the folder of a version, or the file in it that rest names.
func (t tableTree) rowFolder(version string, reach reach, rest []string) (*node, error) {
	c, err := findVersion(t.tx, t.entry, version)
	switch {
	case err != nil || len(rest) > 1:
		return nil, err
	case len(rest) == 1:
		return t.rowFile(c, reach, rest[0])
	}
	table := t.table
	n := &node{modTime: instant(c.Time)}
	n.rows = func(ctx context.Context) (rows *Rows, err error) {
		err = table.view(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
			rows, err = table.lake.rowsOf(tx, entry, c)
			return err
		})
		return rows, err
	}
	n.list = func(ctx context.Context) (children []child, err error) {
		rows, err := n.rows(ctx)
		if err != nil {
			return nil, err
		}
		for _, part := range rows.shape.Parts(rows.files) {
			children = append(children, child{name: part.Name(), content: part})
		}
		return children, nil
	}
	return n, nil
}

// rowFile finds a file by its name alone, without loading the version.
func (t tableTree) rowFile(c meta.Commit, reach reach, name string) (n *node, err error) {
	seq, isPart := view.SeqOf(name)
	if !isPart {
		return nil, nil
	}
	var records []meta.Record
	if seq > 0 {
		if records, err = t.tx.RecordsOfFile(t.entry.ID, seq); err != nil {
			return nil, err
		}
	} else if reach == moving || c.Rows == 0 {
		records = []meta.Record{{}} // the file of no rows, which any definition has
	}
	for _, r := range slices.Backward(records) {
		oldest, newest := r.From, c.Version
		if r.To != 0 {
			newest = min(newest, r.To-1)
		}
		if reach == fixed {
			oldest = max(oldest, c.Version)
		}
		if n, err = t.matchName(r.File, oldest, newest, name); n != nil || err != nil {
			break
		}
	}
	return n, err
}

// matchName tries a file under each definition that was in force from version newest back to oldest.
func (t tableTree) matchName(f view.File, oldest, newest int64, name string) (*node, error) {
	for version := newest; version >= oldest; {
		c, err := t.tx.Commit(t.entry.ID, version)
		if err != nil {
			return nil, err
		}
		rows := new(Rows)
		if rows.shape, err = t.table.lake.shape(t.tx, t.entry.ID, c.Definition); err != nil {
			return nil, err
		}
		if f.Seq > 0 {
			rows.files = []view.File{f}
		}
		if part := rows.shape.Parts(rows.files)[0]; part.Name() == name {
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
