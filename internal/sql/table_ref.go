package sql

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"lakefs-mount/internal/lake"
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
		_, query := sc.queryOf(rows)
		return query, nil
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
	table, err := sc.committedTable(sc.ctx, t.Table)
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
		if text, _ := sc.value(t.Time, t.Time); lake.IsRelative(text) { // the cast below reports any error
			version, err = sc.fixTime(text)
			return version, t.Time, err
		}
		// The subquery keeps the audit from refusing a string with nanoseconds, which is harmless here, as no commit's time has any.
		at, parts = t.Time, []any{"CAST((SELECT ", t.Time, ") AS TIMESTAMPTZ)"}
	}
	if version, err = sc.value(at, parts); err == nil && version == "" {
		err = at.Errorf("this is null; give a version or a time")
	}
	return version, at, err
}

// fixTime turns a relative time into a timestamp. All those of one statement count back from the same moment.
func (sc *scope) fixTime(text string) (_ string, err error) {
	if sc.now.IsZero() {
		sc.now, err = sc.lake.Now(sc.ctx)
	}
	return lake.FixTime(text, sc.now), err
}

// changes returns the rows of changes/A..B, for a call of changes or table_changes, or those of diff/A..B.
func (sc *scope) changes(t sqltext.TableRef) (*read.Rows, error) {
	var texts [3]string // the table, and the ends of the range
	isTableChanges := t.Name() == sqltext.DeltaChangesFunction
	for i, argument := range t.Changes {
		var err error
		switch texts[i], err = sc.value(argument, argument); {
		case err != nil:
			return nil, err
		case i > 0 && (strings.Contains(texts[i], "/") || strings.Contains(texts[i], "..")):
			return nil, argument.Errorf("%q is not a version; give a number, a tag or a time", texts[i])
		case texts[i] == "" && isTableChanges:
			return nil, argument.Errorf("this is null; give a version or a time, or use changes(), where null is an open end")
		}
	}
	table, err := sc.committedTable(sc.ctx, sqltext.Name{Text: texts[0], At: t.Changes[0]})
	if err == nil && isTableChanges {
		texts[1], texts[2], err = sc.deltaRange(table, t.Changes[1:], texts[1:])
	}
	if err != nil {
		return nil, t.Changes[1].Blame(err)
	}
	folder := "changes"
	if t.Name() == sqltext.DiffFunction {
		folder = "diff"
	}
	rows, err := table.Tree.Rows(sc.ctx, fmt.Sprintf("%s/%s/%s..%s", table.Name, folder, texts[1], cmp.Or(texts[2], "latest")))
	return rows, t.Changes[1].Blame(err)
}

// rangeEnd is an argument of table_changes: a time, or else a version.
type rangeEnd struct {
	time    time.Time
	version int64
}

// compare tells whether a commit is before, at or after the end.
func (e rangeEnd) compare(c lake.Commit) int {
	if e.time.IsZero() {
		return cmp.Compare(c.Version, e.version)
	}
	return c.Time.Compare(e.time)
}

func (sc *scope) rangeEnd(table *read.Table, at sqltext.Span, text string) (e rangeEnd, err error) {
	if e.version, err = strconv.ParseInt(text, 10, 64); err == nil && e.version >= 0 {
		return e, nil
	}
	if lake.IsRelative(text) {
		if text, err = sc.timeUnlessTag(table, text); err != nil {
			return e, err
		}
	}
	micros, err := sc.value(at, "epoch_us(TRY_CAST(", sqltext.Literal(text), " AS TIMESTAMPTZ))")
	if ticks, notTime := strconv.ParseInt(micros, 10, 64); err != nil || notTime == nil {
		return rangeEnd{time: time.UnixMicro(ticks)}, err
	}
	snapshot, err := table.Snapshot(sc.ctx, text)
	if err != nil {
		return e, at.Blame(err)
	}
	return rangeEnd{version: snapshot.Commit.Version}, nil
}

// timeUnlessTag is fixTime, unless the table has a tag of that name.
func (sc *scope) timeUnlessTag(table *read.Table, text string) (string, error) {
	if _, err := table.Tree.Resolve(sc.ctx, table.Name+"/tags/"+text); !errors.Is(err, lake.ErrNotFound) {
		return text, err
	}
	return sc.fixTime(text)
}

// deltaRange translates the arguments of table_changes, which include both ends, to the A and B of changes/A..B.
func (sc *scope) deltaRange(table *read.Table, arguments []sqltext.Span, texts []string) (after, upTo string, err error) {
	ends := [2]rangeEnd{1: {version: math.MaxInt64}}
	for i, at := range arguments {
		if ends[i], err = sc.rangeEnd(table, at, texts[i]); err != nil {
			return "", "", err
		}
	}
	first, last := int64(-1), int64(-1)
	for c, err := range table.History(sc.ctx) {
		if err != nil {
			return "", "", err
		}
		if last < 0 && ends[1].compare(c) <= 0 {
			last = c.Version
		}
		if ends[0].compare(c) < 0 {
			if after = fmt.Sprint(c.Version); first < 0 {
				return "", "", fmt.Errorf("%s is after the newest commit, v%d at %s; start earlier, or use changes(), which starts after a version", texts[0], c.Version, c.Time)
			}
			break
		}
		first = c.Version
	}
	switch areTimes := !ends[0].time.IsZero() && !ends[1].time.IsZero(); {
	case last < 0 || areTimes && ends[0].time.After(ends[1].time) || !areTimes && last < first:
		return "", "", fmt.Errorf("the range ends at %s, before its first commit, v%d; give the start first", texts[1], first)
	case after == "" && ends[0].time.IsZero() && ends[0].version < first:
		return "", "", fmt.Errorf("the history of %s starts at v%d; start there", table.Name, first)
	}
	return after, fmt.Sprint(last), nil
}
