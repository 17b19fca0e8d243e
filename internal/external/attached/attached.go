// Package attached shows a table of another format as a lake shows its own: versions, their times and counts, and ranges of changes.
//
// Nothing is copied or recorded. Every answer comes from the source as it is at that moment, and what has been
// worked out is remembered only while the source agrees. A version that the source has lost is a *foreign.GoneError.
// All may be used from several goroutines.
package attached

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// Table follows one source. Its fields must be set.
type Table struct {
	ID        string
	Source    foreign.Folder
	Reader    foreign.Reader
	Cache     *view.Cache
	NewSorter func() *spill.Sorter

	mutex    sync.Mutex
	last     *History
	polls    atomic.Uint64 // how many have begun
	pollErr  error         // of the last one
	building sync.Mutex    // a folder, which many readers ask for at once
	folders  base.Memo[folderKey, *Folder]
	changes  base.Memo[int64, *Changes]
	counts   base.Memo[int64, rowCount]
	listed   listed
}

// History is a table at one moment.
type History struct {
	*Table
	log    foreign.Log
	serial uint64 // differs from that of every other
	clock  *clock
}

// Current returns the history with every commit that has returned. Those who wait for one look at the source share the next.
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

// Versions returns those that the source's log still has. Their data may be gone.
func (h *History) Versions() manifest.SpanSet { return h.log.Versions() }

// Head returns the newest version.
func (h *History) Head() int64 { return h.Versions()[len(h.Versions())-1].Last }

// Check fails if the log lacks some of the versions, none of which is after the newest.
func (h *History) Check(versions manifest.Span) error {
	missing := h.Versions().Missing(versions)
	if len(missing) == 0 {
		return nil
	}
	return &foreign.GoneError{Version: missing[0].First, Reason: fmt.Sprintf("its log has only %s", h.Versions())}
}

// LoggedTime returns the time that the log gives a version. Unlike Time, it reads just one commit.
func (h *History) LoggedTime(ctx context.Context, version int64) (time.Time, error) {
	c, err := h.log.Commit(ctx, version)
	return time.UnixMicro(c.Time).UTC(), err
}

// clock has the times of the versions up to last.
type clock struct {
	mutex sync.Mutex
	times map[int64]int64
	last  int64
}

// Time returns that of a version in microseconds. It is later than that of the version before, even if the writers' clocks disagree.
func (h *History) Time(ctx context.Context, version int64) (int64, error) {
	c := h.clock
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if _, isKnown := c.times[version]; !isKnown && version < c.last { // the source has got an old commit back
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
