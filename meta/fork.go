package meta

import (
	"errors"
	"iter"
	"slices"
	"sort"

	"lakefs-mount/internal/manifest"
)

// A fork is a table that begins as a version of another. It copies no history: whatever concerns a version up to the
// fork stays stored under the id of the ancestor that made it. So making a fork costs the same for a table of any size.

// Ancestor is a table from which a fork inherits its versions up to Version, and its index runs up to LastRun.
type Ancestor struct {
	ID      string `json:"id"`
	Version int64  `json:"version"`
	LastRun int64  `json:"last_run,omitempty"`
}

// ended says that an inherited manifest entry is not part of the fork's version To, or of later ones.
type ended struct {
	Seq int64 `json:"seq"`
	To  int64 `json:"to"`
}

func (t Table) isFork() bool { return len(t.Ancestors) > 0 }

// parent returns a fork's first ancestor, with the version of the fork as its Head.
func (t Table) parent() Table {
	t.ID, t.Head, t.Ancestors = t.Ancestors[0].ID, t.Ancestors[0].Version, t.Ancestors[1:]
	return t
}

// Owners returns the ids under which the table's history is stored: its own, and those of its ancestors.
func (t Table) Owners() []string {
	ids := []string{t.ID}
	for _, a := range t.Ancestors {
		ids = append(ids, a.ID)
	}
	return ids
}

// OwnerOf returns the id under which a version's commit, definition, changes and new manifest entries are stored.
func (t Table) OwnerOf(version int64) string {
	return t.oldestWith(func(a Ancestor) bool { return version <= a.Version })
}

// LastShared returns the last version, up to some one, that is in the histories of two tables, or -1.
func (t Table) LastShared(other Table, upTo int64) int64 {
	return int64(sort.Search(int(upTo+1), func(v int) bool { return t.OwnerOf(int64(v)) != other.OwnerOf(int64(v)) })) - 1
}

// OwnerOfRun returns the id under which a run of the key index is stored.
func (t Table) OwnerOfRun(number int64) string {
	return t.oldestWith(func(a Ancestor) bool { return number <= a.LastRun })
}

func (t Table) oldestWith(has func(Ancestor) bool) string {
	for _, a := range slices.Backward(t.Ancestors) {
		if has(a) {
			return a.ID
		}
	}
	return t.ID
}

// versionRanges yields the ranges of keys that hold a kind of entry for some versions, oldest first.
func versionRanges(kind byte, t Table, versions manifest.Span) iter.Seq2[key, key] {
	return func(yield func(from, to key) bool) {
		first := versions.First
		for _, a := range slices.Backward(slices.Concat([]Ancestor{{ID: t.ID, Version: versions.Last}}, t.Ancestors)) {
			all, last := tableKey(kind, a.ID), min(a.Version, versions.Last)
			if first <= last && !yield(all.with(first), all.with(last+1)) {
				return
			}
			first = max(first, last+1)
		}
	}
}

// Fork stores and returns a table with a new id, on a branch, that has the versions of t up to a kept one, and their tags.
func (tx *Tx) Fork(t Table, version int64, id, branch string) (Table, error) {
	fork := t
	fork.Ancestors = slices.Concat([]Ancestor{{t.ID, t.Head, t.LastRun}}, t.Ancestors)
	for len(fork.Ancestors) > 1 && version <= fork.Ancestors[1].Version { // the first has added nothing so far
		fork.Ancestors = fork.Ancestors[1:]
	}
	fork.ID, fork.Branch, fork.Head, fork.Ancestors[0].Version = id, branch, version, version
	fork.Horizon, fork.TombstonesFrom = min(t.Horizon, version), min(t.TombstonesFrom, version+1)

	tags, err := tx.Tags(t.ID)
	for _, tag := range tags {
		if tag.Version <= version {
			err = errors.Join(err, tx.PutTag(id, tag))
		}
	}
	if err == nil && t.Horizon > 0 {
		var gaps manifest.SpanSet
		if gaps, err = tx.Gaps(t); err == nil {
			err = tx.PutGaps(id, slices.DeleteFunc(gaps, func(gap manifest.Span) bool { return gap.First > version }))
		}
	}
	if err == nil && t.Attachment != nil {
		var instants []string
		if instants, err = tx.Instants(t.ID); err == nil {
			err = tx.PutInstants(id, 0, instants)
		}
	}
	return fork, errors.Join(err, tx.PutTable(fork))
}

// inherited returns an ancestor's manifest entry as a fork sees it. to is the version at which the fork has ended the file's
// last inherited entry, or 0.
func inherited(r manifest.Entry, fork, to int64) manifest.Entry {
	if r.To == 0 || r.To > fork {
		r.To = to
	}
	return r
}

// inheritEntry is inherited for the result of a lookup in the fork's parent.
func (tx *Tx) inheritEntry(t Table, r manifest.Entry, err error) (_ manifest.Entry, found bool, _ error) {
	var end ended
	if err == nil {
		end, _, err = find[ended](tx, tableKey(kindEnded, t.ID).with(r.File.Seq))
	}
	return inherited(r, t.parent().Head, end.To), err == nil, err
}

// inheritedManifest returns the manifest entries that a version of a fork has from its ancestors.
func (tx *Tx) inheritedManifest(t Table, version int64) ([]manifest.Entry, error) {
	parent := t.parent()
	fork := parent.Head
	all, err := collectAll[ended](tx, tableKey(kindEnded, t.ID))
	if err == nil {
		parent.Head, err = tx.headBound(parent.ID, fork)
	}
	if err != nil {
		return nil, err
	}
	ends := make(map[int64]int64, len(all))
	for _, e := range all {
		ends[e.Seq] = e.To
	}
	entries, err := tx.Manifest(parent, min(version, fork))
	for i, r := range entries {
		entries[i] = inherited(r, fork, ends[r.File.Seq])
	}
	return slices.DeleteFunc(entries, func(r manifest.Entry) bool { return r.To != 0 && r.To <= version }), err
}

// inheritedSince is ManifestSince for the entries that a fork has from its ancestors.
func (tx *Tx) inheritedSince(t Table, version int64) (entries []manifest.Entry, err error) {
	parent := t.parent()
	fork := parent.Head
	all, err := collectAll[ended](tx, tableKey(kindEnded, t.ID))
	if err == nil && version <= fork {
		entries, err = tx.ManifestSince(parent, version)
		entries = slices.DeleteFunc(entries, func(r manifest.Entry) bool { return r.From > fork || r.From < version && r.To > fork })
	}
	ends := make(map[int64]int64, len(all))
	for _, e := range all {
		if ends[e.Seq] = e.To; e.To >= version && err == nil {
			var r manifest.Entry
			var found bool
			if r, found, err = tx.ManifestEntryIn(parent, e.Seq, fork); found && r.From < version {
				entries = append(entries, r)
			}
		}
	}
	for i, r := range entries {
		entries[i] = inherited(r, fork, ends[r.File.Seq])
	}
	return entries, err
}

// headBound returns a number that a table's newest version does not exceed, given one of its versions. An ancestor is
// known only by its id, which does not lead to its Table entry.
func (tx *Tx) headBound(table string, version int64) (int64, error) {
	for next := version + 1; ; next *= 16 {
		if stored, err := tx.kv.Get(tableKey(kindCommit, table).with(next)); stored == nil || err != nil {
			return next - 1, err
		}
	}
}
