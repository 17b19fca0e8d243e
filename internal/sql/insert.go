package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/sql/transaction"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/schema"
)

func (r *run) insert(ctx context.Context, s *sqltext.Insert) (Outcome, error) {
	return r.write(ctx, s.Table, func(table *read.Table) (result write.Result, err error) {
		defer func() { err = explainInsert(err) }()
		op := write.Overwrite{Inputs: r.inputOf(s), Partitions: s.Partitions != nil, AllowEmpty: true}
		switch {
		case !s.Overwrites:
			return write.Append{Inputs: op.Inputs}.Run(ctx, table.Table, r.options)
		case !s.Where.IsEmpty():
			op.Where = r.predicate(s.With, s.Where)
		case op.Partitions:
			if err := checkPartitions(ctx, table, s.Partitions); err != nil {
				return result, err
			}
		}
		return op.Run(ctx, table.Table, r.options)
	})
}

func checkPartitions(ctx context.Context, table *read.Table, named []sqltext.Name) error {
	info, err := table.Info(ctx)
	if err != nil {
		return err
	}
	isNamed := func(column string) bool {
		return slices.ContainsFunc(named, func(name sqltext.Name) bool { return strings.EqualFold(name.Text, column) })
	}
	switch {
	case len(info.PartitionBy) == 0:
		return named[0].At.Errorf("%s has no partitions; leave out PARTITION to replace all its rows", info.Name)
	case len(named) != len(info.PartitionBy) || len(slices.DeleteFunc(slices.Clone(info.PartitionBy), isNamed)) > 0:
		return named[0].At.Errorf("%s is partitioned by (%s); name just those columns", info.Name, strings.Join(info.PartitionBy, ", "))
	}
	return nil
}

// explainInsert rewords a write's error, which speaks of input files, for a statement.
func explainInsert(err error) error {
	if taken, isTaken := errors.AsType[*keyed.DuplicateKeyError](err); isTaken {
		if taken.Repeats {
			return fmt.Errorf("two of the new rows have the key %s; keep one for each, as with QUALIFY or DISTINCT ON", taken.Key)
		}
		return fmt.Errorf("the table has the key %s already; to update rows, use MERGE", taken.Key)
	}
	if placed, isPlaced := errors.AsType[*sqltext.Error](err); isPlaced {
		return placed
	}
	if fault, isOfValue := errors.AsType[*convert.RowError](err); isOfValue {
		return fault
	}
	return err
}

func (r *run) inputOf(s *sqltext.Insert) []input.Input {
	query := &input.Query{ReadsTable: slices.ContainsFunc(r.names(), func(name string) bool {
		return schema.Fold(name) == schema.Fold(s.Table.Text) || sqltext.IsChangesFunction(name)
	})}
	if _, isInsert := r.statement.(*sqltext.Insert); isInsert {
		query.IsOutdated = func(ctx context.Context) (bool, error) {
			return transaction.HasWrittenSince(ctx, r.lake.Lake, r.tablesRead)
		}
	}
	query.Run = func(ctx context.Context, table *batch.Layout, visit func(*batch.Batch) error) error {
		r.tablesRead = nil
		return r.within(ctx, inOrder, func(sc *scope) error {
			ins := inserter{scope: sc, Insert: s, table: table, visit: visit}
			return ins.insertAll()
		})
	}
	return []input.Input{{Path: "sql", Query: query}}
}

// inserter computes the rows of an INSERT.
type inserter struct {
	*scope
	*sqltext.Insert
	table   *batch.Layout
	targets []assignedColumn
	visit   func(*batch.Batch) error
}

func (in *inserter) insertAll() error {
	if err := in.chooseColumns(in.Columns); err != nil {
		return err
	}
	if in.Values != nil {
		return in.insertValues()
	}
	if call := in.Query.WholeFile(); call != nil && call.Quoted == "" && in.Columns == nil {
		if isDone, err := in.insertFile(call); isDone {
			return err
		}
	}
	return in.insertFrom(in.Query, "SELECT * FROM (", in.Query, ")")
}

// insertFile reads a file straight into the table's columns, as append does. If the file's columns do not match,
// it leaves the file to insertFrom.
func (in *inserter) insertFile(call *sqltext.File) (isDone bool, err error) {
	f, isOpen := in.files[call.At.String()] // CREATE TABLE has opened the file already
	if !isOpen {
		if convert.HasUntyped(in.table.Schema.Fields...) { // only an inference pass can find the type for an untyped column
			return false, nil
		}
		if f, err = in.findFile(call); err != nil {
			return true, call.At.Blame(err)
		}
	}
	// An unknown option may be meant for DuckDB's Parquet reader. If it is not, insertFrom reports it.
	if isPlain := f != nil && in.applyOptions(f) == nil && !f.changesColumns(); !isPlain {
		return false, nil
	}
	reader, err := f.open(in.ctx)
	if err != nil {
		return true, f.explain(err)
	}
	target := input.Destination{Layout: in.table}
	if in.Overwrites {
		target.Needed = func(*schema.Field) bool { return true }
	}
	var tableErr error
	err = reader.Batches(in.ctx, target, func(_ string, rows *batch.Batch) error {
		isDone, tableErr = true, in.visit(rows)
		return tableErr
	})
	if _, isMismatch := errors.AsType[*schema.MismatchError](err); isMismatch && !isDone {
		return false, nil
	}
	return true, cmp.Or(tableErr, f.explain(err))
}

