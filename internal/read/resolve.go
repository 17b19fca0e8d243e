package read

import (
	"context"
	"errors"
	"os"
	"path"
	"strings"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// Node is a file or folder of the tree. It never changes.
type Node struct {
	ModTime time.Time
	Content view.Content                           // of a file
	List    func(context.Context) ([]Child, error) // of a folder
	Rows    func(context.Context) (*Rows, error)   // of a row folder, and of each file in it
	Check   func(context.Context) error            // of a folder that may turn out to be gone when it is opened
	table   *Table                                 // of a node that has Rows
	// isRelative is set in and for a folder with a relative time. Its path may lead elsewhere at the same revision of the metadata.
	isRelative bool
	// later, if set, finds the real node. It is for work that must not be done in a transaction, or be cached by the metadata's revision.
	later func(context.Context) (*Node, error)
}

const nodeBytes, selectionBytes = 1 << 10, 512

// Bytes estimates the node's memory. A memo must hold ten thousand files, as DuckDB looks up every name of a folder twice for each query.
func (n *Node) Bytes() int {
	switch content := n.Content.(type) {
	case leasedFile:
		return servedBytes(content.ServedFile)
	case view.Document:
		return nodeBytes + len(content.Text)
	}
	return nodeBytes
}

func servedBytes(served *view.ServedFile) int {
	total := nodeBytes
	for _, rows := range served.Selections() {
		if total += selectionBytes; rows.Only != nil && rows.Only.Given != nil {
			total += int(rows.Only.Size)
		}
	}
	return total
}

// Child is an entry of a folder.
type Child struct {
	Name    string
	isDir   bool
	Content view.Content // set if the listing has it already
}

// Resolve returns the node at a path that is about to be read. For a served file, it leases the file's folder.
func (tr *Tree) Resolve(ctx context.Context, name string) (*Node, error) {
	for {
		n, err := tr.find(ctx, name)
		if err != nil {
			return nil, err
		}
		served, isServed := n.Content.(leasedFile)
		if !isServed {
			return n, nil
		}
		// Vacuum may remove the version in which the file was found before the lease is taken. A later version may have the file too.
		if err := served.table.Renew(ctx, served.folder); !errors.Is(err, lake.ErrNotFound) {
			return n, err
		}
		tr.listed.Forget(served.listing)
	}
}

// find returns the node at a valid path such as "people/v3", or "." for the root. It takes no lease, and reads one commit and no manifest,
// so ls of a table stays cheap. While the metadata's revision is unchanged, a known path needs no transaction.
func (tr *Tree) find(ctx context.Context, name string) (*Node, error) {
	tr, name = tr.Follow(name)
	if n, err := tr.findServed(ctx, name); n != nil || err != nil {
		return n, err
	}
	return tr.findCurrent(ctx, name)
}

// findCurrent is find, but always asks for the metadata's revision.
func (tr *Tree) findCurrent(ctx context.Context, name string) (*Node, error) {
	if name == "." {
		return tr.root(), nil
	}
	tr, name = tr.Follow(name)
	segments := strings.Split(name, "/")
	if segments[0] == BranchesFolder {
		return tr.branchFolder(ctx, name)
	} else if segments[len(segments)-1] == lake.Latest {
		tr.ExpectLease()
	}
	db, err := tr.Readable(ctx)
	if err != nil {
		return nil, err
	}
	revision, err := db.Revision(ctx)
	if err != nil {
		return nil, err
	}
	n, err := tr.nodes.Get(revision, nodeKey{tr.Branch, name}, func() (n *Node, err error) {
		err = db.View(ctx, func(tx *meta.Tx) (err error) {
			n, err = tr.walk(ctx, tx, revision, segments)
			return err
		})
		return n, err
	})
	if err == nil && n.isRelative {
		tr.nodes.Forget(nodeKey{tr.Branch, name})
	}
	if err != nil || n.later == nil {
		return n, err
	}
	return n.later(ctx)
}

// findServed returns the node of a served file that has been listed or found before, or nil. No commit takes
// such a name away, so a recent revision will do, and a reader of many files need not ask a server about each.
func (tr *Tree) findServed(ctx context.Context, name string) (*Node, error) {
	if path.Ext(name) != ".parquet" {
		return nil, nil
	}
	revision, err := tr.RecentRevision(ctx)
	if err != nil {
		return nil, err
	}
	if n, err := tr.findListed(ctx, strings.Split(name, "/"), revision); n != nil || err != nil {
		return n, err
	}
	if n, isKnown := tr.nodes.Find(revision, nodeKey{tr.Branch, name}); isKnown {
		if _, isServed := n.Content.(leasedFile); isServed {
			return n, nil
		}
	}
	return nil, nil
}

func (tr *Tree) walk(ctx context.Context, tx *meta.Tx, revision uint64, segments []string) (*Node, error) {
	entry, err := tr.FindTable(tx, segments[0])
	if err != nil {
		return nil, err
	}
	table := tr.TableOf(entry)
	if entry.Attachment != nil {
		return &Node{later: func(ctx context.Context) (*Node, error) { return tr.Attachments.Resolve(ctx, table, segments[1:]) }}, nil
	}
	return table.Resolve(nativeState{ctx, table, tx, revision, entry}, segments[1:])
}

func (tr *Tree) root() *Node {
	n := &Node{List: func(ctx context.Context) (children []Child, err error) {
		err = tr.View(ctx, func(tx *meta.Tx) error {
			tables, err := tx.Tables()
			for _, t := range tables {
				children = append(children, Child{Name: t.Name, isDir: true})
			}
			return err
		})
		return children, err
	}}
	if info, err := os.Stat(tr.SettingsPath()); err == nil {
		n.ModTime = info.ModTime()
	}
	return n
}

// nativeState is the TableState of a native table during one transaction.
type nativeState struct {
	ctx      context.Context
	table    *Table
	tx       *meta.Tx
	revision uint64 // of the metadata, from before the transaction
	entry    meta.Table
}

func (state nativeState) CommitOf(version int64) (lake.Commit, error) {
	c, err := lake.CommitNumbered(state.tx, state.entry, version)
	return lake.CommitOf(c), err
}

func (state nativeState) Newest() (version int64, updated time.Time, err error) {
	head, err := state.tx.Commit(state.entry, state.entry.Head)
	return state.entry.Head, lake.TimeOf(head.Time), err
}

func (state nativeState) Describe() (lake.Info, error) { return lake.Describe(state.tx, state.entry) }
