// Package keyindex is the record index: it leads from a key to the row that has
// it, so that a write need not read the table.
//
// An index is a stack of runs, in which the newest entry for a key counts. A run is
// an immutable B-tree of whole keys, so no two keys can be mistaken for each
// other, and each block is verified as it is read. An entry may outlive its row:
// the table's files and bitmaps say whether the row is still there.
package keyindex

import (
	"context"
	"encoding/binary"
	"errors"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// MaxBytes is the limit on an encoded key, and on an entry's Order. It keeps a block within 64 KiB.
const MaxBytes = 8 << 10

// Entry is what is known about a key: where its row is, or that it was deleted.
type Entry struct {
	Seq    int64  // of the row's file; 0 for a delete marker
	Row    uint32 // the row's position in that file
	Digest uint32 // of the row's values
	// Version is the one that made a delete marker.
	Version int64
	// Order is the precombine values, as package sortkey encodes them.
	Order []byte
}

// IsTombstone reports whether the entry stands for a delete.
func (e *Entry) IsTombstone() bool { return e.Seq == 0 }

func (e *Entry) appendTo(dst []byte) []byte {
	if dst = binary.AppendUvarint(dst, uint64(e.Seq)); e.IsTombstone() {
		dst = binary.AppendUvarint(dst, uint64(e.Version))
	} else {
		dst = binary.LittleEndian.AppendUint32(binary.AppendUvarint(dst, uint64(e.Row)), e.Digest)
	}
	return append(dst, e.Order...)
}

func parseEntry(value []byte) Entry {
	seq, value := batch.CutNumber(value)
	number, value := batch.CutNumber(value)
	if seq == 0 {
		return Entry{Version: number, Order: value}
	}
	return Entry{Seq: seq, Row: uint32(number), Digest: binary.LittleEndian.Uint32(value), Order: value[4:]}
}

func parseRunEntry(r *manifest.IndexRun, value []byte) (e Entry, err error) {
	if e = parseEntry(value); r.Older != nil {
		e.Order, err = r.Older.WidenOrder(e.Order)
	}
	return e, err
}

// Index is some open runs. It is for one goroutine.
type Index struct{ cursors []*cursor }

// Open opens runs, given newest first.
func Open(ctx context.Context, store storage.Store, runs []manifest.IndexRun) (*Index, error) {
	x := new(Index)
	for _, run := range runs {
		c, err := openCursor(ctx, store, run)
		if err != nil {
			return nil, errors.Join(err, x.Close())
		}
		x.cursors = append(x.cursors, c)
	}
	return x, nil
}

// Find returns the newest entry for a key, which is valid until the next call.
// Keys must come in ascending order, so that no block is read twice.
func (x *Index) Find(key []byte) (e Entry, found bool, err error) {
	for _, c := range x.cursors {
		if value, err := c.find(key); err != nil {
			return e, false, err
		} else if value != nil {
			e, err = parseRunEntry(&c.run, value)
			return e, err == nil, err
		}
	}
	return e, false, nil
}

// Close releases the runs.
func (x *Index) Close() (err error) {
	for _, c := range x.cursors {
		err = errors.Join(err, c.object.Close())
	}
	return err
}
