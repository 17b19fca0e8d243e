// Package inventory goes through all that a table's kept versions need, and frees the rest.
//
// It works beside writers, as a new version only needs objects of its own draft or of a
// version that is kept. A lost entry has no checksum to fail, so what is found
// is held against each commit's counts, and nothing is freed unless they agree.
package inventory

import (
	"context"
	"fmt"
	"slices"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Table is a table at one moment. Nobody may vacuum or purge it while it is in use.
type Table struct {
	meta.Walk
	Entry meta.Table
	Gaps  manifest.SpanSet // the versions that are not kept
}

// Read takes a table as a transaction of db sees it.
func Read(db *meta.DB, tx *meta.Tx, entry meta.Table) (Table, error) {
	gaps, err := tx.Gaps(entry)
	return Table{meta.Walk{DB: db, Table: entry.ID}, entry, gaps}, err
}

// Kept returns those of some versions that are kept, up to the table's newest.
func (t Table) Kept(versions manifest.Span) manifest.SpanSet {
	return t.Gaps.Missing(manifest.Span{First: versions.First, Last: min(versions.Last, t.Entry.Head)})
}

// All returns the versions that are kept.
func (t Table) All() manifest.SpanSet { return t.Kept(manifest.Span{Last: t.Entry.Head}) }

// KeepsRecord reports whether a record is part of a version that is kept.
func (t Table) KeepsRecord(r manifest.Entry) bool { return !t.Gaps.Covers(r.Versions()) }

// KeepsChanges reports whether those of a commit are kept, which takes the versions on both sides of it.
func (t Table) KeepsChanges(version int64) bool {
	return !t.Gaps.Overlaps(manifest.Span{First: version - 1, Last: version})
}

// Run is a run of the index that some kept version has.
type Run struct {
	meta.StackedRun
	Definition int64 // of the oldest of those versions; not set for a run that is newer than the Entry
}

// Visitor is told of what is kept. Any of its functions may be nil.
type Visitor struct {
	Record func(manifest.Entry) error
	Change func(manifest.Selection) error
	Run    func(Run) error
	Commit func(meta.Commit) error
	// Fault is told of versions whose entries do not add up. If it is nil, they are an error.
	Fault func(versions manifest.Span, problem string)
}

// Tell calls one of the functions of a Visitor, unless it is nil.
func Tell[T any](visit func(T) error, value T) error {
	if visit == nil {
		return nil
	}
	return visit(value)
}

// survey holds sums by version.
type survey struct {
	Table
	Visitor
	added, ended, changed map[int64]int64 // rows
	runs                  map[int64]*Run  // by number
	visited               map[int64]bool
}

// Survey visits all that the kept versions need, and perhaps some of what later ones do.
func (t Table) Survey(ctx context.Context, v Visitor) error {
	s := survey{t, v, map[int64]int64{}, map[int64]int64{}, map[int64]int64{}, map[int64]*Run{}, map[int64]bool{}}
	err := t.ManifestEntries(ctx, func(r manifest.Entry) error {
		if !t.KeepsRecord(r) {
			return nil
		}
		if s.added[r.From] += r.File.Rows; r.To != 0 {
			s.ended[r.To] += r.File.Rows
		}
		return Tell(v.Record, r)
	})
	if err == nil {
		err = t.Changes(ctx, func(change manifest.Selection) error {
			if !t.KeepsChanges(change.Version) {
				return nil
			}
			s.changed[change.Version] += change.Rows
			return Tell(v.Change, change)
		})
	}
	if err == nil {
		err = t.Runs(ctx, func(run meta.StackedRun) error {
			s.runs[run.Number] = &Run{StackedRun: run}
			return nil
		})
	}
	if err == nil {
		err = s.commits(ctx)
	}
	for number, run := range s.runs {
		if number > t.Entry.LastRun && err == nil {
			err = Tell(v.Run, *run)
		}
	}
	return err
}

func (s *survey) fault(versions manifest.Span, problem string) error {
	if s.Fault == nil {
		return storage.Damage(fmt.Sprintf("the metadata of %s is damaged, at %s: %s; run: lakefs-mount check", s.Entry.Name, manifest.SpanSet{versions}, problem))
	}
	s.Fault(versions, problem)
	return nil
}

func (s *survey) commits(ctx context.Context) error {
	var steps []int64 // the versions at which the number of rows changes, so that gaps cost nothing
	for _, sums := range []map[int64]int64{s.added, s.ended} {
		for version := range sums {
			steps = append(steps, version)
		}
	}
	slices.Sort(steps)
	steps = slices.Compact(steps)
	var rows int64
	for _, kept := range s.All() {
		var found manifest.SpanSet
		err := s.Commits(ctx, kept, func(c meta.Commit) error {
			for found.Add(manifest.SpanOf(c.Version)); len(steps) > 0 && steps[0] <= c.Version; steps = steps[1:] {
				rows += s.added[steps[0]] - s.ended[steps[0]]
			}
			return s.commit(c, rows)
		})
		for _, missing := range found.Missing(kept) {
			if err == nil {
				err = s.fault(missing, "the commit is missing")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) commit(c meta.Commit, rows int64) (err error) {
	version, counted := manifest.SpanOf(c.Version), c.Inserted+2*c.Updated+c.Deleted
	if rows != c.Rows {
		err = s.fault(version, "the files do not hold the number of rows that the commit has")
	} else if s.changed[c.Version] != counted && s.KeepsChanges(c.Version) {
		err = s.fault(version, "the changes are not those that the commit counts")
	}
	for number := c.TopRun; number != 0 && !s.visited[number] && err == nil; {
		run := s.runs[number]
		if run == nil {
			return s.fault(version, "the entry of a run of the index is missing")
		}
		s.visited[number], run.Definition = true, c.Definition
		err, number = Tell(s.Run, *run), run.Below
	}
	if err != nil {
		return err
	}
	return Tell(s.Commit, c)
}
