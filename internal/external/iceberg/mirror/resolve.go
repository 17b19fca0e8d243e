package mirror

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// DataFile is what a data file of the newest snapshot shows.
type DataFile struct {
	// Entry is the manifest entry of the stored file.
	Entry manifest.Entry
	// IsEcho means that the snapshot deletes all of the file's rows, so that removing it changes nothing. It has no Entry.
	IsEcho bool
	// Rows is how many rows the data file holds, deleted or not.
	Rows int64

	store  storage.Store
	isPart bool // it is a copy of the live rows
}

// DataFiles finds some data files of the newest snapshot by their paths, and leaves out any other path.
func (t *Table) DataFiles(ctx context.Context, paths []string) (map[string]*DataFile, error) {
	files, f := map[string]*DataFile{}, folderOf(t.lake.Store, t.Entry)
	if len(paths) == 0 {
		return files, nil
	}
	wanted, byStem := map[string]bool{}, map[string]*manifest.Entry{}
	for _, url := range paths {
		wanted[url], byStem[stemOf(url)] = true, nil
	}
	seqs := manifest.SpanSet{noSeqs}
	err := viewUnpurged(ctx, t.lake, t.Entry, func(tx *meta.Tx, entry meta.Table) error {
		entries, err := lake.VerifiedManifest(tx, entry, t.Head)
		for _, r := range entries {
			if _, isWanted := byStem[stemOf(r.File.Object)]; isWanted {
				byStem[stemOf(r.File.Object)] = &r
				seqs.Add(manifest.SpanOf(r.File.Seq))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	list, err := f.readList(ctx, t.Metadata.CurrentSnapshot().ManifestList)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	return files, base.Parallel(ctx, len(list), storage.ParallelRequests, func(ctx context.Context, i int) error {
		m := listedManifest(list[i])
		if m.listed.Content != spec.Data || m.count() == 0 || !seqs.Overlaps(m.seqs) {
			return nil
		}
		entries, err := f.readManifest(ctx, &m.listed)
		mutex.Lock()
		defer mutex.Unlock()
		for _, e := range entries {
			switch url := e.File.Path; {
			case !wanted[url]:
			case m.seqs == noSeqs:
				files[url] = &DataFile{IsEcho: true, Rows: e.File.RecordCount}
			case byStem[stemOf(url)] != nil:
				files[url] = &DataFile{Entry: *byStem[stemOf(url)], Rows: e.File.RecordCount, store: f.store, isPart: strings.HasSuffix(url, partSuffix)}
			}
		}
		return err
	})
}

// Positions returns the positions of some rows, which are given by their numbers in the data file, as a position delete gives them.
// They may include those of rows that are already deleted. An echo has none.
func (f *DataFile) Positions(ctx context.Context, rows *roaring.Bitmap) (*roaring.Bitmap, error) {
	if !rows.IsEmpty() && int64(rows.Maximum()) >= f.Rows {
		return nil, fmt.Errorf("a data file of %d rows has no position %d", f.Rows, rows.Maximum())
	} else if f.IsEcho {
		return roaring.New(), nil
	}
	stored := f.Entry.File
	if !f.isPart {
		stored.Bitmap = nil
	}
	absent, err := view.DeletedPositions(ctx, &stored, f.store)
	if err != nil {
		return nil, err
	}
	positions, skipped, before := rows.ToArray(), absent.Iterator(), uint32(0)
	for i, row := range positions {
		for ; skipped.HasNext() && skipped.PeekNext() <= row+before; before++ {
			skipped.Next()
		}
		positions[i] += before
	}
	return roaring.BitmapOf(positions...), nil
}
