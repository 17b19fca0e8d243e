package keyed

import (
	"context"
	"slices"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/sortkey"
	"lakefs-mount/internal/view"
)

// Mark returns the delete markers of rows that a version deletes by position. Each carries its row's precombine values.
func Mark(ctx context.Context, options Options, deleted view.Relation, version int64) ([]keyindex.Run, error) {
	markers, scan := options.newSorter(), deleted.NewScan(ctx, slices.Concat(options.Key, options.Precombine))
	defer markers.Close()
	var picker batch.Picker
	encoder := func(columns []int) func(dst []byte, row int) []byte {
		var fields []field
		for _, column := range columns {
			n := scan.Node(column)
			fields = append(fields, field{column, n.First, sortkey.For(&n.Field.Type)})
		}
		return func(dst []byte, row int) []byte {
			for _, f := range fields {
				if value, hasValue := picker.Scalar(f.leaf, row); hasValue {
					dst = f.encode(dst, value)
				} else {
					dst = append(dst, sortkey.Null)
				}
			}
			return dst
		}
	}
	appendKey, appendOrder := encoder(options.Key), encoder(options.Precombine)
	var key, order []byte
	err := scan.Each(func(b *batch.Batch) (err error) {
		picker.Index(b)
		for row := 0; row < b.Rows && err == nil; row++ {
			if key, order = appendKey(key[:0], row), appendOrder(order[:0], row); isRanked(order) {
				err = markers.Add(key, order)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	entries := keyindex.NewWriter(ctx, options.Stage.Draft)
	if err := markers.Each(func(key, order []byte) error { return entries.Add(key, keyindex.Entry{Version: version, Order: order}) }); err != nil {
		return nil, err
	}
	return entries.Finish()
}
