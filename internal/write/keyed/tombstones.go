package keyed

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// Tombstones returns the delete markers of rows that a version deletes by position. Each carries its row's precombine values.
func Tombstones(ctx context.Context, options Options, deleted view.Relation, version int64) ([]manifest.IndexRun, error) {
	markers, scan := options.newSorter(), deleted.NewScan(ctx, slices.Concat(options.Key, options.Precombine))
	defer markers.Close()
	keys := NewKeyEncoder(scan.Node, options.Key, options.Precombine)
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
	entries := keyindex.NewWriter(ctx, options.Stage.Pending)
	if err := markers.Each(func(key, order []byte) error { return entries.Add(key, keyindex.Entry{Version: version, Order: order}) }); err != nil {
		return nil, err
	}
	return entries.Finish()
}

// TombstonesFromIndex is Mark for rows whose files cannot be read. It takes their keys and precombine values from all of an index.
// It may also mark keys whose rows had left those files before, so the entries of the version's new rows must go above its own.
func TombstonesFromIndex(ctx context.Context, draft *storage.Pending, runs []manifest.IndexRun, deleted []manifest.Selection, version int64) (_ []manifest.IndexRun, err error) {
	positions := map[int64]*roaring.Bitmap{} // by Seq; nil for all of a file
	for _, rows := range deleted {
		if positions[rows.File.Seq] = nil; rows.Only != nil {
			if positions[rows.File.Seq], err = view.ReadBitmap(ctx, rows.Only, draft); err != nil {
				return nil, err
			}
		}
	}
	entries := keyindex.NewWriter(ctx, draft)
	err = keyindex.Each(ctx, draft, runs, func(key []byte, e keyindex.Entry) error {
		if only, isDeleted := positions[e.Seq]; !isDeleted || only != nil && !only.Contains(e.Row) || !isRanked(e.Order) {
			return nil
		}
		return entries.Add(key, keyindex.Entry{Version: version, Order: e.Order})
	})
	if err != nil {
		return nil, err
	}
	return entries.Finish()
}
