// Package lake is an opened lake: its settings, its object store, its metadata, and the locks and leases that coordinate its users. It also
// finds tables and versions by name, and defines the errors and table options that the domains above it share. It reads and writes no rows.
//
// The engine sees only the current stored format. Package migrate, below this one, converts older lakes. A Lake is safe for concurrent use.
package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"al.essio.dev/pkg/shellescape"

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

// The names in a lake's folder.
const (
	SettingsName = localfs.SettingsName
	MetaFolder   = "_meta"
	DataFolder   = "_data"
	scratchName  = "_tmp"
	CacheName    = "_cache"
	MetaFile     = MetaFolder + "/meta.db"

	// A mount keeps its inputs and its log here.
	InboxFolder       = "_write"
	SubmissionsFolder = InboxFolder + "/_submissions"
	LogFile           = "mount.log"
)

// Lake is a set of tables in one folder, or on the servers that the folder's lake.json names, as one of its branches has them.
type Lake struct {
	*opened
	// Branch is the name of the branch, or empty for main. Each transaction looks it up again.
	Branch string
	// isMainAlone means that main was asked for by its name.
	isMainAlone bool
}

// On returns the same opened lake on a branch, which need not exist. An empty name gives the whole lake.
func (l *Lake) On(branch string) *Lake {
	if meta.IsMain(branch) {
		return &Lake{opened: l.opened, isMainAlone: branch != ""}
	}
	return &Lake{opened: l.opened, Branch: branch}
}

// IsWhole reports whether no branch has been named, not even main. Vacuum and check then cover all branches.
func (l *Lake) IsWhole() bool { return l.Branch == "" && !l.isMainAlone }

// Address returns the lake and its branch as a command takes them.
func (l *Lake) Address() string {
	if l.private != nil {
		return l.private.real.Address()
	} else if l.Branch == "" {
		return l.Dir
	}
	return l.Dir + "@" + l.Branch
}

// opened is what all branches of a lake share.
type opened struct {
	Dir            string
	Settings       Settings // as of Open
	Store          storage.Store
	Leases         lease.Registry
	Server         *postgres.Store // nil unless the metadata is in PostgreSQL
	Sizes          FileSizes
	SortSizes      spill.Sizes
	AutoCompaction AutoCompaction
	Inlining       Inlining
	TimedLeases    lease.Timed
	PendingLeases  *lease.Holder // if set, it holds the leases of all pending objects, even after their writes end

	private   *Private // set if this is a private lake
	hasInline bool     // the metadata may hold objects
	isClosed  atomic.Bool

	CacheFiles atomic.Pointer[cache.Cache]

	isMarked, wasOwner, hasSeenPurges atomic.Bool // see CheckServers, CheckOwnerOnce and catchUpOnPurges

	migration atomic.Pointer[migrate.Store] // the store under DB

	mutex sync.Mutex
	DB    *meta.DB // on main; nil until the folder is known to be a lake
}

// Open opens the lake in dir, and migrates it if it has an older format and that is
// harmless. If there is no lake, the error wraps ErrNotFound.
func Open(dir string) (*Lake, error) {
	l, err := OpenOrNew(dir)
	if err == nil && l.DB == nil {
		return nil, NoLake(dir)
	}
	return l, err
}

// NoLake returns the error for a folder that has no lake.json.
func NoLake(dir string) error {
	if Exists(filepath.Join(dir, MetaFile)) {
		return NotFound("%s has a lake's metadata, but no %s; copy that from a backup or from any other lake", dir, SettingsName)
	}
	return NotFound("%s is not a lake, as it has no %s; make one with: lakefs-mount create %s FILE", dir, SettingsName, shellescape.Quote(filepath.Join(dir, "TABLE")))
}

// OpenOrNew is like Open. If there is no lake, it returns an empty lake, which appears on disk with its first table.
func OpenOrNew(dir string) (*Lake, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Lake{opened: &opened{Dir: dir, Leases: lease.Folder(dir), Sizes: defaultFileSizes, SortSizes: spill.DefaultSizes, AutoCompaction: defaultAutoCompaction, Inlining: defaultInlining}}
	l.TimedLeases.Term = lease.Term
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
	if err == nil && l.DB != nil && stored.isOld() && !postponesMigration.Load() {
		l.migration.Load().EnsureIfHarmless(context.Background())
	}
	return l, err
}

// Close ends the lake's timed leases, and frees its files and connections. Every later transaction fails with ErrClosed.
func (l *Lake) Close() {
	l.mutex.Lock()
	wasClosed, db := l.isClosed.Swap(true), l.DB
	l.mutex.Unlock()
	l.TimedLeases.Release()
	if db != nil && !wasClosed {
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
func (l *Lake) ScratchDir() string {
	if l.private != nil && l.private.dryRunDir != "" {
		return l.private.dryRunDir
	}
	return filepath.Join(l.Dir, scratchName)
}

// Metadata returns the lake's metadata, or nil if the lake is not on disk yet.
func (l *Lake) Metadata() (*meta.DB, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err := l.CheckOpen(); err != nil {
		return nil, err
	} else if l.DB != nil {
		return l.DB.On(l.Dir, l.Branch), nil
	}
	stored, err := l.readSettings()
	if stored.Format == 0 {
		return nil, err
	} else if stored.ID != l.Settings.ID {
		return nil, fmt.Errorf("init has given %s servers meanwhile; try again", l.Dir)
	}
	l.DB, err = l.OpenLocalMetadata(stored)
	return l.DB.On(l.Dir, l.Branch), err
}

// OpenLocalMetadata opens the bbolt file in the lake's folder. A first backup does so before the folder has a lake.json.
func (l *Lake) OpenLocalMetadata(s Settings) (*meta.DB, error) {
	store, err := meta.OpenBolt(filepath.Join(l.Dir, MetaFolder))
	if err != nil {
		return nil, err
	}
	return l.newDB(store, s), nil
}

// Readable returns the metadata, which is empty if the lake is not on disk yet. On a shared
// lake, the first call also empties this machine's caches of purged rows.
func (l *Lake) Readable(ctx context.Context) (*meta.DB, error) {
	db, err := l.Metadata()
	if err == nil && db == nil {
		db = meta.New(new(kv.Memory)).On(l.Dir, l.Branch)
	}
	if err == nil && l.Settings.IsShared() && l.hasSeenPurges.CompareAndSwap(false, true) {
		err = l.catchUpOnPurges(ctx, db)
		l.hasSeenPurges.Store(err == nil)
	}
	return db, err
}

// View calls fn with the current state of the metadata.
func (l *Lake) View(ctx context.Context, fn func(*meta.Tx) error) error {
	db, err := l.Readable(ctx)
	if err != nil {
		return err
	}
	return db.View(ctx, fn)
}

// Update runs a write transaction. It first creates the lake on disk if need be.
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

// Transact is View if onlyReads is set, as for a dry run, and otherwise Update.
func (l *Lake) Transact(ctx context.Context, onlyReads bool, fn func(*meta.Tx) error) error {
	if onlyReads {
		return l.View(ctx, fn)
	}
	return l.Update(ctx, fn)
}

// Exists reports whether a path may exist. Only a definite "not found" gives false.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
