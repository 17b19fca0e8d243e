package sql

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/duck"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/sql/transaction"
	"lakefs-mount/internal/write"
	"lakefs-mount/schema"
)

// scope is a DuckDB transaction in which each table that the statement names is a view. It is always rolled back.
type scope struct {
	*run
	ctx        context.Context
	registered []*duck.Table
	tables     map[string]*schema.Schema // the tables that the statement names, by case-folded name
	views      map[string]string         // the view for each sqltext.TableRef, by its text
	// storesInstants means that the statement stores a value whose type may have had nanoseconds, so that cutting any is an error.
	storesInstants bool
	now            time.Time // by the lake's clock; set by the statement's first relative time

	progress    sync.Mutex
	done, total int64
}

// ordering says whether rows must keep their stored order, which limits a scan to a single thread.
type ordering bool

const (
	inOrder    ordering = true
	inAnyOrder ordering = false
)

func (r *run) within(ctx context.Context, order ordering, do func(*scope) error) (err error) {
	sc := &scope{run: r, ctx: ctx, tables: map[string]*schema.Schema{}, views: map[string]string{}}
	if err := r.engine.Exec(context.WithoutCancel(ctx), fmt.Sprintf("SET preserve_insertion_order = %t; BEGIN", order)); err != nil {
		return err
	}
	defer func() {
		if endErr := r.engine.Exec(context.WithoutCancel(ctx), "ROLLBACK"); err == nil {
			err = endErr
		}
		r.engine.Reset()
	}()
	if err := sc.openTables(); err != nil {
		return err
	}
	if err = do(sc); err == nil {
		err = r.confirmTypes(ctx, false)
	}
	if r.hasFailed = err != nil; r.hasFailed {
		return err
	}
	return sc.checkDigits()
}

// names returns every name in the statement that could refer to a table that it reads.
func (r *run) names() (names []string) {
	for _, span := range r.text {
		names = append(names, span.Names(r.tableName)...)
	}
	return names
}

func (sc *scope) openTables() error {
	names := sc.names()
	if err := sc.use(sc.ctx, transaction.Mention, names...); err != nil {
		return err
	}
	tables, err := sc.lake.Relations(sc.ctx, names)
	for name, rows := range tables {
		sc.tables[schema.Fold(name)] = &rows.Projection.Layout.Schema
		table, query := sc.queryOf(rows)
		if err := sc.engine.Exec(sc.ctx, "CREATE OR REPLACE VIEW "+sqltext.Quote(name)+" AS "+query); err != nil {
			return err
		}
		table.OnBind = func() { sc.noteRead(name, rows.Entry) } // a name may as well be a column's, and only DuckDB can tell
	}
	return err
}

func (sc *scope) queryOf(rows *read.Rows) (*duck.Table, string) {
	table, call := sc.register(write.Indexed(rows).Relation, false)
	return table, fmt.Sprintf("SELECT * EXCLUDE (%s) FROM %s", sqltext.Quote(table.RowIDColumn), call)
}

// register registers rows with the engine, and returns their table and the SQL that reads it.
func (sc *scope) register(rows view.Relation, hasRowIDs bool) (table *duck.Table, call string) {
	table = &duck.Table{Layout: rows.Projection.Layout, Rows: rows, RowIDColumn: rowIDColumn(rows.Projection.Layout.Schema), HasRowIDs: hasRowIDs}
	if sc.options.Progress != nil && sc.tableName.Text != "" {
		unread := rows.Count()
		table.Progress = func(rows int64) {
			sc.progress.Lock()
			defer sc.progress.Unlock()
			sc.done, sc.total, unread = sc.done+rows, sc.total+unread, 0
			sc.options.Progress(min(sc.done, sc.total), sc.total)
		}
	}
	sc.registered = append(sc.registered, table)
	return table, sc.engine.Register(table)
}

func rowIDColumn(table schema.Schema) string {
	name := "#place"
	for table.Find(name) >= 0 {
		name += "#"
	}
	return name
}

func (sc *scope) checkDigits() error {
	for _, table := range sc.registered {
		if column := table.LostDigits.Load(); column != nil {
			loss := fmt.Sprintf("column %q holds nanoseconds, and SQL has none in a duration, or where it computes with a timestamp", *column)
			if sc.storesInstants {
				return errors.New(loss + ", so they might be stored wrong; write these rows with upsert or append")
			}
			sc.notice(loss + ", so it saw the microsecond before each")
			break
		}
	}
	return nil
}
