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

// Backup copies all branches of a lake as of one moment into the folder dest. versions.Lake.Backup has the contract. progress may be nil.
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
	l, to = l.On(meta.Main), to.On(meta.Main)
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
	families := inventory.ByFamily(tables)
	for i := 0; i < len(families) && err == nil; i++ {
		err = b.copyFamily(ctx, families[i][0].StorageID)
	}
	if err != nil {
		return err
	}
	var purged, earlier []string
	err = b.to.DB.View(ctx, func(old *meta.Tx) (err error) {
		if earlier, err = storageIDs(old); err == nil {
			purged, err = newlyPurged(old, families)
		}
		return err
	})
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
	} else {
		purged = nil
	}
	if err = cmp.Or(b.removeUnneeded(ctx, earlier), err); err != nil || len(purged) == 0 {
		return err
	}
	if err := purge.EraseOldVersions(ctx, b.to, purged, nil); err != nil {
		return lake.Errorf(lake.ErrOutcomeUnknown, "the backup is made, but purged rows may still be in %v; then run the purge on %s", err, b.to.Lake.Dir)
	}
	return nil
}

// newlyPurged returns the storage ids of the families that have had a purge since the last backup. A purge counts in every
// table of a family. If the last backup has none of those that are left, it may have been any purge.
func newlyPurged(old *meta.Tx, families [][]meta.Table) (ids []string, _ error) {
	tables, err := old.AllTables()
	purges, hadFamily := map[string]int64{}, map[string]bool{}
	for _, t := range tables {
		purges[t.ID], hadFamily[t.StorageID] = t.Purges, true
	}
	for _, family := range families {
		isAsBefore := func(t meta.Table) bool {
			before, had := purges[t.ID]
			return had && before == t.Purges
		}
		if id := family[0].StorageID; hadFamily[id] && !slices.ContainsFunc(family, isAsBefore) {
			ids = append(ids, id)
		}
	}
	return ids, err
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

// storageIDs returns the ids of the families that some metadata has, or has had.
func storageIDs(tx *meta.Tx) (ids []string, _ error) {
	tables, err := tx.AllTablesEver()
	for _, family := range inventory.ByFamily(tables) {
		ids = append(ids, family[0].StorageID)
	}
	return ids, err
}

// removeUnneeded deletes what the lake no longer has, which passes the lake's vacuums and purges on to the backup. earlier
// has the families of the last backup, of which a freed branch may have left no entry.
func (b *backup) removeUnneeded(ctx context.Context, earlier []string) error {
	ids, err := meta.Query(ctx, b.to.DB, storageIDs)
	for _, id := range slices.Compact(slices.Sorted(slices.Values(append(ids, earlier...)))) {
		var freed inventory.Freed
		if err == nil {
			freed, err = b.to.FreeUnneeded(ctx, id, nil, inventory.NoGrace)
		}
		b.Removed += freed.Files
	}
	return err
}
