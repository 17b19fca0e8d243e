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
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"lakefs-mount/internal/compact"
	"lakefs-mount/internal/extsort"
	"lakefs-mount/internal/kv"
	"lakefs-mount/internal/lease"
	"lakefs-mount/internal/memo"
	"lakefs-mount/internal/stage"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
)

// The stored formats after the first. Each only adds to the one before.
const (
	formatKeyed   = 2
	formatEvolved = 3
	formatTended  = 4
	formatForeign = 5
	// formatVersion is the newest that this release reads, and that of a new lake.
	formatVersion = formatForeign
)

const (
	settingsName = "lake.json"
	metaFolder   = "_meta"
	dataFolder   = "_data"
	scratchName  = "_tmp"
	cacheName    = "_cache"
)

// settings is the content of lake.json, whose presence makes a folder a lake.
type settings struct {
	Format int    `json:"format"`
	Meta   string `json:"meta"`
	Data   string `json:"data"`
	// Check is set from formatForeign on, so that a damaged number does not pass for another format's.
	Check string `json:"check,omitempty"`
}

func settingsOf(format int) settings {
	s := settings{Format: format, Meta: metaFolder, Data: dataFolder}
	if format >= formatForeign {
		s.Check = fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, format)))
	}
	return s
}

// Lake is a set of tables in one folder.
type Lake struct {
	dir       string
	store     storage.Store
	sizes     stage.Sizes
	sortSizes extsort.Sizes
	folding   compact.Folding
	timed     lease.Timed
	drafts    *lease.Holder // if set, it holds the leases of all drafts, beyond the end of their writes

	cache   view.Cache
	readers readers
	shapes  memo.Memo[shapeKey, *view.Shape]
	blocks  memo.Memo[blockKey, blockParts]
	nodes   memo.Memo[string, *node] // by path, at one revision of the metadata
	// followers has an *attached.Table for the id of each one that has been read.
	followers sync.Map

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
	l := &Lake{dir: dir, store: storage.Local(filepath.Join(dir, dataFolder)), sizes: stage.DefaultSizes, sortSizes: extsort.DefaultSizes}
	l.folding, l.timed.Term = compact.DefaultFolding, leaseTerm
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
	format, err := l.readFormat()
	if format == 0 {
		return nil, err
	}
	db, err := meta.Open(filepath.Join(l.dir, metaFolder))
	if err == nil {
		l.db, l.format = db, format
	}
	return l.db, err
}

// readFormat returns 0 with an error, or if the lake is not on disk yet.
func (l *Lake) readFormat() (int, error) {
	path := filepath.Join(l.dir, settingsName)
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, nil
	case errors.Is(err, syscall.ENOTDIR):
		return 0, fmt.Errorf("%s is not a folder, so it cannot be a lake", l.dir)
	case err != nil:
		return 0, err
	}
	var stored settings
	err = json.Unmarshal(text, &stored)
	if stored.Format > formatVersion {
		return 0, fmt.Errorf("the lake %s has format %d, but this release reads up to format %d; upgrade lakefs-mount, or if no newer release has used the lake, correct %s",
			l.dir, stored.Format, formatVersion, settingsName)
	}
	if err != nil || stored.Format < 1 || stored.Meta != metaFolder || stored.Data != dataFolder {
		return 0, fmt.Errorf("%s is damaged or belongs to another program; restore it from a copy, or choose another folder", path)
	}
	return stored.Format, nil
}

// readable returns the metadata, which is empty if the lake is not on disk yet.
func (l *Lake) readable() (*meta.DB, error) {
	db, err := l.metadata()
	if err == nil && db == nil {
		db = meta.New(new(kv.Memory))
	}
	return db, err
}

// view calls fn with the present state.
func (l *Lake) view(ctx context.Context, fn func(*meta.Tx) error) error {
	db, err := l.readable()
	if err != nil {
		return err
	}
	return db.View(ctx, fn)
}

// update runs a transaction, first putting the lake on disk if need be.
func (l *Lake) update(ctx context.Context, fn func(*meta.Tx) error) error {
	db, err := l.metadata()
	if err == nil && db == nil {
		if err = l.establish(ctx); err == nil {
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
func (l *Lake) establish(ctx context.Context) error {
	if err := meta.Create(ctx, filepath.Join(l.dir, metaFolder)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(l.dir, dataFolder), 0o777); err != nil {
		return err
	}
	// The lake's folder and those above it may be new. One that we may not read is not.
	for dir := l.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := storage.SyncFolder(dir); err != nil && dir == l.dir {
			return err
		}
	}
	err := storage.WriteFile(filepath.Join(l.dir, settingsName), writeSettings(formatVersion))
	if errors.Is(err, fs.ErrExist) {
		return storage.SyncFolder(l.dir) // its writer may not have got that far
	}
	return err
}

func writeSettings(format int) func(io.Writer) error {
	return func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(settingsOf(format))
	}
}

// upgrade raises the lake to a format, before it gets something that an older release would mishandle.
// It is called within update, whose lock keeps one process from undoing the greater upgrade of another.
func (l *Lake) upgrade(format int) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.format >= format {
		return nil
	}
	stored, err := l.readFormat()
	if err == nil && stored < format {
		err = storage.ReplaceFile(filepath.Join(l.dir, settingsName), writeSettings(format))
	}
	if err == nil {
		l.format = max(stored, format)
	}
	return err
}

// tidyUnborn returns a function that removes the empty folders which a failed first create leaves.
func (l *Lake) tidyUnborn() (tidy func()) {
	folders := []string{filepath.Join(l.dir, dataFolder), filepath.Join(l.dir, scratchName)}
	for dir := l.dir; !exists(dir); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	return func() {
		for i := 0; i < len(folders) && !exists(filepath.Join(l.dir, metaFolder)); i++ {
			_ = syscall.Rmdir(folders[i]) // fails if another writer is using it
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func hasOtherFiles(dir string) bool {
	entries, _ := os.ReadDir(dir) // it need not exist
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.ContainsAny(e.Name()[:1], "._") })
}
