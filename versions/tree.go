package versions

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// node is a file or folder of the tree that the mount, export and show share. It never changes.
type node struct {
	modTime time.Time
	content view.Content                           // of a file
	list    func(context.Context) ([]child, error) // of a folder
	rows    func(context.Context) (*Rows, error)   // of a row folder, and of each file in it
	check   func(context.Context) error            // of a folder that may turn out to be gone when it is opened
	// attached is set alone. The metadata says no more of a path in that table, and its source must be asked each time.
	attached *Table
	isOnS3   bool // of a path in such a table, where to watch for commits would be a steady stream of requests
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

// resolve is find for a node that is to be read. It leases the folder of a file.
func (l *Lake) resolve(ctx context.Context, name string) (*node, error) {
	for {
		n, err := l.find(ctx, name)
		if err != nil {
			return nil, err
		}
		part, isPart := n.content.(leasedPart)
		if !isPart {
			return n, nil
		}
		// If vacuum takes the version in which a file was found before that is leased, a later one may have the file too.
		if err := part.FolderLeaser()(ctx); !errors.Is(err, ErrNotFound) {
			return n, err
		}
	}
}

// find returns the node at a valid path such as "people/v3", or "." for the root.
func (l *Lake) find(ctx context.Context, name string) (*node, error) {
	if name == "." {
		return l.root(), nil
	}
	db, err := l.readable(ctx)
	if err != nil {
		return nil, err
	}
	revision, err := db.Revision(ctx)
	if err != nil {
		return nil, err
	}
	n, err := l.nodes.Get(revision, name, func() (n *node, err error) {
		err = db.View(ctx, func(tx *meta.Tx) (err error) {
			n, err = l.walk(ctx, tx, strings.Split(name, "/"))
			return err
		})
		return n, err
	})
	if err != nil || n.attached == nil {
		return n, err
	}
	return n.attached.resolveAttached(ctx, strings.Split(name, "/")[1:])
}

func (l *Lake) walk(ctx context.Context, tx *meta.Tx, parts []string) (*node, error) {
	entry, err := l.findTable(tx, parts[0])
	if err != nil {
		return nil, err
	}
	table := l.tableOf(entry)
	if entry.Source != nil {
		return &node{attached: table}, nil
	}
	return table.resolve(tableTree{ctx, table, tx, entry}, parts[1:])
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
	if info, err := os.Stat(l.settingsPath()); err == nil {
		n.modTime = info.ModTime()
	}
	return n
}

// tableTree is a native table during one transaction.
type tableTree struct {
	ctx   context.Context
	table *Table
	tx    *meta.Tx
	entry meta.Table
}

// commit implements branch.
func (t tableTree) commit(version int64) (Commit, error) {
	c, err := commitNumbered(t.tx, t.entry, version)
	return commitOf(c), err
}

// newest implements branch.
func (t tableTree) newest() (version int64, updated time.Time, err error) {
	head, err := t.tx.Commit(t.entry.ID, t.entry.Head)
	return t.entry.Head, instant(head.Time), err
}

// describe implements branch.
func (t tableTree) describe() (Info, error) { return describe(t.tx, t.entry) }
