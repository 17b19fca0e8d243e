// Package attached derives, from any format's log, what the lake shows of a table: versions, their times and row counts, and ranges of
// changes. Their files are served like a native table's.
//
// Nothing is copied or recorded. Every answer comes from the source as it is at that moment, and a result is cached only while the source
// agrees with it. A version that the source has lost is a *tablelog.GoneError. Everything is safe for concurrent use.
package attached

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// Table follows one source. Its exported fields must be set.
type Table struct {
	ID        string
	Source    tablefolder.Folder
	Reader    tablelog.Reader
	Cache     *view.Cache
	NewSorter func() *spill.Sorter

	mutex    sync.Mutex
	last     *History
	polls    atomic.Uint64 // how many polls have begun
	pollErr  error         // the error of the last poll
	building sync.Mutex    // held to build a version's folder, which many readers ask for at once
	folders  base.Memo[folderKey, *Folder]
	changes  base.Memo[int64, *Changes]
	counts   base.Memo[int64, rowCount]
	listed   listed
}

// History is a table at one moment.
type History struct {
	*Table
	log    tablelog.Log
	serial uint64 // unique among the table's histories
	clock  *clock
}

// Current returns the history with every commit that the source has finished. Callers that wait for the same poll share the next one.
func (t *Table) Current(ctx context.Context) (*History, error) {
	before := t.polls.Load()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.polls.Load() == before || errors.Is(t.pollErr, context.Canceled) || errors.Is(t.pollErr, context.DeadlineExceeded) {
		t.polls.Add(1)
		t.pollErr = t.poll(ctx)
	}
	if t.pollErr != nil {
		return nil, t.pollErr
	}
	return t.last, nil
}

func (t *Table) poll(ctx context.Context) error {
	log, err := t.Reader.Log(ctx)
	if err != nil || t.last != nil && t.last.log == log {
		return err
	}
	next := &History{Table: t, log: log, clock: &clock{times: map[int64]int64{}, last: -1}}
	if t.last != nil {
		if next.serial = t.last.serial + 1; t.last.log.Epoch() == log.Epoch() {
			next.clock = t.last.clock
		}
	}
	t.last = next
	return nil
}

// Versions returns the versions that the source's log still has. Their data files may be gone.
func (h *History) Versions() manifest.SpanSet { return h.log.Versions() }

// Head returns the newest version.
func (h *History) Head() int64 { return h.Versions()[len(h.Versions())-1].Last }

// Check fails if the log lacks some of the versions, which must not go beyond the newest.
func (h *History) Check(versions manifest.Span) error {
	missing := h.Versions().Missing(versions)
	if len(missing) == 0 {
		return nil
	}
	return &tablelog.GoneError{Version: missing[0].First, Reason: fmt.Sprintf("its log has only %s", h.Versions())}
}

// LoggedTime returns the time that the log gives a version. Unlike Time, it reads just one commit.
func (h *History) LoggedTime(ctx context.Context, version int64) (time.Time, error) {
	c, err := h.log.Commit(ctx, version)
	return time.UnixMicro(c.Time).UTC(), err
}

// clock caches the times of the versions up to last.
type clock struct {
	mutex sync.Mutex
	times map[int64]int64
	last  int64
}

// Time returns a version's time in microseconds. If the writers' clocks disagree, it is a microsecond after the previous version's.
func (h *History) Time(ctx context.Context, version int64) (int64, error) {
	c := h.clock
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if _, isKnown := c.times[version]; !isKnown && version < c.last { // an old commit has been restored to the source
		c.times, c.last = map[int64]int64{}, -1
	}
	for _, kept := range h.Versions() {
		first := max(kept.First, c.last+1)
		given := make([]int64, max(min(kept.Last, version)-first+1, 0))
		err := h.Source.Each(len(given), func(i int) error {
			commit, err := h.log.Commit(ctx, first+int64(i))
			given[i] = commit.Time
			return err
		})
		if err != nil {
			return 0, err
		}
		for i, micros := range given {
			c.times[first+int64(i)], c.last = max(micros, c.times[c.last]+1), first+int64(i)
		}
	}
	return c.times[version], nil
}

