package keyed

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// Tombstones writes an index run with a tombstone for each row that a version deletes by position. A tombstone has its
// row's precombine values, so that an older row which arrives late is ignored.
func Tombstones(ctx context.Context, options Options, deleted view.Relation, version int64) ([]manifest.IndexRun, error) {
	tombstones, scan := options.NewSorter(), deleted.NewScan(ctx, slices.Concat(options.Key, options.Precombine))
	defer tombstones.Close()
	err := EachKey(scan, options.Key, options.Precombine, func(_ view.RowID, key, order []byte) error {
		if !hasOrder(order) {
			return nil
		}
		return tombstones.Add(key, order)
	})
	if err != nil {
		return nil, err
	}
	return keyindex.Write(ctx, options.Stage.Pending, func(w *keyindex.Writer) error {
		return tombstones.Each(func(key, order []byte) error { return w.Add(key, keyindex.Entry{Version: version, Order: order}) })
	})
}

// TombstonesFromIndex is Tombstones for rows whose files cannot be read. It scans the whole index for their keys and
// precombine values. It may also make tombstones for rows that had left those files earlier, so its run must go below the
// entries of the version's new rows.
func TombstonesFromIndex(ctx context.Context, pending *storage.Pending, runs []manifest.IndexRun, deleted []manifest.Selection, version int64) (_ []manifest.IndexRun, err error) {
	positions := map[int64]*roaring.Bitmap{} // by Seq; nil for all of a file
	for _, rows := range deleted {
		if positions[rows.File.Seq] = nil; rows.Only != nil {
			if positions[rows.File.Seq], err = view.ReadBitmap(ctx, rows.Only, pending); err != nil {
				return nil, err
			}
		}
	}
	return keyindex.Write(ctx, pending, func(w *keyindex.Writer) error {
		return keyindex.Each(ctx, pending, runs, func(key []byte, e keyindex.Entry) error {
			if only, isDeleted := positions[e.Seq]; !isDeleted || only != nil && !only.Contains(e.Row) || !hasOrder(e.Order) {
				return nil
			}
			return w.Add(key, keyindex.Entry{Version: version, Order: e.Order})
		})
	})
}
