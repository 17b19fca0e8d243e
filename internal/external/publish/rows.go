package publish

import (
	"context"
	"strings"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// provenance is what an export's commit records about its rows. Later releases must go on reading its JSON.
type provenance struct {
	Path string `json:"path"`
	// Version and Time identify the table's commit. Time is 0 if the path does not name a version.
	Version int64 `json:"version,omitzero"`
	Time    int64 `json:"time,omitzero"`
	// Purges counts the table's purges that the Delta table has applied. It is nil only in the commits of earlier releases.
	Purges *int64 `json:"purges,omitzero"`
	// Start is the oldest Delta version that may remain after the last of those purges.
	Start int64 `json:"start,omitzero"`
	// StatsRevision is the statsRevision of every file's statistics.
	StatsRevision int `json:"statsRevision,omitzero"`
}

// exportedRows is the rows to publish, and the table that they are from.
type exportedRows struct {
	view.Relation
	table      *read.Table
	provenance provenance
}

// findRows returns the rows at a path of the mount. A table's name alone means its newest version.
func findRows(ctx context.Context, tree *read.Tree, from string) (r exportedRows, err error) {
	name, folder, hasFolder := strings.Cut(from, "/")
	if r.table, err = tree.Table(ctx, name); err != nil {
		return r, err
	}
	// Purges are counted before the rows are found, so that the next export applies a purge that comes in between.
	err = r.table.View(ctx, func(_ *meta.Tx, entry meta.Table) error {
		r.provenance = provenance{Path: from, Purges: &entry.Purges}
		return nil
	})
	if err != nil {
		return r, err
	}
	if hasFolder && folder != lake.Latest && (!lake.IsNumbered(folder) || folder[0] != 'v') {
		rows, err := tree.Rows(ctx, from)
		if err == nil {
			r.Relation = rows.Relation
		}
		return r, err
	} else if !hasFolder {
		folder = lake.Latest
	}
	snapshot, err := r.table.Snapshot(ctx, folder)
	if err == nil {
		r.Relation, r.provenance.Version, r.provenance.Time = snapshot.Rows.Relation, snapshot.Commit.Version, snapshot.Commit.Time.UnixMicro()
	}
	return r, err
}

func (r *exportedRows) purgedSince(ctx context.Context, since time.Time) (bool, error) {
	for c, err := range r.table.History(ctx) {
		if err != nil || c.Time.Before(since) {
			return false, err
		} else if c.Operation == lake.OpPurge {
			return true, nil
		}
	}
	return false, nil
}

// onlyCompactedSince reports whether the rows are certainly the rows of an earlier export. It checks the commits after the exported
// version too, since a purge changes the versions before it. An attached table's names for its operations prove nothing.
func (r *exportedRows) onlyCompactedSince(ctx context.Context, last provenance) bool {
	if r.table.Attachment != nil || r.provenance.Time == 0 || last.Time == 0 || last.Version > r.provenance.Version {
		return false
	}
	for c, err := range r.table.History(ctx) {
		if err == nil && c.Version <= last.Version {
			// A lake that was restored from a backup can give the same number to another commit.
			return c.Version == last.Version && c.Time.UnixMicro() == last.Time
		} else if err != nil || c.Operation != lake.OpCompact {
			break
		}
	}
	return false
}
