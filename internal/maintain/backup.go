package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// BackupResult is documented as versions.BackupResult.
type BackupResult struct {
	Tables  int   `json:"tables"`
	Files   int   `json:"files"`
	Copied  int   `json:"copied"`
	Bytes   int64 `json:"bytes"`
	Removed int   `json:"removed"`
}

// Backup copies a lake as of one moment into the folder dest. versions.Lake.Backup has the contract. progress may be nil.
func Backup(ctx context.Context, l *lake.Lake, dest string, progress func(done, total int64)) (BackupResult, error) {
	to, err := lake.OpenOrNew(dest)
	if err != nil {
		return BackupResult{}, err
	}
	defer to.Close()
	return BackUpTo(ctx, l, to, progress)
}

// BackUpTo is Backup to a destination that is already open.
func BackUpTo(ctx context.Context, l *lake.Lake, to *lake.Lake, progress func(done, total int64)) (result BackupResult, err error) {
	if err := prepareBackup(ctx, l, to); err != nil {
		return result, err
	}
	db, err := to.Metadata()
	if db == nil && err == nil {
		db, err = to.OpenLocalMetadata(to.Settings)
	}
	if err != nil {
		return result, err
	}
	return inventory.Hold(ctx, l, true, func(ctx context.Context, from *inventory.Session) (BackupResult, error) {
		unlock, err := db.Lock(ctx, lake.MaintenanceLock)
		if err != nil {
			return result, err
		}
		defer unlock()
		defer to.AwaitLookups()
		b := backup{from: from, to: &inventory.Session{Lake: to, DB: db}, progress: progress}
		err = b.run(ctx)
		return b.BackupResult, err
	})
}

