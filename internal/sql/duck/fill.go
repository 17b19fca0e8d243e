//go:build cgo

package duck

import (
	"fmt"
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
)

// filler copies batches into DuckDB's vectors.
type filler struct {
	table   *Table
	layout  *batch.Layout
	isExact bool
	hazards hazards
	columns []batch.Column // the current rows, by leaf

	long  []byte
	spans []batch.Span
}

// level selects the entries of a column that have a slot in a vector: either the rows, or the elements of a list.
type level struct{ rep, def uint8 }

// slots calls visit for each slot, with the index of its entry.
func (l level) slots(c *batch.Column, visit func(slot, entry int)) {
	slot := 0
	for entry, def := range c.Def {
		if def >= l.def && (!c.Repeated || c.Rep[entry] <= l.rep) {
			visit(slot, entry)
			slot++
		}
	}
}

func (f *filler) fill(vector db.Vector, n *batch.Node, at level, count int) error {
	c := &f.columns[n.First]
	if n.Children != nil || c.Values() < count {
		markNulls(vector, c, n, at, count)
	}
	switch {
	case n.Field.Untyped && f.table.Feed == nil && c.Values() > 0:
		return fmt.Errorf("this is a bug: the untyped column %q has values", *f.columnOf(n))
	case count == 0, n.Field.Untyped && f.table.Feed == nil:
		return nil
	case n.Children == nil && scalar.IsBytes(n.Field.Type.Kind):
		f.fillStrings(vector, c, at, count)
		return f.watch(n)
	case n.Children == nil:
		return f.fillValues(vector, n, at, count)
	case n.Rep > at.rep:
		elements, err := fillLists(vector, c, n, at, count)
		if err != nil {
			return err
		}
		if vector, at, count = db.ListVectorGetChild(vector), (level{n.Rep, n.Def + 1}), elements; len(n.Children) == 1 {
			return f.fill(vector, &n.Children[0], at, count)
		}
	}
	for i := range n.Children { // of a struct, or of a map's entries
		if err := f.fill(db.StructVectorGetChild(vector, db.IdxT(i)), &n.Children[i], at, count); err != nil {
			return err
		}
	}
	return nil
}

// columnOf returns the name of the column that a leaf is in.
func (f *filler) columnOf(n *batch.Node) *string {
	return &f.layout.Schema.Fields[f.layout.Leaves[n.First].Column].Name
}

func markNulls(vector db.Vector, c *batch.Column, n *batch.Node, at level, count int) {
	var validity []uint64
	at.slots(c, func(slot, entry int) {
		if c.Def[entry] >= n.Def {
			return
		}
		if validity == nil {
			db.VectorEnsureValidityWritable(vector)
			validity = unsafe.Slice((*uint64)(db.VectorGetValidity(vector)), (count+63)/64)
		}
		validity[slot/64] &^= 1 << (slot % 64)
	})
}

func fillLists(vector db.Vector, c *batch.Column, n *batch.Node, at level, count int) (elements int, err error) {
	lists, slot := unsafe.Slice((*listEntry)(db.VectorGetData(vector)), count), -1
	for entry, def := range c.Def {
		if def >= at.def && c.Rep[entry] <= at.rep {
			slot++
			lists[slot] = listEntry{offset: uint64(elements)}
		}
		if def > n.Def && c.Rep[entry] <= n.Rep {
			lists[slot].length++
			elements++
		}
	}
	if db.ListVectorReserve(vector, db.IdxT(elements)) != db.StateSuccess || db.ListVectorSetSize(vector, db.IdxT(elements)) != db.StateSuccess {
		return 0, fmt.Errorf("column %q: there is no memory for %d elements", n.Field.Name, elements)
	}
	return elements, nil
}

func (f *filler) fillValues(vector db.Vector, n *batch.Node, at level, count int) (err error) {
	c, width := &f.columns[n.First], widthOf(&n.Field.Type)
	if err := f.watch(n); err != nil {
		return err
	}
	column, hasLost := f.columnOf(n), false
	t := shown(&n.Field.Type, f.isExact && len(f.layout.Leaves[n.First].Path) == 1 && !c.Repeated)
	data, put := bytesAt(db.VectorGetData(vector), count*width), putterFor(t, func() { hasLost = true })
	if put == nil && width == c.Width && c.Values() == count {
		copy(data, c.Data)
		return nil
	}
	next := 0
	at.slots(c, func(slot, entry int) {
		to := data[slot*width:][:width]
		if c.Def[entry] < c.MaxDef {
			clear(to)
			return
		}
		if next++; put == nil {
			copy(to, c.Value(next-1))
		} else if fault := put(to, c.Value(next-1)); fault != nil {
			err = fmt.Errorf("column %q holds %s, which is out of range for SQL; leave the column out of the query", *column, scalar.Format(nil, &n.Field.Type, c.Value(next-1)))
		}
	})
	if err == nil && hasLost {
		return f.lose(column)
	}
	return err
}

// fillStrings hands DuckDB all the long strings as a single string, and points their slots into DuckDB's copy.
// That saves a cgo call per string.
func (f *filler) fillStrings(vector db.Vector, c *batch.Column, at level, count int) {
	slots, spans := unsafe.Slice((*[stringBytes]byte)(db.VectorGetData(vector)), count), c.Spans
	if len(spans) < count { // there are nulls, which get an empty string, or the values have a fixed width and no spans
		f.spans = batch.Resize(f.spans, count)
		next := 0
		at.slots(c, func(slot, entry int) {
			if f.spans[slot] = (batch.Span{}); c.Def[entry] == c.MaxDef {
				f.spans[slot], next = c.Span(next), next+1
			}
		})
		spans = f.spans
	}
	var address uint64
	if long := f.gatherLong(c.Data, spans); len(long) > 0 {
		db.UnsafeVectorAssignStringElementLen(vector, 0, long)
		address = le.Uint64(slots[0][addressAt:])
	}
	for i, span := range spans {
		start := c.Data[span.Start:]
		if len(start) < inlineBytes {
			var padded [inlineBytes]byte
			start = padded[:]
			copy(padded[:], c.Data[span.Start:])
		}
		// Two masked words are faster than a copy of any length.
		size := uint64(span.End - span.Start)
		first, second := uint64(le.Uint32(start)&^(^uint32(0)<<(8*size))), le.Uint64(start[4:])&^(^uint64(0)<<(8*(max(size, 4)-4)))
		if size > inlineBytes {
			second, address = address, address+size
		}
		le.PutUint64(slots[i][:], size|first<<32)
		le.PutUint64(slots[i][addressAt:], second)
	}
}

// gatherLong returns the strings that do not fit in their slots, end to end.
func (f *filler) gatherLong(data []byte, spans []batch.Span) []byte {
	const step = 32 // a copy of a fixed size needs no call
	total := 0
	for _, span := range spans {
		if size := int(span.End - span.Start); size > inlineBytes {
			total += size
		}
	}
	f.long = batch.Resize(f.long, total+step)
	for i, rest := 0, f.long; len(rest) > step; i++ {
		from, size := data[spans[i].Start:], spans[i].End-spans[i].Start
		if size <= step && len(from) >= step {
			*(*[step]byte)(rest) = [step]byte(from)
		} else {
			copy(rest, from[:size])
		}
		if size > inlineBytes {
			rest = rest[size:]
		}
	}
	return f.long[:total]
}
