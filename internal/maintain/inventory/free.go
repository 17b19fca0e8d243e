package inventory

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Session is a job's hold on the lake's maintenance lock.
type Session struct {
	Lake *lake.Lake
	DB   *meta.DB
	// ReadOnly means that the lock is shared, and that the session only counts what it would delete.
	ReadOnly bool

	hasUsedReserve bool
}

// Hold calls work under the maintenance lock. work's context reads the stored objects themselves, not their copies in the cache.
func Hold[T any](ctx context.Context, l *lake.Lake, readOnly bool, work func(context.Context, *Session) (T, error)) (result T, err error) {
	db, err := l.Metadata()
	if err != nil {
		return result, err
	} else if db == nil { // any files in the folder would pass for orphans
		return result, lake.NoLake(l.Dir)
	}
	ctx = kv.Fenced(cache.Bypass(ctx))
	check, lock := l.CheckOwner, l.Lock
	if readOnly {
		ctx, check, lock = l.WithoutMigration(ctx), l.CheckServers, db.SharedLock
	}
	if err := check(ctx); err != nil {
		return result, err
	}
	unlock, err := lock(ctx, lake.MaintenanceLock)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) { // an old lake migrates first, which needs room
		l.ClearCaches(func(error) {})
		unlock, err = lock(ctx, lake.MaintenanceLock)
	}
	if err != nil {
		return result, err
	}
	if !readOnly {
		defer l.AwaitLookups()
	}
	defer unlock()
	s := &Session{Lake: l, DB: db, ReadOnly: readOnly}
	defer func() {
		if s.hasUsedReserve {
			db.SetReserve(true)
		}
	}()
	return work(ctx, s)
}

// WithRoom calls change, which writes to the metadata. If the disk is full, it makes room and calls change again.
func (s *Session) WithRoom(change func() error) error {
	err := change()
	if localfs.IsFull(err) {
		s.hasUsedReserve = true
		s.DB.SetReserve(false)
		s.Lake.ClearCaches(func(error) {})
		err = change()
	}
	return err
}

// Freed counts the objects that were deleted.
type Freed struct {
	Files int
	Bytes int64
	// Spared is how many orphans stay because they are recent.
	Spared int
}

// NoGrace is the cutoff that spares no orphan.
var NoGrace = lake.TimeOf(manifest.Forever)

// FreeUnneeded deletes the objects and metadata entries that no kept version of a family needs, and all that is left of its freed
// tables. It spares the orphans that were written after a cutoff. A dry run gives in removed, by table id, the versions that
// count as not kept. They include the newest if the table counts as freed.
func (s *Session) FreeUnneeded(ctx context.Context, storageID string, removed map[string]manifest.SpanSet, cutoff time.Time) (freed Freed, err error) {
	finished, err := s.finishedObjects(ctx, storageID)
	if err != nil {
		return freed, err
	}
	family, err := LoadFamily(ctx, s.DB, storageID)
	if err != nil {
		return freed, err
	}
	var keeping Family
	for _, t := range family.Tables {
		if t.Gaps = slices.Clone(t.Gaps); !removed[t.Entry.ID].Overlaps(manifest.SpanOf(t.Entry.Head)) {
			t.Gaps.Add(removed[t.Entry.ID]...)
			keeping.Tables = append(keeping.Tables, t)
		}
	}
	if len(keeping.Tables) == 0 {
		cutoff = NoGrace
	}
	needs, err := keeping.Needs(ctx)
	if err == nil {
		err = s.delete(ctx, family, slices.DeleteFunc(finished, func(name string) bool { return needs.Objects[name] }), cutoff, &freed)
	}
	if err == nil {
		err = s.sweepMirror(ctx, storageID, mirror.DryRun{Removed: removed, Needed: needs.Objects}, &freed)
	}
	if err != nil || s.ReadOnly {
		return freed, err
	}
	for _, t := range family.Tables {
		err = cmp.Or(err, s.WithRoom(func() error { return t.prune(ctx, needs) }))
	}
	for _, t := range family.freed {
		err = cmp.Or(err, s.removeFreed(ctx, t, family, needs))
	}
	return freed, err
}

// sweepMirror deletes the catalog's generated files that a family no longer needs, and adds them to freed. Only a read-only session needs dry.
func (s *Session) sweepMirror(ctx context.Context, storageID string, dry mirror.DryRun, freed *Freed) error {
	var ifDry *mirror.DryRun
	if s.ReadOnly {
		ifDry = &dry
	}
	files, bytes, err := mirror.Sweep(ctx, s.Lake, storageID, ifDry)
	freed.Files, freed.Bytes = freed.Files+files, freed.Bytes+bytes
	return err
}

