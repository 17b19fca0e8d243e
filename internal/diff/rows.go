package diff

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/read/view"
)

// The last byte of a record's sort key says what the row is. The images of an update thus follow each other.
const (
	deleted byte = iota
	preimage
	postimage
	inserted
)

var errStopped = errors.New("the caller wants no more rows")

// Rows yields the rows that differ, in the order of their keys, or without a key, of their values. It
// yields at most limit rows, unless that is 0, and ends after an error.
func (t *Table) Rows(ctx context.Context, limit int) iter.Seq2[RowChange, error] {
	return func(yield func(RowChange, error) bool) {
		if t.comparison == nil {
			return
		}
		s := rowSorter{Sorter: t.newSorter(), columns: columnsOf(t.comparison.Columns.New), limit: limit}
		defer s.Close()
		err := s.add(ctx, &t.comparison.Old, deleted, preimage)
		if err == nil {
			err = s.add(ctx, &t.comparison.New, inserted, postimage)
		}
		if err == nil {
			count := 0
			err = s.each(func(r RowChange) error {
				if count++; !yield(r, nil) || count == limit {
					return errStopped
				}
				return ctx.Err()
			})
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(RowChange{}, err)
		}
	}
}

// rowSorter brings the rows of both sides into one order.
type rowSorter struct {
	*spill.Sorter
	columns *columns
	limit   int
	least   [][]byte // under a small limit, the first sort keys so far
}

// add reads the rows of a side that differ.
func (s *rowSorter) add(ctx context.Context, side *view.DiffSide, single, paired byte) error {
	layout := side.Projection.Layout
	orderOf := s.order(layout)
	var picker batch.Picker
	var key, value []byte
	picked := layout.NewBatch()
	return side.Scan(ctx, side.Own.Without(side.Matched)).EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
		picker.Index(b)
		var rows []int32
		for row := range b.Rows {
			if key = orderOf(key[:0], &picker, row); s.mayShow(key) {
				rows = append(rows, int32(row))
			}
		}
		picked.Reset()
		picker.Pick(picked, rows)
		texts := textio.NewJSONRows(layout, picked)
		for _, row := range rows {
			kind := single
			if side.Updated.Has(ids[row]) {
				kind = paired
			}
			key, value = append(orderOf(key[:0], &picker, int(row)), kind), s.columns.appendNext(value[:0], texts)
			if err := s.Add(key, value); err != nil {
				return err
			}
		}
		return nil
	})
}

// order returns the function that appends a row's sort key. Without a key, that is the start of its values, so that like rows lie together.
func (s *rowSorter) order(layout *batch.Layout) func(dst []byte, rows *batch.Picker, row int) []byte {
	const mostValueBytes = 128
	var nodes []*batch.Node
	var encoders []scalar.KeyEncoder
	hasKey := len(s.columns.key) > 0
	for _, column := range s.columns.all[:cmp.Or(len(s.columns.key), len(s.columns.all))] {
		if n := layout.Node(column); !n.Field.Type.Kind.IsNested() {
			nodes, encoders = append(nodes, n), append(encoders, scalar.NewKeyEncoder(&n.Field.Type))
		}
	}
	return func(dst []byte, rows *batch.Picker, row int) []byte {
		for i, n := range nodes {
			if value, isSet := rows.Scalar(n.First, row); isSet {
				dst = encoders[i](dst, value)
			} else {
				dst = append(dst, scalar.KeyNull)
			}
			if !hasKey && len(dst) > mostValueBytes {
				return dst[:mostValueBytes]
			}
		}
		return dst
	}
}

// mayShow reports whether a row may be among the first. So a glance at a large diff sorts only a few of its rows.
func (s *rowSorter) mayShow(key []byte) bool {
	const mostRemembered = 1000
	if s.limit <= 0 || s.limit > mostRemembered {
		return true
	}
	at, found := slices.BinarySearchFunc(s.least, key, bytes.Compare)
	if !found && at < s.limit {
		s.least = slices.Insert(s.least[:min(len(s.least), s.limit-1)], at, slices.Clone(key))
	}
	return at < s.limit
}

func (s *rowSorter) each(visit func(RowChange) error) error {
	var preimages []cells // several only if an attached table has a key twice
	return s.Each(func(key, value []byte) error {
		switch row := s.columns.cutCells(slices.Clone(value)); key[len(key)-1] {
		case deleted:
			return visit(s.columns.change(row, nil))
		case inserted:
			return visit(s.columns.change(nil, row))
		case preimage:
			preimages = append(preimages, row)
			return nil
		default:
			before := preimages[0]
			preimages = preimages[1:]
			return visit(s.columns.change(before, row))
		}
	})
}
