package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/audit"
	"lakefs-mount/internal/inventory"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// BackupOptions are the options of Lake.Backup.
type BackupOptions struct {
	Progress func(done, total int64) // in files; may be nil
}

// BackupResult is what a backup holds, and what it took.
type BackupResult struct {
	Tables int `json:"tables"`
	Files  int `json:"files"`
	// Copied is how many of those files were new, and Bytes their size.
	Copied int   `json:"copied"`
	Bytes  int64 `json:"bytes"`
	// Removed is how many files of the last backup have gone, as they have from the lake.
	Removed int `json:"removed"`
}

// Backup makes the folder dest a lake that is this one as of one moment, while writers go on. It verifies all that it copies.
// dest must be absent, empty, or an earlier backup with no commits of its own; then only the difference is copied, and after any failure it is still the earlier one.
func (l *Lake) Backup(ctx context.Context, dest string, options BackupOptions) (BackupResult, error) {
	to, err := OpenOrNew(dest)
	if err != nil {
		return BackupResult{}, err
	}
	return l.backUpTo(ctx, to, options)
}

func (l *Lake) backUpTo(ctx context.Context, to *Lake, options BackupOptions) (result BackupResult, err error) {
	if err := l.prepareBackup(ctx, to); err != nil {
		return result, err
	}
	db, err := meta.Open(filepath.Join(to.dir, metaFolder))
	if err != nil {
		return result, err
	}
	err = l.withJanitor(ctx, true, nil, func(from *janitor) error {
		end, err := db.Turn(ctx, upkeepTurn)
		if err != nil {
			return err
		}
		defer end()
		b := backup{from: from, to: &janitor{Lake: to, db: db}, options: options}
		err = b.run(ctx)
		result = b.BackupResult
		return err
	})
	return result, err
}

