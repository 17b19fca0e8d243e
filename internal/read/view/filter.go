package view

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/govalue"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Condition tests the columns of a row. Its zero value, an And of nothing, passes every row.
// As in SQL, a null passes neither a comparison nor its negation, and NaN is equal to itself and above all other floats.
type Condition struct {
	// A condition on one column has that column's name, and passes the rows that compare with Values as Passes says.
	Column string
	Values []any
	Passes Outcomes

	// Any other condition combines some terms.
	IsOr  bool
	Terms []Condition
}

// Outcomes is a set of the results of comparing a column with some values.
type Outcomes uint8

// The outcomes. A value that is not among those given is Less if it is below them all, and otherwise Greater.
const (
	Less Outcomes = 1 << iota
	Equal
	Greater
	Null
	notNull = Less | Equal | Greater
)

// Not returns the negation of a condition.
func (c Condition) Not() Condition {
	switch {
	case c.Passes == notNull:
		c.Passes = Null
	case c.Passes != 0:
		c.Passes = notNull &^ c.Passes
	}
	c.IsOr, c.Terms = !c.IsOr, slices.Clone(c.Terms)
	for i := range c.Terms {
		c.Terms[i] = c.Terms[i].Not()
	}
	return c
}

// rowTest is a Condition that is bound to the columns of a projection.
type rowTest struct {
	passes Outcomes // 0 if the test combines terms
	column int
	node   *batch.Node // the column in the scan's batches
	keys   [][]byte    // the sort keys of the values, ascending
	keyOf  scalar.KeyEncoder
	key    []byte

	isOr  bool
	terms []*rowTest
}

// FindColumn returns the position of a column, whose name may be in any letter case.
func (p *Projection) FindColumn(name string) (int, error) {
	column := p.Layout.Schema.Find(name)
	if column < 0 {
		return 0, fmt.Errorf("there is no column %q; the columns are %s", name, p.Layout.Schema)
	}
	return column, nil
}

// bind returns a condition's test, and adds the tests of single columns in it to a list.
func (p *Projection) bind(c Condition, ofColumns *[]*rowTest) (t *rowTest, err error) {
	t = &rowTest{passes: c.Passes, isOr: c.IsOr, terms: make([]*rowTest, len(c.Terms))}
	for i := 0; i < len(c.Terms) && err == nil; i++ {
		t.terms[i], err = p.bind(c.Terms[i], ofColumns)
	}
	if c.Passes == 0 {
		return t, err
	}
	if t.column, err = p.FindColumn(c.Column); err != nil {
		return nil, err
	}
	columnType := &p.Layout.Schema.Fields[t.column].Type
	for _, value := range c.Values {
		key, err := govalue.SortKey(columnType, value)
		if err != nil {
			return nil, fmt.Errorf("the filter on column %q: %w", c.Column, err)
		}
		t.keys = append(t.keys, key)
	}
	slices.SortFunc(t.keys, bytes.Compare)
	t.keyOf, *ofColumns = scalar.NewKeyEncoder(columnType), append(*ofColumns, t)
	return t, nil
}

// compare returns the outcome of a value, and how many keys are below the value.
func (t *rowTest) compare(value []byte) (_ Outcomes, below int) {
	t.key = t.keyOf(t.key[:0], value)
	switch below, found := slices.BinarySearchFunc(t.keys, t.key, bytes.Compare); {
	case found:
		return Equal, below
	case below == 0:
		return Less, below
	default:
		return Greater, below
	}
}

// holds combines the results of the tests of single columns.
func (t *rowTest) holds(outcomesOf func(*rowTest) Outcomes) bool {
	if t.passes != 0 {
		return t.passes&outcomesOf(t) != 0
	}
	for _, term := range t.terms {
		if term.holds(outcomesOf) == t.isOr {
			return t.isOr
		}
	}
	return !t.isOr
}

// outcomeIn returns the outcome of one row.
func (t *rowTest) outcomeIn(rows *batch.Picker, row int) Outcomes {
	if !t.node.Field.Required && rows.IsNull(t.node, row) {
		return Null
	} else if len(t.keys) == 0 { // the column may be nested
		return Less
	}
	value, _ := rows.Scalar(t.node.First, row)
	outcome, _ := t.compare(value)
	return outcome
}

// outcomesWithin returns all the outcomes that rows within some bounds may have.
func (t *rowTest) outcomesWithin(b Bounds) (possible Outcomes) {
	if b.HasNulls {
		possible = Null
	}
	columnType := &t.node.Field.Type
	isFloat := columnType.Kind.IsFloat()
	switch width := batch.Width(columnType); {
	case !b.HasValues:
		return possible
	case b.Min == nil || len(t.keys) == 0 || width > 0 && (len(b.Min) != width || len(b.Max) != width),
		isFloat && math.IsNaN(scalar.Float(b.Min)), isFloat && math.IsNaN(scalar.Float(b.Max)):
		return possible | notNull
	case isFloat: // statistics leave NaN out
		outcome, _ := t.compare(scalar.AppendFloat(nil, math.NaN(), width))
		possible |= outcome
	}
	least, belowLeast := t.compare(b.Min)
	most, belowMost := t.compare(b.Max)
	if belowLeast != belowMost { // a key lies within the bounds, and other values may follow it
		possible |= Equal | Greater
	}
	return possible | least | most
}

