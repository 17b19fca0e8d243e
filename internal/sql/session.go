// Package sql runs SQL statements on a lake. DuckDB evaluates queries and expressions, and package write commits the results.
//
// A statement makes at most one commit, and a statement that fails changes nothing. If it reads the table that it
// writes, it does so under that table's write lock, so no other write comes between. It sees the newest versions
// of all tables as of one moment. A value is stored only if its conversion loses nothing.
//
// Package sqltext parses a statement's outline and builds queries around the user's expressions. Package duck runs
// those queries. For an UPDATE, a DELETE or a MERGE, DuckDB returns only row ids and the assigned values. The rest
// of an updated row is copied from the stored file, so it stays exact even in types that DuckDB lacks. DuckDB
// reads no text file: package input reads it as it does for append, and feeds its rows to the query.
package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql/duck"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/write"
)

// Session runs statements one at a time, and keeps their settings. The caller must close it.
type Session struct {
	lake   *read.Tree
	engine duck.Engine
	spill  localfs.SpillFolder
	script string // the session's first transaction id, which identifies its script
}

// Open starts a session. In a build without cgo it fails, saying so.
func Open(tree *read.Tree) (*Session, error) {
	spill, err := newSpillFolder(tree)
	if err != nil {
		return nil, err
	}
	engine, err := duck.Open(spill.Name())
	if err != nil {
		spill.Remove()
		return nil, err
	}
	return &Session{lake: tree, engine: engine, spill: spill}, nil
}

// newSpillFolder creates the folder where DuckDB puts what does not fit in memory.
func newSpillFolder(tree *read.Tree) (localfs.SpillFolder, error) {
	if lake.IsLake(tree.Dir) && localfs.MakeWritableFolder(tree.ScratchDir()) == nil {
		if folder, err := localfs.NewSpillFolder(tree.ScratchDir()); err == nil {
			return folder, nil
		}
	}
	return localfs.NewSpillFolder(os.TempDir()) // the lake is not on disk yet, or is not ours to write
}

// Close frees the engine and its files.
func (s *Session) Close() {
	s.engine.Close()
	s.spill.Remove()
}

// Printer takes the rows of a result. Close is called only if they are complete.
type Printer interface {
	Write(*batch.Batch) error
	Close() error
}

// Outcome is what a statement did to a table. For a statement that only reads, Table is empty.
type Outcome struct {
	Table string
	write.Result
}

// run is the state of one running statement.
type run struct {
	*Session
	options write.Options
	print   func(*batch.Layout) Printer
	// tableName is the table that the statement writes, and text is all the SQL that the user gave.
	tableName sqltext.Name
	text      []sqltext.Span

	statement sqltext.Statement // nil for a Change
	written   *lake.Info        // see writtenDefinition
	files     map[string]*file  // by the user's text for the file; nil for a file that DuckDB reads itself
	attempt

	noticeMutex sync.Mutex
	noticed     []string
}

// Run runs one statement. Rows go to a printer, and an error points into the statement.
func (s *Session) Run(ctx context.Context, fragment *sqltext.Fragment, options write.Options, printer func(*batch.Layout) Printer) (Outcome, error) {
	statement, all, err := sqltext.Parse(fragment)
	if err != nil {
		return Outcome{}, err
	}
	ctx, done := lake.Reading(ctx)
	defer done()
	s.script = cmp.Or(s.script, options.TxnID)
	ctx = write.InScript(ctx, s.script)
	if table := writtenTable(statement); table != "" && options.TxnID != "" {
		if result, isRepeat, err := write.ResultUnderOldName(ctx, s.lake.Lake, table, options); isRepeat || err != nil {
			return Outcome{table, result}, all.Blame(err)
		}
	}
	r := &run{Session: s, options: options, print: printer, statement: statement, text: []sqltext.Span{all}}
	outcome, err := r.dispatchUntilTyped(ctx)
	return outcome, all.Blame(err)
}

// writtenTable returns the name of the table in which a statement may make a version, or "".
func writtenTable(statement sqltext.Statement) string {
	switch s := statement.(type) {
	case *sqltext.Insert:
		return s.Table.Text
	case *sqltext.Edit:
		return s.Table.Text
	case *sqltext.Create:
		return s.Table.Text
	case *sqltext.Alter:
		return s.Table.Text
	case *sqltext.Optimize:
		return s.Table.Text
	case *sqltext.Restore:
		return s.Table.Text
	}
	return ""
}

func (r *run) dispatch(ctx context.Context, statement sqltext.Statement) (Outcome, error) {
	switch s := statement.(type) {
	case *sqltext.Insert:
		return r.insert(ctx, s)
	case *sqltext.Edit:
		return r.edit(ctx, s)
	case *sqltext.Create:
		return r.create(ctx, s)
	case *sqltext.Alter:
		return r.alter(ctx, s)
	case *sqltext.Rename:
		return r.rename(ctx, s)
	case *sqltext.Drop:
		return r.drop(ctx, s)
	case *sqltext.Undrop:
		return r.undrop(ctx, s)
	case *sqltext.Optimize:
		return r.optimize(ctx, s)
	case *sqltext.Restore:
		return r.restore(ctx, s)
	case *sqltext.Vacuum:
		return Outcome{}, r.vacuum(ctx, s)
	case *sqltext.Query:
		return Outcome{}, r.query(ctx, s)
	case *sqltext.Explain:
		return Outcome{}, r.explain(ctx, s)
	case *sqltext.Setting:
		return Outcome{}, r.within(ctx, inOrder, func(sc *scope) error { return sc.execute(s.Text) })
	case *sqltext.ShowTables:
		return Outcome{}, r.showTables(ctx)
	case *sqltext.Describe:
		return Outcome{}, r.describe(ctx, s)
	case *sqltext.History:
		return Outcome{}, r.history(ctx, s)
	}
	return Outcome{}, fmt.Errorf("a %T cannot be run", statement)
}

// notice reports each text only once, although a file may be read several times. It may be called on any goroutine.
func (r *run) notice(format string, args ...any) {
	r.noticeMutex.Lock()
	defer r.noticeMutex.Unlock()
	if text := fmt.Sprintf(format, args...); r.options.Notice != nil && !slices.Contains(r.noticed, text) {
		r.noticed = append(r.noticed, text)
		r.options.Notice(text)
	}
}

func (r *run) table(ctx context.Context, name sqltext.Name) (*read.Table, error) {
	table, err := r.lake.Find(ctx, name.Text)
	if errors.Is(err, lake.ErrNotFound) {
		err = r.noTable(name.Text)
	}
	return table, name.At.Blame(err)
}

func (r *run) noTable(name string) error {
	if _, err := lake.Open(r.lake.Dir); err != nil {
		return err
	}
	return fmt.Errorf("table %q %w in %s; SHOW TABLES lists them", name, lake.ErrNotFound, r.lake.Dir)
}

// write opens the table that the statement writes, and calls do with it.
func (r *run) write(ctx context.Context, name sqltext.Name, do func(*read.Table) (write.Result, error)) (Outcome, error) {
	table, err := r.table(ctx, name)
	if r.tableName = name; err != nil {
		return Outcome{}, err
	}
	result, err := do(table)
	return Outcome{Table: table.Name, Result: result}, err
}
