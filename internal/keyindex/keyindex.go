// Package keyindex is a table's key index. It maps each key to the row that has it, so that a write need not read the table.
//
// An index is a stack of immutable runs, in which the newest entry for a key counts. A version's stack shares its lower
// runs with older versions. A run is a B-tree, and each block is verified against its checksum as it is read.
//
// Runs hold whole keys, not hashes. Telling a collision from a match would mean decoding a row group for each key, which
// costs more than all the rest of a small upsert. Ascending keys also need no sorting, and share prefixes.
//
// Deleting a row does not touch the index, unless it leaves a tombstone. So an entry may outlive its row, and the caller
// must check it against the table's files and deletion vectors.
package keyindex

import (
	"context"
	"encoding/binary"
	"errors"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// MaxBytes is the limit on an encoded key, and on an entry's Order. It keeps a block within 64 KiB.
const MaxBytes = 8 << 10

// Entry is what the index knows of a key: where its row is, or that it was deleted.
type Entry struct {
	Seq    int64  // of the row's file; 0 for a tombstone
	Row    uint32 // the row's position in that file
	Digest uint32 // of the row's values
	// Version is the version that made a tombstone.
	Version int64
	// Order is the row's precombine values, in an encoding that sorts bytewise.
	Order []byte
}

// IsTombstone reports whether the entry records a delete.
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

// parseStored parses an entry of a run, and leaves its Order in the run's own types.
func parseStored(r *manifest.IndexRun, value []byte) Entry {
	e := parseEntry(value)
	if e.IsTombstone() {
		e.Version = r.TombstoneVersion(e.Version)
	}
	return e
}

// parseRunEntry parses an entry of a run, and widens its Order to the present types.
func parseRunEntry(r *manifest.IndexRun, value []byte) (e Entry, err error) {
	if e = parseStored(r, value); r.Older != nil {
		e.Order, err = r.Older.WidenOrder(e.Order)
	}
	return e, err
}

// Index is a stack of open runs. It is for one goroutine.
type Index struct{ cursors []*cursor }

// Open opens runs, given newest first.
func Open(ctx context.Context, store storage.Store, runs []manifest.IndexRun) (*Index, error) {
	x := new(Index)
	for _, run := range storage.Prefetching(ctx, store, runs, func(run manifest.IndexRun) []storage.Want { return []storage.Want{view.WantEnd(&run.Blob)} }) {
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