// prepareBackup checks the destination, and gives it empty metadata if it has none.
func prepareBackup(ctx context.Context, l *lake.Lake, to *lake.Lake) error {
	if !lake.IsLake(l.Dir) {
		return lake.NoLake(l.Dir)
	}
	if localfs.IsWithin(to.Dir, l.Dir) {
		return fmt.Errorf("%s is in the lake itself; choose a folder outside it", to.Dir)
	}
	if to.Settings.HasServers() && to.Settings.ID == l.Settings.ID {
		return fmt.Errorf("%s is the same lake as %s; choose another folder", to.Dir, l.Dir)
	}
	if err := l.CheckDestination(ctx, to.Dir); err != nil {
		return err
	}
	if to.Settings.HasServers() {
		return to.CheckOwner(ctx)
	}
	entries, err := os.ReadDir(to.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	isOther := func(e fs.DirEntry) bool {
		return !slices.Contains([]string{lake.MetaFolder, lake.DataFolder, "lost+found"}, e.Name()) && e.Name()[0] != '.'
	}
	if i := slices.IndexFunc(entries, isOther); i >= 0 && !lake.IsLake(to.Dir) {
		return lake.Errorf(lake.ErrExists, "%s holds %q and is not a backup; choose an empty folder", to.Dir, entries[i].Name())
	}
	if !lake.IsLake(to.Dir) {
		if err := confineBackup(l, to.Dir); err != nil {
			return err
		}
	}
	return meta.Create(ctx, filepath.Join(to.Dir, lake.MetaFolder))
}

// confineBackup makes dest no more accessible than the lake. Files that are then made in dest inherit its permissions.
func confineBackup(l *lake.Lake, dest string) error {
	err := localfs.Lake(l.Dir).Confine(dest, lake.MetaFolder, lake.MetaFile, lake.DataFolder)
	if failed, is := errors.AsType[*fs.PathError](err); is && failed.Op == "chmod" {
		return fmt.Errorf("%s is open to users who may not use the lake (%w); take their permissions away, or choose a new folder", dest, err)
	}
	return err
}

// backup is one run of Backup. It copies the metadata privately, then the objects that this copy needs, and installs the copy last.
type backup struct {
	BackupResult
	from, to *inventory.Session
	progress func(done, total int64)
	copied   *meta.DB
	mutex    sync.Mutex
}

func (b *backup) run(ctx context.Context) error {
	copied, install, discard, err := b.copyMetadata(ctx)
	if err != nil {
		return err
	}
	defer discard()
	b.copied = copied
	accept := func(old *meta.Tx) error { return cmp.Or(b.checkDescends(ctx, old), b.checkUntouched(old)) }
	var bad error
	err = b.copied.BadEntries(ctx, func(entry meta.BadEntry) { bad = entry.Err })
	if err = cmp.Or(err, bad); err != nil {
		return err
	}
	if err := b.to.DB.View(ctx, accept); errors.Is(err, lake.ErrDamaged) {
		return fmt.Errorf("%s cannot be backed up to (%s); move it aside, or choose another folder", b.to.Lake.Dir, meta.Problem(err))
	} else if err != nil {
		return err
	}
	if err := confineBackup(b.from.Lake, b.to.Lake.Dir); err != nil { // until now, only the private copy of the metadata is new there
		return err
	}
	if err := b.copied.Update(ctx, (*meta.Tx).MarkAsBackup); err != nil {
		return err
	}
	tables, err := meta.Walk{DB: b.copied}.Tables(ctx)
	for i := 0; i < len(tables) && err == nil; i++ {
		err = b.copyTable(ctx, tables[i])
	}
	if err != nil {
		return err
	}
	purged, err := b.newlyPurged(ctx, tables)
	if err != nil {
		return err
	}
	before, _ := b.to.DB.Purges(ctx) // at worst, a cache is emptied
	if err := install(accept); err != nil {
		return lake.UnknownIfInDoubt(err, "back up again")
	}
	if !b.to.Lake.Settings.HasServers() {
		if err := b.to.Lake.CreateOnDisk(ctx, lake.LocalSettings()); err != nil {
			return err
		}
	}
	b.to.DB.SetReserve(true)
	if after, _ := b.to.DB.Purges(ctx); after.Time != before.Time {
		b.to.Lake.ClearCaches(func(error) {})
		if b.to.Lake.Settings.IsShared() { // a new file has no trace of the old entries, but a database does
			err = b.to.DB.Scrub(ctx)
		}
	}
	if err = cmp.Or(b.removeUnneeded(ctx, tables), err); err != nil || len(purged) == 0 {
		return err
	}
	if err := purge.EraseOldVersions(ctx, b.to, purged, nil); err != nil {
		return lake.Errorf(lake.ErrOutcomeUnknown, "the backup is made, but purged rows may still be in %v; then run the purge on %s", err, b.to.Lake.Dir)
	}
	return nil
}

// newlyPurged returns the ids of the tables that have had a purge since the last backup.
func (b *backup) newlyPurged(ctx context.Context, tables []meta.Table) (ids []string, err error) {
	for _, entry := range tables {
		if entry.Purges == 0 {
			continue
		}
		old, err := inventory.Load(ctx, b.to.DB, entry)
		if err == nil && old.Entry.Purges != entry.Purges {
			ids = append(ids, entry.ID)
		} else if err != nil && !errors.Is(err, lake.ErrNotFound) {
			return nil, err
		}
	}
	return ids, nil
}

// copyMetadata makes a private copy of the lake's metadata on this machine. install replaces the destination's metadata
// with the copy.
func (b *backup) copyMetadata(ctx context.Context) (_ *meta.DB, install func(accept func(*meta.Tx) error) error, discard func(), err error) {
	if !b.to.Lake.Settings.IsShared() {
		c, err := b.from.DB.CopyTo(ctx, filepath.Join(b.to.Lake.Dir, lake.MetaFolder))
		if err != nil {
			return nil, nil, nil, err
		}
		return c.DB, func(accept func(*meta.Tx) error) error { return c.Install(ctx, accept) }, c.Discard, nil
	}
	folder, err := localfs.NewSpillFolder(os.TempDir())
	if err != nil {
		return nil, nil, nil, err
	}
	c, err := b.from.DB.CopyTo(ctx, folder.Name())
	if err != nil {
		folder.Remove()
		return nil, nil, nil, err
	}
	return c.DB, func(accept func(*meta.Tx) error) error { return c.Load(ctx, b.to.DB, accept) }, folder.Remove, nil
}

// checkUntouched fails unless the destination's metadata is empty, or as the last backup left it.
func (b *backup) checkUntouched(old *meta.Tx) error {
	isUntouched, err := old.IsUntouchedBackup()
	if err == nil && !isUntouched {
		return lake.Errorf(lake.ErrExists, "%s is not a backup, or has been changed since, and a backup overwrites no tag or drop; move it aside, or choose another folder", b.to.Lake.Dir)
	}
	return err
}

// checkDescends fails unless the copy has every commit of the destination's metadata, apart from the commits of tables that
// vacuum has freed.
func (b *backup) checkDescends(ctx context.Context, old *meta.Tx) error {
	tables, err := old.Tables()
	dropped, droppedErr := lake.DroppedTables(old)
	if err = cmp.Or(err, droppedErr); err != nil {
		return err
	}
	for _, d := range dropped {
		tables = append(tables, d.Table)
	}
	return b.copied.View(ctx, func(tx *meta.Tx) error {
		for _, entry := range tables {
			d, _, err := tx.DroppedTable(entry.ID)
			if err != nil {
				return err
			}
			theirs, err := old.Commit(entry, entry.Head)
			ours, _ := tx.Commit(entry, entry.Head) // the copy may lack it
			// A purge is the only commit that can follow a drop.
			wasFreed := d.Freed && entry.Head <= d.Head && (theirs.Time <= d.Dropped || theirs.Operation == lake.OpPurge)
			if err != nil || ours.ID != theirs.ID && !wasFreed {
				return lake.Errorf(lake.ErrExists, "%s has v%d of a table %q, which the lake %s does not, and a backup overwrites no commit; choose another folder",
					b.to.Lake.Dir, entry.Head, entry.Name, b.from.Lake.Dir)
			}
		}
		return nil
	})
}

// removeUnneeded deletes what the lake no longer has, which passes the lake's vacuums and purges on to the backup.
func (b *backup) removeUnneeded(ctx context.Context, tables []meta.Table) error {
	dropped, err := meta.Query(ctx, b.to.DB, (*meta.Tx).DroppedTables)
	for _, entry := range tables {
		var freed inventory.Freed
		if err == nil {
			freed, err = b.to.FreeUnneeded(ctx, entry.StorageID, nil, inventory.NoGrace)
		}
		b.Removed += freed.Files
	}
	for i := 0; i < len(dropped) && err == nil; i++ {
		var freed inventory.Freed
		if dropped[i].Freed {
			freed, err = b.to.FreeUnneeded(ctx, dropped[i].StorageID, nil, inventory.NoGrace)
		}
		b.Removed += freed.Files
	}
	return err
}
