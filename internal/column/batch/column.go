package batch

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

// Span is a half-open range, either of bytes in Column.Data or of rows.
type Span struct{ Start, End uint32 }

const spanBytes = 8

// Column is a sequence of entries of one leaf. An entry whose definition level is MaxDef has a value. Any other entry is a null
// or an empty list on the path to the leaf. An entry whose repetition level is 0 starts a row.
//
// Spans may overlap and leave gaps, so Data can be a decoded page or dictionary that was never copied.
type Column struct {
	MaxDef   uint8
	Repeated bool
	Width    int // bytes in each value; 0 if Spans locates them
	IsFloat  bool

	Def   []uint8
	Rep   []uint8 // empty unless Repeated
	Data  []byte
	Spans []Span
}

// Values returns the number of entries that have a value.
func (c *Column) Values() int {
	if c.Width == 0 {
		return len(c.Spans)
	}
	return len(c.Data) / c.Width
}

// Value returns the i-th value. Nulls are not counted.
func (c *Column) Value(i int) []byte {
	if c.Width == 0 {
		return c.Data[c.Spans[i].Start:c.Spans[i].End]
	}
	return c.Data[i*c.Width : (i+1)*c.Width]
}

// Span returns the range of Data that holds the i-th value.
func (c *Column) Span(i int) Span {
	if c.Width == 0 {
		return c.Spans[i]
	}
	return Span{uint32(i * c.Width), uint32((i + 1) * c.Width)}
}

// canonicalNaN holds one fixed NaN for each width of float.
var canonicalNaN = [...][]byte{2: {0, 0x7e}, 4: {0, 0, 0xc0, 0x7f}, 8: {0, 0, 0, 0, 0, 0, 0xf8, 0x7f}}

// Comparable is like Value, but returns the same bytes for every NaN. Programs and processors differ in the NaN that they produce.
func (c *Column) Comparable(i int) []byte {
	value, isNaN := c.Value(i), false
	switch {
	case !c.IsFloat:
	case c.Width == 8:
		isNaN = binary.LittleEndian.Uint64(value)<<1 > 0x7ff<<53
	case c.Width == 4:
		isNaN = binary.LittleEndian.Uint32(value)<<1 > 0xff<<24
	default:
		isNaN = binary.LittleEndian.Uint16(value)<<1 > 0x1f<<11
	}
	if isNaN {
		return canonicalNaN[c.Width]
	}
	return value
}

// Rows returns the number of rows that start in the column.
func (c *Column) Rows() int { return c.RowOfEntry(len(c.Def)-1) + 1 }

// RowOfEntry returns the row that an entry belongs to.
func (c *Column) RowOfEntry(entry int) int {
	if !c.Repeated {
		return entry
	}
	return Count(c.Rep[:entry+1], 0) - 1
}

// RowOfValue returns the row that the i-th value belongs to.
func (c *Column) RowOfValue(i int) int {
	return c.RowOfEntry(nthLevel(c.Def, c.MaxDef, i))
}

// Bytes returns the memory that a copy of the column would take.
func (c *Column) Bytes() int {
	total := len(c.Def) + len(c.Rep)
	if c.Width > 0 {
		return total + len(c.Data)
	}
	for _, s := range c.Spans {
		total += int(s.End-s.Start) + spanBytes
	}
	return total
}

// ValueBytes returns how much the i-th value adds to Bytes.
func (c *Column) ValueBytes(i int) int {
	if c.Width > 0 {
		return c.Width
	}
	return int(c.Spans[i].End-c.Spans[i].Start) + spanBytes
}

// LargestValueBytes returns an upper bound on ValueBytes.
func (c *Column) LargestValueBytes() int {
	if c.Width > 0 {
		return c.Width
	}
	var longest uint32
	for _, s := range c.Spans {
		longest = max(longest, s.End-s.Start)
	}
	return int(longest) + spanBytes
}

// Reset empties the column and keeps its memory.
func (c *Column) Reset() {
	c.Def, c.Rep, c.Data, c.Spans = c.Def[:0], c.Rep[:0], c.Data[:0], c.Spans[:0]
}

// AppendEntry adds the levels of an entry. If def is MaxDef, the caller must also call AppendValue.
func (c *Column) AppendEntry(rep, def uint8) {
	c.Def = append(c.Def, def)
	if c.Repeated {
		c.Rep = append(c.Rep, rep)
	}
}

// AppendValue adds a value without its levels.
func (c *Column) AppendValue(value []byte) {
	start := len(c.Data)
	c.Data = append(c.Data, value...)
	if c.Width == 0 {
		c.Spans = append(c.Spans, Span{uint32(start), uint32(len(c.Data))})
	}
}