// chooseColumns sets the target columns. With no names, all columns are targets.
func (in *inserter) chooseColumns(columns []sqltext.Name) error {
	in.targets = nil
	isListed := make([]bool, len(in.table.Columns))
	for _, name := range columns {
		column, err := findColumn(in.table.Schema.Fields, name)
		if err != nil {
			return err
		} else if isListed[column] {
			return givenTwice(name)
		}
		isListed[column], in.targets = true, append(in.targets, assignedColumn{column, name.At})
	}
	for column := 0; columns == nil && column < len(in.table.Columns); column++ {
		in.targets = append(in.targets, assignedColumn{column: column})
	}
	return nil
}

// checkOrder refuses a * that would put a file's column, by position, into one target column although it has the name of another.
func (in *inserter) checkOrder(names []string) error {
	if len(in.files) == 0 || in.Query.IsEmpty() {
		return nil
	}
	spelled := in.Query.Selected()
	for i, name := range names {
		column, given := in.table.Schema.Find(name), in.targets[i].column
		isSpelled := i < len(spelled) && !slices.Contains(spelled[:i+1], "*") || slices.ContainsFunc(spelled, func(s string) bool { return strings.EqualFold(s, name) })
		if column != given && !isSpelled && slices.ContainsFunc(in.targets, func(t assignedColumn) bool { return t.column == column }) {
			return fmt.Errorf("by position, the query's column %q would go into %q; write BY NAME after the table, or SELECT the columns in the order that is meant",
				name, in.table.Schema.Fields[given].Name)
		}
	}
	return nil
}

func (in *inserter) insertFrom(at sqltext.Span, parts ...any) error {
	p, err := in.prepare(in.With, " ", parts)
	if err != nil {
		return err
	}
	defer p.Close()
	values := p.Columns()
	names, texts := make([]sqltext.Name, len(values)), make([]string, len(values))
	for i, f := range named(values) {
		names[i], texts[i] = sqltext.Name{Text: f.Name, At: at}, f.Name
	}
	if goesByName(in.Insert, in.table.Schema, texts) {
		if err := in.chooseColumns(names); err != nil {
			return err
		}
	}
	if len(values) != len(in.targets) {
		return wrongCount(at, len(values), len(in.targets))
	}
	if err := in.checkOrder(texts); err != nil {
		return at.Blame(err)
	}
	a, err := in.assign(values, in.targets, in.table.Schema, in.table)
	if err != nil {
		return at.Blame(err)
	}
	if in.Overwrites {
		if name := convert.FirstOmitted(a.given, in.table); name != "" {
			return at.Errorf("the statement gives no value for %q, so the overwrite would set it to null; give it one, or NULL if that is meant", name)
		}
	}
	return p.each(a.given, func(given *batch.Batch) error {
		rows, err := a.apply(given)
		if err != nil {
			return at.Blame(err)
		}
		return in.visit(rows)
	})
}

// insertValues inserts rows together only if their cells have the same signatures, since DuckDB picks one type for
// each column of VALUES and rounds all its values to that type.
func (in *inserter) insertValues() error {
	const cellsAtOnce = 10_000 // DuckDB takes kilobytes of memory for each cell
	fractions := in.firstFractions()
	for rest := in.Values; len(rest) > 0; {
		var rows []any
		for signatures := make([]string, len(in.targets)); len(rows) < len(rest) && len(rows)*len(in.targets) < cellsAtOnce; {
			row := rest[len(rows)]
			if len(row.Cells) != len(in.targets) {
				return wrongCount(row.At, len(row.Cells), len(in.targets))
			}
			cells, isAlike := in.cells(row, signatures, fractions)
			if !isAlike {
				break
			}
			rows = append(rows, []any{"(", sqltext.Join(cells), ")"})
		}
		if err := in.insertFrom(rest[0].At, "SELECT * FROM (VALUES ", sqltext.Join(rows), ")"); err != nil {
			return err
		}
		rest = rest[len(rows):]
	}
	return nil
}

// cells returns the SQL for a row's cells, and merges their signatures with those of the earlier rows. isAlike is false if they conflict.
func (in *inserter) cells(row sqltext.Row, signatures []string, fractions []bool) (cells []any, isAlike bool) {
	for i, cell := range row.Cells {
		value, signature := valueOf(cell), cell.Signature()
		column := &in.table.Schema.Fields[in.targets[i].column]
		switch kind := column.Type.Kind; {
		case fractions[i] && fitsDouble(cell):
			value, signature = asDouble(cell), "double"
		case column.Untyped:
		case cell.IsLiteral() && (scalar.IsNumber(kind) || kind == schema.String || kind == schema.JSON): // as text, any mix of these is exact
			value, signature = []any{"CAST(", value, " AS VARCHAR)"}, "text"
		}
		if signature != "" && !slices.Contains([]string{"", signature}, signatures[i]) {
			return nil, false
		} else if cells = append(cells, value); signature != "" {
			signatures[i] = signature
		}
	}
	return cells, true
}

// valueOf returns the SQL for an expression, which is null if it is empty.
func valueOf(value sqltext.Span) any {
	if value.IsEmpty() {
		return "NULL"
	}
	return []any{"(", value, ")"}
}
