package meta

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"lakefs-mount/internal/manifest"
)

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

// ForkNodes returns the nodes up to head under which a record of the version may be filed.
func ForkNodes(version, head int64) []int64 {
	nodes := []int64{0}
	for level := bits.TrailingZeros64(uint64(version)); level < bits.Len64(uint64(head)); level++ {
		if node := (version>>level | 1) << level; node < head {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func entryKey(table string, r manifest.Entry) key {
	if r.To == 0 {
		return tableKey(kindLive, table).with(r.From, r.File.Seq)
	}
	return tableKey(kindRetired, table).with(fork(r.From, r.To), r.From, r.File.Seq, r.To)
}

// fileLookup is the entry that leads from a file to one of its records.
type fileLookup struct {
	From int64 `json:"from"`
	To   int64 `json:"to,omitempty"`
}

type lookup struct {
	key   key
	value any
}

// leads returns the entries by which a record is found. They hold nothing that it does not.
func lookups(table string, r manifest.Entry) []lookup {
	leads := []lookup{{tableKey(kindFile, table).with(r.File.Seq, r.From), fileLookup{r.From, r.To}}}
	if r.To == 0 && r.File.Revised != 0 {
		leads = append(leads, lookup{tableKey(kindNewest, table).with(r.File.Seq), r.From})
	}
	if r.To == 0 && r.File.Size < SmallFileBytes {
		leads = append(leads, lookup{smallKey(table, &r.File), SmallFileOf(&r.File)})
	}
	return leads
}

// PutManifestEntry stores a record.
func (tx *Tx) PutManifestEntry(table string, r manifest.Entry) error {
	err := tx.put(entryKey(table, r), r)
	for _, lead := range lookups(table, r) {
		err = errors.Join(err, tx.put(lead.key, lead.value))
	}
	return err
}

// DeleteManifestEntry removes a record from history.
func (tx *Tx) DeleteManifestEntry(table string, r manifest.Entry) error {
	newest := tableKey(kindNewest, table).with(r.File.Seq)
	from, found, err := find[int64](tx, newest)
	if found && from == r.From {
		err = tx.kv.Delete(newest)
	}
	for _, lead := range lookups(table, r) {
		err = errors.Join(err, tx.kv.Delete(lead.key))
	}
	return errors.Join(err, tx.kv.Delete(entryKey(table, r)))
}

// Retire ends a live record, so that it is not part of version to or later ones.
func (tx *Tx) Retire(table string, r manifest.Entry, to int64) error {
	if err := errors.Join(tx.kv.Delete(entryKey(table, r)), tx.kv.Delete(smallKey(table, &r.File))); err != nil {
		return err
	}
	r.To = to
	return tx.PutManifestEntry(table, r)
}

// Manifest returns the records of a version that exists, in the order of their files.
func (tx *Tx) Manifest(t Table, version int64) ([]manifest.Entry, error) {
	live := tableKey(kindLive, t.ID)
	records, err := collect[manifest.Entry](tx, nil, live, live.with(version+1), nil)
	if version < t.Head {
		endsLater := func(k key) bool { return k.lastNumber() > version }
		for _, node := range ForkNodes(version, t.Head) {
			if retired := tableKey(kindRetired, t.ID).with(node); err == nil {
				records, err = collect(tx, records, retired, retired.with(version+1), endsLater)
			}
		}
	}
	for i := range records {
		records[i].DeriveWritten()
	}
	slices.SortFunc(records, func(a, b manifest.Entry) int { return cmp.Compare(a.File.Seq, b.File.Seq) })
	return records, err
}

// ManifestEntrySince returns a file's oldest record that starts at or after a version.
func (tx *Tx) ManifestEntrySince(table string, seq, version int64) (r manifest.Entry, found bool, err error) {
	files := tableKey(kindFile, table)
	first, err := collectFirst[fileLookup](tx, files.with(seq, version), files.with(seq+1), 1)
	if len(first) == 0 || err != nil {
		return r, false, err
	}
	r, err = get[manifest.Entry](tx, entryKey(table, manifest.Entry{File: manifest.File{Seq: seq}, From: first[0].From, To: first[0].To}))
	r.DeriveWritten()
	return r, err == nil, err
}

// ManifestEntryIn returns the record of a file in a version. It is fastest for the newest version.
func (tx *Tx) ManifestEntryIn(t Table, seq, version int64) (r manifest.Entry, found bool, err error) {
	table := t.ID
	from, isKnown, err := find[int64](tx, tableKey(kindNewest, table).with(seq))
	if files := tableKey(kindFile, table); err == nil && (!isKnown || from > version) {
		from = 0
		err = tx.kv.Scan(files.with(seq), files.with(seq, version+1), func(k, _ []byte) error {
			from = key(k).lastNumber()
			return nil
		})
	}
	if err == nil {
		if r, found, err = tx.ManifestEntrySince(table, seq, from); err == nil && !found && t.Horizon == 0 && t.Purges == 0 {
			err = fmt.Errorf("%w: file %d has no record", errDamaged, seq)
		}
	}
	return r, found && r.From <= version && (r.To == 0 || r.To > version), err
}
