package mirror

import (
	"context"
	"maps"
	"slices"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// A streaming job commits each batch once by leaving a mark in its snapshot's summary. After a restart, it looks for its newest mark among the
// ancestors of the current snapshot. Vacuum cuts that line short, so the oldest snapshots that are left carry the marks from before them.

// markKeys has the keys of each engine's mark. The last says how far the job has come, and the others name the job.
var markKeys = [...][]string{
	{"flink.job-id", "flink.operator-id", "flink.max-committed-checkpoint-id"},
	{"spark.sql.streaming.queryId", "spark.sql.streaming.epochId"},
}

// maxMarks limits the jobs whose marks are carried. A Flink job gets a new id each time that it is submitted.
const maxMarks = 32

// marks has the newest mark of each job in the versions before one, oldest first.
type marks struct {
	Before int64               `json:"before"`
	Newest []map[string]string `json:"newest"`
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
	if c.Snapshot == nil {
		return nil
	} else if mark, keys := markIn(c.Snapshot.Summary); mark != nil {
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
	if unread := (manifest.Span{First: max(m.Before, g.entry.First), Last: versionOf(&line[0]) - 1}); unread.First <= unread.Last {
		db, err := g.lake.Readable(ctx)
		if err != nil {
			return err
		}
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
