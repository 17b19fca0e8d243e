package view

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/govalue"
)

// Condition is a Filter with column names and Go values. Its zero value, an And of nothing, passes every row.
type Condition struct {
	// A condition on one column has that column's name, and passes the rows that compare with Values as Passes says.
	Column string
	Values []any
	Passes Outcomes

	// Any other condition combines some terms.
	IsOr  bool
	Terms []Condition
}

// Not returns the negation of a condition.
func (c Condition) Not() Condition {
	switch {
	case c.Passes == NotNull:
		c.Passes = Null
	case c.Passes != 0:
		c.Passes = NotNull &^ c.Passes
	}
	c.IsOr, c.Terms = !c.IsOr, slices.Clone(c.Terms)
	for i := range c.Terms {
		c.Terms[i] = c.Terms[i].Not()
	}
	return c
}

// FindColumn returns the position of a column, whose name may be in any letter case.
func (p *Projection) FindColumn(name string) (int, error) {
	column := p.Layout.Schema.Find(name)
	if column < 0 {
		return 0, fmt.Errorf("there is no column %q; the columns are %s", name, p.Layout.Schema)
	}
	return column, nil
}

// bind returns a condition's filter.
func (p *Projection) bind(c Condition) (f Filter, err error) {
	f = Filter{Passes: c.Passes, IsOr: c.IsOr, Terms: make([]Filter, len(c.Terms))}
	for i := 0; i < len(c.Terms) && err == nil; i++ {
		f.Terms[i], err = p.bind(c.Terms[i])
	}
	if c.Passes == 0 {
		return f, err
	}
	if f.Column, err = p.FindColumn(c.Column); err != nil {
		return f, err
	}
	for _, value := range c.Values {
		key, err := govalue.SortKey(&p.Layout.Schema.Fields[f.Column].Type, value)
		if err != nil {
			return f, fmt.Errorf("the filter on column %q: %w", c.Column, err)
		}
		f.Keys = append(f.Keys, key)
	}
	slices.SortFunc(f.Keys, bytes.Compare)
	return f, nil
}

// ScanWhere calls visit with the rows that pass a condition, in order and in batches that are valid during the call.
// It reads only the given columns and those of the condition, and skips the files and row groups that cannot pass.
// start is called first, with the scan that says where the batches have each column.
func (r Relation) ScanWhere(ctx context.Context, columns []int, where Condition, start func(*Scan) error, visit func(*batch.Batch) error) error {
	filter, err := r.Projection.bind(where)
	if err != nil {
		return err
	}
	scan := r.NewScan(ctx, slices.Concat(columns, filter.testedColumns()))
	if err := start(scan); err != nil {
		return err
	} else if filter.passesAll() {
		return scan.Each(visit)
	}
	scan.Filter = filter
	test, out := newRowTest(&filter, scan), scan.Layout.NewBatch()
	return scan.Each(func(b *batch.Batch) error {
		passed := test.passing(b)
		out.Reset()
		test.picker.Pick(out, passed)
		return visit(out)
	})
}
