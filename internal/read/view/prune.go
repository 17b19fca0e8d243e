package view

import (
	"bytes"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Bounds says what a column may hold in a file or a row group.
type Bounds struct {
	// Lower and Upper are sort keys in the column's projected type, which no value is outside. Both are nil if they are unknown.
	Lower, Upper        []byte
	HasNulls, HasValues bool
}

// Bounder is an external file whose table's log has statistics.
type Bounder interface {
	// Bounds covers the file's live rows. The column has its name as in the files, and is not a partition column.
	Bounds(column string, t *schema.Type) Bounds
}

var unbounded = Bounds{HasNulls: true, HasValues: true}

// pruner decides which files and row groups may have rows that pass a filter. It is for one goroutine at a time.
type pruner struct {
	*Projection
	filter    *Filter
	widenings map[widening]func(key []byte) []byte // nil if the type does not widen
}

// widening is a type that a column had when some files were written.
type widening struct {
	column int
	from   string
}

// mayPassFile decides by the file's manifest entry alone.
func (p *pruner) mayPassFile(served *ServedFile) bool {
	for i := range served.rows {
		f := &served.rows[i].File
		if p.filter.holds(func(test *Filter) Outcomes { return test.outcomesWithin(p.fileBounds(f, test.Column)) }) {
			return true
		}
	}
	return false
}

// mayPassGroup decides by the statistics in the file's footer.
func (p *pruner) mayPassGroup(f *manifest.File, m *mapping, g *parquetio.RowGroup) bool {
	return p.filter.holds(func(test *Filter) Outcomes { return test.outcomesWithin(p.groupBounds(f, m, g, test.Column)) })
}

// hasBounds reports whether a file's statistics say anything about a projected column. A widening keeps
// the order of values. A conversion need not, and in changes/ it may turn a value into null.
func (p *pruner) hasBounds(f *manifest.File, column int) bool {
	field := &p.Layout.Columns[column].Field
	return column < len(p.stored.Columns) && !field.Type.Kind.IsNested() && len(p.history(f).Types(field.ID)) == 0
}

func (p *pruner) fileBounds(f *manifest.File, column int) Bounds {
	field, bounds := &p.Layout.Columns[column].Field, unbounded
	if p.hasBounds(f, column) {
		bounds = p.recordedBounds(f, column)
	}
	if !bounds.HasValues || bounds.Lower != nil && bytes.Equal(bounds.Lower, bounds.Upper) { // the partition can add nothing
		return bounds
	}
	if i := slices.IndexFunc(p.partitionBy, func(by schema.Field) bool { return by.ID == field.ID }); i >= 0 {
		return p.partitionBounds(f, i)
	}
	// In changes/, a file shows rows that its statistics may have left out as deleted.
	if log, hasStatistics := f.Foreign.(Bounder); hasStatistics && p.kind == VersionFolder && p.hasBounds(f, column) {
		return log.Bounds(p.namingOf(f).Of(field).Name, &field.Type)
	}
	return bounds
}

func (p *pruner) recordedBounds(f *manifest.File, column int) Bounds {
	field := &p.Layout.Columns[column].Field
	recorded, found := f.Bounds.Column(field.ID)
	if !found {
		return unbounded
	}
	b := Bounds{Lower: recorded.Lower, Upper: recorded.Upper, HasNulls: recorded.Nulls != 0, HasValues: recorded.HasValues}
	if !b.HasValues || convert.SameValues(&recorded.Type, &field.Type) {
		return b
	}
	widen := p.wideningOf(column, recorded.Type)
	if widen == nil { // a purge also reads files without the conversions that they have missed
		return unbounded
	} else if b.Lower != nil {
		b.Lower, b.Upper = widen(b.Lower), widen(b.Upper)
	}
	return b
}

// wideningOf returns the function that turns a sort key of an older type into one of the column's type.
func (p *pruner) wideningOf(column int, from schema.Type) func(key []byte) []byte {
	which := widening{column, from.String()}
	widen, isKnown := p.widenings[which]
	if isKnown {
		return widen
	}
	switch to := &p.Layout.Columns[column].Field.Type; {
	case convert.KeepsNumbers(&from, to):
		widen = func(key []byte) []byte { return key }
	case convert.Widens(&from, to):
		cast, _ := convert.CastFor(&from, to, true)
		widen = func(key []byte) []byte {
			value, _ := cast(nil, scalar.DecodeKey(nil, &from, key)) // every value fits
			return scalar.NewKeyEncoder(to)(nil, value)
		}
	}
	p.widenings[which] = widen
	return widen
}

// partitionBounds returns the bounds that a file's partition gives the i-th partition column. A temporary file has no partition.
func (p *pruner) partitionBounds(f *manifest.File, i int) Bounds {
	t, values := &p.partitionBy[i].Type, p.Partition(f)
	switch {
	case i >= len(values) || f.Foreign != nil && p.table.Naming.PartitionsInFiles:
		return unbounded
	case values[i] == nil:
		return Bounds{HasNulls: true}
	}
	value, err := scalar.Parse([]byte{}, t, []byte(*values[i]))
	if err != nil {
		return unbounded
	}
	return Between(t, value, value)
}

// Between returns the bounds of a column that has no nulls, given its least and greatest values.
func Between(t *schema.Type, least, most []byte) Bounds {
	keyOf := scalar.NewKeyEncoder(t)
	return Bounds{Lower: keyOf(nil, least), Upper: keyOf(nil, most), HasValues: true}
}

func (p *pruner) groupBounds(f *manifest.File, m *mapping, g *parquetio.RowGroup, column int) Bounds {
	n := &p.Layout.Columns[column]
	if !p.hasBounds(f, column) {
		return unbounded
	}
	rule, t := &m.plan[n.First], &n.Field.Type
	if m.isAdded(n.First) && rule.Constant == nil {
		return Bounds{HasNulls: true}
	} else if m.isAdded(n.First) {
		return Between(t, rule.Constant, rule.Constant)
	}
	footer, stored := g.Bounds(rule.Source), &m.file.Leaves[rule.Source]
	if footer.Min == nil {
		return Bounds{HasNulls: footer.HasNulls, HasValues: footer.HasValues}
	} else if !rule.Verbatim() {
		if !convert.Widens(&stored.Field.Type, t) {
			return unbounded
		}
		both := stored.NewColumn()
		for _, value := range [][]byte{footer.Min, footer.Max} {
			both.AppendEntry(0, both.MaxDef)
			both.AppendValue(value)
		}
		shown, err := rule.Apply(&both, 2, 0)
		if err != nil {
			return unbounded
		}
		footer.Min, footer.Max = shown.Value(0), shown.Value(1)
	}
	if width := batch.Width(t); width > 0 && (len(footer.Min) != width || len(footer.Max) != width) {
		return unbounded
	}
	b := Between(t, footer.Min, footer.Max)
	b.HasNulls, b.HasValues = footer.HasNulls, footer.HasValues
	return b
}
