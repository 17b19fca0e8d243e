package read

import (
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// ViewOf returns what package view needs to project a table in one definition.
func ViewOf(table string, d meta.Definition, store storage.Store) view.Table {
	return view.Table{
		ID: table, Schema: d.Schema, Key: d.ColumnsOf(d.Key), PartitionBy: d.NamesOf(d.PartitionColumns()),
		History: d.Conversions, Time: lake.TimeOf(d.Time), Store: store,
	}
}

type projectionKey struct {
	table      string
	definition int64
	commit     string // the id of the commit that made the definition
	kind       view.FolderKind
}

// commitID returns the id of a version's commit. Cache keys include it, as a database that is restored from a backup uses version numbers again.
func commitID(tx *meta.Tx, table meta.Table, version int64) string {
	c, _ := tx.Commit(table, version) // a caller that needs the commit reports the error
	return c.ID
}

// projection returns the projection of a definition. Definitions never change, so it is remembered without expiry.
func (tr *Tree) projection(tx *meta.Tx, table meta.Table, definition int64, kind view.FolderKind) (*view.Projection, error) {
	return tr.projections.Get(0, projectionKey{table.ID, definition, commitID(tx, table, definition), kind}, func() (*view.Projection, error) {
		d, err := tx.Definition(table, definition)
		if err != nil {
			return nil, err
		}
		if kind == view.ChangesFolder {
			d.Schema.Fields = WithOldRows(d.Schema.Fields, &d, true)
		}
		t := ViewOf(table.ID, d, tr.Store)
		t.Cache = &tr.cache
		return view.NewProjection(t, kind)
	})
}

// WithOldRows returns fields that can also hold the replaced and deleted rows that changes/ shows. Such a row may have a
// null in a field that is "not null" now, or a value in a field that a restore has made untyped.
//
// Changes are shown in the columns of the range's last version. So the update of a column that was dropped later has equal
// images. If a restore made a column untyped, old rows show the values that its type can hold, and otherwise null. If a restore
// brought a dropped column back, a row that left meanwhile shows its earlier value or null.
func WithOldRows(fields []schema.Field, d *meta.Definition, areColumns bool) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		f.Untyped = f.Untyped && !d.Conversions.WasReset(f.ID)
		if f.Type.Fields = WithOldRows(f.Type.Fields, d, false); slices.Contains(d.OnceNull, f.ID) {
			f.Required, f.Masked = false, f.Masked || areColumns && f.Type.Kind.IsInteger()
		}
	}
	return fields
}