// At returns the newest version at a time, or -1 if that is before v0.
func (h *History) At(ctx context.Context, at time.Time) (version int64, err error) {
	for _, kept := range h.Versions() {
		earlier := int64(sort.Search(int(kept.Last-kept.First)+1, func(i int) bool {
			var micros int64
			if err == nil {
				micros, err = h.Time(ctx, kept.First+int64(i))
			}
			return time.UnixMicro(micros).After(at)
		}))
		switch version = kept.First + earlier - 1; {
		case err != nil || version < 0:
			return version, err
		case version < kept.Last:
			return version, h.Check(manifest.SpanOf(version))
		}
	}
	return version, nil
}

// Projection returns how the table's files are served with some columns.
func (t *Table) Projection(c tablelog.Columns, kind view.FolderKind) (*view.Projection, error) {
	var key []int
	for _, name := range c.Key {
		key = append(key, c.Schema.Find(name))
	}
	return view.NewProjection(view.Table{
		ID: t.ID, Schema: c.Schema, Key: key, PartitionBy: c.PartitionBy, Naming: c.Naming, Cache: t.Cache, Time: time.Unix(0, 0),
	}, kind)
}

// withRowCounts returns a copy of some files in which Rows is set. It reads the footers of the files that the log does not count.
func withRowCounts(ctx context.Context, source tablefolder.Folder, files []manifest.File) ([]manifest.File, error) {
	files = slices.Clone(files)
	var uncounted []*manifest.File
	for i := range files {
		if files[i].Rows == manifest.Uncounted {
			uncounted = append(uncounted, &files[i])
		}
	}
	count := func(ctx context.Context, i int) error { return view.CountRows(ctx, uncounted[i]) }
	return files, base.Parallel(ctx, len(uncounted), max(runtime.GOMAXPROCS(0), source.AtOnce()), count)
}

// goneIfMissing turns the error of a missing file into a GoneError, as after a vacuum. A missing file of the newest version is damage.
func (h *History) goneIfMissing(version int64, err error) error {
	if fault, is := errors.AsType[*view.ExternalFileError](err); is && fault.IsMissing() && version < h.Head() {
		return &tablelog.GoneError{Version: max(version, 0), Reason: "its file " + fault.Path + " has been vacuumed or lost"}
	}
	return err
}

type rowCount int64

func (rowCount) Bytes() int { return 64 }

// RowCount returns the number of rows in a version.
func (h *History) RowCount(ctx context.Context, version int64) (int64, error) {
	rows, err := h.counts.Get(h.log.Epoch(), version, func() (rowCount, error) {
		v, err := h.log.Version(ctx, version)
		if err != nil {
			return 0, err
		}
		files, err := withRowCounts(ctx, h.Source, v.Files)
		return rowCount(manifest.RowsIn(files)), err
	})
	return int64(rows), h.goneIfMissing(version, err)
}

// Commit returns a commit with its row counts, and is fastest when called for ascending versions. If the source has lost the files
// needed to count the changes, it is Uncounted. If it has lost the files of the version's rows too, it is Vacuumed.
func (h *History) Commit(ctx context.Context, version int64) (c lake.Commit, err error) {
	if err := h.Check(manifest.SpanOf(version)); err != nil {
		return c, err
	}
	logged, err := h.log.Commit(ctx, version)
	if err == nil {
		logged.Time, err = h.Time(ctx, version)
	}
	if err != nil {
		return c, err
	}
	c.Version, c.Time.Time, c.Operation, c.Instant = version, lake.TimeOf(logged.Time), logged.Operation, logged.Instant
	c.User, c.Message, c.Predicate = logged.User, logged.Message, logged.Predicate
	changes, err := h.Changes(ctx, version)
	if c.Uncounted = isGone(err); err == nil {
		c.Inserted, c.Updated, c.Deleted = changes.Count(manifest.Insert), changes.Count(manifest.Postimage), changes.Count(manifest.Delete)
		// Adding to the previous version's count costs the same however large the table is.
		if before, found := h.counts.Find(h.log.Epoch(), version-1); found {
			_, _ = h.counts.Get(h.log.Epoch(), version, func() (rowCount, error) { return before + rowCount(changes.growth), nil })
		}
	} else if !c.Uncounted {
		return c, err
	}
	if c.Rows, err = h.RowCount(ctx, version); isGone(err) {
		c.Vacuumed, c.Rows, err = true, 0, nil
	}
	return c, err
}

func isGone(err error) bool { return errors.As(err, new(*tablelog.GoneError)) }
