package versions

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"lakefs-mount/internal/scalar"
	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
)

// The names in a table's folder, beside those of its versions.
const (
	latestFolder      = "latest"
	atFolder          = "at"
	tagsFolder        = "tags"
	commitsFolder     = "commits"
	changesFolder     = "changes"
	incrementalFolder = "incremental"
	versionFile       = "version"
	tableFile         = "table.json"
)

// node is a file or folder of the tree that the mount, export and show share. It never changes.
type node struct {
	modTime time.Time
	content view.Content                           // of a file
	list    func(context.Context) ([]child, error) // of a folder
	rows    func(context.Context) (*Rows, error)   // of a row folder, and of each file in it
	renew   func(context.Context) error            // of such a file: leases what it needs
}

// Bytes implements memo.Heavy. Ten thousand files must fit, as DuckDB looks up every name of a folder twice for each query.
func (n *node) Bytes() int {
	const nodeBytes, selectionBytes = 1 << 10, 512
	switch content := n.content.(type) {
	case leasedPart:
		return nodeBytes + selectionBytes*len(content.Selections())
	case view.Document:
		return nodeBytes + len(content.Text)
	}
	return nodeBytes
}

// child is an entry of a folder.
type child struct {
	name    string
	isDir   bool
	content view.Content // set where the listing has it at hand
}

// resolve finds the node at a valid path such as "people/v3", or "." for the root.
func (l *Lake) resolve(ctx context.Context, name string) (*node, error) {
	if name == "." {
		return l.root(), nil
	}
	db, err := l.readable()
	if err != nil {
		return nil, err
	}
	revision, err := db.Revision(ctx)
	if err != nil {
		return nil, err
	}
	walk := func() (n *node, err error) {
		err = db.View(ctx, func(tx *meta.Tx) (err error) {
			n, err = l.walk(ctx, tx, strings.Split(name, "/"))
			return err
		})
		return n, err
	}
	// If vacuum takes the version in which a file was found before that is leased, a later one may have the file too.
	n, err := l.nodes.Get(revision, name, walk)
	for ; err == nil && n.renew != nil; n, err = walk() {
		if err := n.renew(ctx); !errors.Is(err, ErrNotFound) {
			return n, err
		}
	}
	return n, err
}

func (l *Lake) walk(ctx context.Context, tx *meta.Tx, parts []string) (*node, error) {
	entry, err := l.findTable(tx, parts[0])
	if err != nil {
		return nil, err
	}
	n, err := tableTree{ctx, l.tableOf(entry), tx, entry}.resolve(parts[1:])
	if n == nil && err == nil {
		err = notFound("%s has no %q; its paths are latest, v0 to v%d, tags/NAME, at/TIME, "+
			"changes/N, changes/A..B, incremental/A..B, commits/N.json, version and table.json",
			entry.Name, path.Join(parts[1:]...), entry.Head)
	}
	return n, err
}

func (l *Lake) root() *node {
	n := &node{list: func(ctx context.Context) (children []child, err error) {
		err = l.view(ctx, func(tx *meta.Tx) error {
			tables, err := tx.Tables()
			for _, t := range tables {
				children = append(children, child{name: t.Name, isDir: true})
			}
			return err
		})
		return children, err
	}}
	if info, err := os.Stat(filepath.Join(l.dir, settingsName)); err == nil {
		n.modTime = info.ModTime()
	}
	return n
}

// tableTree resolves paths in one table during one transaction. Its methods return no node for a name that means nothing.
type tableTree struct {
	ctx   context.Context
	table *Table
	tx    *meta.Tx
	entry meta.Table
}

func (t tableTree) resolve(parts []string) (*node, error) {
	if len(parts) > 0 {
		first, rest := parts[0], parts[1:]
		switch {
		case first == latestFolder || isNumbered(first) && first[0] == 'v':
			return t.rowNode(versionFolder(first), rest)
		case first == changesFolder && len(rest) > 0:
			return t.rowNode(rangeFolder(view.ChangeStamps, rest[0]), rest[1:])
		case first == incrementalFolder && len(rest) > 0:
			return t.rowNode(rangeFolder(view.CommitStamps, rest[0]), rest[1:])
		case first == atFolder && len(rest) > 0:
			if _, isTime := scalar.ParseInstant(rest[0]); !isTime {
				return nil, notFound("%q is not a time like 2026-03-01 or 2026-03-01T12:00:00Z", rest[0])
			}
			return t.rowNode(versionFolder(rest[0]), rest[1:])
		case first == tagsFolder && len(rest) > 0 && isTag(rest[0]):
			return t.rowNode(versionFolder(rest[0]), rest[1:])
		case first == commitsFolder && len(rest) == 1:
			return t.commitFile(rest[0])
		}
	}
	head, err := t.tx.Commit(t.entry.ID, t.entry.Head)
	if err != nil {
		return nil, err
	}
	switch updated := instant(head.Time); path.Join(parts...) {
	case "":
		return t.table.folder(updated, listTable), nil
	case changesFolder:
		return t.table.folder(updated, listChanges), nil
	case tagsFolder:
		return t.table.folder(updated, listTags), nil
	case atFolder, incrementalFolder:
		return t.table.folder(updated, func(*meta.Tx, meta.Table) ([]child, error) { return nil, nil }), nil
	case commitsFolder:
		return t.table.folder(updated, listCommits), nil
	case versionFile:
		return t.document(versionFile, updated, t.entry.Head)
	case tableFile:
		info, err := describe(t.tx, t.entry)
		if err != nil {
			return nil, err
		}
		return t.document(tableFile, updated, info)
	}
	return nil, nil
}

func (t tableTree) commitFile(name string) (*node, error) {
	number, isJSON := strings.CutSuffix(name, ".json")
	version, isNumber := parseNumber(number)
	if !isJSON || !isNumber {
		return nil, nil
	}
	c, err := commitNumbered(t.tx, t.entry, version)
	if err != nil {
		return nil, err
	}
	return t.document(path.Join(commitsFolder, name), instant(c.Time), commitOf(c))
}

// document returns a file that holds a value as JSON and a newline.
func (t tableTree) document(name string, modTime time.Time, value any) (*node, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return &node{modTime: modTime, content: view.Document{Path: path.Join(t.entry.ID, name), Text: text.Bytes(), Time: modTime}}, err
}
