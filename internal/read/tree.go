package read

import (
	"context"

	"golang.org/x/sync/singleflight"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// Tree reads a lake as a tree of paths. It is safe for concurrent use.
type Tree struct {
	*lake.Lake
	*caches
}

// caches is what the trees of all branches share.
type caches struct {
	Attachments Attachments

	cache       view.Cache
	projections base.Memo[projectionKey, *view.Projection]
	blocks      base.Memo[blockKey, blockFiles]
	diffs       base.Memo[diffKey, diffFiles]
	comparing   singleflight.Group        // of the diffs that are being found
	nodes       base.Memo[nodeKey, *Node] // at one revision of the metadata
	listed      base.Memo[listedKey, *listedFolder]

	// background is the context of the prefetching for files of FS, whose readers never say when they have finished.
	background    context.Context
	endBackground context.CancelFunc
}

// NewTree returns the tree of a lake, whose attached tables are read through attachments.
func NewTree(l *lake.Lake, attachments Attachments) *Tree {
	tr := &Tree{l, &caches{Attachments: attachments, cache: view.Cache{Files: &l.CacheFiles}}}
	tr.background, tr.endBackground = context.WithCancel(context.Background())
	return tr
}

type nodeKey struct{ branch, path string }

// On returns the tree of a branch of the same lake.
func (tr *Tree) On(branch string) *Tree { return &Tree{tr.Lake.On(branch), tr.caches} }

// Close stops the prefetching, and closes the lake.
func (tr *Tree) Close() {
	tr.endBackground()
	tr.Lake.Close()
}

// Cache returns what is known of the served files.
func (tr *Tree) Cache() *view.Cache { return &tr.cache }

// Table reads one table. It follows the table's commits, also through a rename.
type Table struct {
	*lake.Table
	Tree *Tree
}

// Reader returns the reader of one of the lake's tables.
func (tr *Tree) Reader(t *lake.Table) *Table { return &Table{t, tr} }

// TableOf returns the reader of the table that a metadata entry describes.
func (tr *Tree) TableOf(entry meta.Table) *Table { return tr.Reader(tr.Lake.TableOf(entry)) }

// Table opens a table. If there is none, the error wraps lake.ErrNotFound.
func (tr *Tree) Table(ctx context.Context, name string) (*Table, error) {
	t, err := tr.Lake.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	return tr.Reader(t), nil
}

// Find opens a table whose name may be in any letter case.
func (tr *Tree) Find(ctx context.Context, name string) (*Table, error) {
	t, err := tr.Lake.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	return tr.Reader(t), nil
}

// TreeHandle is the underlying type of versions.Lake. It keeps the engine out of the public API, while the mount and SQL reach it with TreeOf.
type TreeHandle struct{ tree *Tree }

// TableHandle is the same for versions.Table.
type TableHandle struct{ table *Table }

// Handle returns the tree as the public API holds it.
func (tr *Tree) Handle() *TreeHandle { return &TreeHandle{tr} }

// Handle returns the table as the public API holds it.
func (t *Table) Handle() *TableHandle { return &TableHandle{t} }

// TreeOf returns the tree behind a *versions.Lake.
func TreeOf[H ~struct{ tree *Tree }](lake *H) *Tree { return TreeHandle(*lake).tree }

// TableOf returns the table behind a *versions.Table.
func TableOf[H ~struct{ table *Table }](table *H) *Table { return TableHandle(*table).table }

// Attachments reads the tables of other formats that are attached to a lake. Package external implements it.
type Attachments interface {
	// Open returns a table with every commit that its source has finished.
	Open(ctx context.Context, t *Table) (Attached, error)
	// Resolve returns the node at a path in a table.
	Resolve(ctx context.Context, t *Table, segments []string) (*Node, error)
}

// Attached is an attached table at one moment.
type Attached interface {
	TableState
	// Versions returns the versions that the source still has.
	Versions() manifest.SpanSet
	// Snapshot returns a version, without counting its changes.
	Snapshot(version string) (*Snapshot, error)
	// Commits yields the commits, newest first.
	Commits(yield func(lake.Commit, error) bool)
}
