// Package inventory lists all that the kept versions of a family of tables need, and deletes the rest. A version is kept until vacuum removes it.
//
// It is safe beside writers, because a new version needs only its own pending objects and the objects of a kept version in its family. A
// lost metadata entry has no checksum to fail. So the entries that are found are compared with each commit's row counts,
// and nothing is deleted unless they agree.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Table is a table's metadata at one moment. Nobody else may vacuum or purge the table while it is in use.
type Table struct {
	meta.Walk
	Entry meta.Table
	Gaps  manifest.SpanSet // the versions that are not kept
}

// Read returns a table as a transaction of db sees it.
func Read(db *meta.DB, tx *meta.Tx, entry meta.Table) (Table, error) {
	gaps, err := tx.Gaps(entry)
	return Table{db.Walk(entry), entry, gaps}, err
}

// Load returns the table with an entry's id as it is now, even if it has been dropped or renamed.
func Load(ctx context.Context, db *meta.DB, entry meta.Table) (Table, error) {
	return meta.Query(ctx, db, func(tx *meta.Tx) (Table, error) {
		now, found, err := tx.Current(entry)
		if !found {
			return Table{}, cmp.Or(err, lake.ErrNotFound)
		}
		return Read(db, tx, now)
	})
}

// Kept returns the kept versions within a span.
func (t Table) Kept(versions manifest.Span) manifest.SpanSet {
	return t.Gaps.Missing(manifest.Span{First: versions.First, Last: min(versions.Last, t.Entry.Head)})
}

// All returns all the kept versions.
func (t Table) All() manifest.SpanSet { return t.Kept(manifest.Span{Last: t.Entry.Head}) }

// KeepsFile reports whether a manifest entry is part of a kept version.
func (t Table) KeepsFile(r manifest.Entry) bool { return !t.Gaps.Covers(r.Versions()) }

// KeepsChanges reports whether a commit's changes are kept, which needs both its version and the previous one.
func (t Table) KeepsChanges(version int64) bool {
	return !t.Gaps.Overlaps(manifest.Span{First: version - 1, Last: version})
}

// eachEntry visits the table's manifest entries, then its changes, then its index runs, whether they are kept or not.
func (t Table) eachEntry(ctx context.Context, file func(manifest.Entry) error, change func(manifest.Selection) error, run func(meta.StackedRun) error) error {
	if err := t.ManifestEntries(ctx, file); err != nil {
		return err
	}
	if err := t.Changes(ctx, change); err != nil {
		return err
	}
	return t.Runs(ctx, run)
}

// Run is an index run of some kept versions.
type Run struct {
	meta.StackedRun
	Definition int64 // of the oldest of those versions; not set for a run that is newer than the Entry
}

// Visitor has the functions that Scan calls with what is kept. Commit and Fault may be nil.
type Visitor struct {
	File   func(manifest.Entry) error
	Change func(manifest.Selection) error
	Run    func(Run) error
	Commit func(meta.Commit) error
	// Fault is called with versions whose entries do not add up. If it is nil, such versions fail the scan.
	Fault func(versions manifest.Span, problem string)
}

// scan is the state of one Scan.
type scan struct {
	table Table
	Visitor
	added, ended, changed map[int64]int64 // rows, by version
	runs                  map[int64]*Run  // by number
	visited               map[int64]bool
}

// Scan visits all that the kept versions need, and perhaps some of what later commits have added.
func (t Table) Scan(ctx context.Context, v Visitor) (err error) {
	if t.Walk, err = t.ReadAhead(ctx); err != nil {
		return err
	}
	s := scan{t, v, map[int64]int64{}, map[int64]int64{}, map[int64]int64{}, map[int64]*Run{}, map[int64]bool{}}
	err = t.eachEntry(ctx, func(r manifest.Entry) error {
		if !t.KeepsFile(r) {
			return nil
		}
		if s.added[r.From] += r.File.Rows; r.To != 0 {
			s.ended[r.To] += r.File.Rows
		}
		return v.File(r)
	}, func(change manifest.Selection) error {
		if !t.KeepsChanges(change.Version) {
			return nil
		}
		s.changed[change.Version] += change.Rows
		return v.Change(change)
	}, func(run meta.StackedRun) error {
		s.runs[run.Number] = &Run{StackedRun: run}
		return nil
	})
	if err == nil {
		err = s.commits(ctx)
	}
	for number, run := range s.runs {
		if number > t.Entry.LastRun && err == nil {
			err = v.Run(*run)
		}
	}
	return err
}

func (s *scan) fault(versions manifest.Span, problem string) error {
	if s.Fault == nil {
		return storage.Damage(fmt.Sprintf("the metadata of %s is damaged, at %s: %s; run: lakefs-mount check", s.table.Entry.Name, manifest.SpanSet{versions}, problem))
	}
	s.Fault(versions, problem)
	return nil
}

func (s *scan) commits(ctx context.Context) error {
	// steps are the versions at which the number of rows changes. Going by them makes gaps cost nothing.
	steps := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(s.added)), maps.Keys(s.ended)))))
	var rows int64
	for _, kept := range s.table.All() {
		var found manifest.SpanSet
		err := s.table.Commits(ctx, kept, func(c meta.Commit) error {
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

func (s *scan) commit(c meta.Commit, rows int64) (err error) {
	version, counted := manifest.SpanOf(c.Version), c.Inserted+2*c.Updated+c.Deleted
	if rows != c.Rows {
		err = s.fault(version, "the files do not hold the number of rows that the commit has")
	} else if s.changed[c.Version] != counted && s.table.KeepsChanges(c.Version) {
		err = s.fault(version, "the changes are not those that the commit counts")
	}
	for number := c.TopRun; number != 0 && !s.visited[number] && err == nil; {
		run := s.runs[number]
		if run == nil {
			return s.fault(version, "the entry of a run of the index is missing")
		}
		s.visited[number], run.Definition = true, c.Definition
		err, number = s.Run(*run), run.Below
	}
	if err != nil || s.Commit == nil {
		return err
	}
	return s.Commit(c)
}
