package versions

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// readers remembers when each table's latest/ was last read.
type readers struct {
	mutex sync.Mutex
	last  map[string]time.Time
}

// note takes the path of a file.
func (r *readers) note(path string) {
	table, rest, _ := strings.Cut(path, "/")
	if !strings.HasPrefix(rest, latestFolder+"/") {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.last == nil {
		r.last = map[string]time.Time{}
	}
	r.last[table] = time.Now()
}

func (r *readers) recent() (tables []string) {
	const memory = 10 * time.Minute
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.last, func(_ string, read time.Time) bool { return time.Since(read) > memory })
	return slices.Collect(maps.Keys(r.last))
}

// MergeAhead runs until ctx ends. For each table whose latest/ has been read through FS in
// the last ten minutes, it merges every new version into the cache before it is asked for.
// It works at most half of the time. It also empties the cache after a purge. It tells failed of errors, which a reader would meet too.
func (l *Lake) MergeAhead(ctx context.Context, failed func(error)) {
	pause := 100 * time.Millisecond
	if l.server != nil { // each look is a request
		pause *= 5
	}
	merged := map[string]time.Time{} // by table, the time of the commit
	var purges purgeWatch
	for worked := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, worked)):
		}
		start := time.Now()
		if err := purges.look(ctx, l); err != nil && ctx.Err() == nil {
			failed(err)
		}
		for _, table := range l.readers.recent() {
			n, err := l.resolveOrLatest(ctx, table)
			if err == nil && !n.modTime.Equal(merged[table]) {
				merged[table] = n.modTime
				if err = l.merge(ctx, n); err != nil && !errors.Is(err, ErrNotFound) && ctx.Err() == nil {
					failed(err)
				}
			}
		}
		worked = time.Since(start)
	}
}

// merge passes over files that would take it past half the cache, where it might evict what is being read.
func (l *Lake) merge(ctx context.Context, folder *node) error {
	ctx, done := Reading(ctx)
	defer done()
	rows, err := folder.rows(ctx)
	if err != nil {
		return err
	}
	room := l.cache.Files.Load().Limit() / 2
	for i := 0; i < len(rows.parts) && err == nil && ctx.Err() == nil; i++ {
		var needed int64
		if needed, err = rows.parts[i].MergedBytes(ctx); err == nil && needed > 0 && needed <= room {
			room -= needed
			_, err = rows.parts[i].Size(ctx)
		}
	}
	return err
}
