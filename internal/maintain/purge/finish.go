package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// ErrNotAllPurged means that a purge has erased what it could, but the places that its error names may still hold the rows.
// Such an error is also a lake.ErrOutcomeUnknown. Once the places are dealt with, the same purge finishes.
var ErrNotAllPurged = errors.New("not all purged")

// obstacles are the places that may still hold purged rows, each with what the user can do about it.
type obstacles []string

func (o *obstacles) add(format string, args ...any) {
	if place := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; "); !slices.Contains(*o, place) {
		*o = append(*o, place)
	}
}

func (o obstacles) Error() string {
	return "the purge is not finished, as the rows may still be in:\n  " + strings.Join(o, "\n  ") + "\nsee to that, and run the purge again"
}

func (obstacles) Unwrap() []error { return []error{ErrNotAllPurged, lake.ErrOutcomeUnknown} }

func (o obstacles) orNil() error {
	if len(o) == 0 {
		return nil
	}
	return o
}

// markPurge records, by their storage ids, whether some families' purged rows may still be on the disk. It also updates the time of
// the last purge, which tells mounts to empty their caches.
func markPurge(tx *meta.Tx, logPosition string, isFinished bool, families ...string) error {
	purges, err := tx.Purges()
	purges.Unfinished = slices.DeleteFunc(purges.Unfinished, func(id string) bool { return slices.Contains(families, id) })
	if purges.Time, purges.LogPosition = tx.Now().UnixMicro(), ""; !isFinished {
		purges.Unfinished, purges.LogPosition = append(purges.Unfinished, families...), logPosition
	}
	return errors.Join(err, tx.PutPurges(purges))
}

// FinishInterrupted finishes the purges that have committed, but have not erased everything from the disk.
func FinishInterrupted(ctx context.Context, s *inventory.Session) error {
	left, err := erasePurged(ctx, s, nil)
	return cmp.Or(err, left.orNil())
}

// erasePurged erases what the metadata no longer names, for some families and for those of unfinished purges: old objects and
// their versions, caches, the log, and the metadata's free pages. It goes on past an obstacle, but the purges then stay unfinished.
func erasePurged(ctx context.Context, s *inventory.Session, families []string) (left obstacles, err error) {
	purges, err := s.DB.Purges(ctx)
	if families = slices.Compact(slices.Sorted(slices.Values(slices.Concat(families, purges.Unfinished)))); err != nil || len(families) == 0 {
		return nil, err
	}
	// This is saved even if it is the same, in case the purge's commit was visible but not durable.
	if err := s.DB.Update(ctx, func(tx *meta.Tx) error { return markPurge(tx, purges.LogPosition, false, families...) }); err != nil {
		return nil, err
	}
	open, err := s.Lake.AwaitPrivateLakes(ctx, families) // before the objects are listed, as a transaction that is killed leaves its own
	if err != nil {
		return nil, err
	}
	for _, id := range open {
		left.add("the files that an open SQL transaction has written in %s; end it", s.Lake.Store.Locate(id))
	}
	if err := deleteOldObjects(ctx, s, families); err != nil {
		return nil, err
	}
	if err := EraseOldVersions(ctx, s, families, nil); err != nil {
		left.add("%v", err)
	}
	s.Lake.ClearCaches(func(err error) { left.add("a cache (%v); delete that folder", err) })
	if err := localfs.RemoveAbandonedSpills(s.Lake.ScratchDir()); err != nil {
		left.add("what a killed command has left in %s (%v); delete that", s.Lake.ScratchDir(), err)
	}
	if err := s.Lake.EmptyLog(); err != nil {
		left.add("%s (%v); empty it", filepath.Join(s.Lake.Dir, lake.LogFile), err)
	}
	if err := s.DB.Scrub(ctx); err != nil {
		left.add("the metadata, which could not be written again: %v", err)
	} else if s.Lake.Server != nil {
		purges.LogPosition = checkDatabaseLog(ctx, s, purges.LogPosition, &left)
	}
	return left, s.DB.Update(ctx, func(tx *meta.Tx) error { return markPurge(tx, purges.LogPosition, len(left) == 0, families...) })
}

func deleteOldObjects(ctx context.Context, s *inventory.Session, families []string) error {
	for _, id := range families {
		unlock, err := s.Lake.Lock(ctx, id+lake.MirrorLock) // a load that began before the purge may have yet to write its first file
		if err != nil {
			return err
		}
		unlock()
		if _, err := s.FreeUnneeded(ctx, id, nil, inventory.NoGrace); err != nil {
			return err
		}
	}
	_, err := s.FreeFailedCreates(ctx, inventory.NoGrace) // an earlier attempt to create the table may have crashed
	return err
}

// checkDatabaseLog makes an obstacle of whatever keeps PostgreSQL's write-ahead log, and returns the position up to which
// the log may have purged values. A repeated purge keeps the first attempt's position, so a replication slot only has to
// catch up with that.
func checkDatabaseLog(ctx context.Context, s *inventory.Session, position string, left *obstacles) string {
	now, err := s.Lake.Server.LogPosition(ctx)
	var keepers []string
	if position = cmp.Or(position, now); err == nil {
		keepers, err = s.Lake.Server.LogKeepers(ctx, position)
	}
	if err != nil {
		keepers = append(keepers, err.Error())
	}
	for _, keeper := range keepers {
		left.add("the write-ahead log of %s: %s", s.Lake.Settings.Meta, keeper)
	}
	return position
}

// EraseOldVersions deletes the old versions that a bucket with versioning keeps of deleted objects: the objects and Iceberg files
// of some families, and of creates that never committed. Other families' old versions are the user's safety net, and stay. A
// read-only session only gives a notice.
func EraseOldVersions(ctx context.Context, s *inventory.Session, families []string, notice base.Notifier) error {
	versioned, ok := storage.As[storage.Versioned](s.Lake.Store)
	if !ok {
		return nil
	}
	isUnneeded, err := unneededObjects(ctx, s, families)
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
func unneededObjects(ctx context.Context, s *inventory.Session, families []string) (func(name string) bool, error) {
	isOther, needed := map[string]bool{}, map[string]bool{}
	err := s.DB.View(ctx, func(tx *meta.Tx) error {
		tables, err := tx.AllTablesEver()
		for _, entry := range tables {
			isOther[entry.StorageID] = !slices.Contains(families, entry.StorageID)
			isOther[entry.ID] = isOther[entry.StorageID]
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, id := range families {
		objects, err := inventory.NeededObjects(ctx, s.DB, id)
		if err != nil {
			return nil, err
		}
		maps.Copy(needed, objects)
	}
	return func(name string) bool {
		if parts := strings.Split(name, "/"); parts[0] == lake.IcebergFolder && len(parts) > 2 { // the third part is a table id or a storage id
			return !isOther[parts[2]]
		}
		return inventory.IsTableFolder(path.Dir(name)) && !isOther[path.Dir(name)] && !needed[name]
	}, nil
}
