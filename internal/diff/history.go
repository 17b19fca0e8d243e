package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// The values of Event.Change beyond those of a RowChange. Both are the result of a vacuum.
const (
	Write   = "write"   // the version inserted or updated the row
	Unknown = "unknown" // the versions may have changed the row
)

// Event is documented as versions.RowEvent.
type Event struct {
	Version int64 `json:"version"`
	// Since is set if the event stands for several versions, up to Version. It then has no commit.
	Since     *int64          `json:"since,omitempty"`
	Time      *lake.Timestamp `json:"time,omitempty"`
	Operation string          `json:"operation,omitempty"`
	User      string          `json:"user,omitempty"`
	Message   string          `json:"message,omitempty"`
	RowChange
}

// String gives the cells that the event changed, without the key, or says what is unknown.
func (e Event) String() string {
	if e.Change == Unknown {
		return "vacuum has removed the rows that would tell"
	} else if e.columns == nil {
		return ""
	}
	return e.describe(e.columns.all[len(e.columns.key):])
}

// History yields what each version did to the row with a key, newest first. It ends after an error.
//
// It walks back from the newest version. While the row exists, its lineage names the version that wrote it, so the versions since
// are skipped. While it does not, only the commits that deleted rows are looked at. The key index finds the row in each.
func History(ctx context.Context, table *read.Table, key map[string]string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		ctx, done := lake.Reading(ctx)
		defer done()
		w := walker{ctx: ctx, table: table, yield: yield}
		if err := w.walk(key); err != nil && !errors.Is(err, errStopped) {
			yield(Event{}, err)
		}
	}
}

type walker struct {
	ctx    context.Context
	table  *read.Table
	yield  func(Event, error) bool
	key    *wantedKey
	entry  meta.Table
	kept   manifest.SpanSet
	events int

	page     []meta.Commit   // consecutive commits, the newest first
	lacksKey map[string]bool // the index runs, by object and key, that have no entry for the key
}

// state is the row in one version.
type state struct {
	version int64
	rows    *read.Rows // nil if the version has no such row
	id      view.RowID
}

func (w *walker) walk(key map[string]string) error {
	if w.table.Attachment != nil {
		return fmt.Errorf("%s is attached, and so has no key index; query %[1]s/changes/0.. with sql, or import the table", w.table.Name)
	}
	err := w.table.View(w.ctx, func(tx *meta.Tx, entry meta.Table) error {
		d, err := definitionOf(tx, entry, entry.Head)
		if err == nil {
			w.key, err = parseKey(entry.Name, d, key)
		}
		if err != nil {
			return err
		}
		gaps, err := tx.Gaps(entry)
		if w.entry, w.kept = entry, gaps.Missing(manifest.Span{First: entry.First, Last: entry.Head}); err != nil {
			return err
		}
		return w.table.Lake.Lease(w.ctx, tx, entry, w.kept...)
	})
	if err != nil {
		return err
	}
	w.lacksKey = map[string]bool{}
	now, err := w.find(w.entry.Head)
	for err == nil && now.version >= w.entry.First {
		if now.rows != nil {
			now, err = w.backToWrite(now)
		} else {
			now, err = w.backToDelete(now.version)
		}
	}
	if err == nil && w.events == 0 {
		return w.key.misfit
	}
	return err
}

// backToWrite reports the version that wrote a row, and returns the state before that.
func (w *walker) backToWrite(now state) (before state, err error) {
	lineage, err := view.ReadLineage(w.ctx, now.file(), w.table.Lake.Store)
	if err != nil {
		return before, err
	}
	rows := lineage.Reader()
	written := min(max(rows.At(now.id.Position()).Version, w.entry.First), now.version)
	if written < now.version && w.kept.Covers(manifest.SpanOf(written)) { // show the row in the columns that it had then
		if then, err := w.find(written); err != nil {
			return before, err
		} else if then.rows != nil {
			now = then
		}
	}
	before, hidden, err := w.stateBefore(written)
	if err != nil {
		return before, err
	} else if hidden == nil {
		return before, w.report(manifest.SpanOf(written), "", before, now)
	}
	if err := w.report(manifest.SpanOf(written), Write, state{}, now); err != nil {
		return before, err
	}
	return before, w.report(*hidden, Unknown, state{}, state{})
}

// backToDelete goes back from a version that lacks the row. It reports what may have deleted it, and returns the state before that.
func (w *walker) backToDelete(version int64) (before state, err error) {
	for ; version > w.entry.First; version-- {
		c, err := w.commit(version)
		if err != nil {
			return before, err
		}
		converts := slices.ContainsFunc(w.key.newest.Conversions, func(c convert.Conversion) bool { return c.Version == version })
		if c.Deleted == 0 && !converts {
			continue
		}
		before, hidden, err := w.stateBefore(version)
		switch {
		case err != nil:
			return before, err
		case c.Deleted == 0: // the conversion may have given the row's key another spelling
			if hidden == nil && before.rows != nil {
				return before, nil
			}
		case hidden != nil && before.rows != nil:
			return before, w.report(manifest.Span{First: hidden.First, Last: version}, "", before, state{})
		case hidden != nil:
			return before, w.report(manifest.Span{First: hidden.First, Last: version}, Unknown, state{}, state{})
		case before.rows != nil:
			return before, w.report(manifest.SpanOf(version), "", before, state{})
		}
	}
	return state{version: w.entry.First - 1}, nil
}

