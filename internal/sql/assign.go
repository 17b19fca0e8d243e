package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/sql/duck"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// assignedColumn is a column that gets values, and the place in the statement that assigns them.
type assignedColumn struct {
	column int
	at     sqltext.Span
}

// findColumn returns the index of a named column, or of a named field in a struct.
func findColumn(among []schema.Field, name sqltext.Name) (int, error) {
	columns := schema.Schema{Fields: among}
	column := columns.Find(name.Text)
	if column < 0 {
		return 0, name.At.Errorf("there is no column %q among (%.1000s)", name.Text, columns)
	}
	return column, nil
}

func givenTwice(name sqltext.Name) error {
	return name.At.Errorf("%q is given a value twice; keep one", name.Text)
}

func wrongCount(at sqltext.Span, values, columns int) error {
	return at.Errorf("there are %d values for %d columns; give one for each, or list the columns that are meant, as in (id, name)", values, columns)
}

// assignment converts the values of a query to the types of a table's columns.
type assignment struct {
	given   *batch.Layout // what the query must give
	plan    convert.Plan
	targets []assignedColumn
}

// assign plans how a result's columns go into the target columns of a table. The layout into must include those columns.
func (sc *scope) assign(values []schema.Field, targets []assignedColumn, table schema.Schema, into *batch.Layout) (*assignment, error) {
	var given schema.Schema
	for i, t := range targets {
		column := &table.Fields[t.column]
		given.Fields = append(given.Fields, schema.Field{Name: column.Name, Type: castField(values[i].Type, column)})
	}
	if err := given.Validate(); err != nil {
		return nil, err
	}
	a := &assignment{given: batch.NewLayout(given), targets: targets}
	sc.storesInstants = sc.storesInstants || slices.ContainsFunc(a.given.Leaves, func(leaf batch.Leaf) bool {
		return leaf.Field.Type.Zone != "" || leaf.Field.Type.Kind == schema.Duration
	}) || slices.ContainsFunc(targets, func(t assignedColumn) bool { return table.Fields[t.column].Type.Unit == schema.Nano })
	var err error
	if a.plan, err = convert.NewPlan(a.given, into, convert.Options{Assigned: true}); err != nil {
		return nil, a.explainMismatch(err, table)
	}
	return a, nil
}

// explainMismatch names the column that caused a conversion plan to fail, if it can find it.
func (a *assignment) explainMismatch(err error, table schema.Schema) error {
	for i, t := range a.targets {
		value, column := a.given.Schema.Fields[i:i+1], table.Fields[t.column:t.column+1]
		if _, err := convert.NewPlan(layoutOf(value), layoutOf(column), convert.Options{Assigned: true}); err != nil {
			return t.at.Errorf("column %q is %s, and cannot take a value of type %s; CAST the value", column[0].Name, column[0].Type, value[0].Type)
		}
	}
	for column, f := range table.Fields {
		if f.Required && !slices.ContainsFunc(a.targets, func(t assignedColumn) bool { return t.column == column }) {
			return fmt.Errorf(`column %q is "not null"; give it a value`, f.Name)
		}
	}
	return err
}

// apply converts a batch of the query's values. The result may share memory with the batch.
func (a *assignment) apply(given *batch.Batch) (*batch.Batch, error) {
	values, err := a.plan.Apply(given, 0)
	fault, isOfValue := errors.AsType[*convert.RowError](err)
	if !isOfValue {
		return values, err
	}
	reason := strings.Replace(fault.Err.Error(), scalar.ValueErrorAdvice, "correct it, round or CAST it, or alter the column's type", 1)
	err = fmt.Errorf("column %q: %s", fault.Column, reason)
	for i, f := range a.given.Schema.Fields {
		if fault.Column == f.Name || strings.HasPrefix(fault.Column, f.Name+".") {
			return nil, a.targets[i].at.Blame(err)
		}
	}
	return nil, err
}

// castType returns the type in which DuckDB should hand over a value for a column. DuckDB's casts round and
// truncate, so they are used only for what package convert cannot do. Package convert does the rest, without loss.
func castType(from, to schema.Type) schema.Type {
	if from.Kind == schema.JSON && to.Kind != schema.JSON {
		from.Kind = schema.String
	}
	seen, isText := duck.QueryType(to), from.Kind == schema.String
	switch {
	case to.Kind == schema.JSON && (isText || scalar.IsNumber(from.Kind)):
		return from
	case to.Kind.IsNested() && from.Kind == to.Kind:
		return castMembers(from, to)
	case to.Kind.IsNested() && isText:
		for i := range seen.Fields {
			seen.Fields[i].Type = castType(from, to.Fields[i].Type)
		}
		return seen
	case to.Kind == schema.String && from.Unit == schema.Nano && from.Zone != "": // DuckDB's text would lack the zone
	case to.Kind == schema.String, to.Kind == schema.JSON,
		from.Kind == schema.Int32 && !scalar.IsNumber(to.Kind) && to.Kind != schema.Bool, // the type of a bare NULL
		isText && (to.Kind == schema.Binary || to.Kind == schema.Duration || to.Zone != "" && to.Unit != schema.Nano),
		to.Zone != "" && (from.Kind == schema.Date || from.Kind == schema.Timestamp && from.Unit == schema.Micro):
		return seen
	case from.Zone != "" && to.Zone == "" && (to.Kind == schema.Date || to.Kind == schema.Timestamp):
		from.Zone = "" // the wall clock in the session's zone
	}
	return from
}

// castMembers is castType for the members of a nested type. Struct fields match by name, or by position if they
// are unnamed, as in a row value.
func castMembers(from, to schema.Type) schema.Type {
	from.Fields = slices.Clone(from.Fields)
	for i := range from.Fields {
		f := &from.Fields[i]
		if f.Name == "" && len(from.Fields) == len(to.Fields) {
			f.Name = to.Fields[i].Name
		}
		if match := (schema.Schema{Fields: to.Fields}).Find(f.Name); match >= 0 {
			f.Type = castField(f.Type, &to.Fields[match])
		}
	}
	from.Fields = named(from.Fields)
	return from
}