// ScanWhere calls visit with the rows that pass a condition, in order and in batches that are valid during the call.
// It reads only the given columns and those of the condition, and skips the files and row groups that cannot pass.
// start is called first, with the scan that says where the batches have each column.
func (r Relation) ScanWhere(ctx context.Context, columns []int, where Condition, start func(*Scan) error, visit func(*batch.Batch) error) error {
	var ofColumns []*rowTest
	test, err := r.Projection.bind(where, &ofColumns)
	if err != nil {
		return err
	}
	for _, t := range ofColumns {
		columns = append(slices.Clip(columns), t.column)
	}
	scan := r.NewScan(ctx, columns)
	if err := start(scan); err != nil {
		return err
	} else if len(ofColumns) == 0 && test.holds(nil) {
		return scan.Each(visit)
	}
	for _, t := range ofColumns {
		t.node = scan.Node(t.column)
	}
	scan.Filter = func(boundsOf func(int) Bounds) bool {
		return test.holds(func(t *rowTest) Outcomes { return t.outcomesWithin(boundsOf(t.column)) })
	}
	var picker batch.Picker
	var passed []int32
	out := scan.Layout.NewBatch()
	return scan.Each(func(b *batch.Batch) error {
		picker.Index(b)
		passed = passed[:0]
		for row := range b.Rows {
			if test.holds(func(t *rowTest) Outcomes { return t.outcomeIn(&picker, row) }) {
				passed = append(passed, int32(row))
			}
		}
		out.Reset()
		picker.Pick(out, passed)
		return visit(out)
	})
}

// Bounds says what a column may hold in a file or a row group, in the column's projected type.
type Bounds = parquetio.Bounds

// Filter reports whether a file or a row group may hold a wanted row. It asks for the bounds of a column by the column's position.
type Filter func(boundsOf func(column int) Bounds) bool

var unbounded = Bounds{HasNulls: true, HasValues: true}

// partitionBounds returns the bounds that a file's partition gives, without opening the file. A temporary file has no partition.
func (p *Projection) partitionBounds(f *manifest.File) func(column int) Bounds {
	values := p.Partition(f)
	return func(column int) Bounds {
		field := &p.Layout.Columns[column].Field
		i := slices.IndexFunc(p.partitionBy, func(by schema.Field) bool { return by.ID == field.ID })
		switch {
		case i < 0 || i >= len(values) || f.Foreign != nil && p.table.Naming.PartitionsInFiles:
			return unbounded
		case values[i] == nil:
			return Bounds{HasNulls: true}
		}
		value, err := scalar.Parse([]byte{}, &field.Type, []byte(*values[i]))
		if err != nil {
			return unbounded
		}
		return constantBounds(&field.Type, value)
	}
}

func constantBounds(t *schema.Type, value []byte) Bounds {
	if t.Kind.IsFloat() { // the value may be NaN
		return Bounds{HasValues: true}
	}
	return Bounds{Min: value, Max: value, HasValues: true}
}

// groupBounds returns the bounds that a row group's statistics give. A widening keeps the order of
// values. A conversion need not, so a converted column has no bounds.
func (p *Projection) groupBounds(f *manifest.File, m *mapping, g *parquetio.RowGroup) func(column int) Bounds {
	return func(column int) Bounds {
		n := &p.Layout.Columns[column]
		switch {
		case column >= len(p.stored.Columns) || n.Field.Type.Kind.IsNested() || len(p.history(f).Types(n.Field.ID)) > 0:
			return unbounded
		case m.isAdded(n.First) && m.plan[n.First].Constant == nil:
			return Bounds{HasNulls: true}
		case m.isAdded(n.First):
			return constantBounds(&n.Field.Type, m.plan[n.First].Constant)
		}
		rule := &m.plan[n.First]
		bounds, stored := g.Bounds(rule.Source), m.file.Leaves[rule.Source].NewColumn()
		if bounds.Min == nil || rule.Verbatim() {
			return bounds
		} else if f.Foreign != nil && !convert.Widens(&m.file.Leaves[rule.Source].Field.Type, &n.Field.Type) {
			return unbounded
		}
		for _, value := range [][]byte{bounds.Min, bounds.Max} {
			stored.AppendEntry(0, stored.MaxDef)
			stored.AppendValue(value)
		}
		shown, err := rule.Apply(&stored, 2, 0)
		if err != nil {
			return unbounded
		}
		bounds.Min, bounds.Max = shown.Value(0), shown.Value(1)
		return bounds
	}
}
