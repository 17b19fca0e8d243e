// Package migrate brings lakes of formats 1 to 7 to the one format that the engine knows. No other package knows an older format.
//
// entries.go translates old metadata as it is read, so a user who may not write can read an old lake with no copy of it.
// A migration stores that translation in one atomic step, and then renames the files in the lake's folder (folder.go).
// lake.json changes last, so the next process that opens the lake finishes a migration that was killed. Any number of
// processes may race.
//
// After the atomic step, every transaction of an older release fails: on PostgreSQL it finds a newer format number, and in
// a bbolt file it does not find its bucket. So a process that had the lake open can no longer read, write or vacuum it.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/postgres"
)

// Store is a kv.Store that shows metadata of any format in the current format. It migrates the lake before the first write.
type Store struct {
	kv.Store // a *meta.BoltStore or a *postgres.Store

	Dir         string                      // the lake's folder
	FolderIsOld bool                        // lake.json has an older format
	CheckOwner  func(context.Context) error // fails for a copy that may only be read
	Finish      func(context.Context)       // runs after all other steps, and writes lake.json

	isCurrent atomic.Bool // there is nothing to migrate
}

var errOldFormat = errors.New("the lake's metadata has been replaced by a copy in an older format; try again")

// View implements kv.Store. Each transaction checks the format, since another process may migrate the lake at any time.
func (s *Store) View(ctx context.Context, fn func(kv.Tx) error) error {
	return s.Store.View(ctx, func(tx kv.Tx) error {
		if tx.Format() < kv.Format {
			s.isCurrent.Store(false)
			return fn(&translation{Tx: tx})
		} else if !s.FolderIsOld {
			s.isCurrent.Store(true)
		}
		return fn(tx)
	})
}

// Update implements kv.Store.
func (s *Store) Update(ctx context.Context, fn func(kv.Tx) error) error {
	if err := s.Ensure(ctx); err != nil {
		return err
	}
	return s.Store.Update(ctx, func(tx kv.Tx) error {
		if tx.Format() < kv.Format {
			s.isCurrent.Store(false)
			return errOldFormat
		}
		return fn(tx)
	})
}

// Lock implements kv.Store. It migrates first, because the locks of older releases have other names.
func (s *Store) Lock(ctx context.Context, names ...string) (unlock func(), err error) {
	if err := s.Ensure(ctx); err != nil {
		return nil, err
	}
	return s.Store.Lock(ctx, names...)
}

// SharedLock implements kv.Store. In an old lake it also shares the old maintenance lock, which holds off the vacuum of an older release.
func (s *Store) SharedLock(ctx context.Context, name string) (unlock func(), err error) {
	isOld, _ := s.hasOldMetadata(ctx) // the caller's first transaction reports an error
	unlockNew, err := s.Store.SharedLock(ctx, name)
	if err != nil || !isOld {
		return unlockNew, err
	}
	unlockOld, err := s.lockOldMaintenance(ctx, false)
	if err != nil {
		return unlockNew, nil //nolint:nilerr // a reader cannot create the lock's files
	}
	return func() { unlockOld(); unlockNew() }, nil
}

func (s *Store) hasOldMetadata(ctx context.Context) (isOld bool, err error) {
	if !s.isCurrent.Load() {
		err = s.View(ctx, func(tx kv.Tx) error {
			_, isOld = tx.(*translation)
			return nil
		})
	}
	return isOld, err
}

// Ensure migrates the lake, unless it is current. It fails for a process that may not write.
func (s *Store) Ensure(ctx context.Context) error { return s.ensure(ctx, s.CheckOwner) }

// EnsureIfHarmless is Ensure for a process that may only want to read. It leaves the migration to the first write if the lake is a backup,
// which is the way back to the older release, if the new files would change their owner, or if it would have to wait for a long job.
func (s *Store) EnsureIfHarmless(ctx context.Context) {
	var isOld, isBackup bool
	err := s.View(ctx, func(tx kv.Tx) error {
		if _, isOld = tx.(*translation); isOld {
			isBackup, _ = meta.NewTx(tx).IsUntouchedBackup() // check reports any damage
		}
		return nil
	})
	if err == nil && (!isOld || !isBackup && s.canKeepOwner() && s.isIdle(ctx)) {
		_ = s.Ensure(ctx) // reads work without it, and a write tries again and reports the error
	}
}

