package hudi

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/external/tablefolder"
)

// indexEntry is one version's line in the instant index. Its text is part of the lake's stored format.
//
// A version includes the writes of all entries up to its own, except the writes that those entries undo. It also includes every unnumbered
// write that began before its floor and is not listed as unfinished. So a write that was archived before it was seen gets no number, and
// its rows appear in the next version.
type indexEntry struct {
	action           string // the write's action, or "create", "rollback" or "restore"
	begun, completed string
	floor            string   // the start of the active timeline when the entry was made
	unfinished       []string // the writes before the floor that were pending then
	undone           []string
}

func (e *indexEntry) isWrite() bool { return strings.HasSuffix(e.action, "commit") }

func (e *indexEntry) String() string {
	return strings.Join([]string{e.action, e.begun, e.completed, e.floor, strings.Join(e.unfinished, ","), strings.Join(e.undone, ",")}, ";")
}

func parseEntries(lines []string) ([]indexEntry, error) {
	list := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) }
	entries := make([]indexEntry, len(lines))
	for i, line := range lines {
		parts := strings.Split(line, ";")
		if len(parts) != 6 {
			return nil, fmt.Errorf("the lake's instant index has %[2]q for v%[1]d, which is not a Hudi instant; attach the table again", i, line)
		}
		entries[i] = indexEntry{parts[0], parts[1], parts[2], parts[3], list(parts[4]), list(parts[5])}
	}
	return entries, nil
}

// liveWrites returns the version number of each write that no entry has undone.
func liveWrites(entries []indexEntry) map[string]int {
	numbers := make(map[string]int, len(entries))
	for i := range entries {
		if entries[i].isWrite() {
			numbers[entries[i].begun] = i
		}
		for _, begun := range entries[i].undone {
			delete(numbers, begun)
		}
	}
	return numbers
}

// newEntries returns the entries that bring the index up to date with a timeline, which must have been read after the index. New writes
// are numbered in order of completion. Table versions 3 to 6 do not record that, so writes seen together go by name.
func (c *config) newEntries(folder tablefolder.Folder, known []indexEntry, t *timeline, now time.Time) ([]indexEntry, error) {
	var added []indexEntry
	var floor string
	if len(known) > 0 {
		floor = known[len(known)-1].floor
	}
	add := func(e indexEntry) {
		e.floor = floor
		e.unfinished = slices.DeleteFunc(slices.Sorted(maps.Keys(t.pending)), func(begun string) bool { return begun >= floor })
		added = append(added, e)
	}
	start, numbers := max(floor, t.start()), liveWrites(known)
	undone, err := c.undoneWrites(folder, known, numbers, t, start)
	if err != nil {
		return nil, err
	}
	if len(undone) > 0 && t.lastUndo.begun > undone[0] {
		add(indexEntry{action: t.lastUndo.action, begun: t.lastUndo.begun, completed: t.lastUndo.completed, undone: undone})
	} else if len(undone) > 0 {
		add(indexEntry{action: "rollback", completed: timeText(now), undone: undone})
	}
	for _, at := range t.byCompletion() {
		if _, isNumbered := numbers[at.begun]; !isNumbered {
			floor = max(floor, min(start, at.begun))
			add(indexEntry{action: at.action, begun: at.begun, completed: at.completed})
		}
	}
	if len(known)+len(added) == 0 {
		add(indexEntry{action: "create", completed: timeText(now)})
	}
	return added, nil
}

// undoneWrites returns, sorted, the numbered writes that have left the timeline without being archived.
func (c *config) undoneWrites(folder tablefolder.Folder, known []indexEntry, numbers map[string]int, t *timeline, start string) (undone []string, _ error) {
	lastKept := -1
	for begun := range t.writes {
		if number, is := numbers[begun]; is {
			lastKept = max(lastKept, number)
		}
	}
	for begun, number := range numbers {
		if isPending := t.pending[begun] != ""; t.has(begun) || begun < start && !isPending {
			continue
		} else if !isPending && number < lastKept && t.lastUndo.begun < begun {
			// Entries are permanent, so an instant that is missing for no known reason must not be recorded as rolled back.
			name := begun + "." + known[number].action
			if c.slicesByCompletion {
				name = begun + "_" + known[number].completed + "." + known[number].action
			}
			return nil, folder.Fault(path.Join(c.timelineDir, name), errors.New("it is missing, though it was neither archived nor rolled back; restore it"))
		}
		undone = append(undone, begun)
	}
	slices.Sort(undone)
	return undone, nil
}

// writeSet is the set of writes that one version includes.
type writeSet struct {
	number   int
	entry    *indexEntry
	numbered map[string]int // liveWrites of the whole index
}

// includes reports whether the version has a write. It is right only for a version none of whose writes has been undone since.
func (s writeSet) includes(begun string) bool {
	if number, is := s.numbered[begun]; is {
		return number <= s.number
	}
	return begun < s.entry.floor && !slices.Contains(s.entry.unfinished, begun)
}
