package commit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
)

// positions has row numbers by the canonical URL of their data file.
type positions map[string]*roaring.Bitmap

// planRows tells the write which rows come and go.
func (c *change) planRows(ctx context.Context, d fileDiff) error {
	var data, positionDeletes, equalityDeletes []file
	for _, f := range d.added {
		if _, err := c.location.name(f.path); err != nil {
			return err
		} else if !f.isReadable {
			return fmt.Errorf("a table takes only Parquet files that are not encrypted, and %.300q is none; leave out the option that chooses the format", f.path)
		}
		switch f.content {
		case spec.Data:
			data = append(data, f)
		case spec.PositionDeletes:
			positionDeletes = append(positionDeletes, f)
		default:
			equalityDeletes = append(equalityDeletes, f)
		}
	}
	if c.write.Compacts { // the lake compacts the removed files itself, so the engine's files cannot change a row
		return c.planRemovals(ctx, slices.DeleteFunc(d.removed, func(f file) bool { return f.content != spec.Data }), nil)
	}
	deleted, err := c.readPositions(ctx, positionDeletes, faultOf)
	if err != nil {
		return err
	}
	for _, f := range data {
		c.write.Files = append(c.write.Files, write.IngestFile{Name: c.location.inStore(f.path), Skip: deleted[canonical(f.path)]})
		delete(deleted, canonical(f.path))
	}
	return cmp.Or(c.planMatches(equalityDeletes, data), c.planRemovals(ctx, d.removed, deleted))
}

// planMatches passes on equality deletes. Each applies to the data files that have a lower sequence number.
func (c *change) planMatches(deletes, data []file) error {
	m, oldest := c.shown.Metadata, int64(math.MaxInt64)
	for _, f := range data {
		oldest = min(oldest, f.sequence)
	}
	for _, f := range deletes {
		if f.sequence > oldest || f.sequence <= m.LastSequenceNumber || len(f.equalityIDs) == 0 {
			return fmt.Errorf("the equality deletes in %.300q must have columns, and apply to all of the table's rows and to none that the commit adds; "+
				"commit each snapshot on its own", f.path)
		}
		columns := slices.Clone(f.equalityIDs)
		// A delete applies only within its partition. A key names one row of all partitions, and the key index finds it without a scan.
		isScoped := f.isPartitioned && !sameSet(columns, c.shown.Definition.Key)
		for _, p := range m.Spec(m.DefaultSpecID).Fields {
			if isScoped && !slices.Contains(columns, p.SourceID) {
				columns = append(columns, p.SourceID)
			}
		}
		c.write.Matches = append(c.write.Matches, write.IngestMatch{Name: c.location.inStore(f.path), Columns: columns})
	}
	return nil
}

// planRemovals passes on the stored files that leave, and the deleted rows of those that stay.
//
// A position in a file that the table no longer has is a conflict, as its row may have moved to another file. Engines do not find that
// themselves: they assume that an append removes no file, and that a delete keeps no row of one, but both may compact here.
func (c *change) planRemovals(ctx context.Context, removed []file, deleted positions) error {
	if len(removed) == 0 && len(deleted) == 0 || c.creates() {
		return nil
	}
	urls := slices.Collect(maps.Keys(deleted))
	for _, f := range removed {
		urls = append(urls, cmp.Or(f.referenced, f.path)) // each delete file that the catalog shows refers to one data file
	}
	staying, err := c.shown.DataFiles(ctx, urls)
	if err != nil {
		return staleIfMissing(err)
	}
	for url := range deleted {
		if staying[url] == nil {
			return lake.Errorf(lake.ErrNotNewest, "the commit deletes rows of %.300q, which the table no longer has; run the statement again", url)
		}
	}
	maps.DeleteFunc(staying, func(_ string, f *mirror.DataFile) bool { return f.IsEcho })
	c.write.Removed = map[int64]*roaring.Bitmap{}
	for _, f := range removed {
		if stored := staying[f.path]; stored != nil {
			c.write.Removed[stored.Entry.File.Seq] = nil
			delete(staying, f.path)
		}
	}
	for url, rows := range deleted {
		if stored := staying[url]; stored != nil {
			if c.write.Removed[stored.Entry.File.Seq], err = stored.Positions(ctx, rows); err != nil {
				return err
			}
		}
	}
	return c.checkStillDeleted(ctx, removed, deleted, staying)
}

// checkStillDeleted refuses a snapshot that drops a delete file, unless its rows stay deleted. Spark drops those that it has merged into a new one.
func (c *change) checkStillDeleted(ctx context.Context, removed []file, deleted positions, staying map[string]*mirror.DataFile) error {
	dropped := slices.DeleteFunc(removed, func(f file) bool { return staying[f.referenced] == nil })
	undone, err := c.readPositions(ctx, dropped, func(_ string, err error) error { return staleIfMissing(err) })
	for url, rows := range undone {
		if deleted[url] == nil || rows.AndCardinality(deleted[url]) < rows.GetCardinality() {
			return fmt.Errorf("the snapshot drops position deletes of %q, whose rows would come back; insert them again, or roll the table back", url)
		}
	}
	return err
}

// readPositions reads position delete files whose URLs have been checked. explain words a failure to read one.
func (c *change) readPositions(ctx context.Context, files []file, explain func(url string, err error) error) (positions, error) {
	all := positions{}
	var mutex sync.Mutex
	err := base.Parallel(ctx, len(files), parallelReads, func(ctx context.Context, i int) error {
		found, err := readPositionFile(ctx, c.table.Lake, c.location.inStore(files[i].path))
		mutex.Lock()
		defer mutex.Unlock()
		for url, rows := range found {
			if earlier := all[canonical(url)]; earlier != nil {
				rows.Or(earlier)
			}
			all[canonical(url)] = rows
		}
		return explain(files[i].path, err)
	})
	return all, err
}

func readPositionFile(ctx context.Context, l *lake.Lake, name string) (positions, error) {
	info, err := l.Store.Stat(ctx, name)
	if err != nil {
		return nil, err
	}
	object, err := l.Store.OpenVersion(ctx, name, info)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Close() }()
	return spec.ReadPositionDeletes(object, object.Size(), l.ScratchDir())
}
