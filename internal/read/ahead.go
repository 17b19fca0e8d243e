package read

import (
	"context"
	"errors"
	"strings"
	"time"

	"lakefs-mount/internal/lake"
)

// noteRead records a read of the file at a path, if that is in a table's latest/.
func (tr *Tree) noteRead(path string) {
	if table, rest, _ := strings.Cut(path, "/"); strings.HasPrefix(rest, lake.Latest+"/") {
		tr.lastReads.Store(table, time.Now())
	}
}

// MergeAhead runs until ctx ends. It merges each new version into the cache before a reader asks for it, for the tables whose latest/ was read through
// FS in the last ten minutes. It works at most half of the time, and empties the cache after a purge. It passes errors to failed.
func (tr *Tree) MergeAhead(ctx context.Context, failed func(error)) {
	const memory = 10 * time.Minute
	pause := 100 * time.Millisecond
	if tr.Server != nil { // each poll is a request
		pause *= 5
	}
	merged := map[string]time.Time{} // by table, the time of the last commit that was merged
	var purges lake.PurgeWatch
	for worked := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, worked)):
		}
		start := time.Now()
		if err := purges.Poll(ctx, tr.Lake); err != nil && ctx.Err() == nil {
			failed(err)
		}
		for key, lastRead := range tr.lastReads.Range {
			table := key.(string)
			if time.Since(lastRead.(time.Time)) > memory {
				tr.lastReads.CompareAndDelete(key, lastRead)
				continue
			}
			n, err := tr.resolveOrLatest(ctx, table)
			if err == nil && !n.ModTime.Equal(merged[table]) {
				merged[table] = n.ModTime
				if err = tr.merge(ctx, n); err != nil && !errors.Is(err, lake.ErrNotFound) && ctx.Err() == nil {
					failed(err)
				}
			}
		}
		worked = time.Since(start)
	}
}

// merge merges the files of a folder. It skips a file that would take the total past half the cache, as that might evict what is being read.
func (tr *Tree) merge(ctx context.Context, folder *Node) error {
	ctx, done := lake.Reading(ctx)
	defer done()
	rows, err := folder.Rows(ctx)
	if err != nil {
		return err
	}
	room := tr.CacheFiles.Load().Limit() / 2
	for i := 0; i < len(rows.Files) && err == nil && ctx.Err() == nil; i++ {
		var needed int64
		if needed, err = rows.Files[i].MergedBytes(ctx); err == nil && needed > 0 && needed <= room {
			room -= needed
			_, err = rows.Files[i].Size(ctx)
		}
	}
	return err
}
