package versions

import (
	"context"
	"encoding/json"
	"io/fs"
	"iter"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/schema"
)

// Reading returns a context whose reads lease their versions until done is called. Vacuum keeps leased versions.
// In any other context, a lease lasts an hour, or until the lake is closed. Getting Rows, opening a file of FS and listing
// a folder all take a lease. The exception is a listing of a numbered folder, such as v3 or changes/3..7, outside such a context.
func Reading(ctx context.Context) (_ context.Context, done func()) { return lake.Reading(ctx) }

// FS returns the folders that a mount of the lake shows, read-only and always
// current. Its files are also an io.ReaderAt and an io.Seeker. Files on a server use
// the lake's cache: see SetCache. The folder .branches, which the top does not list, has a folder for each branch.
func (l *Lake) FS(ctx context.Context) fs.FS { return l.engine().FS(ctx) }

// Rows returns the rows at a path of the mount, such as "people/v3", or a
// table's newest for its name alone. If the path exists but holds no rows, as
// "people/commits" does, the error is ErrNotRows. See Reading for how long they last.
func (l *Lake) Rows(ctx context.Context, path string) (*Rows, error) {
	rows, err := l.engine().Rows(ctx, path)
	if err != nil {
		return nil, err
	}
	return &Rows{rows}, nil
}

// Snapshot is one version of a table.
type Snapshot struct {
	Rows   *Rows
	Commit Commit // of an attached table, only the Version, Time and Rows
}

// Snapshot returns a version of the table: "latest", a number like "3" or "v3", a tag, or the newest
// at a time: "2h ago", or ISO 8601, which is in UTC unless it has a zone. See Reading for how long its rows last.
func (t *Table) Snapshot(ctx context.Context, version string) (*Snapshot, error) {
	s, err := t.reader().Snapshot(ctx, version)
	if err != nil {
		return nil, err
	}
	return &Snapshot{&Rows{s.Rows}, s.Commit}, nil
}

// Rows is a fixed set of rows: what a row folder, or one file in it, holds.
type Rows struct{ rows *read.Rows }

// Schema returns the columns of the rows. The caller must not change it.
func (r *Rows) Schema() schema.Schema { return r.rows.Schema() }

// Count returns the number of rows.
func (r *Rows) Count() int64 { return r.rows.Count() }

// Stored returns the number and the total size of the stored files that hold the rows. Those files may hold other rows too.
func (r *Rows) Stored() (files int, bytes int64) { return r.rows.Stored() }

// JSON yields each row as a JSON object, with numbers exact and times in ISO
// 8601. It streams, verifies what it reads, and ends after an error.
func (r *Rows) JSON(ctx context.Context) iter.Seq2[json.RawMessage, error] {
	return r.rows.JSON(ctx)
}
