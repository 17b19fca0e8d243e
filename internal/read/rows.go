package read

import (
	"cmp"
	"context"
	"io"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Rows is a fixed set of rows: what a row folder, or one file in it, holds.
type Rows struct {
	Projection *view.Projection
	Files      []*view.ServedFile
	table      *Table // whose options their text follows; may be nil
}

func rowsIn(shape *view.Projection, parts []*view.ServedFile) *Rows {
	if len(parts) == 0 {
		parts = []*view.ServedFile{shape.Empty()}
	}
	return &Rows{Projection: shape, Files: parts}
}

// Snapshot is one version of a table.
type Snapshot struct {
	Rows   *Rows
	Commit lake.Commit // of an attached table, only the Version, Time and Rows
}

// Snapshot returns a version of the table: "latest", a number like "3" or "v3", a tag, or the newest
// at an ISO 8601 time, which is in UTC unless it has a zone. See Reading for how long its rows last.
func (t *Table) Snapshot(ctx context.Context, version string) (*Snapshot, error) {
	if t.Attachment != nil {
		a, err := t.Tree.Attachments.Open(ctx, t)
		if err != nil {
			return nil, err
		}
		s, err := a.Snapshot(version)
		if err != nil {
			return nil, err
		}
		return &Snapshot{Rows: &Rows{Projection: s.Rows.Projection, Files: s.Rows.Files, table: t}, Commit: s.Commit}, nil
	}
	rows, f, err := t.rowsOf(ctx, RowPath{End: version})
	if err != nil {
		return nil, err
	}
	rows.table = t
	return &Snapshot{Rows: rows, Commit: lake.CommitOf(f.upTo)}, nil
}

// Relations returns the newest rows of the tables that have some names in any letter case, all as of one
// moment. A name that no table has is left out. It is for package sqlrun.
func (l *Tree) Relations(ctx context.Context, names []string) (found map[string]view.Relation, err error) {
	found, attached := map[string]view.Relation{}, map[string]*Table{}
	err = l.View(ctx, func(tx *meta.Tx) error {
		for _, name := range names {
			entry, exists, err := tx.Table(name)
			if !exists {
				if err != nil {
					return err
				}
				continue
			}
			if entry.Attachment != nil {
				attached[name] = l.TableOf(entry)
				continue
			}
			f, err := folderUpTo(tx, entry, lake.Latest)
			if err != nil {
				return err
			}
			shape, records, err := l.openFolder(ctx, tx, entry, f)
			if err != nil {
				return err
			}
			found[name] = rowsIn(shape, shape.RelationOfFiles(manifest.Files(records)).Files).Relation()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for name, table := range attached {
		newest, err := table.Snapshot(ctx, lake.Latest)
		if err != nil {
			return nil, err
		}
		found[name] = newest.Rows.Relation()
	}
	return found, nil
}

// Relation is for package sqlrun.
func (r *Rows) Relation() view.Relation {
	return view.Relation{Projection: r.Projection, Files: r.Files}
}

// Schema returns the columns of the rows. The caller must not change it.
func (r *Rows) Schema() schema.Schema { return r.Projection.Layout.Schema }

// Count returns the number of rows.
func (r *Rows) Count() int64 { return r.Relation().Count() }

// Stored returns how many stored files hold the rows, and their size, with whatever other rows they hold.
func (r *Rows) Stored() (files int, bytes int64) {
	seen := map[string]bool{}
	for _, part := range r.Files {
		for _, selection := range part.Selections() {
			if f := selection.File; !seen[f.Object] {
				seen[f.Object], bytes = true, bytes+f.Size
			}
		}
	}
	return len(seen), bytes
}

func (r *Rows) Scan(ctx context.Context, visit func(*batch.Batch) error) error {
	err := r.checkOpen()
	for i := 0; i < len(r.Files) && err == nil; i++ {
		err = r.Files[i].Scan(ctx, func(b *batch.Batch) error { return cmp.Or(ctx.Err(), visit(b)) })
	}
	return err
}

// WriteParquet writes all the rows as one Parquet file, verifying what it reads.
func (r *Rows) WriteParquet(ctx context.Context, w io.Writer) error {
	if err := r.checkOpen(); err != nil {
		return err
	}
	return r.Projection.Write(ctx, w, r.Files...)
}

// checkOpen fails once the lake has been closed, as no lease keeps the rows from vacuum then.
func (r *Rows) checkOpen() error {
	if r.table == nil {
		return nil
	}
	return r.table.Lake.CheckOpen()
}
