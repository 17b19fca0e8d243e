package read

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// Node is a file or folder of the tree that the mount, export and show share. It never changes.
type Node struct {
	ModTime time.Time
	Content view.Content                           // of a file
	List    func(context.Context) ([]Child, error) // of a folder
	Rows    func(context.Context) (*Rows, error)   // of a row folder, and of each file in it
	Check   func(context.Context) error            // of a folder that may turn out to be gone when it is opened
	// attached is set alone. The metadata says no more of a path in that table, and its source must be asked each time.
	attached *Table
	IsRemote bool // of a path in such a table, where to watch for commits would be a steady stream of requests
}

// Bytes implements memo.Heavy. Ten thousand files must fit, as DuckDB looks up every name of a folder twice for each query.
func (n *Node) Bytes() int {
	const nodeBytes, selectionBytes = 1 << 10, 512
	switch content := n.Content.(type) {
	case leasedFile:
		return nodeBytes + selectionBytes*len(content.Selections())
	case view.Document:
		return nodeBytes + len(content.Text)
	}
	return nodeBytes
}

// Child is an entry of a folder.
type Child struct {
	Name    string
	isDir   bool
	Content view.Content // set where the listing has it at hand
}

// Resolve is find for a node that is to be read. It leases the folder of a file.
func (l *Tree) Resolve(ctx context.Context, name string) (*Node, error) {
	for {
		n, err := l.find(ctx, name)
		if err != nil {
			return nil, err
		}
		part, isPart := n.Content.(leasedFile)
		if !isPart {
			return n, nil
		}
		// If vacuum takes the version in which a file was found before that is leased, a later one may have the file too.
		if err := part.FolderLeaser()(ctx); !errors.Is(err, lake.ErrNotFound) {
			return n, err
		}
	}
}

// find returns the node at a valid path such as "people/v3", or "." for the root.
func (l *Tree) find(ctx context.Context, name string) (*Node, error) {
	if name == "." {
		return l.root(), nil
	}
	db, err := l.Readable(ctx)
	if err != nil {
		return nil, err
	}
	revision, err := db.Revision(ctx)
	if err != nil {
		return nil, err
	}
	n, err := l.nodes.Get(revision, name, func() (n *Node, err error) {
		err = db.View(ctx, func(tx *meta.Tx) (err error) {
			n, err = l.walk(ctx, tx, strings.Split(name, "/"))
			return err
		})
		return n, err
	})
	if err != nil || n.attached == nil {
		return n, err
	}
	return l.Attachments.Resolve(ctx, n.attached, strings.Split(name, "/")[1:])
}

func (l *Tree) walk(ctx context.Context, tx *meta.Tx, parts []string) (*Node, error) {
	entry, err := l.FindTable(tx, parts[0])
	if err != nil {
		return nil, err
	}
	table := l.TableOf(entry)
	if entry.Attachment != nil {
		return &Node{attached: table}, nil
	}
	return table.Resolve(nativeState{ctx, table, tx, entry}, parts[1:])
}

func (l *Tree) root() *Node {
	n := &Node{List: func(ctx context.Context) (children []Child, err error) {
		err = l.View(ctx, func(tx *meta.Tx) error {
			tables, err := tx.Tables()
			for _, t := range tables {
				children = append(children, Child{Name: t.Name, isDir: true})
			}
			return err
		})
		return children, err
	}}
	if info, err := os.Stat(l.SettingsPath()); err == nil {
		n.ModTime = info.ModTime()
	}
	return n
}

// nativeState is a native table during one transaction.
type nativeState struct {
	ctx   context.Context
	table *Table
	tx    *meta.Tx
	entry meta.Table
}

// CommitOf implements TableState.
func (t nativeState) CommitOf(version int64) (lake.Commit, error) {
	c, err := lake.CommitNumbered(t.tx, t.entry, version)
	return lake.CommitOf(c), err
}

// Newest implements TableState.
func (t nativeState) Newest() (version int64, updated time.Time, err error) {
	head, err := t.tx.Commit(t.entry.ID, t.entry.Head)
	return t.entry.Head, lake.TimeOf(head.Time), err
}

// Describe implements TableState.
func (t nativeState) Describe() (lake.Info, error) { return lake.Describe(t.tx, t.entry) }
