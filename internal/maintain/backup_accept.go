package maintain

import (
	"context"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// checkUntouched fails unless the destination's metadata is empty, or as the last backup left it.
func (b *backup) checkUntouched(old *meta.Tx) error {
	isUntouched, err := old.IsUntouchedBackup()
	if err == nil && !isUntouched {
		return lake.Errorf(lake.ErrExists, "%s is not a backup, or has been changed since, and a backup overwrites no tag or drop; move it aside, or choose another folder", b.to.Lake.Dir)
	}
	return err
}

// checkDescends fails unless the copy has every link and every commit of the destination's metadata, apart from the commits
// of tables that vacuum has freed.
func (b *backup) checkDescends(ctx context.Context, old *meta.Tx) error {
	tables, err := old.AllTables()
	if err != nil {
		return err
	}
	return b.copied.View(ctx, func(tx *meta.Tx) error {
		if err := b.checkLinks(old, tx); err != nil {
			return err
		}
		for _, entry := range tables {
			theirs, err := old.Commit(entry, entry.Head)
			if ours, _ := tx.Commit(entry, entry.Head); err == nil && ours.ID == theirs.ID { // the copy may lack it
				continue
			}
			if isFreed, freedErr := hasFreed(tx, entry, theirs); freedErr != nil {
				return freedErr
			} else if err != nil || !isFreed {
				return lake.Errorf(lake.ErrExists, "%s has v%d of a table %q, which the lake %s does not, and a backup overwrites no commit; choose another folder",
					b.to.Lake.Dir, entry.Head, entry.Name, b.from.Lake.Dir)
			}
		}
		return nil
	})
}

// checkLinks fails unless the copy has the destination's newest link, and so has had all its branches and merges.
func (b *backup) checkLinks(old, copied *meta.Tx) error {
	theirs, err := old.NewestLink()
	if err != nil || theirs.Number == 0 {
		return err
	}
	ours, err := copied.Links(theirs.Number - 1)
	if err == nil && !slices.Contains(ours, theirs) {
		return lake.Errorf(lake.ErrExists, "%s has a branch or a merge that the lake %s does not, and a backup overwrites none; choose another folder",
			b.to.Lake.Dir, b.from.Lake.Dir)
	}
	return err
}

// hasFreed reports whether a lake has had a table with a newest commit, and has freed it.
func hasFreed(tx *meta.Tx, entry meta.Table, newest meta.Commit) (bool, error) {
	d, found, err := tx.DroppedTable(entry.ID)
	if err == nil && !found { // a freed branch leaves no entry for its forks
		return tx.IsBranchFreed(entry.Branch)
	}
	mayFollowDrop := newest.Operation == lake.OpPurge || newest.Operation == lake.OpRepair
	return d.Freed && entry.Head <= d.Head && (newest.Time <= d.Dropped || mayFollowDrop), err
}
