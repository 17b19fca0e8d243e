package keyed

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/stage"
)

// eachEntry visits the index entry of each row of a batch of complete rows. The entries lack their file and position.
func (k *KeyEncoder) eachEntry(table *batch.Layout, b *batch.Batch, visit func(row int, key []byte, e keyindex.Entry) error) (err error) {
	k.Index(b)
	k.digests = digestRows(k.digests, table, table.Columns, b)
	for row := 0; row < b.Rows && err == nil; row++ {
		err = visit(row, k.Key(row), keyindex.Entry{Digest: k.digests[row], Order: k.order(row)})
	}
	return err
}

// IndexBuilder indexes rows that have distinct keys, before their files and positions are known. It ends with Close.
type IndexBuilder struct {
	options stage.Options
	keys    *KeyEncoder
	sorter  *spill.Sorter
	record  []byte
}

// NewIndexBuilder starts with no rows.
func NewIndexBuilder(options Options) *IndexBuilder {
	keys := NewKeyEncoder(options.Stage.Table.Node, options.Key, options.Precombine)
	return &IndexBuilder{options: options.Stage, keys: keys, sorter: options.NewSorter()}
}

// Add takes some rows. number returns the number by which Write will ask for a row.
func (ib *IndexBuilder) Add(b *batch.Batch, number func(row int) int64) error {
	return ib.keys.eachEntry(ib.options.Table, b, func(row int, key []byte, e keyindex.Entry) error {
		ib.record = binary.LittleEndian.AppendUint32(binary.AppendUvarint(ib.record[:0], uint64(number(row))), e.Digest)
		ib.record = append(ib.record, e.Order...)
		return ib.sorter.Add(key, ib.record)
	})
}

// Write writes a run, unless there is no entry. locate returns the file and position of a row, or a Seq of 0 to leave the row out.
func (ib *IndexBuilder) Write(ctx context.Context, locate func(number int64) (seq int64, position uint32)) ([]manifest.IndexRun, error) {
	return keyindex.Write(ctx, ib.options.Pending, func(w *keyindex.Writer) error {
		return ib.sorter.Each(func(key, record []byte) error {
			number, rest := batch.CutNumber(record)
			e := keyindex.Entry{Digest: binary.LittleEndian.Uint32(rest), Order: rest[4:]}
			if e.Seq, e.Row = locate(number); e.Seq == 0 {
				return nil
			}
			return w.Add(key, &e)
		})
	})
}

// Close frees the entries.
func (ib *IndexBuilder) Close() { ib.sorter.Close() }

// Rebuild writes an index of the rows of some files, and adds the tombstones of an old index.
func Rebuild(ctx context.Context, options Options, projection *view.Projection, files []manifest.File, old []manifest.IndexRun) ([]manifest.IndexRun, error) {
	entries := NewIndexBuilder(options)
	defer entries.Close()
	err := projection.RelationOfFiles(files).ScanAll(ctx).EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
		return entries.Add(b, func(row int) int64 { return int64(ids[row]) })
	})
	if err != nil {
		return nil, err
	}
	rows, err := entries.Write(ctx, func(id int64) (int64, uint32) {
		return files[view.RowID(id).File()].Seq, view.RowID(id).Position()
	})
	if err != nil {
		return nil, err
	}
	tombstones, err := keyindex.Merge(ctx, options.Stage.Pending, old, func(_ []byte, e keyindex.Entry) (bool, error) { return e.IsTombstone(), nil })
	return append(rows, tombstones...), err
}

// tally is a count and a checksum of index entries that does not depend on their order.
type tally struct {
	count  int64
	digest uint64
}

func (t *tally) add(key []byte, e keyindex.Entry) {
	var fixed [16]byte
	binary.LittleEndian.PutUint64(fixed[:], uint64(e.Seq))
	binary.LittleEndian.PutUint64(fixed[8:], uint64(e.Row)<<32|uint64(e.Digest))
	t.count, t.digest = t.count+1, t.digest+xxh3.HashSeed(key, xxh3.HashSeed(e.Order, xxh3.Hash(fixed[:])))
}

// Verify fails with ErrMismatch unless the index has the right position, precombine values and digest for each row of
// some files.
func Verify(ctx context.Context, options Options, t Table, store storage.Store, files []manifest.File) (err error) {
	type live struct {
		positions  *roaring.Bitmap
		hasDigests bool
	}
	bySeq := map[int64]live{}
	for i := range storage.Prefetching(ctx, store, files, view.Bitmaps.File) {
		f := live{hasDigests: files[i].Written >= t.DigestsFrom}
		if f.positions, err = view.LivePositions(ctx, &files[i], store); err != nil {
			return err
		}
		bySeq[files[i].Seq] = f
	}
	note := func(in *tally, key []byte, e keyindex.Entry) {
		if f := bySeq[e.Seq]; f.positions != nil && f.positions.Contains(e.Row) {
			if !f.hasDigests {
				e.Digest = 0
			}
			in.add(key, e)
		}
	}
	var indexed, stored tally
	err = keyindex.Each(ctx, store, t.Runs, func(key []byte, e keyindex.Entry) error {
		note(&indexed, key, e)
		return nil
	})
	if err != nil {
		return err
	}
	keys := NewKeyEncoder(options.Stage.Table.Node, options.Key, options.Precombine)
	err = t.Projection.RelationOfFiles(files).ScanAll(ctx).EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
		return keys.eachEntry(options.Stage.Table, b, func(row int, key []byte, e keyindex.Entry) error {
			e.Seq, e.Row = files[ids[row].File()].Seq, ids[row].Position()
			note(&stored, key, e)
			return nil
		})
	})
	if err == nil && indexed != stored {
		err = fmt.Errorf("%w: it leads to %d of %d, or has other values for some", ErrMismatch, indexed.count, stored.count)
	}
	return err
}

// ErrMismatch means that an index does not match the table's rows.
var ErrMismatch = errors.New("the index does not match the rows")

// SameTombstones reports whether two indexes have the same tombstones, ignoring the ones made before a version.
func SameTombstones(ctx context.Context, store storage.Store, a, b []manifest.IndexRun, from int64) (bool, error) {
	var tallies [2]tally
	for i, runs := range [][]manifest.IndexRun{a, b} {
		err := keyindex.Each(ctx, store, runs, func(key []byte, e keyindex.Entry) error {
			if e.IsTombstone() && e.Version >= from {
				tallies[i].add(key, e)
			}
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	return tallies[0] == tallies[1], nil
}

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
		return tombstones.Each(func(key, order []byte) error { return w.Add(key, &keyindex.Entry{Version: version, Order: order}) })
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
			return w.Add(key, &keyindex.Entry{Version: version, Order: e.Order})
		})
	})
}
