package meta

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta/kv"
)

// forkedTable is a table with the live files of each of its versions, as the version that each file's entry starts at, by Seq.
type forkedTable struct {
	Table
	versions []map[int64]int64
}

// commit ends, revises and adds some files.
func (f *forkedTable) commit(t *testing.T, tx *Tx, rng *rand.Rand) {
	files, version := map[int64]int64{}, f.Head+1
	put := func(file manifest.File) {
		files[file.Seq] = version
		check(t, tx.PutManifestEntry(f.ID, manifest.Entry{File: file, From: version}))
	}
	live, err := tx.Manifest(f.Table, max(f.Head, 0))
	check(t, err)
	for _, r := range live {
		if files[r.File.Seq] = r.From; rng.IntN(3) == 0 {
			delete(files, r.File.Seq)
			if check(t, tx.Retire(f.Table, r, version)); rng.IntN(2) == 0 {
				put(manifest.File{Seq: r.File.Seq, Revised: version})
			}
		}
	}
	f.LastSeq++
	put(manifest.File{Seq: f.LastSeq})
	f.Head, f.versions = version, append(slices.Clip(f.versions), files)
	check(t, tx.PutCommit(f.ID, Commit{Version: version}))
}

// entries returns all the manifest entries that the versions imply, by Seq and then From.
func (f *forkedTable) entries() (all [][3]int64) {
	for version, files := range f.versions {
		for seq, from := range files {
			if from == int64(version) {
				ends := slices.IndexFunc(f.versions[from:], func(later map[int64]int64) bool {
					now, has := later[seq]
					return !has || now != from
				})
				all = append(all, [3]int64{seq, from, map[bool]int64{true: from + int64(ends)}[ends > 0]})
			}
		}
	}
	return sortedEntries(all)
}

func sortedEntries(all [][3]int64) [][3]int64 {
	slices.SortFunc(all, func(a, b [3]int64) int { return slices.Compare(a[:], b[:]) })
	return all
}

func rangeOf(r manifest.Entry) [3]int64 { return [3]int64{r.File.Seq, r.From, r.To} }

func (f *forkedTable) expectLookups(t *testing.T, tx *Tx, all [][3]int64) {
	for version := range f.Head + 1 {
		var want, listed, found [][3]int64
		for _, r := range all {
			if r[1] <= version && (r[2] == 0 || r[2] > version) {
				want = append(want, r)
			}
		}
		entries, err := tx.Manifest(f.Table, version)
		check(t, err)
		for _, r := range entries {
			listed = append(listed, rangeOf(r))
			if since, _, err := tx.ManifestEntrySince(f.Table, r.File.Seq, r.File.Revised); err != nil || rangeOf(since) != rangeOf(r) {
				t.Fatalf("the name of %v leads to %v, %v", rangeOf(r), rangeOf(since), err)
			}
		}
		for seq := range f.LastSeq + 1 {
			r, isIn, err := tx.ManifestEntryIn(f.Table, seq, version)
			if check(t, err); isIn {
				found = append(found, rangeOf(r))
			}
		}
		if !slices.Equal(listed, want) || !slices.Equal(found, want) {
			t.Fatalf("v%d of %+v lists\n%v and finds\n%v, want\n%v", version, f.Table, listed, found, want)
		}
	}
}

func TestForksOfForksHaveTheirWholeHistory(t *testing.T) {
	for seed := range uint64(2) {
		db, rng := New(new(kv.Memory)), rand.New(rand.NewPCG(seed, 0))
		tables := []*forkedTable{{Table: Table{ID: "t00", Head: -1, Purges: 1}}} // after a purge, a lookup may name any Seq
		check(t, db.Update(t.Context(), func(tx *Tx) error {
			for range 80 {
				f := tables[rng.IntN(len(tables))]
				if f.commit(t, tx, rng); rng.IntN(6) == 0 {
					version := max(f.Head-rng.Int64N(4), 0)
					fork, err := tx.Fork(f.Table, version, fmt.Sprintf("t%02d", len(tables)), "")
					check(t, err)
					tables = append(tables, &forkedTable{fork, f.versions[:version+1]})
				}
			}
			return nil
		}))
		for _, f := range tables {
			var walked [][3]int64
			check(t, db.Walk(f.Table).ManifestEntries(t.Context(), func(r manifest.Entry) error {
				walked = append(walked, rangeOf(r))
				return nil
			}))
			if want := f.entries(); !slices.Equal(sortedEntries(walked), want) {
				t.Fatalf("the walk of %+v has\n%v, want\n%v", f.Table, walked, want)
			}
			check(t, db.View(t.Context(), func(tx *Tx) error {
				f.expectLookups(t, tx, walked)
				return nil
			}))
		}
	}
}
