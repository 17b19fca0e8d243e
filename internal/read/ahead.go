package read

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lakefs-mount/internal/lake"
)

// recentReads remembers when each table's latest/ was last read.
type recentReads struct {
	mutex sync.Mutex
	last  map[string]time.Time
}

// note takes the path of a file.
func (r *recentReads) note(path string) {
	table, rest, _ := strings.Cut(path, "/")
	if !strings.HasPrefix(rest, lake.Latest+"/") {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.last == nil {
		r.last = map[string]time.Time{}
	}
	r.last[table] = time.Now()
}

func (r *recentReads) recent() (tables []string) {
	const memory = 10 * time.Minute
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.last, func(_ string, read time.Time) bool { return time.Since(read) > memory })
	return slices.Collect(maps.Keys(r.last))
}

// MergeAhead runs until ctx ends. For each table whose latest/ has been read through FS in
// the last ten minutes, it merges every new version into the cache before it is asked for.
// It works at most half of the time. It also empties the cache after a purge. It tells failed of errors, which a reader would meet too.
func (l *Tree) MergeAhead(ctx context.Context, failed func(error)) {
	pause := 100 * time.Millisecond
	if l.Server != nil { // each look is a request
		pause *= 5
	}
	merged := map[string]time.Time{} // by table, the time of the commit
	var purges lake.PurgeWatch
	for worked := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, worked)):
		}
		start := time.Now()
		if err := purges.Poll(ctx, l.Lake); err != nil && ctx.Err() == nil {
			failed(err)
		}
		for _, table := range l.recentReads.recent() {
			n, err := l.resolveOrLatest(ctx, table)
			if err == nil && !n.ModTime.Equal(merged[table]) {
				merged[table] = n.ModTime
				if err = l.merge(ctx, n); err != nil && !errors.Is(err, lake.ErrNotFound) && ctx.Err() == nil {
					failed(err)
				}
			}
		}
		worked = time.Since(start)
	}
}

// merge passes over files that would take it past half the cache, where it might evict what is being read.
func (l *Tree) merge(ctx context.Context, folder *Node) error {
	ctx, done := lake.Reading(ctx)
	defer done()
	rows, err := folder.Rows(ctx)
	if err != nil {
		return err
	}
	room := l.CacheFiles.Load().Limit() / 2
	for i := 0; i < len(rows.Files) && err == nil && ctx.Err() == nil; i++ {
		var needed int64
		if needed, err = rows.Files[i].MergedBytes(ctx); err == nil && needed > 0 && needed <= room {
			room -= needed
			_, err = rows.Files[i].Size(ctx)
		}
	}
	return err
}
