package lake

import (
	"context"
	"fmt"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/meta"
)

// OpenStore opens a local path or a URL outside the lake, with the lake's cache.
func (l *Lake) OpenStore(location string) (storage.Store, error) {
	return backends.Open(location, l.CacheFiles.Load)
}

// CheckDestination refuses an export or a backup to a place among the lake's remote objects, or inside an attached table.
func (l *Lake) CheckDestination(ctx context.Context, dest string) error {
	store, err := l.OpenStore(dest)
	if err != nil {
		return err
	} else if l.Settings.HasRemoteData() && backends.Contains(l.Store, store) {
		return fmt.Errorf("%s is where the lake keeps its files; choose a place outside %s", dest, l.Settings.Data)
	}
	return l.View(ctx, func(tx *meta.Tx) error {
		tables, err := tx.Tables()
		for _, t := range tables {
			if t.Attachment == nil {
				continue
			}
			if source, err := l.OpenStore(t.Attachment.Path); err == nil && backends.Contains(source, store) {
				return fmt.Errorf("%s is in the source of the attached table %s, which is never written to; choose another place", dest, t.Name)
			}
		}
		return err
	})
}
