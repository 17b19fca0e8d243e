package read

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Rows is a fixed set of rows: the content of a row folder, or of one file in it.
type Rows struct {
	view.Relation
	StoredIndex *StoredIndex // nil unless the rows are a version of a table with a key
	Entry       meta.Table   // set by Tree.Relations, unless the table is attached; the rows are those of its Head
	table       *Table       // set by Tree.Rows and Table.Snapshot
}

func rowsIn(projection *view.Projection, files []*view.ServedFile) *Rows {
	if len(files) == 0 {
		files = []*view.ServedFile{projection.Empty()}
	}
	return &Rows{Relation: view.Relation{Projection: projection, Files: files}}
}

// Snapshot is one version of a table.
type Snapshot struct {
	Rows   *Rows
	Commit lake.Commit // of an attached table, only the Version, Time and Rows
}

// Snapshot leases and returns a version, which is given as for lake.FindVersion.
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
		return &Snapshot{Rows: &Rows{Relation: s.Rows.Relation, table: t}, Commit: s.Commit}, nil
	}
	rows, f, err := t.rowsOf(ctx, RowPath{End: version})
	if err != nil {
		return nil, err
	}
	rows.table = t
	return &Snapshot{Rows: rows, Commit: lake.CommitOf(f.upTo)}, nil
}

// Relations returns the newest rows of the named tables, all as of one moment. Names match in any letter case, and an unknown name is left out.
func (tr *Tree) Relations(ctx context.Context, names []string) (found map[string]*Rows, err error) {
	found, attached := map[string]*Rows{}, map[string]*Table{}
	tr.ExpectLease()
	err = tr.View(ctx, func(tx *meta.Tx) error {
		for _, name := range names {
			entry, exists, err := tx.Table(name)
			switch {
			case err != nil:
				return err
			case !exists:
				continue
			case entry.Attachment != nil:
				attached[name] = tr.TableOf(entry)
				continue
			}
			f, err := RowPath{End: lake.Latest}.find(tx, entry)
			if err != nil {
				return err
			}
			projection, entries, err := tr.openFolder(ctx, tx, entry, f)
			if err != nil {
				return err
			}
			found[name] = rowsIn(projection, projection.RelationOfFiles(manifest.Files(entries)).Files)
			found[name].StoredIndex, found[name].Entry = tr.TableOf(entry).storedIndex(projection, f), entry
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
		found[name] = newest.Rows
	}
	return found, nil
}

// Table returns the table of a Snapshot's rows.
func (r *Rows) Table() *Table { return r.table }

// Schema returns the columns of the rows. The caller must not change it.
func (r *Rows) Schema() schema.Schema { return r.Projection.Layout.Schema }

// Stored returns the number and the total size of the stored files that hold the rows.
func (r *Rows) Stored() (files int, bytes int64) {
	seen := map[string]bool{}
	for _, served := range r.Files {
		for _, selection := range served.Selections() {
			if f := selection.File; !seen[f.Object] {
				seen[f.Object], bytes = true, bytes+f.Size
			}
		}
	}
	return len(seen), bytes
}

// Scan calls visit with all the rows in order, in batches that are valid during the call.
func (r *Rows) Scan(ctx context.Context, visit func(*batch.Batch) error) error {
	if err := r.checkOpen(); err != nil {
		return err
	}
	for _, file := range r.Prefetching(ctx, view.AllColumns) {
		if err := file.Scan(ctx, func(b *batch.Batch) error { return cmp.Or(ctx.Err(), visit(b)) }); err != nil {
			return err
		}
	}
	return nil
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

// Rows leases and returns the rows at a path such as "people/v3". A table's name alone means its newest
// version. If the path exists but holds no rows, the error is lake.ErrNotRows.
func (tr *Tree) Rows(ctx context.Context, path string) (*Rows, error) {
	n, err := tr.resolveOrLatest(ctx, path)
	if err != nil {
		return nil, err
	}
	if n.Rows == nil {
		return nil, lake.Errorf(lake.ErrNotRows, "%s does not hold a table's rows; name a version, such as latest or v0", path)
	}
	rows, err := n.Rows(ctx)
	if err != nil {
		return nil, err
	}
	return &Rows{Relation: rows.Relation, StoredIndex: rows.StoredIndex, table: n.table}, nil
}

// resolveOrLatest resolves a path that the user gave, in which a bare table means its newest version.
func (tr *Tree) resolveOrLatest(ctx context.Context, path string) (*Node, error) {
	if !fs.ValidPath(path) || path == "." {
		return nil, lake.NotFound("%q is not a path like TABLE/latest", path)
	}
	if _, onBranch := SplitBranch(path); !strings.Contains(onBranch, "/") && !strings.HasPrefix(onBranch, ".") {
		path += "/" + lake.Latest
	}
	return tr.Resolve(ctx, path)
}
