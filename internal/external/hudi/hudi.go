// Package hudi reads Apache Hudi tables of table versions 3 to 6, 8 and 9, as Hudi's own snapshot reader does.
//
// Hudi has instants, not version numbers. The instant index numbers each completed write when it is first seen, so a number never comes to
// mean other rows. A version's files are the ones that the active timeline names, whether or not they still exist, and the files of
// archived writes that a listing finds and the archive does not rule out. An older version is readable only if the timeline shows that no
// file of an archived write can have been cleaned from it.
//
// A file slice with log blocks is described as its base file less the superseded rows, plus a Parquet file of the winning log records.
// Describing a slice reads only block headers. The slice is merged when it is first read, into the cache, in bounded memory and always to
// the same bytes.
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
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/storage"
)

// MetaDir is the folder whose presence makes its parent a Hudi table.
const MetaDir = ".hoodie"

type reader struct {
	folder tablefolder.Folder
	tablelog.Options
	logFiles       base.Memo[fileState, *logFile]
	definitions    base.Memo[definitionKey, *definition] // for an epoch
	schemas        base.Memo[string, *avroio.Schema]
	summaries      base.Memo[fileState, summary]
	archiveSchemas base.Memo[string, *avro.Schema]

	mutex sync.Mutex
	last  *history
	// stamp and seen are the states of hoodie.properties and of the timeline, taken before last was read.
	stamp tablefolder.Stamp
	seen  *tablefolder.Listing
}

// NewReader returns a reader of the table in a folder.
func NewReader(folder tablefolder.Folder, options tablelog.Options) tablelog.Reader {
	return &reader{folder: folder, Options: options}
}

var errTimelineChanged = errors.New("it kept changing while the table's files were listed; try again")

func (r *reader) Log(ctx context.Context) (tablelog.Log, error) {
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

// poll reports whether hoodie.properties and the timeline are unchanged since the last read.
func (r *reader) poll(ctx context.Context) (stamp tablefolder.Stamp, isSame bool, err error) {
	var seen *tablefolder.Listing
	err = r.folder.Each(2, func(i int) (err error) {
		if i == 0 {
			stamp, err = r.folder.Stamp(ctx, propertiesFile)
		} else if r.last != nil {
			seen, err = r.seen.Renew(ctx, tablefolder.Ends{})
		}
		if storage.IsUnreachable(err) {
			return err
		}
		return nil // a file that cannot be polled counts as changed, and reading it reports the cause
	})
	return stamp, r.stamp.Holds(stamp) && seen == r.seen, err
}

// readHistory reads the table again, reusing what it can. It returns errTimelineChanged if the result may be inconsistent.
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
	}
	// The archive is listed after the timeline, as Hudi deletes an instant only once it has archived it.
	if h.slicesByCompletion {
		h.archiveFiles, h.archiveFault = h.readManifest(ctx)
	} else {
		h.archiveFiles, h.archiveFault = h.oldArchiveFiles(ctx)
	}
	if storage.IsUnreachable(h.archiveFault) { // a damaged archive is an error only where it is needed
		return h.archiveFault
	}
	return h.findLastArchived(ctx)
}

// updateIndex reads the timeline, and adds its new instants to the instant index. It reads the timeline after the index, or a write that
// another process has just numbered would seem to have been rolled back.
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
