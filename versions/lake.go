// Package versions is the Go API of lakefs-mount: lakes of versioned tables.
//
// Every write is one atomic commit, durable when it returns, and serializable
// with those of all other goroutines and processes. A write that fails changes
// nothing, unless its error is ErrOutcomeUnknown. A version's rows never change
// except by a purge, and a read sees every commit that returned before it began.
//
// All types are safe for concurrent use.
package versions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/access"
	"lakefs-mount/internal/write/compact"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/lease"
	"lakefs-mount/meta/postgres"
)

const (
	settingsName = access.SettingsName
	metaFolder   = "_meta"
	dataFolder   = "_data"
	scratchName  = "_tmp"
	cacheName    = "_cache"
)

// Lake is a set of tables in one folder, or on the servers that the folder names: see Init.
type Lake struct {
	dir       string
	settings  settings // as they were when it was opened
	store     storage.Store
	board     lease.Board
	server    *postgres.Store // nil unless the metadata is there
	sizes     stage.Sizes
	sortSizes spill.Sizes
	folding   compact.Folding
	timed     lease.Timed
	drafts    *lease.Holder // if set, it holds the leases of all drafts, beyond the end of their writes

	cache   view.Cache
	readers readers
	shapes  base.Memo[shapeKey, *view.Shape]
	blocks  base.Memo[blockKey, blockParts]
	nodes   base.Memo[string, *node] // by path, at one revision of the metadata
	// followers has an *attached.Table for the id of each one that has been read.
	followers sync.Map

	isMarked, wasOwner, hasSeenPurges atomic.Bool // see CheckServers, checkOwnerOnce and catchUpOnPurges

	mutex  sync.Mutex
	db     *meta.DB // nil until the folder is known to be a lake
	format int
}

// Open opens the lake in dir. If there is none, the error wraps ErrNotFound.
func Open(dir string) (*Lake, error) {
	l, err := OpenOrNew(dir)
	if err == nil && l.db == nil {
		return nil, noLake(dir)
	}
	return l, err
}

func noLake(dir string) error {
	if exists(filepath.Join(dir, metaFile)) {
		return notFound("%s has a lake's metadata, but no %s; copy that from a backup or from any other lake", dir, settingsName)
	}
	return notFound("%s is not a lake, as it has no %s; make one with: lakefs-mount create %s", dir, settingsName, filepath.Join(dir, "TABLE FILE"))
}

// OpenOrNew opens the lake in dir. If there is none, it returns an empty one,
// which appears on disk with the first table that is created in it.
func OpenOrNew(dir string) (*Lake, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Lake{dir: dir, board: lease.Folder(dir), sizes: stage.DefaultSizes, sortSizes: spill.DefaultSizes, folding: compact.DefaultFolding}
	l.timed.Term = leaseTerm
	stored, err := l.readSettings()
	if err != nil {
		return nil, err
	} else if !stored.hasServers() {
		stored = localSettings(stored.Format)
	}
	if err := l.useSettings(stored); err != nil {
		return nil, err
	}
	if _, err := l.metadata(); err != nil {
		return nil, err
	}
	return l, l.SetCache("", 0)
}

// IsLake reports whether dir is the folder of a lake.
func IsLake(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, settingsName))
	return err == nil && info.Mode().IsRegular()
}

// Dir returns the absolute path of the lake's folder.
func (l *Lake) Dir() string { return l.dir }

// ScratchDir returns the folder for temporary files, which need not exist yet.
func (l *Lake) ScratchDir() string { return filepath.Join(l.dir, scratchName) }

// metadata returns nil if the lake is not on disk yet.
func (l *Lake) metadata() (*meta.DB, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.db != nil {
		return l.db, nil
	}
	stored, err := l.readSettings()
	if stored.Format == 0 {
		return nil, err
	} else if stored.ID != l.settings.ID {
		return nil, fmt.Errorf("init has given %s servers meanwhile; try again", l.dir)
	}
	db, err := meta.Open(filepath.Join(l.dir, metaFolder))
	if err == nil {
		l.db, l.format = l.guarded(db), stored.Format
	}
	return l.db, err
}

// readable returns the metadata, which is empty if the lake is not on disk yet.
func (l *Lake) readable(ctx context.Context) (*meta.DB, error) {
	db, err := l.metadata()
	if err == nil && db == nil {
		db = meta.New(new(kv.Memory))
	}
	if l.settings.isShared() && l.hasSeenPurges.CompareAndSwap(false, true) {
		err = l.catchUpOnPurges(ctx, db)
		l.hasSeenPurges.Store(err == nil)
	}
	return db, err
}

// view calls fn with the present state.
func (l *Lake) view(ctx context.Context, fn func(*meta.Tx) error) error {
	db, err := l.readable(ctx)
	if err != nil {
		return err
	}
	return db.View(ctx, fn)
}

// update runs a transaction, first putting the lake on disk if need be.
func (l *Lake) update(ctx context.Context, fn func(*meta.Tx) error) error {
	db, err := l.metadata()
	if err == nil && db == nil {
		if err = l.establish(ctx, localSettings(formatLocal)); err == nil {
			db, err = l.metadata()
		}
	}
	if err != nil {
		return err
	}
	return db.Update(ctx, fn)
}

// transact is view if it only reads, and otherwise update.
func (l *Lake) transact(ctx context.Context, onlyReads bool, fn func(*meta.Tx) error) error {
	if onlyReads {
		return l.view(ctx, fn)
	}
	return l.update(ctx, fn)
}

// establish makes the folder a lake. lake.json comes last, and any number of processes may race.
func (l *Lake) establish(ctx context.Context, s settings) error {
	err := os.MkdirAll(l.dir, 0o777)
	if err == nil && !s.isShared() {
		err = meta.Create(ctx, filepath.Join(l.dir, metaFolder))
	}
	if err == nil && !s.isOnS3() {
		err = access.Lake(l.dir).MakeFolder(filepath.Join(l.dir, dataFolder))
	}
	if err != nil {
		return err
	}
	// The lake's folder and those above it may be new. One that we may not read is not.
	for dir := l.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := storage.SyncFolder(dir); err != nil && dir == l.dir {
			return err
		}
	}
	err = storage.WriteIn(access.Lake(l.dir), l.settingsPath(), s.write)
	if errors.Is(err, fs.ErrExist) {
		return storage.SyncFolder(l.dir) // its writer may not have got that far
	}
	return err
}

// tidyUnborn returns a function that removes the empty folders which a failed first create leaves.
func (l *Lake) tidyUnborn() (tidy func()) {
	folders := []string{filepath.Join(l.dir, dataFolder), filepath.Join(l.dir, scratchName), filepath.Join(l.dir, cacheName)}
	for dir := l.dir; !exists(dir); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	return func() {
		for i := 0; i < len(folders) && !exists(filepath.Join(l.dir, metaFolder)) && !IsLake(l.dir); i++ {
			_ = syscall.Rmdir(folders[i]) // fails if another writer is using it
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// noticeOtherFiles is for a folder that may be about to become a lake.
func (l *Lake) noticeOtherFiles(notice func(format string, args ...any)) {
	if IsLake(l.dir) {
		return
	}
	entries, _ := os.ReadDir(l.dir) // it need not exist
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.ContainsAny(e.Name()[:1], "._") }) {
		notice("%s holds other files, and now becomes a lake too, with %s, %s and %s", l.dir, settingsName, metaFolder, dataFolder)
	}
}
