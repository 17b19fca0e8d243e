package sqlrun

import (
	"fmt"
	"strings"

	"lakefs-mount/internal/sqltext"
	"lakefs-mount/versions"
)

// travel returns the name of a view of the rows. It is in a schema of its own, so that it can have the name by which the query knows it.
func (sc *scope) travel(t sqltext.Travel) (string, error) {
	if view, exists := sc.travels[t.At.String()]; exists {
		return view, nil
	}
	name, find := t.Table.Text, sc.version
	if t.Changes != nil {
		name, find = sqltext.ChangesFunction, sc.changes
	}
	rows, err := find(t)
	if err != nil {
		return "", err
	}
	home := fmt.Sprintf(`"#%d"`, len(sc.travels))
	view := home + "." + sqltext.Quote(name)
	sc.travels[t.At.String()] = view
	if err := sc.engine.Exec(sc.ctx, "CREATE SCHEMA "+home); err != nil {
		return "", err
	}
	return view, sc.createView(view, rows.Relation())
}

func (sc *scope) version(t sqltext.Travel) (*versions.Rows, error) {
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

// versionOf returns the version as package versions takes it, and where it is in the statement.
func (sc *scope) versionOf(t sqltext.Travel) (version string, at sqltext.Span, err error) {
	at, parts := t.Version, []any{t.Version}
	if at.IsEmpty() {
		at, parts = t.Time, []any{"CAST(", t.Time, " AS TIMESTAMPTZ)"}
	}
	if version, err = sc.value(at, parts); err == nil && version == "" {
		err = at.Errorf("this is null; give a version or a time")
	}
	return version, at, err
}

func (sc *scope) changes(t sqltext.Travel) (*versions.Rows, error) {
	var texts [3]string // the table, and the ends of the range
	for i, argument := range t.Changes {
		var err error
		if texts[i], err = sc.value(argument, argument); err != nil {
			return nil, err
		}
		if i > 0 && (strings.Contains(texts[i], "/") || strings.Contains(texts[i], "..")) {
			return nil, argument.Errorf("%q is not a version; give a number, a tag or a time", texts[i])
		}
	}
	table, err := sc.table(sc.ctx, sqltext.Name{Text: texts[0], At: t.Changes[0]})
	if err != nil {
		return nil, err
	}
	if texts[2] == "" {
		texts[2] = "latest"
	}
	rows, err := sc.lake.Rows(sc.ctx, fmt.Sprintf("%s/changes/%s..%s", table.Name(), texts[1], texts[2]))
	return rows, t.Changes[1].Blame(err)
}
