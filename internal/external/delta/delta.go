// Package delta reads the log of a Delta Lake table, as its PROTOCOL.md specifies, and writes commits and checkpoints.
//
// A version is replayed from the nearest checkpoint, or from a recently read version. A missing or corrupt commit is an error that names
// it, and a version that needs an unknown feature is refused by the feature's name. No data file is opened here.
package delta

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
)

// NewReader returns a reader of the table in a folder.
func NewReader(folder tablefolder.Folder, _ tablelog.Options) tablelog.Reader {
	return &reader{folder: folder}
}

type reader struct {
	folder tablefolder.Folder

	mutex  sync.Mutex
	last   *log
	newest tablefolder.Info // the newest commit's file; if it changes, the table has been replaced
}

func (r *reader) Log(ctx context.Context) (_ tablelog.Log, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	cache := &replayCache{folder: r.folder}
	var seen *tablefolder.Listing
	if last := r.last; last != nil {
		if seen, err = last.seen.Renew(ctx, last.ends()); err != nil {
			return nil, err
		}
		switch cache = last.replayCache; {
		case seen.Stat(ctx, last.fileOf(last.head)) != r.newest:
			cache, seen = &replayCache{folder: r.folder, epoch: last.epoch + 1}, nil
			r.folder.Forget()
		// A network filesystem may be slow to show that the folder has changed.
		case seen == last.seen && seen.Stat(ctx, CommitName(last.head+1)) == tablefolder.Info{}:
			return last, nil
		}
	}
	found, err := listLog(ctx, r.folder, seen)
	if err != nil {
		return nil, err
	}
	r.last, r.newest = &log{cache, found}, found.seen.Stat(ctx, found.fileOf(found.head))
	return r.last, nil
}

// replayCache holds the recently replayed states, which the logs of one epoch share.
type replayCache struct {
	folder tablefolder.Folder
	epoch  uint64

	mutex  sync.Mutex
	recent []*state // two at most, so that one stays at the newest version while the other goes through older ones
}

type log struct {
	*replayCache
	listing
}

func (l *log) Epoch() uint64 { return l.epoch }

func (l *log) Versions() manifest.SpanSet { return l.versions }

// withState calls use with the state at a version, or with the empty state for -1. use may advance the state.
func (l *log) withState(ctx context.Context, version int64, use func(*state) error) error {
	if version >= 0 && !l.versions.Covers(manifest.SpanOf(version)) || version < 0 && !l.canReplay(-1, 0) {
		return &tablelog.GoneError{Version: max(version, 0), Reason: "its log lacks " + l.folder.Path(l.newestMissing(max(version, 0)))}
	}
	s, err := l.replay(ctx, l.folder, l.takeNearest(version), version)
	if err == nil {
		err = use(s)
	}
	if err == nil {
		l.keep(s)
	}
	return err
}

// takeNearest removes and returns a recent state from which a version can be replayed, or nil.
func (l *log) takeNearest(version int64) *state {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i, s := range l.recent {
		if l.canReplay(s.version, version) {
			l.recent = slices.Delete(l.recent, i, i+1)
			return s
		}
	}
	return nil
}

// keep caches a state beside the newest other state, the newer first.
func (c *replayCache) keep(s *state) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.recent = append(c.recent[:min(len(c.recent), 1)], s)
	slices.SortFunc(c.recent, func(a, b *state) int { return cmp.Compare(b.version, a.version) })
}

func (l *log) Version(ctx context.Context, version int64) (v *tablelog.Version, err error) {
	err = l.withState(ctx, version, func(s *state) error {
		t, err := s.tableOf()
		if err != nil {
			return err
		}
		if len(t.Schema.Fields) == 0 {
			return &tablelog.GoneError{Version: version, Reason: "it had no columns yet"}
		}
		files := s.sortedFiles()
		v = &tablelog.Version{Columns: t.Columns, Files: t.viewFiles(files)}
		v.Schema.Fields = t.maskedFields(files)
		return nil
	})
	return v, err
}

func (s *state) sortedFiles() []*file {
	return slices.SortedFunc(maps.Values(s.files), func(a, b *file) int {
		if a.ModificationTime != b.ModificationTime {
			return cmp.Compare(a.ModificationTime, b.ModificationTime)
		}
		return strings.Compare(a.path, b.path)
	})
}

func (l *log) Diff(ctx context.Context, version int64) (*tablelog.Diff, error) {
	diff := new(tablelog.Diff)
	return diff, l.withState(ctx, version-1, func(s *state) (err error) {
		before := new(table)
		if version > 0 {
			if before, err = s.tableOf(); err != nil {
				return err
			}
		}
		effect, err := s.advance(ctx)
		if err != nil {
			return err
		}
		after, err := s.tableOf()
		if err != nil {
			return err
		}
		diff.Rewrites = len(effect.removed) > 0
		// The first commit always adds rows, even if it says dataChange: false.
		if diff.Before, diff.After = before.Columns, after.Columns; effect.changes || version == 0 {
			diff.Removed, diff.Added, diff.ChangeData = before.viewFiles(effect.removed), after.viewFiles(effect.added), after.viewFiles(effect.changeData)
			diff.IsExact = after.hasFeed && !effect.rearranges
		}
		return nil
	})
}

// State is the newest version of a table, as a writer needs it.
type State struct {
	Version  int64
	Protocol Protocol
	Metadata Metadata
	Files    []*Add
}

// ReadState returns the newest version of a table. It fails if the table needs an unsupported reader feature.
func ReadState(ctx context.Context, folder tablefolder.Folder) (*State, error) {
	l, err := listLog(ctx, folder, nil)
	if err != nil {
		return nil, err
	}
	s, err := l.replay(ctx, folder, nil, l.head)
	if err == nil {
		_, err = s.tableOf()
	}
	if err != nil {
		return nil, err
	}
	found := &State{Version: s.version, Protocol: *s.protocol, Metadata: *s.metadata}
	for _, f := range s.sortedFiles() {
		found.Files = append(found.Files, f.Add)
	}
	return found, nil
}
