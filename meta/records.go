package meta

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"lakefs-mount/internal/view"
)

// Record says that a file, less the rows in its bitmap, is part of the versions [From, To).
type Record struct {
	File view.File `json:"file"`
	From int64     `json:"from"`
	To   int64     `json:"to,omitempty"` // 0 while it is part of the newest version
}

// fillIn supplies what format 1 leaves out.
func (r *Record) fillIn() {
	if r.File.Revised == 0 {
		r.File.Written = r.From
	}
}

// fork returns the version in [from, to) with the most trailing zero bits.
//
// Versions are the nodes of an implicit binary search tree, and a retired record
// is filed under the highest node that it covers. So the records of a version
// are all under that version's ancestors, of which there are few, and history
// needs no checkpoints.
func fork(from, to int64) int64 {
	if from == 0 {
		return 0
	}
	low := bits.Len64(uint64((from-1)^(to-1))) - 1
	return (to - 1) >> low << low
}

// ancestors returns the nodes up to head under which a record of the version may be filed.
func ancestors(version, head int64) []int64 {
	nodes := []int64{0}
	for level := bits.TrailingZeros64(uint64(version)); level < bits.Len64(uint64(head)); level++ {
		if node := (version>>level | 1) << level; node < head {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (r Record) key(table string) key {
	if r.To == 0 {
		return tableKey(kindLive, table).with(r.From, r.File.Seq)
	}
	return tableKey(kindRetired, table).with(fork(r.From, r.To), r.From, r.File.Seq, r.To)
}

// span is the entry that leads from a file to one of its records.
type span struct {
	From int64 `json:"from"`
	To   int64 `json:"to,omitempty"`
}

// PutRecord stores a new record.
func (tx *Tx) PutRecord(table string, r Record) error {
	if r.File.Revised != 0 && r.To == 0 {
		if err := tx.put(tableKey(kindNewest, table).with(r.File.Seq), r.From); err != nil {
			return err
		}
	}
	return errors.Join(
		tx.put(r.key(table), r),
		tx.put(tableKey(kindFile, table).with(r.File.Seq, r.From), span{r.From, r.To}),
	)
}

// Retire ends a live record, so that it is not part of version to or later ones.
func (tx *Tx) Retire(table string, r Record, to int64) error {
	if err := tx.kv.Delete(r.key(table)); err != nil {
		return err
	}
	r.To = to
	return tx.PutRecord(table, r)
}

// Records returns the records of a version that exists, in the order of their files.
func (tx *Tx) Records(t Table, version int64) ([]Record, error) {
	live := tableKey(kindLive, t.ID)
	records, err := collect[Record](tx, nil, live, live.with(version+1), nil)
	if version < t.Head {
		endsLater := func(k key) bool { return k.lastNumber() > version }
		for _, node := range ancestors(version, t.Head) {
			if retired := tableKey(kindRetired, t.ID).with(node); err == nil {
				records, err = collect(tx, records, retired, retired.with(version+1), endsLater)
			}
		}
	}
	for i := range records {
		records[i].fillIn()
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.File.Seq, b.File.Seq) })
	return records, err
}

// RecordSince returns a file's oldest record that starts at or after a version.
func (tx *Tx) RecordSince(table string, seq, version int64) (r Record, found bool, err error) {
	var first span
	files, stop := tableKey(kindFile, table), errors.New("stop")
	err = tx.kv.Scan(files.with(seq, version), files.with(seq+1), func(k, stored []byte) (err error) {
		first, err = decode[span](k, stored)
		return cmp.Or(err, stop)
	})
	if !errors.Is(err, stop) {
		return r, false, err
	}
	r, err = get[Record](tx, Record{view.File{Seq: seq}, first.From, first.To}.key(table))
	r.fillIn()
	return r, err == nil, err
}

// RecordIn returns the record of a file in a version. It is fastest for the newest version.
func (tx *Tx) RecordIn(table string, seq, version int64) (r Record, found bool, err error) {
	from, _, err := find[int64](tx, tableKey(kindNewest, table).with(seq))
	if files := tableKey(kindFile, table); err == nil && from > version {
		from = 0
		err = tx.kv.Scan(files.with(seq), files.with(seq, version+1), func(k, _ []byte) error {
			from = key(k).lastNumber()
			return nil
		})
	}
	if err == nil {
		if r, found, err = tx.RecordSince(table, seq, from); err == nil && !found {
			err = fmt.Errorf("%w: file %d has no record", errDamaged, seq)
		}
	}
	return r, found && r.From <= version && (r.To == 0 || r.To > version), err
}