// prepareBackup gives dest metadata, which is empty if it had none.
func (l *Lake) prepareBackup(ctx context.Context, to *Lake) error {
	if !IsLake(l.dir) {
		return noLake(l.dir)
	}
	if from, dest := storage.RealPath(l.dir)+"/", storage.RealPath(to.dir)+"/"; strings.HasPrefix(dest, from) {
		return fmt.Errorf("%s is in the lake itself; choose a folder outside it", to.dir)
	}
	entries, err := os.ReadDir(to.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	isOther := func(e fs.DirEntry) bool {
		return !slices.Contains([]string{metaFolder, dataFolder, "lost+found"}, e.Name()) && e.Name()[0] != '.'
	}
	if i := slices.IndexFunc(entries, isOther); i >= 0 && !IsLake(to.dir) {
		return errorOf(ErrExists, "%s holds %q and is not a backup; choose an empty folder", to.dir, entries[i].Name())
	}
	return meta.Create(ctx, filepath.Join(to.dir, metaFolder))
}

type backup struct {
	BackupResult
	from, to *janitor
	options  BackupOptions
	copied   *meta.DB
	mutex    sync.Mutex
}

func (b *backup) run(ctx context.Context) error {
	copied, err := b.from.db.CopyTo(ctx, filepath.Join(b.to.dir, metaFolder))
	if err != nil {
		return err
	}
	defer copied.Discard()
	b.copied = copied.DB
	accept := func(old *meta.Tx) error { return b.checkDescends(ctx, old) }
	var bad error
	err = b.copied.BadEntries(ctx, func(entry meta.BadEntry) { bad = entry.Err })
	if err = cmp.Or(err, bad); err == nil {
		err = b.to.db.View(ctx, accept)
	}
	if err != nil {
		return err
	}
	var tables []meta.Table
	err = meta.Walk{DB: b.copied}.Tables(ctx, func(entry meta.Table) error {
		tables = append(tables, entry)
		return b.copyTable(ctx, entry)
	})
	if err != nil {
		return err
	}
	before, _ := b.to.purges(ctx) // at worst, a cache is emptied
	if err := b.raiseFormat(ctx); err != nil {
		return err
	}
	if err := copied.Install(ctx, accept); err != nil {
		return err
	}
	if err := b.to.establish(ctx); err != nil {
		return err
	}
	b.to.db.KeepReserve()
	if after, _ := b.to.purges(ctx); after.Time != before.Time {
		b.to.clearCaches(func(error) {})
	}
	return b.removeUnneeded(ctx, tables)
}

func (b *backup) raiseFormat(ctx context.Context) error {
	if !IsLake(b.to.dir) {
		return nil
	}
	return b.to.db.Update(ctx, func(*meta.Tx) error { return b.to.upgrade(formatVersion) })
}

// checkDescends fails unless the copy has every commit of the metadata that it is to replace, or has freed its table.
func (b *backup) checkDescends(ctx context.Context, old *meta.Tx) error {
	tables, err := old.Tables()
	dropped, droppedErr := droppedTables(old)
	if err = cmp.Or(err, droppedErr); err != nil {
		return fmt.Errorf("the backup in %s cannot be read, so choose another folder: %w", b.to.dir, err)
	}
	for _, d := range dropped {
		tables = append(tables, d.Table)
	}
	return b.copied.View(ctx, func(tx *meta.Tx) error {
		for _, entry := range tables {
			if d, _, err := tx.DroppedTable(entry.ID); err != nil {
				return err
			} else if d.Freed {
				continue
			}
			theirs, err := old.Commit(entry.ID, entry.Head)
			if ours, missing := tx.Commit(entry.ID, entry.Head); err != nil || missing != nil || ours.ID != theirs.ID {
				return errorOf(ErrExists, "%s has v%d of a table %q, which the lake %s does not, and a backup overwrites no commit; choose another folder",
					b.to.dir, entry.Head, entry.Name, b.from.dir)
			}
		}
		return nil
	})
}

func (b *backup) copyTable(ctx context.Context, entry meta.Table) error {
	table, err := inventoryOf(ctx, b.copied, entry)
	if err != nil {
		return err
	}
	needs, err := table.Needs(ctx)
	if err != nil {
		return err
	}
	has, err := b.alreadyHas(ctx, entry)
	if err != nil {
		return err
	}
	b.Tables, b.Files = b.Tables+1, b.Files+len(needs.Objects)
	copied := b.Copied
	if err := b.copyObjects(ctx, needs.Objects, has); err != nil || b.Copied == copied {
		return err
	}
	verification := audit.Audit{Table: table, Store: b.to.store, Skips: func(name string) bool { return has[name] }}
	faults, _, err := verification.Run(ctx)
	if err == nil && len(faults) > 0 {
		err = errorOf(ErrDamaged, "the lake's file %s is damaged (%s), so the backup stays as it was; run: lakefs-mount check %s",
			faults[0].Object, faults[0].Problem, b.from.dir)
	}
	if err != nil {
		return err
	}
	return b.to.store.Sync(ctx, entry.ID)
}

// alreadyHas returns the objects of the last backup that are still there. Any other may be one whose copying was cut short.
func (b *backup) alreadyHas(ctx context.Context, entry meta.Table) (map[string]bool, error) {
	table, err := inventoryOf(ctx, b.to.db, entry)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	needs, err := table.Needs(ctx)
	if err != nil {
		return nil, err
	}
	names, err := b.to.store.List(ctx, entry.ID)
	has := map[string]bool{}
	for _, name := range names {
		has[name] = needs.Objects[name]
	}
	return has, err
}

func (b *backup) copyObjects(ctx context.Context, names, has map[string]bool) error {
	const parallelCopies = 8
	copying, running := errgroup.WithContext(ctx)
	copying.SetLimit(parallelCopies)
	var done int64
	for name := range names {
		copying.Go(func() (err error) {
			var size int64
			if err = running.Err(); err == nil && !has[name] {
				size, err = copyObject(ctx, b.from.store, b.to.store, name)
			}
			b.mutex.Lock()
			defer b.mutex.Unlock()
			if done++; !has[name] {
				b.Copied, b.Bytes = b.Copied+1, b.Bytes+size
			}
			if b.options.Progress != nil {
				b.options.Progress(done, int64(len(names)))
			}
			return err
		})
	}
	return copying.Wait()
}

func copyObject(ctx context.Context, from, to storage.Store, name string) (size int64, err error) {
	object, err := from.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, errorOf(ErrDamaged, "the lake's file %s is missing, so the backup stays as it was; run lakefs-mount check on the lake", name)
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = object.Close() }()
	w, err := to.Create(ctx, name)
	if errors.Is(err, fs.ErrExist) {
		if err = to.Delete(ctx, name); err == nil {
			w, err = to.Create(ctx, name)
		}
	}
	if err != nil {
		return 0, err
	}
	if size, err = io.CopyBuffer(w, io.NewSectionReader(object, 0, object.Size()), make([]byte, min(object.Size()+1, 2<<20))); err != nil {
		w.Abort()
	} else {
		err = w.Commit()
	}
	if err != nil {
		_ = to.Delete(context.WithoutCancel(ctx), name) // the last backup may name it, and would take it for whole
	}
	return size, err
}

// removeUnneeded deletes what the lake no longer has, and so passes on its vacuums and purges.
func (b *backup) removeUnneeded(ctx context.Context, tables []meta.Table) error {
	var dropped []meta.Dropped
	err := b.to.db.View(ctx, func(tx *meta.Tx) (err error) {
		dropped, err = tx.DroppedTables()
		return err
	})
	for _, entry := range tables {
		var freed inventory.Freed
		if err == nil {
			freed, err = b.to.sweep(ctx, entry, nil)
		}
		b.Removed += freed.Files
	}
	for i := 0; i < len(dropped) && err == nil; i++ {
		var result VacuumResult
		if dropped[i].Freed {
			result, err = b.to.freeDropped(ctx, result, dropped[i].ID)
		}
		b.Removed += result.Files
	}
	return err
}
