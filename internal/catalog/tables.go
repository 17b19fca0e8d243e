package catalog

import (
	"context"

	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Identifier names a table. Its name may be in any letter case, as Trino has only lower case.
type Identifier struct {
	Namespace Namespace `json:"namespace"`
	Name      string    `json:"name"`
}

func (id Identifier) String() string { return id.Namespace.String() + "." + id.Name }

// Tables lists a namespace's tables, but not the attached ones.
func (c *Catalog) Tables(ctx context.Context, n Namespace) (names []string, err error) {
	tree, err := c.branch(n)
	if err != nil {
		return nil, err
	}
	tables, err := meta.Query(ctx, tree, (*meta.Tx).Tables)
	for _, t := range tables {
		if t.Attachment == nil {
			names = append(names, t.Name)
		}
	}
	return names, err
}

// Find returns a table. For an attached table, the error wraps lake.ErrAttached.
func (c *Catalog) Find(ctx context.Context, id Identifier) (*read.Table, error) {
	tree, err := c.branch(id.Namespace)
	if err != nil {
		return nil, err
	}
	t, err := tree.Find(ctx, id.Name)
	if err == nil && t.Attachment != nil {
		return nil, lake.Errorf(lake.ErrAttached, "%s is attached, and so not in the catalog; read it at %s, or copy it into the lake with: lakefs-mount import", t.Name, t.Attachment.Path)
	}
	return t, err
}

// Load returns a table's Iceberg metadata, and leases its snapshots.
func (c *Catalog) Load(ctx context.Context, id Identifier) (*mirror.Table, error) {
	t, err := c.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	return c.mirror.Load(ctx, t.Table)
}

// Drop drops a table. It deletes no file, so undrop can bring the table back.
func (c *Catalog) Drop(ctx context.Context, id Identifier) error {
	t, err := c.Find(ctx, id)
	if err == nil {
		_, err = write.Drop{}.Run(ctx, t.Lake, t.Name, write.Options{})
	}
	return err
}

// Rename renames a table within its namespace.
func (c *Catalog) Rename(ctx context.Context, from, to Identifier) error {
	t, err := c.Find(ctx, from)
	if err != nil {
		return err
	}
	if schema.Fold(to.Namespace.String()) != schema.Fold(from.Namespace.String()) {
		return lake.Errorf(ErrUnsupported, "a table cannot move from %s to %.140q, as namespaces are branches; take it there with: lakefs-mount merge", from.Namespace, to.Namespace)
	}
	_, err = write.Rename{To: to.Name}.Run(ctx, t.Tree, t.Name, write.Options{})
	return err
}
