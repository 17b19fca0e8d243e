package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// DefaultCacheSize is the size of a lake's cache, in bytes, unless SetCache gives another.
const DefaultCacheSize = 8 << 30

// SetCache is documented as versions.Lake.SetCache.
func (l *Lake) SetCache(dir string, size int64) (err error) {
	if size < 0 {
		return fmt.Errorf("a cache cannot have %d bytes", size)
	}
	if dir != "" {
		if dir, err = filepath.Abs(dir); err == nil {
			err = localfs.MakeWritableFolder(dir)
		}
		if err != nil {
			return fmt.Errorf("cannot keep the cache in %s: %w; choose another folder", dir, err)
		}
	}
	find := func() (_ string, err error) {
		if dir == "" {
			dir, err = l.defaultCacheDir()
		}
		// Later purges empty a recorded cache. The mount of a user who may not write empties its own cache: see WatchPurges.
		if err == nil && dir != filepath.Join(l.Dir, CacheName) && IsLake(l.Dir) {
			l.notePath(cacheNotes, dir)
		}
		return dir, err
	}
	l.CacheFiles.Store(cache.New(find, cmp.Or(size, l.Settings.CacheSize, DefaultCacheSize)))
	return nil
}

// These folders record the paths of the caches and the mount logs outside the lake, one path in each file.
const cacheNotes, logNotes = MetaFolder + "/caches", MetaFolder + "/logs"

// notePath writes a path into a new file in a folder of notes, if this user may.
func (l *Lake) notePath(notes, path string) {
	note := filepath.Join(l.Dir, notes, fmt.Sprintf("%016x", xxh3.HashString(path)))
	if lake := localfs.Lake(l.Dir); !Exists(note) && lake.MakeFolder(filepath.Dir(note)) == nil {
		_ = localfs.WriteIn(lake, note, []byte(path))
	}
}

// notedPaths returns the paths in a folder of notes.
func (l *Lake) notedPaths(notes string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(l.Dir, notes)) // the folder need not exist
	for _, entry := range entries {
		if path, err := os.ReadFile(filepath.Join(l.Dir, notes, entry.Name())); err == nil && filepath.IsAbs(string(path)) {
			paths = append(paths, string(path))
		}
	}
	return paths
}

// ClearCaches empties all known caches, and reports each failure.
func (l *Lake) ClearCaches(failed func(error)) { l.clearCachesOf(time.Now().AddDate(1, 0, 0), failed) }

// clearCachesOf is ClearCaches, but spares the files that have been used since a time.
func (l *Lake) clearCachesOf(before time.Time, failed func(error)) {
	for _, dir := range append([]string{filepath.Join(l.Dir, CacheName)}, l.notedPaths(cacheNotes)...) {
		if err := cache.Clear(dir, before); err != nil {
			failed(err)
		}
	}
}

// lastPurge returns the time of the last purge, as stored and by this machine's clock. The local time may be a little late, but never early.
func lastPurge(ctx context.Context, db *meta.DB) (stored int64, local time.Time, err error) {
	err = db.View(ctx, func(tx *meta.Tx) error {
		purges, err := tx.Purges()
		stored, local = purges.Time, TimeOf(purges.Time).Add(time.Since(tx.Now()))
		return err
	})
	return stored, local, err
}

// catchUpOnPurges empties this machine's caches and log, if a purge on another machine has run since the last call.
func (l *Lake) catchUpOnPurges(ctx context.Context, db *meta.DB) error {
	stored, local, err := lastPurge(ctx, db)
	note, text := filepath.Join(l.Dir, MetaFolder, "purged"), fmt.Sprint(stored)
	if errors.Is(err, ErrDamaged) || stored == 0 && err == nil {
		return nil // check reports the damage
	} else if seen, _ := os.ReadFile(note); err != nil || string(seen) == text {
		return err
	}
	isClear := l.EmptyLog() == nil
	if l.clearCachesOf(local, func(error) { isClear = false }); isClear && localfs.MakeWritableFolder(filepath.Dir(note)) == nil {
		isClear = localfs.ReplaceIn(localfs.Lake(l.Dir), note, []byte(text)) == nil
	}
	if dir, err := l.CacheFiles.Load().Dir(); err == nil && !isClear { // this user may have a cache that is not recorded
		_ = cache.Clear(dir, local)
	}
	return nil
}

// WatchPurges keeps a running process's own cache free of purged rows, until ctx ends. It passes errors to failed.
func (l *Lake) WatchPurges(ctx context.Context, failed func(error)) {
	const pause = 500 * time.Millisecond
	for watch := new(purgeWatch); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if err := watch.poll(ctx, l); err != nil && ctx.Err() == nil {
			failed(err)
		}
	}
}

type purgeWatch struct {
	revision uint64
	last     int64 // the time of the last purge that it has seen
}

// poll empties the cache if a purge has run since the last call. It is cheap while nothing is committed.
func (w *purgeWatch) poll(ctx context.Context, l *Lake) error {
	db, err := l.Metadata()
	if db == nil {
		return err
	}
	revision, _ := db.Revision(ctx) // every reader reports that error
	if revision == w.revision {
		return nil
	}
	w.revision = revision
	stored, local, err := lastPurge(ctx, db)
	if errors.Is(err, ErrUnavailable) {
		w.revision = 0
	}
	if err != nil || stored == w.last {
		return err
	}
	w.last = stored
	if l.Settings.IsShared() {
		if err := l.catchUpOnPurges(ctx, db); err != nil {
			return err
		}
	}
	dir, err := l.CacheFiles.Load().Dir()
	if err != nil {
		return err
	}
	return cache.Clear(dir, local)
}

func (l *Lake) defaultCacheDir() (string, error) {
	inLake := filepath.Join(l.Dir, CacheName)
	err := localfs.MakeWritableFolder(inLake)
	if err == nil {
		return inLake, nil
	}
	home, _ := os.UserCacheDir() // without a home, the temporary folder will do
	for _, parent := range []string{home, os.TempDir()} {
		var stat unix.Stat_t
		dir := filepath.Join(parent, fmt.Sprint("lakefs-mount-", os.Getuid()))
		if parent != "" && os.MkdirAll(dir, 0o700) == nil && unix.Lstat(dir, &stat) == nil && int(stat.Uid) == os.Getuid() {
			return dir, nil
		}
	}
	return "", fmt.Errorf("cannot keep the cache in %s: %w; choose another folder with --cache-dir", inLake, err)
}
