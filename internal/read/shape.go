package read

import (
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

func ViewOf(table string, d meta.Definition, store storage.Store) view.Table {
	return view.Table{
		ID: table, Schema: d.Schema, PartitionBy: d.NamesOf(d.PartitionColumns()), History: d.Conversions, Time: lake.TimeOf(d.Time), Store: store,
	}
}

type projectionKey struct {
	table      string
	definition int64
	commit     string // that made it
	stamps     view.FolderKind
}

// commitID tells a version from one that had its number before a database was put back to an earlier state.
func commitID(tx *meta.Tx, table string, version int64) string {
	c, _ := tx.Commit(table, version) // whoever needs more of it reports that
	return c.ID
}

// projection returns how a definition shows files. Definitions never change, so one epoch serves for ever.
func (l *Tree) projection(tx *meta.Tx, table string, definition int64, stamps view.FolderKind) (*view.Projection, error) {
	return l.projections.Get(0, projectionKey{table, definition, commitID(tx, table, definition), stamps}, func() (*view.Projection, error) {
		d, err := tx.Definition(table, definition)
		if err != nil {
			return nil, err
		}
		if stamps == view.ChangesFolder {
			d.Schema.Fields = WithOldRows(d.Schema.Fields, &d, true)
		}
		t := ViewOf(table, d, l.Store)
		t.Cache = &l.cache
		return view.NewProjection(t, stamps)
	})
}

// WithOldRows returns fields that also hold the rows which a table has lost, and which changes/ still shows.
// Those may have nulls in a field that is "not null" now, and values in one that a restore has made untyped.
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
