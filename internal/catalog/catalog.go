// Package catalog shows a lake as an Iceberg catalog, in which a namespace is a branch. It has the catalog's operations, and knows no HTTP.
//
// Package rest, below this one, serves them, and package commit turns an engine's requests into writes.
// A Catalog keeps nothing that the lake lacks, so any number of processes may serve one lake. It is safe for concurrent use.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage"
)

// The errors that the REST spec tells apart, besides those of package lake.
var (
	ErrNotEmpty    = errors.New("not empty")
	ErrUnsupported = errors.New("unsupported")
)

// Catalog is the catalog of all branches of a lake.
type Catalog struct {
	tree    *read.Tree
	mirror  *mirror.Mirror
	storage storage.Endpoint // zero unless the files are on S3
}

// Open returns a lake's catalog. It fails if this process may not write to the lake, since even a read generates files there.
func Open(ctx context.Context, tree *read.Tree) (_ *Catalog, err error) {
	if tree.Branch != "" {
		return nil, fmt.Errorf("a catalog has every branch as a namespace, so serve the whole lake %s, and name a table as %s.TABLE", tree.Dir, tree.Branch)
	}
	if root := tree.Store.Locate(""); strings.ContainsAny(root, "#?") { // pyiceberg would overwrite the file that the path's start names
		return nil, fmt.Errorf("the lake's files are in %s, and engines take a # or ? for the end of a path; serve a link to the lake that has neither, or move the files", root)
	}
	c := &Catalog{tree: tree, mirror: mirror.New(tree)}
	if err := checkWritable(ctx, tree.Lake); err != nil {
		return nil, err
	}
	if server, ok := storage.As[storage.Addressed](tree.Store); ok {
		c.storage, err = server.Endpoint()
	}
	return c, err
}

func checkWritable(ctx context.Context, l *lake.Lake) error {
	if !lake.IsLake(l.Dir) {
		return lake.NoLake(l.Dir)
	}
	err := l.CheckOwner(ctx)
	if err == nil {
		err = l.EnsureMigrated(ctx) // the vacuum and purge of an older release would not know the generated files
	}
	if err == nil {
		probe := path.Join(lake.SnapshotsFolder, lake.RandomID())
		err = storage.Put(ctx, l.Store, probe, storage.Unique, func(io.Writer) error { return nil })
		err = cmp.Or(err, l.Store.Delete(storage.CleanupContext(ctx), probe))
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) && !errors.Is(err, lake.ErrCopy) {
		return fmt.Errorf("%w; the catalog keeps Iceberg's metadata in the lake, so run it as a user who may write there, and give readers the read-only token", err)
	}
	return err
}

// WatchPurges keeps this process's cache free of purged rows, until ctx ends.
func (c *Catalog) WatchPurges(ctx context.Context, failed func(error)) {
	c.tree.WatchPurges(ctx, failed)
}

// Defaults returns the properties that a client needs to reach the lake's files. Its own settings override them. They hold no secret.
func (c *Catalog) Defaults() map[string]string {
	defaults := map[string]string{}
	if c.storage.Region != "" {
		defaults["client.region"], defaults["s3.region"] = c.storage.Region, c.storage.Region // for Java and for pyiceberg
	}
	if c.storage.URL != "" {
		defaults["s3.endpoint"], defaults["s3.path-style-access"] = c.storage.URL, "true"
	}
	return defaults
}
