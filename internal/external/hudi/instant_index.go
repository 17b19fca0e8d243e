package hudi

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/external/foreign"
)

// indexEntry is a version's line in the ledger. It is part of the lake's stored format.
//
// A version holds the writes of the entries up to its own, less those that these undo,
// and any other write that began before its floor, unless that is unfinished.
type indexEntry struct {
	action           string // a write's, or else "create", "rollback" or "restore"
	begun, completed string
	floor            string   // the start of the timeline when the entry was made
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
			return nil, fmt.Errorf("the lake's record of v%d, %q, is not that of a Hudi table; attach the table again", i, line)
		}
		entries[i] = indexEntry{parts[0], parts[1], parts[2], parts[3], list(parts[4]), list(parts[5])}
	}
	return entries, nil
}

// liveWrites returns the number of each write that some entries have not undone.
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

// newEntries returns those that bring a ledger up to a timeline, which must have been read after it.
func (c *config) newEntries(folder foreign.Folder, known []indexEntry, t *timeline, now time.Time) ([]indexEntry, error) {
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

// undoneWrites returns the numbered writes that have left the timeline other than by being archived, sorted.
func (c *config) undoneWrites(folder foreign.Folder, known []indexEntry, numbers map[string]int, t *timeline, start string) (undone []string, _ error) {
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
			// An entry lasts, so a hole that nothing explains must not make one.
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

// writeSet is the writes that one version holds.
type writeSet struct {
	number   int
	entry    *indexEntry
	numbered map[string]int // of the whole ledger
}

// includes is for a version that has lost no write since, so that the ledger's last word on each one is true of it.
func (s writeSet) includes(begun string) bool {
	if number, is := s.numbered[begun]; is {
		return number <= s.number
	}
	return begun < s.entry.floor && !slices.Contains(s.entry.unfinished, begun)
}
