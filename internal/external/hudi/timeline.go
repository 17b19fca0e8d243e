package hudi

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/tablefolder"
)

// instant is a completed action on the timeline. Its times are compared as text.
type instant struct {
	begun, completed string // equal before table version 8, which records no completion time
	action           string
	file             string
}

// timeline is the active timeline: the instants that have not been archived. Its maps are keyed by the time an instant began.
type timeline struct {
	names      []string           // the instants' file names, sorted
	writes     map[string]instant // the completed writes
	pending    map[string]string  // the action of each unfinished write
	savepoints map[string]bool
	removals   []string // the files of all actions that delete data files, sorted
	lastUndo   instant  // the newest rollback or restore, finished or not
	lastClean  string   // the newest clean, finished or not
	isCleaning bool
	// lastArchived is the newest write in the archive. It may be empty if that write is older than all active writes.
	lastArchived string
}

var instantName = base.LazyRegexp(`^(\d+)(?:_(\d+))?\.([a-z]+)(\.requested|\.inflight)?$`)

func readTimeline(ctx context.Context, folder tablefolder.Folder, dir string) (*timeline, error) {
	entries, err := folder.List(ctx, dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	slices.Sort(names)
	return parseTimeline(dir, names), err
}

func parseTimeline(dir string, names []string) *timeline {
	t := &timeline{writes: map[string]instant{}, pending: map[string]string{}, savepoints: map[string]bool{}}
	cleaned := map[string]bool{}
	for _, name := range names {
		parts := instantName().FindStringSubmatch(name)
		if parts == nil {
			continue
		}
		t.names = append(t.names, name)
		at, isDone := instant{parts[1], cmp.Or(parts[2], parts[1]), parts[3], path.Join(dir, name)}, parts[4] == ""
		switch at.action {
		case "commit", "deltacommit", "replacecommit":
			if isDone {
				t.writes[at.begun] = at
			}
			fallthrough
		case "inflight", "compaction", "logcompaction", "clustering": // an inflight commit has no action in its name
			t.pending[at.begun] = at.action
		case "savepoint":
			t.savepoints[at.begun] = true
		case "clean":
			cleaned[at.begun] = cleaned[at.begun] || isDone
			t.removals, t.lastClean = append(t.removals, name), max(t.lastClean, at.begun)
		case "rollback", "restore":
			if t.removals = append(t.removals, name); at.begun >= t.lastUndo.begun {
				t.lastUndo = at
			}
		}
	}
	maps.DeleteFunc(t.pending, func(begun, _ string) bool { return t.has(begun) })
	t.isCleaning = slices.Contains(slices.Collect(maps.Values(cleaned)), false)
	return t
}

// has reports whether a write has completed, and has not been archived.
func (t *timeline) has(begun string) bool { return t.writes[begun].begun != "" }

// start returns the time before which writes may have been archived. It skips savepointed writes, which archiving can pass over and leaves
// in the timeline for a while after the savepoint is deleted.
func (t *timeline) start() (start string) {
	for _, start = range slices.Sorted(maps.Keys(t.writes)) {
		if !t.savepoints[start] && start > t.lastArchived {
			break
		}
	}
	return start
}

func (t *timeline) byCompletion() []instant {
	return slices.SortedFunc(maps.Values(t.writes), func(a, b instant) int {
		return cmp.Or(cmp.Compare(a.completed, b.completed), cmp.Compare(a.begun, b.begun))
	})
}

// fileWrittenAt returns the timeline file that Hudi wrote when an instant completed or, if no completion time is recorded, when it began.
// It returns "" for an instant that has left the timeline.
func (t *timeline) fileWrittenAt(begun, completed string) (file string) {
	prefix := begun + "."
	if completed != begun {
		prefix = begun + "_" + completed
	}
	for i, _ := slices.BinarySearch(t.names, prefix); i < len(t.names) && strings.HasPrefix(t.names[i], prefix); i++ {
		if file == "" || strings.HasSuffix(t.names[i], ".requested") {
			file = t.names[i]
		}
	}
	return file
}

const secondsLayout = "20060102150405"

func timeText(t time.Time) string {
	return strings.Replace(t.UTC().Format(secondsLayout+".000"), ".", "", 1)
}
