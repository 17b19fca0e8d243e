package mirror

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
)

// DryRun makes Sweep count what it would delete after a vacuum that has not happened.
type DryRun struct {
	// Removed has the versions that count as not kept, by table id. They include the newest if the table counts as freed.
	Removed map[string]manifest.SpanSet
	// Needed has the objects that would stay.
	Needed map[string]bool
}

// Sweep deletes the generated files of a family that no kept version needs, and all those from before a purge. It treats
// those of every place alike, since a catalog may be serving the lake by another path, as through a link or in a container.
// A derived file goes once an object that it was made from has gone. So call Sweep after the family's objects have been deleted, and
// before the entries of its freed tables are. It takes the mirror lock, unless dry is set.
func Sweep(ctx context.Context, l *lake.Lake, storageID string, dry *DryRun) (files int, bytes int64, err error) {
	if generated, err := storage.Names(ctx, l.Store, lake.IcebergFolder); len(generated) == 0 || err != nil { // no table has been served yet
		return 0, 0, err
	}
	if dry == nil {
		unlock, err := l.Lock(ctx, storageID+lake.MirrorLock)
		if err != nil {
			return 0, 0, err
		}
		defer unlock()
	}
	s := sweep{lake: l, storageID: storageID, dry: dry, indexes: map[string]bool{}}
	if err := s.find(ctx); err != nil {
		return 0, 0, err
	}
	var total atomic.Int64
	err = base.Parallel(ctx, len(s.unneeded), storage.ParallelRequests, func(ctx context.Context, i int) error {
		info, _ := l.Store.Stat(ctx, s.unneeded[i]) // it is only for the report
		if total.Add(info.Size); dry != nil {
			return nil
		}
		return l.Store.Delete(ctx, s.unneeded[i])
	})
	for i, name := range s.unneeded {
		if folder := path.Dir(name); err == nil && dry == nil && (i == 0 || folder != path.Dir(s.unneeded[i-1])) {
			if err = l.Store.Sync(ctx, folder); errors.Is(err, fs.ErrNotExist) { // the folder goes with its last file
				err = localfs.IgnoreMissing(l.Store.Sync(ctx, path.Dir(folder)))
			}
		}
	}
	return len(s.unneeded), total.Load(), err
}

type sweep struct {
	lake      *lake.Lake
	storageID string
	dry       *DryRun
	indexes   map[string]bool // whether each stays, by its name without the place
	unneeded  []string        // those of a folder are together
}

func (s *sweep) find(ctx context.Context) error {
	var tables, freed []meta.Table
	kept := map[string]manifest.SpanSet{}
	err := s.lake.View(ctx, func(tx *meta.Tx) (err error) {
		tables, freed, err = tx.FamilyAndFreed(s.storageID)
		for i := 0; i < len(tables) && err == nil; i++ {
			var gaps manifest.SpanSet
			t := tables[i]
			if gaps, err = tx.Gaps(t); s.dry != nil {
				gaps.Add(s.dry.Removed[t.ID]...)
			}
			if !gaps.Covers(manifest.SpanOf(t.Head)) {
				kept[t.ID] = gaps.Missing(manifest.Span{Last: t.Head})
			}
		}
		return err
	})
	seen := map[string]bool{}
	for _, t := range append(tables, freed...) {
		if err == nil && !seen[t.ID] {
			seen[t.ID] = true
			err = s.findInSnapshots(ctx, folderOf(s.lake.Store, t), kept[t.ID])
		}
	}
	if err != nil {
		return err
	}
	return s.findInDerived(ctx)
}

// findInSnapshots keeps what was made for a kept version. An older manifest can have reached such a version only through the first
// version after a gap, so it reads only the manifest lists of those.
func (s *sweep) findInSnapshots(ctx context.Context, f folder, kept manifest.SpanSet) error {
	names, err := storage.Names(ctx, f.store, f.snapshots)
	if err != nil {
		return err
	}
	isKept := func(name string) bool {
		return withoutPlace(fieldOf(name, 0)) == withoutPlace(f.generation) && kept.Covers(manifest.SpanOf(numberOf(name, 1)))
	}
	inherited := map[string]bool{}
	for _, name := range names {
		if !isKept(name) || !strings.HasSuffix(name, listSuffix) || kept.Covers(manifest.SpanOf(numberOf(name, 1)-1)) {
			continue
		}
		list, err := f.readList(ctx, name)
		if errors.Is(err, errUnreadable) { // the next load generates everything again
			kept = nil
		} else if err != nil {
			return err
		}
		for _, listed := range list {
			inherited[path.Base(listed.Path)] = true
		}
	}
	s.indexes[withoutPlace(f.indexName())] = len(kept) > 0
	s.unneeded = append(s.unneeded, slices.DeleteFunc(names, func(name string) bool { return isKept(name) || len(kept) > 0 && inherited[path.Base(name)] })...)
	return nil
}

func (s *sweep) findInDerived(ctx context.Context) error {
	store := s.lake.Store
	names, err := storage.Names(ctx, store, path.Join(lake.DerivedFolder, s.storageID))
	if len(names) == 0 || err != nil {
		return err
	}
	objects, err := s.lake.ObjectNames(ctx, s.storageID)
	exists := map[string]bool{}
	for _, name := range objects {
		exists[stemOf(name)] = s.dry == nil || s.dry.Needed[name]
	}
	s.unneeded = append(s.unneeded, slices.DeleteFunc(names, func(name string) bool {
		return s.indexes[withoutPlace(name)] || exists[fieldOf(name, 1)] && exists[fieldOf(name, 2)]
	})...)
	return err
}
