package convert

import (
	"errors"
	"fmt"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Rule makes one leaf of the table from one leaf of the input.
type Rule struct {
	// Source is the index of the input leaf, or -1 if every row has the same value and no input is needed.
	Source int

	leaf   *batch.Leaf
	levels []level // indexed by input definition level; deeper levels use the last element

	from *schema.Type
	cast Cast           // nil if values stay as they are
	via  []*schema.Type // the types that a stored value goes through

	NullsFailedCasts bool // Apply turns a value that cast refuses into a null

	coercion string // the name of the Coercion that gave cast

	ShapeOnly bool // Apply needs only the levels of Source, for the nesting of the rows down to maxRep
	maxRep    uint8

	Constant []byte // the value of every row if Source is -1, or else of every entry that is not null; nil for null
}

// ErrNull is the error for a null in a "not null" column.
var ErrNull = errors.New(`the value is null, but the column is "not null"; fill it in`)

// RowError locates an error in one value of an input.
type RowError struct {
	Row    int64 // counted from 1
	Column string
	Err    error
}

func (e *RowError) Error() string {
	return fmt.Sprintf("row %d, column %q: %v", e.Row, e.Column, e.Err)
}
func (e *RowError) Unwrap() error { return e.Err }

// Verbatim reports whether Apply returns its input unchanged.
func (r *Rule) Verbatim() bool {
	return r.Source >= 0 && !r.ShapeOnly && r.cast == nil && r.keepsLevels()
}

// AppendIdentity appends, for a cache key, everything that determines the output of a rule from History.NewPlan. Field names
// are left out, so a rename keeps the key.
func (r *Rule) AppendIdentity(dst []byte) []byte {
	dst = fmt.Appendf(dst, "%d %s %d %d %t %d %s", r.Source, r.leaf.Field.Type, r.leaf.MaxDef, r.leaf.MaxRep, r.ShapeOnly, r.maxRep, r.via)
	for _, l := range r.levels {
		dst = fmt.Append(dst, " ", l.def, l.violates != "")
	}
	if r.NullsFailedCasts {
		dst = append(dst, " or null"...)
	}
	if r.Constant != nil {
		dst = fmt.Appendf(dst, " =%x", r.Constant)
	}
	return append(append(dst, r.coercion...), ';')
}

func (r *Rule) keepsLevels() bool {
	for i, l := range r.levels {
		if int(l.def) != i || l.violates != "" {
			return false
		}
	}
	return true
}

// Apply converts a column of the input to a column of the table. in is nil if Source is -1. The result may share memory with
// in. rowsBefore counts the input's earlier rows, so that a *RowError has the right row number.
func (r *Rule) Apply(in *batch.Column, rows int, rowsBefore int64) (batch.Column, error) {
	out := r.leaf.NewColumn()
	switch {
	case r.Source < 0:
		var def uint8
		if r.Constant != nil {
			def = out.MaxDef
		}
		for range rows {
			out.AppendEntry(0, def)
		}
	case !r.ShapeOnly && r.keepsLevels():
		out.Def, out.Rep = in.Def, in.Rep
	default:
		if err := r.mapLevels(&out, in, rowsBefore); err != nil {
			return out, err
		}
	}
	switch {
	case r.Constant != nil:
		for range batch.Count(out.Def, out.MaxDef) {
			out.AppendValue(r.Constant)
		}
	case r.ShapeOnly:
	case r.cast == nil:
		out.Data, out.Spans = in.Data, in.Spans
	case r.NullsFailedCasts:
		r.castOrNull(&out, in)
	default:
		return out, r.castValues(&out, in, rowsBefore)
	}
	return out, nil
}

func (r *Rule) mapLevels(out, in *batch.Column, rowsBefore int64) error {
	out.Def = make([]uint8, 0, len(in.Def))
	for entry, def := range in.Def {
		var rep uint8
		if in.Repeated {
			if rep = in.Rep[entry]; r.ShapeOnly && rep > r.maxRep {
				continue
			}
		}
		l := &r.levels[min(int(def), len(r.levels)-1)]
		if l.violates != "" {
			return &RowError{rowsBefore + int64(in.RowOfEntry(entry)) + 1, l.violates, ErrNull}
		} else if l.first != nil {
			return l.first
		}
		out.AppendEntry(rep, l.def)
	}
	return nil
}

func (r *Rule) castValues(out, in *batch.Column, rowsBefore int64) (err error) {
	var value []byte
	out.Data = make([]byte, 0, in.Values()*out.Width)
	for i := range in.Values() {
		if value, err = r.cast(value[:0], in.Value(i)); err != nil {
			reason := scalar.ValueError(scalar.Format(nil, r.from, in.Value(i)), &r.leaf.Field.Type, err)
			return &RowError{rowsBefore + int64(in.RowOfValue(i)) + 1, r.leaf.Name(), reason}
		}
		out.AppendValue(value)
	}
	return nil
}

// Apply converts a batch of the input to a batch of the table. The two may share memory.
func (p Plan) Apply(in *batch.Batch, rowsBefore int64) (*batch.Batch, error) {
	out := &batch.Batch{Rows: in.Rows, Columns: make([]batch.Column, len(p))}
	for i := range p {
		var source *batch.Column
		if p[i].Source >= 0 {
			source = &in.Columns[p[i].Source]
		}
		var err error
		if out.Columns[i], err = p[i].Apply(source, in.Rows, rowsBefore); err != nil {
			return nil, err
		}
	}
	return out, nil
}
