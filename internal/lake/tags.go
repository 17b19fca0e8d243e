package lake

import (
	"context"

	"lakefs-mount/meta"
)

// Tag is documented as versions.Tag.
type Tag struct {
	Name    string    `json:"name"`
	Version int64     `json:"version"`
	Time    Timestamp `json:"time"`
	User    string    `json:"user,omitempty"`
	Message string    `json:"message,omitempty"`
}

// Tags returns the table's tags, ordered by name.
func (t *Table) Tags(ctx context.Context) (tags []Tag, err error) {
	err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) error {
		stored, err := tx.Tags(entry.ID)
		for _, tag := range stored {
			tags = append(tags, Tag{tag.Name, tag.Version, Timestamp{TimeOf(tag.Time)}, tag.User, tag.Message})
		}
		return err
	})
	return tags, err
}
