package sql

import (
	"fmt"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql/sqltext"
)

// resolve returns the SQL that replaces a table reference in a query.
func (sc *scope) resolve(t sqltext.TableRef) (string, error) {
	find := sc.version
	if t.File != nil {
		return sc.fileSQL(t)
	} else if t.Changes != nil {
		find = sc.changes
	}
	return sc.nameRows(t, func() (string, error) {
		rows, err := find(t)
		if err != nil {
			return "", err
		}
		return sc.queryOf(rows.Relation), nil
	})
}

// nameRows creates a view of a query, and returns its name. The view gets a schema of its own, so that it can have
// the name that the statement uses.
func (sc *scope) nameRows(t sqltext.TableRef, makeQuery func() (string, error)) (string, error) {
	if view, exists := sc.views[t.At.String()]; exists {
		return view, nil
	}
	query, err := makeQuery()
	if err != nil {
		return "", err
	}
	home := fmt.Sprintf(`"#%d"`, len(sc.views))
	view := home + "." + sqltext.Quote(t.Name())
	sc.views[t.At.String()] = view
	return view, sc.engine.Exec(sc.ctx, fmt.Sprintf("CREATE SCHEMA %s; CREATE VIEW %s AS %s", home, view, query))
}

func (sc *scope) version(t sqltext.TableRef) (*read.Rows, error) {
	table, err := sc.table(sc.ctx, t.Table)
	if err != nil {
		return nil, err
	}
	version, at, err := sc.versionOf(t)
	if err != nil {
		return nil, err
	}
	snapshot, err := table.Snapshot(sc.ctx, version)
	if err != nil {
		return nil, at.Blame(err)
	}
	return snapshot.Rows, nil
}

// versionOf returns a reference's version in the form that Table.Snapshot takes, and its place in the statement.
func (sc *scope) versionOf(t sqltext.TableRef) (version string, at sqltext.Span, err error) {
	at, parts := t.Version, []any{t.Version}
	if at.IsEmpty() {
		// The subquery keeps the audit from refusing a string with nanoseconds, which is harmless here, as no commit's time has any.
		at, parts = t.Time, []any{"CAST((SELECT ", t.Time, ") AS TIMESTAMPTZ)"}
	}
	if version, err = sc.value(at, parts); err == nil && version == "" {
		err = at.Errorf("this is null; give a version or a time")
	}
	return version, at, err
}
