package catalog

import (
	"context"
	"errors"

	"lakefs-mount/internal/catalog/commit"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/write"
)

// Create creates a table, or for a staged create only returns the metadata that it would have.
func (c *Catalog) Create(ctx context.Context, n Namespace, request commit.CreateRequest, options write.Options) (*mirror.Table, error) {
	tree, err := c.branch(n)
	if err != nil {
		return nil, err
	}
	return commit.Create(ctx, c.mirror, tree.Lake, request, options)
}

// Update commits an engine's changes to a table, which need not exist if the request ends a staged create.
func (c *Catalog) Update(ctx context.Context, id Identifier, request commit.UpdateRequest, options write.Options) (*mirror.Table, error) {
	tree, err := c.branch(id.Namespace)
	if err != nil {
		return nil, err
	}
	return commit.Update(ctx, c.mirror, tree.Lake, id.Name, request, options)
}

// Transaction commits changes to several tables of one namespace, or to none.
func (c *Catalog) Transaction(ctx context.Context, request commit.TransactionRequest, options write.Options) error {
	if len(request.TableChanges) == 0 || request.TableChanges[0].Identifier.Name == "" {
		return errors.New("a transaction needs table-changes, each with the identifier of its table")
	}
	tree, err := c.branch(request.TableChanges[0].Identifier.Namespace)
	if err != nil {
		return err
	}
	return commit.Transaction(ctx, c.mirror, tree.Lake, request, options)
}
