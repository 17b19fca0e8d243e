package versions

import (
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
)

// Tag is a name for a version, which vacuum spares.
type Tag = lake.Tag

// TagOptions are the options of Table.Tag.
type TagOptions struct {
	WriteOptions
	// Force moves a tag that names another version, which is otherwise ErrExists.
	Force bool
}

// Tags returns the table's tags, ordered by name.
func (t *Table) Tags(ctx context.Context) ([]Tag, error) { return t.engine().Tags(ctx) }

// Tag names a version, which is given as for Snapshot. It makes no new version: the result has the version that is named.
func (t *Table) Tag(ctx context.Context, name, version string, options TagOptions) (Result, error) {
	return write.Tag{Name: name, Version: version, Force: options.Force}.Run(ctx, t.engine(), options.engine())
}

// Untag removes a tag. The result has the version that it named.
func (t *Table) Untag(ctx context.Context, name string, options WriteOptions) (Result, error) {
	return write.Untag{Name: name}.Run(ctx, t.engine(), options.engine())
}