func (s *Store) canKeepOwner() bool {
	var stat unix.Stat_t
	return os.Geteuid() == 0 || unix.Stat(filepath.Join(s.Dir, localfs.SettingsName), &stat) == nil && int(stat.Uid) == os.Geteuid()
}

// isIdle reports whether the old maintenance lock is free, or soon becomes free.
func (s *Store) isIdle(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, base.QuietWait)
	defer cancel()
	unlock, err := s.lockOldMaintenance(ctx, true)
	if err == nil {
		unlock()
	}
	return err == nil
}

type postponedKey struct{ store *Store }

// Postponed returns a context in which an old lake is read-only. The holder of a SharedLock needs it, as a migration would wait for that lock.
func (s *Store) Postponed(ctx context.Context) context.Context {
	return context.WithValue(ctx, postponedKey{s}, true)
}

// EnsureAsCopy is Ensure for a copy that is about to take the lake over.
func (s *Store) EnsureAsCopy(ctx context.Context) error {
	return s.ensure(ctx, func(context.Context) error { return nil })
}

func (s *Store) ensure(ctx context.Context, checkOwner func(context.Context) error) error {
	isOld, err := s.hasOldMetadata(ctx)
	if err != nil || s.isCurrent.Load() {
		return err
	}
	if isOld && ctx.Value(postponedKey{s}) != nil {
		return fmt.Errorf("%s has not been migrated: %w", s.Dir, unix.EROFS)
	}
	if err := checkOwner(ctx); err != nil {
		return err
	}
	defer time.AfterFunc(base.QuietWait, func() {
		fmt.Fprintf(os.Stderr, "lakefs-mount: migrating %s to format %d, after any vacuum, check or backup that is running\n", s.Dir, kv.Format)
	}).Stop()
	if isOld {
		err = s.migrateMetadata(ctx)
	}
	if err == nil {
		err = migrateFolder(s.Dir)
	}
	if err != nil {
		return fmt.Errorf("%s can be read, but a write must first migrate it to format %d, which failed: %w", s.Dir, kv.Format, err)
	}
	s.isCurrent.Store(true)
	s.Finish(ctx)
	return nil
}

// migrateMetadata stores the translation, unless another process has done so meanwhile.
func (s *Store) migrateMetadata(ctx context.Context) error {
	// A reader finds out that it may not write before it waits for the lock.
	if err := s.checkWritable(ctx); err != nil {
		return err
	}
	unlock, err := s.lockOldMaintenance(ctx, true)
	if err != nil {
		return err
	}
	defer unlock()
	if server, isServer := s.Store.(*postgres.Store); isServer {
		return server.Update(ctx, func(tx kv.Tx) error {
			if tx.Format() == kv.Format {
				return nil
			}
			return cmp.Or((&translation{Tx: tx}).storeInPlace(), server.SetFormat(tx, kv.Format))
		})
	}
	return s.Store.(*meta.BoltStore).Migrate(ctx, func(tx kv.Tx) kv.Tx { return &translation{Tx: tx} })
}

func (s *Store) checkWritable(ctx context.Context) error {
	if server, isServer := s.Store.(*postgres.Store); isServer {
		rollBack := errors.New("roll back")
		err := server.Update(ctx, func(tx kv.Tx) error { return cmp.Or(server.SetFormat(tx, kv.Format), rollBack) })
		if errors.Is(err, rollBack) {
			return nil
		}
		return err
	}
	file, err := os.OpenFile(filepath.Join(s.Dir, metaFolder, "meta.db"), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

// lockOldMaintenance takes the lock that an older release holds during a vacuum, a purge, a check or a backup.
func (s *Store) lockOldMaintenance(ctx context.Context, exclusive bool) (unlock func(), err error) {
	switch _, isServer := s.Store.(*postgres.Store); {
	case !isServer:
		name := filepath.Join(s.Dir, metaFolder, oldMaintenanceLock)
		return localfs.RWLock{Gate: name + ".gate", Path: name + oldLockSuffix, Lake: localfs.Lake(s.Dir)}.Acquire(ctx, exclusive)
	case exclusive:
		return s.Store.Lock(ctx, oldMaintenanceLock)
	}
	return s.Store.SharedLock(ctx, oldMaintenanceLock)
}
