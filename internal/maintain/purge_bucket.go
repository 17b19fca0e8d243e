package maintain

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/s3"
	"lakefs-mount/meta"
)

// eraseOldVersions deletes what a bucket with versioning keeps of some tables' deleted objects, and of those
// of creates that crashed. The old versions of other tables are the user's safety net, and stay.
func (j *janitor) eraseOldVersions(ctx context.Context, tables []string) error {
	if !j.Settings.HasRemoteData() {
		return nil
	}
	root, err := s3.Parse(j.Settings.Data)
	if err != nil {
		return err
	}
	isUnneeded, err := j.unneededObjects(ctx, tables)
	if err != nil {
		return err
	}
	old, err := root.OldVersions(ctx, isUnneeded)
	if errors.Is(err, s3.ErrVersionsHidden) && !j.dryRun {
		if keeps, err := root.KeepsVersions(ctx); !keeps {
			return err
		}
	}
	switch {
	case err == nil && len(old) > 0 && j.dryRun:
		j.notice("%s keeps %s of the table's files, which a purge deletes", root, english.Plural(countWithBytes(old), "old version", ""))
		return nil
	case err == nil && len(old) > 0:
		refusal := root.DeleteVersions(ctx, old)
		if old, err = root.OldVersions(ctx, isUnneeded); err == nil && countWithBytes(old) > 0 {
			err = errors.Join(fmt.Errorf("it still has %d, such as of %s", countWithBytes(old), old[0].Name), refusal)
		}
	}
	if err != nil {
		return fmt.Errorf("%s, whose bucket may keep old versions of the table's files (%w); "+
			"allow s3:ListBucketVersions and s3:DeleteObjectVersion there, and lift any object lock", root, err)
	}
	return nil
}

func countWithBytes(old []s3.OldVersion) (count int) {
	for _, version := range old {
		if !version.IsMarker {
			count++
		}
	}
	return count
}

// unneededObjects spares what a version needs, since an old version may be the only copy of an object that was deleted by mistake.
func (j *janitor) unneededObjects(ctx context.Context, tables []string) (func(name string) bool, error) {
	isOther, needed := map[string]bool{}, map[string]bool{}
	err := j.db.View(ctx, func(tx *meta.Tx) error {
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
		table, err := inventoryOf(ctx, j.db, meta.Table{ID: id})
		if errors.Is(err, lake.ErrNotFound) { // it has been freed
			continue
		} else if err != nil {
			return nil, err
		}
		needs, err := table.Needs(ctx)
		if err != nil {
			return nil, err
		}
		for name := range needs.Objects {
			needed[name] = true
		}
	}
	return func(name string) bool {
		return tableID().MatchString(path.Dir(name)) && !isOther[path.Dir(name)] && !needed[name]
	}, nil
}
