//go:build cgo

package duck

import (
	"context"
	"encoding/json"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// operator is a step of an optimized plan, as json_serialize_plan gives it.
type operator struct {
	Type        string          `json:"type"`
	Children    []operator      `json:"children"`
	Expressions json.RawMessage `json:"expressions"` // the form depends on Type

	// These fields are set for a scan.
	Name       string     `json:"name"`
	Parameters []constant `json:"parameters"`
	Columns    []struct {
		Index uint64 `json:"index"`
	} `json:"column_indexes"`
}

// setFilters gives each table the query's filters, for pruning. DuckDB does not pass filters to a table function, so they
// are read from the optimized plan. DuckDB still applies them, so a condition that is not understood just prunes nothing.
func (q *query) setFilters(ctx context.Context) (err error) {
	if len(q.tables) == 0 {
		return nil
	}
	// The in_clause optimizer would turn an IN list into a join, which hides it from the filters.
	if err := q.Exec(ctx, "SET disabled_optimizers = 'in_clause'"); err != nil {
		return err
	}
	defer func() {
		if resetErr := q.Exec(context.WithoutCancel(ctx), "RESET disabled_optimizers"); err == nil {
			err = resetErr
		}
	}()
	isDescribed, err := q.addFilters(ctx, q.sql)
	for i := 0; !isDescribed && i < len(q.pruningQueries) && err == nil; i++ {
		_, err = q.addFilters(ctx, q.pruningQueries[i])
	}
	return err
}

// addFilters adds the filters in a query's optimized plan, unless DuckDB cannot describe the plan or the query is too long.
func (e *engine) addFilters(ctx context.Context, sql string) (isDescribed bool, err error) {
	const mostBytes = 128 << 10 // a plan's JSON takes some hundred times the memory of its query
	if len(sql) > mostBytes {
		return false, nil
	}
	var described struct{ Plans []operator }
	err = e.evaluateText(ctx, describe(sql, "optimize := true"), func(text []byte) {
		isDescribed = json.Unmarshal(text, &described) == nil && len(described.Plans) == 1
	})
	if !isDescribed || err != nil {
		return false, err
	}
	uses := map[*Table][]view.Filter{}
	e.collect(&described.Plans[0], nil, uses)
	for table, filters := range uses {
		table.filters = append(table.filters, view.AnyOf(filters...))
	}
	return true, nil
}

// describe returns an expression for the plan of a query.
func describe(sql, options string) string {
	return "json_serialize_plan(" + sqltext.Literal(sql) + ", " + options + ")"
}

// evaluateText evaluates an SQL expression of type text, and calls use with its value.
func (e *engine) evaluateText(ctx context.Context, expression string, use func(text []byte)) error {
	q := &query{engine: e, sql: "SELECT " + expression}
	defer q.Close()
	text := batch.NewLayout(schema.Schema{Fields: []schema.Field{{Name: "text", Type: schema.Type{Kind: schema.String}}}})
	shredder := newShredder(text, func(b *batch.Batch) error {
		use(b.Columns[0].Value(0))
		return nil
	})
	return e.interruptibly(ctx, func() error {
		if err := q.prepare(); err != nil {
			return err
		}
		return q.execute(shredder.add)
	})
}

// collect adds to uses a filter for each scan below an operator, given the conditions on that operator's rows.
func (e *engine) collect(o *operator, conditions []expression, uses map[*Table][]view.Filter) {
	var number int
	if o.Name == rowsFunction && len(o.Parameters) == 1 && json.Unmarshal(o.Parameters[0].Value, &number) == nil {
		table := e.tables[number]
		t := translator{table: table.Layout.Schema, isExact: e.showsExact}
		for _, column := range o.Columns {
			t.columns = append(t.columns, int(column.Index)-1)
		}
		uses[table] = append(uses[table], view.AllOf(t.filters(conditions)...))
	}
	var own []expression
	if o.Type != "LOGICAL_FILTER" || json.Unmarshal(o.Expressions, &own) != nil {
		own = nil
	}
	for i := range o.Children {
		e.collect(&o.Children[i], own, uses)
	}
}
