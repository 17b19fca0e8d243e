// Package sql runs SQL statements on a lake. DuckDB evaluates queries and expressions, and package write commits the results.
//
// A statement makes at most one commit, and a statement that fails changes nothing. If it reads the table that it
// writes, it does so under that table's write lock, so no other write comes between. It sees the newest versions
// of all tables as of one moment. A value is stored only if its conversion loses nothing. Between BEGIN and COMMIT,
// statements run in just the same way, but on the private tables of package transaction.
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
	"lakefs-mount/internal/sql/transaction"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// Session runs statements one at a time, and keeps their settings. The caller must close it.
type Session struct {
	// ShowsUncommitted makes Run return the outcomes of the writes inside a transaction. A transaction that conflicts is then not run again.
	ShowsUncommitted bool

	lake   *read.Tree
	engine duck.Engine
	spill  localfs.SpillFolder
	script string           // the session's first transaction id, which identifies its script
	txn    *openTransaction // nil outside a transaction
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

// Close rolls back any open transaction, and frees the engine and its files.
func (s *Session) Close() {
	s.Rollback()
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
	// IsUncommitted marks a write inside a transaction. Its version and its time mean nothing.
	IsUncommitted bool
	// Committed is the only field set by the COMMIT of a transaction that has a write.
	Committed *write.JointResult
}

// run is the state of one running statement.
type run struct {
	*Session
	lake    *read.Tree // the session's, or inside a transaction its private tables
	options write.Options
	print   func(*batch.Layout) Printer
	// tableName is the table that the statement writes, and text is all the SQL that the user gave.
	tableName sqltext.Name
	text      []sqltext.Span

	statement sqltext.Statement // nil for a Change
	written   *lake.Info        // see writtenDefinition
	files     map[string]*file  // by the user's text for the file; nil for a file that DuckDB reads itself
	// tablesRead has the entries of the tables that the queries have read outside a transaction.
	tablesRead []meta.Table
	attempt

	noticeMutex sync.Mutex
	noticed     []string
}

// Run runs one statement. Rows go to a printer, and an error points into the statement.
func (s *Session) Run(ctx context.Context, fragment *sqltext.Fragment, options write.Options, printer func(*batch.Layout) Printer) (Outcome, error) {
	p, err := parse(fragment, options)
	if err != nil {
		return Outcome{}, s.Fail(err)
	}
	s.script = cmp.Or(s.script, options.TxnID)
	var outcome Outcome
	switch statement := p.statement.(type) {
	case *sqltext.Begin:
		err = s.begin(ctx, statement, options)
	case *sqltext.Commit:
		outcome, err = s.commit(ctx, options)
	case *sqltext.Rollback:
		if s.txn == nil {
			err = errNoTransaction
		}
		s.Rollback()
	default:
		if s.txn != nil {
			outcome, err = s.runInside(ctx, p, printer)
		} else {
			outcome, err = s.execute(ctx, s.lake, p, printer)
		}
	}
	return outcome, s.Fail(p.all.Blame(err))
}

// parsed is a statement that is ready to run.
type parsed struct {
	fragment  *sqltext.Fragment
	options   write.Options
	statement sqltext.Statement
	all       sqltext.Span
}

func parse(fragment *sqltext.Fragment, options write.Options) (parsed, error) {
	statement, all, err := sqltext.Parse(fragment)
	return parsed{fragment, options, statement, all}, err
}

// execute runs a statement on the tables of a tree.
func (s *Session) execute(ctx context.Context, tree *read.Tree, p parsed, printer func(*batch.Layout) Printer) (Outcome, error) {
	ctx, done := lake.Reading(ctx)
	defer done()
	r := &run{Session: s, lake: tree, options: p.options, print: printer, statement: p.statement, text: []sqltext.Span{p.all}, files: map[string]*file{}}
	return r.dispatchUntilTyped(write.InScript(ctx, s.script))
}

func (r *run) dispatch(ctx context.Context) (Outcome, error) {
	switch s := r.statement.(type) {
	case *sqltext.Insert:
		return r.insert(ctx, s)
	case *sqltext.Edit:
		return r.write(ctx, s.Table, func(table *read.Table) (write.Result, error) { return r.editTable(ctx, table, s) })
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
		return Outcome{}, r.within(ctx, inOrder, func(sc *scope) error { return sc.execute(discard, s.Text) })
	case *sqltext.ShowTables:
		return Outcome{}, r.showTables(ctx)
	case *sqltext.Describe:
		return Outcome{}, r.describe(ctx, s)
	case *sqltext.History:
		return Outcome{}, r.history(ctx, s)
	}
	return Outcome{}, fmt.Errorf("a %T cannot be run", r.statement)
}

// notice reports each text only once, although a file may be read several times. It may be called on any goroutine.
func (r *run) notice(text string) {
	r.noticeMutex.Lock()
	defer r.noticeMutex.Unlock()
	if r.options.Notice != nil && !slices.Contains(r.noticed, text) {
		r.noticed = append(r.noticed, text)
		r.options.Notice(text)
	}
}

func (r *run) table(ctx context.Context, name sqltext.Name) (*read.Table, error) {
	return r.tableFor(ctx, transaction.Read, name)
}

func (r *run) tableFor(ctx context.Context, access transaction.Access, name sqltext.Name) (*read.Table, error) {
	if err := r.use(ctx, access, name.Text); err != nil {
		return nil, err
	}
	table, err := r.lake.Find(ctx, name.Text)
	return table, name.At.Blame(r.explainMissing(name, err))
}

// explainMissing rewords the error for a table that does not exist. It returns any other error unchanged.
func (r *run) explainMissing(name sqltext.Name, err error) error {
	if errors.Is(err, lake.ErrNotFound) {
		return name.At.Blame(r.noTable(name.Text))
	}
	return err
}

func (r *run) noTable(name string) error {
	if err := r.checkIsLake(); err != nil {
		return err
	}
	return fmt.Errorf("table %q %w in %s; SHOW TABLES lists them", name, lake.ErrNotFound, r.lake.Address())
}

// checkIsLake fails if the folder is no lake, unless the open transaction may be about to start one.
func (r *run) checkIsLake() error {
	if r.txn != nil && r.txn.hasWrites {
		return nil
	}
	_, err := lake.Open(r.lake.Dir)
	return err
}

// resultUnderOldName finds the first result of a statement that a script repeats after it has dropped or renamed the table.
func (r *run) resultUnderOldName(ctx context.Context, name sqltext.Name) (outcome Outcome, isRepeat bool, err error) {
	outcome.Table = name.Text
	if r.options.TxnID != "" {
		outcome.Result, isRepeat, err = write.ResultUnderOldName(ctx, r.lake.Lake, name.Text, r.options)
	}
	return outcome, isRepeat, err
}

// write opens the table that the statement writes, and calls do with it.
func (r *run) write(ctx context.Context, name sqltext.Name, do func(*read.Table) (write.Result, error)) (Outcome, error) {
	if outcome, isRepeat, err := r.resultUnderOldName(ctx, name); isRepeat || err != nil {
		return outcome, err
	}
	table, err := r.tableFor(ctx, r.accessToWritten(), name)
	if r.tableName = name; err != nil {
		return Outcome{}, err
	}
	result, err := do(table)
	return Outcome{Table: table.Name, Result: result}, err
}
