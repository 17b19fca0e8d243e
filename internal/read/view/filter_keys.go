package view

import (
	"bytes"
	"context"
	"slices"

	"lakefs-mount/internal/column/scalar"
)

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
	finder, err := r.NewFinder(ctx)
	if err != nil {
		return nil
	}
	defer finder.Close()
	for _, key := range slices.CompactFunc(keys, bytes.Equal) {
		if _, err := finder.Find(key); err != nil {
			return nil
		}
	}
	return finder.Rows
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