// Append copies the entries of src to the end of c.
func (c *Column) Append(src *Column) {
	c.Def = append(Grow(c.Def, len(src.Def)), src.Def...)
	c.Rep = append(Grow(c.Rep, len(src.Rep)), src.Rep...)
	if c.Width > 0 {
		c.Data = append(Grow(c.Data, len(src.Data)), src.Data...)
		return
	}
	// Adjacent values are copied together.
	first := len(c.Spans)
	c.Spans = append(Grow(c.Spans, len(src.Spans)), src.Spans...)
	c.Data = Grow(c.Data, src.Bytes()-len(src.Def)-len(src.Rep)-spanBytes*len(src.Spans))
	for spans := c.Spans[first:]; len(spans) > 0; {
		run, shift := Span{spans[0].Start, spans[0].Start}, uint32(len(c.Data))-spans[0].Start
		for ; len(spans) > 0 && spans[0].Start == run.End; spans = spans[1:] {
			run.End, spans[0] = spans[0].End, Span{spans[0].Start + shift, spans[0].End + shift}
		}
		c.Data = append(c.Data, src.Data[run.Start:run.End]...)
	}
}

// EndOfRows starts at an entry, skips the rest of an unfinished row and then the given number of rows, and returns the next entry.
func (c *Column) EndOfRows(entry, rows int) int {
	if c.Repeated {
		return entry + nthLevel(c.Rep[entry:], 0, rows)
	}
	return min(entry+rows, len(c.Def))
}

// Cut splits the column after the given number of rows. Both halves share the column's memory, and are read-only. A column
// may hold only levels, as it does while its values are indexes into a dictionary.
func (c *Column) Cut(rows int) (head, tail Column) {
	entries := c.EndOfRows(0, rows)
	head, tail = *c, *c
	if c.Repeated {
		head.Rep, tail.Rep = c.Rep[:entries], c.Rep[entries:]
	}
	head.Def, tail.Def = c.Def[:entries], c.Def[entries:]
	values := min(Count(head.Def, c.MaxDef), c.Values())
	if c.Width == 0 {
		head.Spans, tail.Spans = c.Spans[:values], c.Spans[values:]
	} else {
		head.Data, tail.Data = c.Data[:values*c.Width], c.Data[values*c.Width:]
	}
	return head, tail
}

// Pieces yields the column in order, in pieces of at most maxRows rows and maxBytes bytes. A single row may exceed maxBytes.
func (c *Column) Pieces(maxRows, maxBytes int) iter.Seq[*Column] {
	return func(yield func(*Column) bool) {
		for rest, rows := *c, maxRows; len(rest.Def) > 0; {
			piece, tail := rest.Cut(rows)
			size := piece.Bytes()
			if size > maxBytes && rows > 1 {
				rows = max(1, piece.Rows()*maxBytes/size*3/4)
				continue
			}
			if rest = tail; !yield(&piece) {
				return
			}
			if size < maxBytes/2 {
				rows = min(2*rows, maxRows)
			}
		}
	}
}

// Count returns how many of the levels equal level.
func Count(levels []uint8, level uint8) int { return bytes.Count(levels, []byte{level}) }

// nthLevel returns the index of the (n+1)-th occurrence of level, or len(levels) if there are fewer.
func nthLevel(levels []uint8, level uint8, n int) int {
	for i, l := range levels {
		if l == level {
			if n == 0 {
				return i
			}
			n--
		}
	}
	return len(levels)
}

// Resize returns a slice of n elements with arbitrary contents, reusing s if it can.
func Resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Grow returns s with room for n more elements. It doubles a slice of up to a few million elements. append grows one by a quarter,
// and so touches five times its final size in new memory, whose page faults cost more than the work that fills it.
func Grow[T any](s []T, n int) []T {
	const mostSpare = 2 << 20
	if n <= cap(s)-len(s) {
		return s
	}
	return append(make([]T, 0, len(s)+max(n, len(s)/4, min(len(s), mostSpare))), s...)
}

// Extend returns s with n more elements, whose contents are arbitrary.
func Extend[T any](s []T, n int) []T { return slices.Grow(s, n)[:len(s)+n] }

// Int decodes a signed integer of four or eight bytes.
func Int(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}

// Uint decodes an unsigned integer of four or eight bytes.
func Uint(value []byte) uint64 {
	if len(value) == 4 {
		return uint64(binary.LittleEndian.Uint32(value))
	}
	return binary.LittleEndian.Uint64(value)
}

// AppendInt appends n in four or eight bytes.
func AppendInt(dst []byte, n int64, width int) []byte {
	if width == 4 {
		return binary.LittleEndian.AppendUint32(dst, uint32(n))
	}
	return binary.LittleEndian.AppendUint64(dst, uint64(n))
}
