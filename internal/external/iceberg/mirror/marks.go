package mirror

import (
	"context"
	"maps"
	"slices"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// A streaming job commits each batch once by leaving a mark in its snapshot's summary. After a restart, it looks for its newest mark among the
// ancestors of the current snapshot. Vacuum cuts that line short, so the oldest snapshots that are left carry the marks from before them.

// markKeys has the keys of each engine's mark. The last says how far the job has come, and the others name the job.
var markKeys = [...][]string{
	{"flink.job-id", "flink.operator-id", "flink.max-committed-checkpoint-id"},
	sparkKeys,
}

// Spark's marks count only while no restore has undone their version, as after Iceberg's own rollback. Otherwise a stream that was rewound
// too would skip its batches. Flink's stay: a rewound job has a new id, and the old one could not commit its deleted files again.
var sparkKeys = []string{"spark.sql.streaming.queryId", "spark.sql.streaming.epochId"}

// maxMarks limits the jobs whose marks are carried. A Flink job gets a new id each time that it is submitted.
const maxMarks = 32

// marks has the newest mark of each job in the versions before one, oldest first.
type marks struct {
	Before int64               `json:"before"`
	Newest []map[string]string `json:"newest"`
	// Undone has the versions that the restores before the version Unchecked have undone.
	Undone    manifest.SpanSet `json:"undone"`
	Unchecked int64            `json:"unchecked"`
}

// of returns a commit's mark if that counts, and its engine's keys.
func (m *marks) of(c meta.Commit) (mark map[string]string, keys []string) {
	if c.Snapshot == nil || c.Snapshot.Summary[sparkKeys[0]] != "" && m.Undone.Covers(manifest.SpanOf(c.Version)) {
		return nil, nil
	}
	return markIn(c.Snapshot.Summary)
}

// markIn returns the mark in a summary, or nil, and its engine's keys.
func markIn(summary map[string]string) (mark map[string]string, keys []string) {
	for _, keys := range markKeys {
		if summary[keys[0]] != "" {
			mark = maps.Clone(summary)
			maps.DeleteFunc(mark, func(key, _ string) bool { return !slices.Contains(keys, key) })
			return mark, keys
		}
	}
	return nil, nil
}

func isSameJob(keys []string, a, b map[string]string) bool {
	return !slices.ContainsFunc(keys[:len(keys)-1], func(key string) bool { return a[key] != b[key] })
}

func (m *marks) add(c meta.Commit) error {
	if mark, keys := m.of(c); mark != nil {
		m.Newest = append(slices.DeleteFunc(m.Newest, func(old map[string]string) bool { return isSameJob(keys, old, mark) }), mark)
		m.Newest = m.Newest[max(0, len(m.Newest)-maxMarks):]
	}
	return nil
}

// carryMarks brings earlier marks up to date, and adds them to the summaries of some snapshots. A summary has room for one mark of each engine,
// so the jobs that wrote last come first.
func (g *generator) carryMarks(ctx context.Context, snapshots []spec.Snapshot, m *marks) error {
	first := len(snapshots) - 1
	for first > 0 && versionOf(&snapshots[first-1]) == versionOf(&snapshots[first])-1 {
		first--
	}
	line := snapshots[first:]
	db, err := g.lake.Readable(ctx)
	if err != nil {
		return err
	}
	if isRestored, err := g.findRestores(ctx, m); err != nil {
		return err
	} else if isRestored { // it may also have brought marks back
		err := db.Walk(g.entry).Commits(ctx, manifest.Span{First: versionOf(&line[0]), Last: g.head.Version}, func(c meta.Commit) error {
			mark, _ := m.of(c)
			setSparkMark(&line[c.Version-versionOf(&line[0])], mark)
			return nil
		})
		if err != nil {
			return err
		}
	}
	for i := range line {
		if m.Undone.Covers(manifest.SpanOf(versionOf(&line[i]))) { // its snapshot may have been made again since the restore
			setSparkMark(&line[i], nil)
		}
	}
	if unread := (manifest.Span{First: max(m.Before, g.entry.First), Last: versionOf(&line[0]) - 1}); unread.First <= unread.Last {
		m.Before, m.Newest = unread.Last+1, slices.Clone(m.Newest)
		if err := db.Walk(g.entry).Commits(ctx, unread, m.add); err != nil {
			return err
		}
	}
	for _, mark := range slices.Backward(m.Newest) {
		_, keys := markIn(mark)
		if keys == nil || slices.ContainsFunc(line, func(s spec.Snapshot) bool { return isSameJob(keys, s.Summary, mark) }) {
			continue
		} else if free := slices.IndexFunc(line, func(s spec.Snapshot) bool { return s.Summary[keys[0]] == "" }); free >= 0 {
			line[free].Summary = maps.Clone(line[free].Summary) // earlier metadata may share it
			maps.Copy(line[free].Summary, mark)
		}
	}
	return nil
}

// findRestores reports whether there has been a restore since some marks were read, and if so starts them afresh.
func (g *generator) findRestores(ctx context.Context, m *marks) (isRestored bool, _ error) {
	all := manifest.Span{First: g.entry.First, Last: g.head.Version}
	if m.Unchecked > all.Last {
		return false, nil
	}
	err := g.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
		restores, err := tx.Restores(entry, manifest.Span{First: max(m.Unchecked, all.First), Last: all.Last})
		if isRestored = len(restores) > 0; isRestored && err == nil {
			restores, err = tx.Restores(entry, all)
			*m = marks{Undone: lake.AncestorsOf(all.Last, restores).Missing(all)}
		}
		return err
	})
	m.Unchecked = all.Last + 1
	return isRestored, err
}

// setSparkMark replaces Spark's mark in a snapshot with a mark, which may be nil.
func setSparkMark(s *spec.Snapshot, mark map[string]string) {
	if s.Summary[sparkKeys[0]] != "" || mark[sparkKeys[0]] != "" {
		s.Summary = maps.Clone(s.Summary) // earlier metadata may share it
		maps.DeleteFunc(s.Summary, func(key, _ string) bool { return slices.Contains(sparkKeys, key) })
		maps.Copy(s.Summary, mark)
	}
}
