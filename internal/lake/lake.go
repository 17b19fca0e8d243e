// Package versions is the Go API of lakefs-mount: lakes of versioned tables.
//
// Every write is one atomic commit, durable when it returns, and serializable
// with those of all other goroutines and processes. A write that fails changes
// nothing, unless its error is ErrOutcomeUnknown. A version's rows never change
// except by a purge, and a read sees every commit that returned before it began.
//
// All types are safe for concurrent use.
package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/lake/migrate"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/lease"
	"lakefs-mount/meta/postgres"
)

const (
	SettingsName = localfs.SettingsName
	MetaFolder   = "_meta"
	DataFolder   = "_data"
	scratchName  = "_tmp"
	CacheName    = "_cache"
)

// Lake is a set of tables in one folder, or on the servers that the folder names: see Init.
type Lake struct {
	Dir            string
	Settings       Settings // as they were when it was opened
	Store          storage.Store
	Leases         lease.Registry
	Server         *postgres.Store // nil unless the metadata is there
	Sizes          FileSizes
	SortSizes      spill.Sizes
	AutoCompaction AutoCompaction
	TimedLeases    lease.Timed
	PendingLeases  *lease.Holder // if set, it holds the leases of all drafts, beyond the end of their writes

	isClosed atomic.Bool

	CacheFiles atomic.Pointer[cache.Cache]

	isMarked, wasOwner, hasSeenPurges atomic.Bool // see CheckServers, checkOwnerOnce and catchUpOnPurges

	migration atomic.Pointer[migrate.Store] // the store under DB

	mutex sync.Mutex
	DB    *meta.DB // nil until the folder is known to be a lake
}

// Open opens the lake in dir. If there is none, the error wraps ErrNotFound.
func Open(dir string) (*Lake, error) {
	l, err := OpenOrNew(dir)
	if err == nil && l.DB == nil {
		return nil, NoLake(dir)
	}
	return l, err
}

func NoLake(dir string) error {
	if Exists(filepath.Join(dir, MetaFile)) {
		return NotFound("%s has a lake's metadata, but no %s; copy that from a backup or from any other lake", dir, SettingsName)
	}
	return NotFound("%s is not a lake, as it has no %s; make one with: lakefs-mount create %s", dir, SettingsName, filepath.Join(dir, "TABLE FILE"))
}

// OpenOrNew opens the lake in dir. If there is none, it returns an empty one,
// which appears on disk with the first table that is created in it.
func OpenOrNew(dir string) (*Lake, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Lake{Dir: dir, Leases: lease.Folder(dir), Sizes: defaultFileSizes, SortSizes: spill.DefaultSizes, AutoCompaction: defaultAutoCompaction}
	l.TimedLeases.Term = LeaseTerm
	stored, err := l.readSettings()
	if err != nil {
		return nil, err
	} else if stored.Format == 0 {
		stored = LocalSettings()
	}
	if err := l.useSettings(stored); err != nil {
		return nil, err
	}
	if _, err := l.Metadata(); err != nil {
		return nil, err
	}
	err = l.SetCache("", 0)
	if err == nil && stored.isOld() && !postponesMigration.Load() {
		_ = l.ensureMigrated(context.Background()) // reads work without it, and a write tries again and reports the error
	}
	return l, err
}

// Close ends the lake's timed leases, and frees its files and connections. Every later transaction fails with ErrClosed.
func (l *Lake) Close() {
	l.mutex.Lock()
	wasClosed, db := l.isClosed.Swap(true), l.DB
	l.mutex.Unlock()
	if l.TimedLeases.Release(); db != nil && !wasClosed {
		db.Close()
	}
	backends.CloseIdleConnections()
}

// CheckOpen fails once the lake has been closed.
func (l *Lake) CheckOpen() error {
	if l.isClosed.Load() {
		return Errorf(ErrClosed, "the lake at %s has been closed; open it again", l.Dir)
	}
	return nil
}

// IsLake reports whether dir is the folder of a lake.
func IsLake(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, SettingsName))
	return err == nil && info.Mode().IsRegular()
}

// ScratchDir returns the folder for temporary files, which need not exist yet.
func (l *Lake) ScratchDir() string { return filepath.Join(l.Dir, scratchName) }

// Metadata returns nil if the lake is not on disk yet.
func (l *Lake) Metadata() (*meta.DB, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err := l.CheckOpen(); err != nil {
		return nil, err
	} else if l.DB != nil {
		return l.DB, nil
	}
	stored, err := l.readSettings()
	if stored.Format == 0 {
		return nil, err
	} else if stored.ID != l.Settings.ID {
		return nil, fmt.Errorf("init has given %s servers meanwhile; try again", l.Dir)
	}
	l.DB, err = l.OpenLocalMetadata(stored)
	return l.DB, err
}

