package versions

import (
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// Tag is a name for a version. Vacuum keeps tagged versions.
type Tag struct {
	Name    string    `json:"name"`
	Version int64     `json:"version"`
	Time    Timestamp `json:"time"` // when the tag was set
	User    string    `json:"user,omitempty"`
	Message string    `json:"message,omitempty"`
}

// TagOptions are the options of Table.Tag.
type TagOptions struct {
	WriteOptions
	// Force moves a tag that names another version, which is otherwise ErrExists.
	Force bool
}

// Tags returns the table's tags, ordered by name.
func (t *Table) Tags(ctx context.Context) (tags []Tag, err error) {
	err = t.engine().View(ctx, func(tx *meta.Tx, entry meta.Table) error {
		stored, err := tx.Tags(entry.ID)
		for _, tag := range stored {
			tags = append(tags, Tag{tag.Name, tag.Version, Timestamp{Time: lake.TimeOf(tag.Time)}, tag.User, tag.Message})
		}
		return err
	})
	return tags, err
}

// Tag names a version, which is given as for Snapshot. It makes no new version: the result has the version that is named.
func (t *Table) Tag(ctx context.Context, name, version string, options TagOptions) (Result, error) {
	return write.Tag{Name: name, Version: version, Force: options.Force}.Run(ctx, t.engine(), options.engine())
}

// Untag removes a tag. The result has the version that it named.
func (t *Table) Untag(ctx context.Context, name string, options WriteOptions) (Result, error) {
	return write.Untag{Name: name}.Run(ctx, t.engine(), options.engine())
}