// stateBefore returns the row in the last kept version before a version. hidden is the vacuumed versions between them that changed any rows, if there are such.
func (w *walker) stateBefore(version int64) (before state, hidden *manifest.Span, err error) {
	for version--; version >= w.entry.First && !w.kept.Covers(manifest.SpanOf(version)); version-- {
		c, err := w.commit(version)
		switch {
		case err != nil:
			return before, nil, err
		case c.Inserted+c.Updated+c.Deleted == 0:
		case hidden == nil:
			hidden = new(manifest.SpanOf(version))
		default:
			hidden.First = version
		}
	}
	if version < w.entry.First {
		return state{version: version}, hidden, nil
	}
	before, err = w.find(version)
	return before, hidden, err
}

// commit returns a commit. It reads a page of older ones with it, so that a long history takes few transactions.
func (w *walker) commit(version int64) (c meta.Commit, err error) {
	const pageSize = 128
	if len(w.page) == 0 || version > w.page[0].Version || version < w.page[len(w.page)-1].Version {
		err = w.table.View(w.ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
			w.page = make([]meta.Commit, min(pageSize, version-w.entry.First+1))
			for i := 0; i < len(w.page) && err == nil; i++ {
				w.page[i], err = tx.Commit(entry, version-int64(i))
			}
			return err
		})
	}
	if err != nil {
		return c, err
	}
	return w.page[w.page[0].Version-version], nil
}

// find looks the row up in a kept version.
func (w *walker) find(version int64) (s state, err error) {
	s.version = version
	var d meta.Definition
	var runs []meta.StackedRun
	err = w.table.View(w.ctx, func(tx *meta.Tx, entry meta.Table) error {
		c, err := tx.Commit(entry, version)
		if err == nil {
			d, err = tx.Definition(entry, c.Definition)
		}
		if err == nil {
			runs, err = tx.Runs(entry, c)
		}
		return err
	})
	if err != nil {
		return s, err
	}
	key, usesIndex := w.key.in(d), !write.HasSalvaged(runs)
	var encoded []byte
	for _, column := range key {
		if column.field == nil && column.matches == nil {
			return s, nil
		}
		encoded, usesIndex = append(encoded, column.field...), usesIndex && column.field != nil
	}
	if usesIndex {
		if isListed, err := w.isListed(write.RunsIn(d, runs), encoded); !isListed {
			return s, err
		}
	}
	snapshot, err := w.table.Snapshot(w.ctx, fmt.Sprint(version))
	if err != nil {
		return s, err
	}
	var isFound bool
	if usesIndex {
		s.id, isFound, err = lookUp(w.ctx, write.Indexed(snapshot.Rows).Relation, encoded)
	} else {
		s.id, isFound, err = scanFor(w.ctx, snapshot.Rows.Relation, key)
	}
	if isFound {
		s.rows = snapshot.Rows
	}
	return s, err
}

// isListed reports whether an index names a row for a key. Versions share most of their runs, so it searches each run for an absent key only once.
func (w *walker) isListed(runs []manifest.IndexRun, key []byte) (bool, error) {
	for i, run := range runs {
		search := run.Object + string(key)
		if w.lacksKey[search] {
			continue
		}
		index, err := keyindex.Open(w.ctx, w.table.Lake.Store, runs[i:i+1])
		if err != nil {
			return false, err
		}
		entry, found, err := index.Find(key)
		if err = errors.Join(err, index.Close()); found || err != nil {
			return err == nil && !entry.IsTombstone(), err
		}
		w.lacksKey[search] = true
	}
	return false, nil
}

func lookUp(ctx context.Context, rows view.Relation, key []byte) (id view.RowID, isFound bool, err error) {
	finder, err := rows.NewFinder(ctx)
	if err != nil {
		return 0, false, err
	}
	defer finder.Close()
	if isFound, err = finder.Find(key); isFound {
		id = finder.IDs[0]
	}
	return id, isFound, err
}

func (s state) file() *manifest.File { return &s.rows.Files[s.id.File()].Selections()[0].File }

// report yields an event of some versions, unless they wrote the same values again. change is "" if it follows from the two states.
func (w *walker) report(versions manifest.Span, change string, before, after state) (err error) {
	e := Event{Version: versions.Last}
	if change != Unknown {
		if e.RowChange, err = w.compare(before, after); err != nil || e.Change == Update && e.Changed == nil {
			return err
		}
	}
	if e.Change = cmp.Or(change, e.Change); versions.First < versions.Last {
		e.Since = &versions.First
	} else {
		c, err := w.commit(versions.Last)
		if err != nil {
			return err
		}
		e.Time, e.Operation, e.User, e.Message = &lake.Timestamp{Time: lake.TimeOf(c.Time)}, c.Operation, c.User, c.Message
	}
	if change != Unknown {
		w.events++
	}
	if !w.yield(e, nil) {
		return errStopped
	}
	return nil
}

// compare reads the row in two states, of which one may lack it.
func (w *walker) compare(before, after state) (RowChange, error) {
	aligned := view.Aligner{ByID: true, ByName: true}.Align(cmp.Or(before.rows, after.rows).Projection.Table(), cmp.Or(after.rows, before.rows).Projection.Table())
	shown := columnsOf(aligned.New)
	read := func(s state, t view.Table) (cells, error) {
		if s.rows == nil {
			return nil, nil
		}
		projection, err := view.NewProjection(t, view.VersionFolder)
		if err != nil {
			return nil, err
		}
		row, err := projection.RelationOfFiles([]manifest.File{*s.file()}).Row(w.ctx, view.NewRowID(0, s.id.Position()))
		if err != nil {
			return nil, err
		}
		return shown.cutCells(shown.appendNext(nil, textio.NewJSONRows(projection.Layout, row))), nil
	}
	was, err := read(before, aligned.Old)
	if err != nil {
		return RowChange{}, err
	}
	is, err := read(after, aligned.New)
	if err != nil {
		return RowChange{}, err
	}
	return shown.change(was, is), nil
}
