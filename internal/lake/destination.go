package lake

import (
	"context"
	"fmt"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/meta"
)

// FolderAt takes a source or a destination: a local path, or an s3:// URL.
func (l *Lake) FolderAt(place string) (foreign.Folder, error) {
	return foreign.At(place, l.CacheFiles.Load)
}

// CheckDestination refuses one among the lake's objects on S3, or in the source of an attached table. Every export passes through it.
func (l *Lake) CheckDestination(ctx context.Context, dest string) error {
	folder, err := l.FolderAt(dest)
	if err != nil {
		return err
	} else if own, _ := l.FolderAt(l.Settings.Data); l.Settings.HasRemoteData() && own.Contains(folder) {
		return fmt.Errorf("%s is where the lake keeps its files; choose a place outside %s", dest, l.Settings.Data)
	}
	return l.View(ctx, func(tx *meta.Tx) error {
		tables, err := tx.Tables()
		for _, t := range tables {
			if t.Attachment == nil {
				continue
			}
			if source, err := l.FolderAt(t.Attachment.Path); err == nil && source.Contains(folder) {
				return fmt.Errorf("%s is in the source of the attached table %s, which is never written to; choose another place", dest, t.Name)
			}
		}
		return err
	})
}
