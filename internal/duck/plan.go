//go:build cgo

package duck

import (
	"context"
	"encoding/json"
	"slices"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/sqltext"
	"lakefs-mount/internal/view"
	"lakefs-mount/schema"
)

// operator is a step of an optimized plan, as json_serialize_plan gives it.
type operator struct {
	Type        string       `json:"type"`
	Children    []operator   `json:"children"`
	Expressions []expression `json:"expressions"`

	// These are of a scan.
	Name       string     `json:"name"`
	Parameters []constant `json:"parameters"`
	Columns    []struct {
		Index uint64 `json:"index"`
	} `json:"column_indexes"`
}

func (e *engine) clearFilters() {
	for _, source := range e.sources {
		source.filter = nil
	}
}

// setFilters tells each source what a query wants of it. DuckDB does not give a table function its
// filters, so they are read from the plan. It still applies them, and whatever is not understood passes all rows.
func (e *engine) setFilters(ctx context.Context, sql string) error {
	if len(e.sources) == 0 {
		return nil
	}
	// That optimizer would turn a list into a join.
	if err := e.Exec(ctx, "SET disabled_optimizers = 'in_clause'"); err != nil {
		return err
	}
	plans, err := e.plansOf(ctx, sql)
	if err != nil {
		return err
	}
	uses := map[*offer][]view.Filter{}
	for i := range plans {
		e.collect(&plans[i], nil, uses)
	}
	for source, filters := range uses {
		source.filter = anyOf(filters)
	}
	return nil
}

// plansOf returns none for a query that DuckDB cannot describe.
func (e *engine) plansOf(ctx context.Context, sql string) (plans []operator, err error) {
	defer func() {
		if resetErr := e.Exec(context.WithoutCancel(ctx), "RESET disabled_optimizers"); err == nil {
			err = resetErr
		}
	}()
	q := &query{engine: e, sql: "SELECT json_serialize_plan(" + sqltext.Literal(sql) + ", optimize := true)"}
	defer q.Close()
	text := batch.NewLayout(schema.Schema{Fields: []schema.Field{{Name: "plan", Type: schema.Type{Kind: schema.String}}}})
	shredder := newShredder(text, func(b *batch.Batch) error {
		var described struct{ Plans []operator }
		if json.Unmarshal(b.Columns[0].Value(0), &described) == nil && len(described.Plans) == 1 {
			plans = described.Plans
		}
		return nil
	})
	err = e.watched(ctx, func() error {
		if err := q.prepare(); err != nil {
			return err
		}
		return q.execute(shredder.add)
	})
	return plans, err
}

// collect finds a filter for each scan of a source, given the conditions that apply to an operator's rows.
func (e *engine) collect(o *operator, conditions []expression, uses map[*offer][]view.Filter) {
	var number int
	if o.Name == rowsFunction && len(o.Parameters) == 1 && json.Unmarshal(o.Parameters[0].Value, &number) == nil {
		source := e.sources[number]
		t := translator{table: source.Rows.Shape.Layout.Schema}
		for _, column := range o.Columns {
			t.columns = append(t.columns, int(column.Index)-1)
		}
		uses[source] = append(uses[source], allOf(t.filters(conditions)))
	}
	if conditions = nil; o.Type == "LOGICAL_FILTER" {
		conditions = o.Expressions
	}
	for i := range o.Children {
		e.collect(&o.Children[i], conditions, uses)
	}
}

func anyOf(filters []view.Filter) view.Filter {
	return func(boundsOf func(int) view.Bounds) bool {
		return slices.ContainsFunc(filters, func(f view.Filter) bool { return f(boundsOf) })
	}
}

func allOf(filters []view.Filter) view.Filter {
	return func(boundsOf func(int) view.Bounds) bool {
		return !slices.ContainsFunc(filters, func(f view.Filter) bool { return !f(boundsOf) })
	}
}
