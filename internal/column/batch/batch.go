// Package batch holds rows in memory the way Parquet does: one Column for each scalar leaf of the schema, with repetition and
// definition levels for nesting and nulls. Nested types therefore need no second representation, and a string can point into
// the page or dictionary that it was decoded from.
//
// Values have their Parquet representation: numbers are little-endian, integers narrower than 32 bits take four bytes, and
// decimals above 18 digits take 16 big-endian bytes. A bool takes a byte. No type here may be changed concurrently.
package batch

import (
	"slices"
	"sort"
	"strings"

	"lakefs-mount/schema"
)

// Leaf is a scalar field at any depth, with its maximum definition and repetition levels.
type Leaf struct {
	Field  schema.Field
	Path   []string // field names, from the column down
	Column int      // position of the top-level column
	MaxDef uint8
	MaxRep uint8
}

// Name returns the dotted path, for messages.
func (l *Leaf) Name() string { return strings.Join(l.Path, ".") }

// NewColumn returns an empty column for the leaf's values.
func (l *Leaf) NewColumn() Column {
	return Column{MaxDef: l.MaxDef, Repeated: l.MaxRep > 0, Width: Width(&l.Field.Type), IsFloat: l.Field.Type.Kind.IsFloat()}
}

// Width returns the size in bytes of a value of a scalar type, or 0 if the size varies.
func Width(t *schema.Type) int {
	switch t.Kind {
	case schema.Bool:
		return 1
	case schema.Float16:
		return 2
	case schema.Int64, schema.Uint64, schema.Float64, schema.Timestamp, schema.Duration:
		return 8
	case schema.UUID:
		return 16
	case schema.String, schema.JSON, schema.Binary:
		return t.Length
	case schema.Time:
		if t.Unit != schema.Milli {
			return 8
		}
	case schema.Decimal:
		if t.Precision > 18 {
			return 16
		}
		if t.Precision > 9 {
			return 8
		}
	}
	return 4
}

// Node is a field at any depth, with the range of leaves that it covers.
type Node struct {
	Field      schema.Field
	Children   []Node
	First, End int   // the leaves under this field are [First, End)
	Def        uint8 // the definition level at which the field is not null
	Rep        uint8 // the repetition level that continues the innermost list or map, this field included
}

// Null returns the definition level that marks a nullable field as null.
func (n *Node) Null() uint8 { return n.Def - 1 }

// Layout maps the fields of a schema to Parquet leaves.
type Layout struct {
	Schema  schema.Schema
	Columns []Node
	Leaves  []Leaf
}

// NewLayout lays out a schema that has passed Validate.
func NewLayout(s schema.Schema) *Layout {
	l := &Layout{Schema: s, Columns: slices.Grow([]Node(nil), len(s.Fields)), Leaves: slices.Grow([]Leaf(nil), len(s.Fields))}
	for i, f := range s.Fields {
		l.Columns = append(l.Columns, l.addField(f, Leaf{Column: i}))
	}
	return l
}

func (l *Layout) addField(f schema.Field, at Leaf) Node {
	at.Field, at.Path = f, append(slices.Clip(at.Path), f.Name)
	if !f.Required {
		at.MaxDef++
	}
	node := Node{Field: f, First: len(l.Leaves), Def: at.MaxDef}
	if f.Type.Kind == schema.List || f.Type.Kind == schema.Map {
		at.MaxDef++
		at.MaxRep++
	}
	node.Rep = at.MaxRep
	if !f.Type.Kind.IsNested() {
		l.Leaves = append(l.Leaves, at)
	}
	for _, child := range f.Type.Fields {
		node.Children = append(node.Children, l.addField(child, at))
	}
	node.End = len(l.Leaves)
	return node
}

// Node returns a top-level column.
func (l *Layout) Node(column int) *Node { return &l.Columns[column] }

// NewBatch returns a batch with no rows.
func (l *Layout) NewBatch() *Batch {
	b := &Batch{Columns: make([]Column, len(l.Leaves))}
	for i := range l.Leaves {
		b.Columns[i] = l.Leaves[i].NewColumn()
	}
	return b
}

// Batch is a sequence of complete rows, with a Column for each leaf of a Layout.
type Batch struct {
	Rows    int
	Columns []Column
	// Absent lists, for each top-level column, the ascending ranges of rows that are null only because their input lacks the
	// column. Only the readers of inputs set this field.
	Absent [][]Span
}

// MarkAbsent notes that a column is absent from a range of rows, which must follow those noted so far.
func (b *Batch) MarkAbsent(column, from, to int) {
	if spans := b.Absent[column]; len(spans) > 0 && int(spans[len(spans)-1].End) == from {
		spans[len(spans)-1].End = uint32(to)
	} else {
		b.Absent[column] = append(spans, Span{uint32(from), uint32(to)})
	}
}

// IsAbsent reports whether a row's input lacks a column.
func (b *Batch) IsAbsent(column, row int) bool {
	if column >= len(b.Absent) {
		return false
	}
	spans := b.Absent[column]
	next := sort.Search(len(spans), func(i int) bool { return int(spans[i].End) > row })
	return next < len(spans) && int(spans[next].Start) <= row
}

// AppendNulls appends nulls to a top-level column, which must be nullable. It does not change Rows.
func (b *Batch) AppendNulls(n *Node, count int) {
	for leaf := n.First; leaf < n.End; leaf++ {
		c := &b.Columns[leaf]
		if c.Def = appendZeros(c.Def, count); c.Repeated {
			c.Rep = appendZeros(c.Rep, count)
		}
	}
}

func appendZeros(levels []uint8, count int) []uint8 {
	levels = Extend(levels, count)
	clear(levels[len(levels)-count:])
	return levels
}

// Bytes returns the memory that a copy of the batch would take.
func (b *Batch) Bytes() int {
	total := 0
	for i := range b.Columns {
		total += b.Columns[i].Bytes()
	}
	return total
}

// Append copies the rows of src to the end of b.
func (b *Batch) Append(src *Batch) {
	for i := range b.Columns {
		b.Columns[i].Append(&src.Columns[i])
	}
	b.Rows += src.Rows
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	for i := range b.Columns {
		b.Columns[i].Reset()
	}
	for i := range b.Absent {
		b.Absent[i] = b.Absent[i][:0]
	}
	b.Rows = 0
}