// removeFreed removes the inputs, the location and the locks of a freed table, and the entries that its forks do not need.
func (s *Session) removeFreed(ctx context.Context, t Table, family Family, needs Needs) error {
	id := t.Entry.ID
	s.DB.ForgetLock(id)
	s.DB.ForgetLock(id + lake.CatalogLock)
	if s.DB.ForgetLock(id + lake.CompactionLock); len(family.Tables) == 0 {
		s.DB.ForgetLock(t.Entry.StorageID + lake.WriteOutLock)
		s.DB.ForgetLock(t.Entry.StorageID + lake.MirrorLock)
	}
	err := os.RemoveAll(filepath.Join(s.Lake.Dir, lake.InboxFolder, id))
	if err == nil {
		err = s.Lake.NoteInputs(ctx, id)
	}
	if err == nil {
		err = s.FreeLocation(ctx, id, NoGrace, new(Freed))
	}
	switch {
	case err != nil:
		return err
	case family.isAncestor(id):
		return s.WithRoom(func() error { return t.prune(ctx, needs) })
	}
	return s.WithRoom(func() error { return s.DB.RemoveFreed(ctx, t.Entry, len(family.Tables) > 0) })
}

var tableID = base.LazyRegexp(`^[0-9a-f]{32}$`)

// IsTableFolder reports whether a folder of the store is named as a table's is. No other folder is ever touched.
func IsTableFolder(name string) bool { return tableID().MatchString(name) }

// FreeFailedCreates deletes the objects of the tables whose create never committed, unless they were written after a cutoff.
func (s *Session) FreeFailedCreates(ctx context.Context, cutoff time.Time) (freed Freed, err error) {
	folders, err := storage.Names(ctx, s.Lake.Store, "")
	for _, id := range folders {
		if err != nil || !IsTableFolder(id) || s.mayExist(ctx, id) {
			continue
		}
		var finished []string
		if finished, err = s.finishedObjects(ctx, id); err == nil && len(finished) > 0 && !s.mayExist(ctx, id) { // the create may have committed meanwhile
			err = s.delete(ctx, Family{}, finished, cutoff, &freed)
		}
	}
	return freed, err
}

// mayExist reports whether the metadata has any entry of a family, or cannot be read.
func (s *Session) mayExist(ctx context.Context, id string) bool {
	exists, err := meta.Query(ctx, s.DB, func(tx *meta.Tx) (bool, error) {
		if has, err := tx.HasEntries(id); has || err != nil {
			return has, err
		}
		family, err := tx.Family(id)
		return len(family) > 0, err
	})
	return exists || err != nil
}

// finishedObjects lists a family's objects, leaving out the pending objects of running writes. A scan of
// the metadata that starts afterwards finds every listed object that any version will ever need.
func (s *Session) finishedObjects(ctx context.Context, id string) ([]string, error) {
	names, err := s.Lake.ObjectNames(ctx, id)
	if err != nil {
		return nil, err
	}
	running, err := s.Lake.Leases.Taken(ctx, nil, lake.PendingLease)
	return slices.DeleteFunc(names, func(name string) bool {
		isOurs := slices.Contains([]string{".parquet", ".bitmaps", ".index"}, path.Ext(name))
		return !isOurs || running.Overlaps(manifest.SpanOf(storage.PendingNumberOf(name)))
	}), err
}

// delete durably deletes some objects of a family, given in order, except for the orphans written after a cutoff, and adds them to freed.
func (s *Session) delete(ctx context.Context, f Family, names []string, cutoff time.Time, freed *Freed) error {
	store := s.Lake.Store
	spared, err := f.recentOrphans(ctx, store, names, cutoff)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return spared[name] })
	if len(names) == 0 {
		freed.Spared += len(spared)
		return ctx.Err()
	}
	folder := path.Dir(names[0])
	inline, err := s.Lake.InlineNames(ctx, folder) // before the files go, in case a commit is writing some out
	if err != nil {
		return err
	}
	var files, bytes atomic.Int64
	err = base.Parallel(ctx, len(names), storage.ParallelRequests, func(ctx context.Context, i int) error {
		size, _ := storage.SizeOf(ctx, store, names[i]) // it is only for the report
		files.Add(1)
		if bytes.Add(size); s.ReadOnly || ctx.Err() != nil {
			return ctx.Err()
		}
		return store.Delete(ctx, names[i])
	})
	freed.Files, freed.Bytes, freed.Spared = freed.Files+int(files.Load()), freed.Bytes+bytes.Load(), freed.Spared+len(spared)
	if err = cmp.Or(err, ctx.Err()); err != nil || s.ReadOnly {
		return err
	}
	// The files went first, since on a full disk a transaction needs their room.
	inline = slices.DeleteFunc(inline, func(name string) bool {
		_, isListed := slices.BinarySearch(names, name)
		return !isListed
	})
	for batch := range slices.Chunk(inline, s.Lake.Inlining.Batch) {
		if err := s.deleteInline(ctx, batch); err != nil {
			return err
		}
	}
	if err := store.Sync(ctx, folder); !errors.Is(err, fs.ErrNotExist) { // the folder goes with its last object
		return err
	}
	return nil
}

// deleteInline deletes inline objects in one transaction. That copies the objects which share their pages, so on a full disk
// it takes one object at a time, and each transaction reuses the pages that the last has freed.
func (s *Session) deleteInline(ctx context.Context, names []string) error {
	err := s.Lake.DeleteInline(ctx, names)
	if !localfs.IsFull(err) {
		return err
	}
	for one := range slices.Chunk(names, 1) {
		if err := s.WithRoom(func() error { return s.Lake.DeleteInline(ctx, one) }); err != nil {
			return err
		}
	}
	return nil
}
