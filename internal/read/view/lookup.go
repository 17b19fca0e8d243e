package view

import (
	"bytes"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
)

// Keys calls visit with encoded keys in ascending order, each once. The bytes are valid during the call.
type Keys func(visit func(key []byte) error) error

// KeyIndex visits those keys whose newest entry in a version's key index names a row. The row may have been deleted since.
type KeyIndex func(ctx context.Context, keys Keys, visit func(key []byte, seq int64, position uint32) error) error

// RowSet is a set of a relation's rows: their positions, by the number of their file.
type RowSet map[int]*roaring.Bitmap

// Add adds a row, and reports whether it is new.
func (s RowSet) Add(id RowID) bool {
	positions := s[id.File()]
	if positions == nil {
		positions = roaring.New()
		s[id.File()] = positions
	}
	return positions.CheckedAdd(id.Position())
}

// Key returns the positions of the table's key columns, in the key's order.
func (p *Projection) Key() []int { return p.table.Key }

// locate visits the rows that have some keys, in the order of the keys. The relation must have an Index.
func (r Relation) locate(ctx context.Context, keys Keys, visit func(key []byte, id RowID)) error {
	numbers, deleted := map[int64]int{}, map[int]*roaring.Bitmap{}
	for number, file := range r.Files {
		if len(file.rows) > 0 {
			numbers[file.rows[0].File.Seq] = number
		}
	}
	return r.Index(ctx, keys, func(key []byte, seq int64, position uint32) (err error) {
		number, isLive := numbers[seq]
		if isLive && deleted[number] == nil {
			if deleted[number], err = DeletedPositions(ctx, &r.Files[number].rows[0].File, r.Projection.table.Store); err != nil {
				return err
			}
		}
		if isLive && !deleted[number].Contains(position) {
			visit(key, NewRowID(number, position))
		}
		return nil
	})
}

// Found is some rows of a relation that are known without a scan.
type Found struct {
	Rows RowSet
	// Keys, if set, has the rows in the relation's layout, with only the key columns filled. IDs has their ids in the same order.
	Keys *batch.Batch
	IDs  []RowID
}

// Find returns the rows that have some keys. The relation must have an Index.
func (r Relation) Find(ctx context.Context, keys Keys) (*Found, error) {
	const mostKeyBytes = 64 << 20
	layout, columns := r.Projection.Layout, r.Projection.Key()
	found := &Found{Rows: RowSet{}, Keys: layout.NewBatch()}
	var field, value []byte
	keyBytes := 0
	return found, r.locate(ctx, keys, func(key []byte, id RowID) {
		found.Rows.Add(id)
		if keyBytes += len(key); keyBytes > mostKeyBytes {
			found.Keys, found.IDs = nil, nil
			return
		}
		for _, column := range columns {
			n := layout.Node(column)
			field, key = scalar.CutKey(key)
			value = scalar.DecodeKey(value[:0], &n.Field.Type, field)
			c := &found.Keys.Columns[n.First]
			c.AppendEntry(0, c.MaxDef)
			c.AppendValue(value)
		}
		found.IDs = append(found.IDs, id)
		found.Keys.Rows++
	})
}

// Except returns the rows that are not in a set. The relation must be a whole version.
func (r Relation) Except(ctx context.Context, rows RowSet) (*Found, error) {
	others := RowSet{}
	for number, file := range r.Files {
		live, err := LivePositions(ctx, &file.rows[0].File, r.Projection.table.Store)
		if err != nil {
			return nil, err
		}
		if rows[number] != nil {
			live.AndNot(rows[number])
		}
		if !live.IsEmpty() {
			others[number] = live
		}
	}
	return &Found{Rows: others}, nil
}

// lookUp returns the rows that have the keys which a filter asks for. It returns nil if the filter lets other keys pass,
// or if the index cannot be read, since a scan gives the same answer.
func (r Relation) lookUp(ctx context.Context, f *Filter) RowSet {
	if r.Index == nil {
		return nil
	}
	var keys [][]byte
	for _, pinned := range f.pins(r.Projection.Key()) {
		if !pinned.isWhole() {
			return nil
		}
		keys = append(keys, slices.Concat(pinned...))
	}
	slices.SortFunc(keys, bytes.Compare)
	keys = slices.CompactFunc(keys, bytes.Equal)
	each := func(visit func([]byte) error) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			err = visit(keys[i])
		}
		return err
	}
	rows := RowSet{}
	if r.locate(ctx, each, func(_ []byte, id RowID) { rows.Add(id) }) != nil {
		return nil
	}
	return rows
}

// pin has an encoded value for each key column, or nil where any value will do.
type pin [][]byte

func (p pin) isWhole() bool {
	return !slices.ContainsFunc(p, func(field []byte) bool { return field == nil })
}

// pins returns alternatives, of which the key of each row that passes the filter fits at least one.
func (f *Filter) pins(key []int) (pins []pin) {
	const mostProduct = 1 << 18
	switch at := slices.Index(key, f.Column); {
	case f.Passes == Equal && at >= 0:
		for _, field := range f.Keys {
			if _, between := scalar.CutKey(field); len(between) == 0 { // no row has a value between two of its type
				pins = append(pins, make(pin, len(key)))
				pins[len(pins)-1][at] = field
			}
		}
	case f.Passes != 0:
		pins = []pin{make(pin, len(key))}
	case f.IsOr:
		for i := range f.Terms {
			pins = append(pins, f.Terms[i].pins(key)...)
		}
	default:
		pins = []pin{make(pin, len(key))}
		for i := range f.Terms { // a term that is left out only lets more rows pass
			if more := f.Terms[i].pins(key); len(pins) == 1 || len(pins)*len(more) <= mostProduct {
				pins = intersect(pins, more)
			}
		}
	}
	return pins
}

// intersect returns the pins for the keys that fit one of a and one of b.
func intersect(a, b []pin) (both []pin) {
	for _, x := range a {
		for _, y := range b {
			merged, agrees := slices.Clone(x), true
			for i, field := range y {
				if field != nil {
					merged[i], agrees = field, agrees && (x[i] == nil || bytes.Equal(x[i], field))
				}
			}
			if agrees {
				both = append(both, merged)
			}
		}
	}
	return both
}
