// Package hudi reads Apache Hudi tables of versions 3 to 6, 8 and 9, as Hudi's own snapshot reader does.
//
// A version is a set of writes, which the ledger fixes when it first sees them, so its number never comes to mean
// other rows. Its files are those that the active timeline names, whether or not they still exist, and those of
// archived writes that are found in the table's folders, unless the archive shows that a failed task left them.
// An older version is described only if the timeline shows that none of the latter can have been cleaned.
//
// A file slice with log blocks is its base file less some positions, and a Parquet file of the rows that win over
// those. Describing it reads only the headers of the blocks. It is merged when first read, into the cache, in bounded
// memory, and always to the same bytes.
package hudi

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/twmb/avro"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// MetaDir is the folder that makes a folder a Hudi table.
const MetaDir = ".hoodie"

// Options says how a table is read.
type Options struct {
	// ShowsMetaColumns keeps the columns whose names begin with _hoodie_.
	ShowsMetaColumns bool
	// InstantIndex numbers the instants.
	InstantIndex foreign.InstantIndex
	// Cache holds the merged rows of log files, and summaries of the archive.
	Cache *view.Cache
}

type reader struct {
	folder foreign.Folder
	Options
	logFiles       base.Memo[fileState, *logFile]
	definitions    base.Memo[definitionKey, *definition] // for an epoch
	schemas        base.Memo[string, *avroio.Schema]
	summaries      base.Memo[fileState, summary]
	archiveSchemas base.Memo[string, *avro.Schema]

	mutex sync.Mutex
	last  *history
	// These are of the properties and the timeline, from before last was found true.
	stamp foreign.Stamp
	seen  foreign.Listing
}

// NewReader follows the table in a folder.
func NewReader(folder foreign.Folder, options Options) foreign.Reader {
	return &reader{folder: folder, Options: options}
}

var errTimelineChanged = errors.New("it kept changing while the table's files were listed; try again")

func (r *reader) Log(ctx context.Context) (foreign.Log, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	stamp, isSame, err := r.poll(ctx)
	if err != nil {
		return nil, err
	} else if isSame {
		return r.last, nil
	}
	c, err := readConfig(ctx, r.folder)
	if err != nil {
		return nil, err
	}
	seen, err := r.folder.Watch(ctx, c.timelineDir)
	if err != nil {
		return nil, err
	}
	const attempts = 5
	for range attempts {
		if h, err := r.readHistory(ctx, c); err == nil {
			r.last, r.stamp, r.seen = h, stamp, seen
			return h, nil
		} else if !errors.Is(err, errTimelineChanged) {
			return nil, err
		}
	}
	return nil, r.folder.Fault(c.timelineDir, errTimelineChanged)
}

// poll stamps the properties, and reports whether they and the timeline are as they were.
func (r *reader) poll(ctx context.Context) (stamp foreign.Stamp, isSame bool, err error) {
	var seen foreign.Listing
	err = r.folder.Each(2, func(i int) (err error) {
		if i == 0 {
			stamp, err = r.folder.Stamp(ctx, propertiesFile)
		} else if r.last != nil {
			seen, err = r.seen.Renew(ctx, foreign.Ends{})
		}
		if storage.IsUnreachable(err) {
			return err
		}
		return nil // what is missing holds nothing, and reading reports why
	})
	return stamp, r.stamp.Holds(stamp) && seen == r.seen, err
}

func (r *reader) readHistory(ctx context.Context, c *config) (*history, error) {
	h := &history{reader: r, config: c}
	if last := r.last; last != nil {
		if h.epoch = last.epoch; !reflect.DeepEqual(c, last.config) {
			h.epoch++
		} else if t, err := readTimeline(ctx, r.folder, c.timelineDir); err != nil {
			return nil, err
		} else if slices.Equal(t.names, last.timeline.names) {
			return last, nil
		}
	}
	if err := h.updateIndex(ctx); err != nil {
		return nil, err
	}
	err := h.load(ctx, r.last)
	if storage.IsUnreachable(err) {
		return nil, err
	}
	// Files that were deleted or archived meanwhile may be missing from what was read.
	now, errNow := readTimeline(ctx, r.folder, c.timelineDir)
	if errNow == nil && (!slices.Equal(now.removals, h.timeline.removals) || err != nil && !slices.Equal(now.names, h.timeline.names)) {
		return nil, errTimelineChanged
	}
	return h, cmp.Or(err, errNow)
}

func (h *history) loadTimeline(ctx context.Context) (err error) {
	if h.timeline, err = readTimeline(ctx, h.folder, h.timelineDir); err != nil {
		return err
	} else if err := h.listArchive(ctx); err != nil {
		return err
	}
	return h.findLastArchived(ctx)
}

// updateIndex reads the timeline, and brings the ledger up to it. It reads after the ledger
// has been, or else a write that another process has just numbered would seem to be undone.
func (h *history) updateIndex(ctx context.Context) error {
	var fault error
	lines, err := h.InstantIndex.Extend(ctx, func(known []string) (more []string) {
		var added []indexEntry
		if fault = h.loadTimeline(ctx); fault == nil {
			h.entries, fault = parseEntries(known)
		}
		if fault == nil {
			added, fault = h.newEntries(h.folder, h.entries, h.timeline, time.Now())
		}
		h.entries = append(h.entries, added...)
		for i := range added {
			more = append(more, added[i].String())
		}
		return more
	})
	if err = errors.Join(err, fault); err == nil && len(lines) != len(h.entries) {
		return errTimelineChanged
	}
	return err
}
