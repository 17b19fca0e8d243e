package lake

import (
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// CommitsFrom returns a table's commits from a version down, up to a limit, and marks those that are vacuumed.
func CommitsFrom(tx *meta.Tx, entry meta.Table, version int64, most int) (commits []Commit, _ error) {
	for ; version >= entry.First && len(commits) < most; version-- {
		c, err := tx.Commit(entry, version)
		if err != nil {
			return nil, err
		}
		commit := CommitOf(c)
		if _, commit.Vacuumed, err = tx.GapIn(entry, manifest.SpanOf(version)); err != nil {
			return nil, err
		}
		commits = append(commits, commit)
	}
	return commits, nil
}
