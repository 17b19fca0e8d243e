package purge

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// EraseOldVersions deletes the old versions that a bucket with versioning keeps of deleted objects: the objects of some
// tables, and of creates that never committed. Other tables' old versions are the user's safety net, and stay. A read-only
// session only gives a notice.
func EraseOldVersions(ctx context.Context, s *inventory.Session, tables []string, notice base.Notifier) error {
	versioned, ok := storage.As[storage.Versioned](s.Lake.Store)
	if !ok {
		return nil
	}
	isUnneeded, err := unneededObjects(ctx, s, tables)
	if err != nil {
		return err
	}
	count, err := versioned.EraseOldVersions(ctx, isUnneeded, s.ReadOnly)
	if count > 0 && s.ReadOnly {
		notice.Printf("%s keeps %s of the table's files, which a purge deletes", s.Lake.Store.Locate(""), english.Plural(count, "old version", ""))
	}
	return err
}

// unneededObjects returns a test for the objects whose old versions may go. It spares any object that a table version
// needs, since an old version may be the only copy of an object that was deleted by mistake.
func unneededObjects(ctx context.Context, s *inventory.Session, tables []string) (func(name string) bool, error) {
	isOther, needed := map[string]bool{}, map[string]bool{}
	err := s.DB.View(ctx, func(tx *meta.Tx) error {
		named, err := tx.Tables()
		dropped, droppedErr := tx.DroppedTables()
		for _, d := range dropped {
			named = append(named, d.Table)
		}
		for _, entry := range named {
			isOther[entry.ID] = !slices.Contains(tables, entry.ID)
		}
		return errors.Join(err, droppedErr)
	})
	if err != nil {
		return nil, err
	}
	for _, id := range tables {
		objects, err := inventory.NeededObjects(ctx, s.DB, meta.Table{ID: id})
		if err != nil {
			return nil, err
		}
		maps.Copy(needed, objects)
	}
	return func(name string) bool {
		return inventory.IsTableFolder(path.Dir(name)) && !isOther[path.Dir(name)] && !needed[name]
	}, nil
}
