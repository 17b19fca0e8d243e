package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/meta"
)

// Namespace is a branch's name in any letter case. It is listed as one level, but DuckDB and pyiceberg split a name at its dots.
type Namespace []string

func (n Namespace) String() string { return strings.Join(n, ".") }

// branch returns the lake on the namespace's branch, which need not exist.
func (c *Catalog) branch(n Namespace) (*read.Tree, error) {
	if n.String() == "" {
		return nil, lake.NotFound("the namespace is missing; it is a branch's name, such as %s", meta.Main)
	}
	return c.tree.On(n.String()), nil
}

// Namespaces lists the namespaces in a parent, which is empty for the top.
func (c *Catalog) Namespaces(ctx context.Context, parent Namespace) (names []string, err error) {
	if len(parent) > 0 {
		_, err := c.Namespace(ctx, parent)
		return nil, err
	}
	branches, err := meta.Query(ctx, c.tree, (*meta.Tx).Branches)
	for _, b := range branches {
		names = append(names, b.Name)
	}
	return names, err
}

// Namespace returns a namespace's properties.
func (c *Catalog) Namespace(ctx context.Context, n Namespace) (map[string]string, error) {
	tree, err := c.branch(n)
	if err == nil {
		_, err = meta.Query(ctx, tree, (*meta.Tx).Branch)
	}
	return c.namespaceProperties(), err
}

// namespaceProperties has a location since Trino creates no table without one, and nothing else since its SHOW CREATE SCHEMA would fail.
func (c *Catalog) namespaceProperties() map[string]string {
	return map[string]string{"location": mirror.URL(c.tree.Store, lake.LocationsFolder)}
}

// CreateNamespace makes a branch, from main or from what the property "from" names. It returns the properties.
func (c *Catalog) CreateNamespace(ctx context.Context, n Namespace, properties map[string]string) (map[string]string, error) {
	if len(n) != 1 {
		return nil, fmt.Errorf("%.140q cannot be a namespace, which is a branch and so has one level; choose another name", n)
	}
	op := branch.Create{Name: n[0]}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		switch value := properties[name]; {
		case name == "from":
			op.From = value
		case name == "owner": // which Spark always sends
			op.User = value
		case value != "":
			return nil, fmt.Errorf("a namespace is a branch, and cannot keep the property %.140q; give only from, or owner", name)
		}
	}
	_, err := op.Run(ctx, c.tree.Lake)
	if errors.Is(err, lake.ErrNotFound) { // it is "from" that is missing, not the namespace
		err = errors.New(err.Error())
	}
	return c.namespaceProperties(), err
}

// DropNamespace deletes a branch that has no tables. Until vacuum frees it, "branch --undelete" brings it back.
func (c *Catalog) DropNamespace(ctx context.Context, n Namespace) error {
	if _, err := c.branch(n); err != nil {
		return err
	}
	// The drops that have emptied a branch count as unmerged commits, so no branch could go without Force.
	_, err := branch.Delete{Name: n.String(), Force: true, Check: func(b branch.Info) error {
		if b.Tables == 0 {
			return nil
		}
		return lake.Errorf(ErrNotEmpty, "the branch %q has %s; drop them first, or run: lakefs-mount branch %s %s --delete",
			b.Name, english.Plural(b.Tables, "table", ""), shellescape.Quote(c.tree.Dir), shellescape.Quote(b.Name))
	}}.Run(ctx, c.tree.Lake)
	return err
}
