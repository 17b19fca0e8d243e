package lake

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/local"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/meta/lease"
)

// CreateOnDisk makes the folder a lake. It writes lake.json last, and any number of processes may race.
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
	// The lake's folder and its parents may be new, so they are synced. A parent that cannot be opened is not new.
	for dir := l.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := localfs.SyncFolder(dir); err != nil && dir == l.Dir {
			return err
		}
	}
	err = localfs.WriteIn(localfs.Lake(l.Dir), l.SettingsPath(), s.encode())
	if errors.Is(err, fs.ErrExist) {
		return localfs.SyncFolder(l.Dir) // the process that wrote lake.json may not have synced it yet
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

// RemoveCacheIfNotCreated removes the files that were fetched for a create or an import, if no lake came of it.
func (l *Lake) RemoveCacheIfNotCreated() {
	if dir := filepath.Join(l.Dir, CacheName); !IsLake(l.Dir) && cache.Clear(dir, time.Now().Add(time.Hour)) == nil {
		_ = syscall.Rmdir(dir)
	}
}

// NoticeOtherFiles warns if a folder that is about to become a lake holds other files.
func (l *Lake) NoticeOtherFiles(notice func(format string, args ...any)) {
	if IsLake(l.Dir) {
		return
	}
	entries, _ := os.ReadDir(l.Dir) // the folder need not exist
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.ContainsAny(e.Name()[:1], "._") }) {
		notice("%s holds other files, and now becomes a lake too, with %s, %s and %s", l.Dir, SettingsName, MetaFolder, DataFolder)
	}
}

// NewStaging returns a scratch lake in which a table can be built before it is committed to l. Its metadata is temporary, and its
// objects go into l's store, or for a dry run into a temporary store. end releases its leases and removes the temporary files.
func (l *Lake) NewStaging(ctx context.Context, isDryRun bool) (staging *Lake, end func(), err error) {
	dir, err := os.MkdirTemp("", "lakefs-mount-")
	if err != nil {
		return nil, nil, err
	}
	staging = &Lake{opened: &opened{
		Dir: l.Dir, Store: l.Store, Leases: l.Leases, Sizes: l.Sizes, SortSizes: l.SortSizes, AutoCompaction: l.AutoCompaction, PendingLeases: new(lease.Holder),
	}}
	if isDryRun {
		staging.Dir, staging.Store, staging.Leases = dir, local.Store(dir), lease.Folder(dir)
	}
	end = func() {
		staging.PendingLeases.Release()
		_ = os.RemoveAll(dir)
	}
	if err = meta.Create(ctx, dir); err == nil {
		staging.DB, err = meta.Open(dir)
	}
	if err != nil {
		end()
	}
	return staging, end, err
}