// OpenLocalMetadata opens the bbolt file in the lake's folder. A first backup does so before the folder has a lake.json.
func (l *Lake) OpenLocalMetadata(s Settings) (*meta.DB, error) {
	store, err := meta.OpenBolt(filepath.Join(l.Dir, MetaFolder))
	if err != nil {
		return nil, err
	}
	return l.newDB(store, s), nil
}

// Readable returns the metadata, which is empty if the lake is not on disk yet.
func (l *Lake) Readable(ctx context.Context) (*meta.DB, error) {
	db, err := l.Metadata()
	if err == nil && db == nil {
		db = meta.New(new(kv.Memory))
	}
	if err == nil && l.Settings.IsShared() && l.hasSeenPurges.CompareAndSwap(false, true) {
		err = l.catchUpOnPurges(ctx, db)
		l.hasSeenPurges.Store(err == nil)
	}
	return db, err
}

// View calls fn with the present state.
func (l *Lake) View(ctx context.Context, fn func(*meta.Tx) error) error {
	db, err := l.Readable(ctx)
	if err != nil {
		return err
	}
	return db.View(ctx, fn)
}

// Update runs a transaction, first putting the lake on disk if need be.
func (l *Lake) Update(ctx context.Context, fn func(*meta.Tx) error) error {
	db, err := l.Metadata()
	if err == nil && db == nil {
		if err = l.CreateOnDisk(ctx, LocalSettings()); err == nil {
			db, err = l.Metadata()
		}
	}
	if err != nil {
		return err
	}
	return db.Update(ctx, fn)
}

// Transact is view if it only reads, and otherwise update.
func (l *Lake) Transact(ctx context.Context, onlyReads bool, fn func(*meta.Tx) error) error {
	if onlyReads {
		return l.View(ctx, fn)
	}
	return l.Update(ctx, fn)
}

// CreateOnDisk makes the folder a lake. lake.json comes last, and any number of processes may race.
func (l *Lake) CreateOnDisk(ctx context.Context, s Settings) error {
	err := os.MkdirAll(l.Dir, 0o777)
	if err == nil && !s.IsShared() {
		err = meta.Create(ctx, filepath.Join(l.Dir, MetaFolder))
	}
	if err == nil && !s.HasRemoteData() {
		err = localfs.Lake(l.Dir).MakeFolder(filepath.Join(l.Dir, DataFolder))
	}
	if err != nil {
		return err
	}
	// The lake's folder and those above it may be new. One that we may not read is not.
	for dir := l.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := localfs.SyncFolder(dir); err != nil && dir == l.Dir {
			return err
		}
	}
	err = localfs.WriteIn(localfs.Lake(l.Dir), l.SettingsPath(), s.write)
	if errors.Is(err, fs.ErrExist) {
		return localfs.SyncFolder(l.Dir) // its writer may not have got that far
	}
	return err
}

// CleanupIfNotCreated returns a function that removes the empty folders which a failed first create leaves.
func (l *Lake) CleanupIfNotCreated() (tidy func()) {
	folders := []string{filepath.Join(l.Dir, DataFolder), filepath.Join(l.Dir, scratchName), filepath.Join(l.Dir, CacheName)}
	for dir := l.Dir; !Exists(dir); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	return func() {
		for i := 0; i < len(folders) && !Exists(filepath.Join(l.Dir, MetaFolder)) && !IsLake(l.Dir); i++ {
			_ = syscall.Rmdir(folders[i]) // fails if another writer is using it
		}
	}
}

func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// NoticeOtherFiles is for a folder that may be about to become a lake.
func (l *Lake) NoticeOtherFiles(notice func(format string, args ...any)) {
	if IsLake(l.Dir) {
		return
	}
	entries, _ := os.ReadDir(l.Dir) // it need not exist
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.ContainsAny(e.Name()[:1], "._") }) {
		notice("%s holds other files, and now becomes a lake too, with %s, %s and %s", l.Dir, SettingsName, MetaFolder, DataFolder)
	}
}

// RemoveCacheIfNotCreated removes what has been fetched of a source, if no lake has come of it.
func (l *Lake) RemoveCacheIfNotCreated() {
	if dir := filepath.Join(l.Dir, CacheName); !IsLake(l.Dir) && cache.Clear(dir, time.Now().Add(time.Hour)) == nil {
		_ = syscall.Rmdir(dir)
	}
}

var MetaFile = path.Join(MetaFolder, "meta.db")

// The names of what a mount keeps in a lake's folder.
const (
	InboxFolder       = "_write"
	SubmissionsFolder = InboxFolder + "/_submissions"
	LogFile           = "mount.log"
)
