package keyed

import (
	"context"
	"slices"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/view"
)

// Mark returns the delete markers of rows that a version deletes by position. Each carries its row's precombine values.
func Mark(ctx context.Context, options Options, deleted view.Relation, version int64) ([]keyindex.Run, error) {
	markers, scan := options.newSorter(), deleted.NewScan(ctx, slices.Concat(options.Key, options.Precombine))
	defer markers.Close()
	keys := NewKeys(scan.Node, options.Key, options.Precombine)
	err := scan.Each(func(b *batch.Batch) (err error) {
		keys.Index(b)
		for row := 0; row < b.Rows && err == nil; row++ {
			if order := keys.order(row); isRanked(order) {
				err = markers.Add(keys.Key(row), order)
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
