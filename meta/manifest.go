package meta

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/manifest"
)

// nodeOf returns the version in [from, to) with the most trailing zero bits.
//
// Versions are the nodes of an implicit binary search tree, and a retired manifest entry is filed under the highest node that it covers. So
// all entries of a version are under that version's few ancestors. A commit writes only its change, and history needs no checkpoints.
func nodeOf(from, to int64) int64 {
	if from == 0 {
		return 0
	}
	low := bits.Len64(uint64((from-1)^(to-1))) - 1
	return (to - 1) >> low << low
}

// NodesOver returns the nodes below head under which a retired manifest entry of the version may be filed.
func NodesOver(version, head int64) []int64 {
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
	return tableKey(kindRetired, table).with(nodeOf(r.From, r.To), r.From, r.File.Seq, r.To)
}

// fileLookup leads from a file's Seq to one of the file's manifest entries.
type fileLookup struct {
	From int64 `json:"from"`
	To   int64 `json:"to,omitempty"`
}

type lookup struct {
	key   key
	value any
}

// lookups returns the lookup entries of a manifest entry. They are derived from it, so a repair can rebuild them.
func lookups(table string, r manifest.Entry) []lookup {
	all := []lookup{{tableKey(kindFile, table).with(r.File.Seq, r.From), fileLookup{r.From, r.To}}}
	if r.To == 0 && r.File.Revised != 0 {
		all = append(all, lookup{tableKey(kindNewest, table).with(r.File.Seq), r.From})
	}
	if r.To == 0 && r.File.Size < SmallFileBytes {
		all = append(all, lookup{smallKey(table, &r.File), SmallFileOf(&r.File)})
	}
	return all
}

// PutManifestEntry stores a manifest entry and its lookup entries.
func (tx *Tx) PutManifestEntry(table string, r manifest.Entry) error {
	err := tx.put(entryKey(table, r), r)
	for _, l := range lookups(table, r) {
		err = errors.Join(err, tx.put(l.key, l.value))
	}
	return err
}

// DeleteManifestEntry removes a manifest entry and its lookup entries from the history.
func (tx *Tx) DeleteManifestEntry(table string, r manifest.Entry) error {
	newest := tableKey(kindNewest, table).with(r.File.Seq)
	from, found, err := find[int64](tx, newest)
	if found && from == r.From {
		err = tx.kv.Delete(newest)
	}
	for _, l := range lookups(table, r) {
		err = errors.Join(err, tx.kv.Delete(l.key))
	}
	return errors.Join(err, tx.kv.Delete(entryKey(table, r)))
}

// Retire ends a live manifest entry, so that its file is not part of version to or of later versions.
func (tx *Tx) Retire(t Table, r manifest.Entry, to int64) error {
	table := t.ID
	if t.OwnerOf(r.From) != table {
		return tx.put(tableKey(kindEnded, table).with(r.File.Seq), ended{r.File.Seq, to})
	}
	if err := errors.Join(tx.kv.Delete(entryKey(table, r)), tx.kv.Delete(smallKey(table, &r.File))); err != nil {
		return err
	}
	r.To = to
	return tx.PutManifestEntry(table, r)
}

// Manifest returns the manifest entries of a version that exists, ordered by Seq.
func (tx *Tx) Manifest(t Table, version int64) (entries []manifest.Entry, err error) {
	if t.isFork() {
		entries, err = tx.inheritedManifest(t, version)
	}
	if err != nil || t.OwnerOf(version) != t.ID {
		return entries, err
	}
	live := tableKey(kindLive, t.ID)
	if entries, err = collect(tx, entries, live, live.with(version+1), nil); version < t.Head {
		endsLater := func(k key) bool { return k.lastNumber() > version }
		for _, node := range NodesOver(version, t.Head) {
			if retired := tableKey(kindRetired, t.ID).with(node); err == nil {
				entries, err = collect(tx, entries, retired, retired.with(version+1), endsLater)
			}
		}
	}
	for i := range entries {
		entries[i].DeriveWritten()
	}
	slices.SortFunc(entries, func(a, b manifest.Entry) int { return cmp.Compare(a.File.Seq, b.File.Seq) })
	return entries, err
}

// ManifestSince returns the manifest entries that start or end at a version after 0, or at any later one, in no order. They
// are the difference between the manifests of those versions, and cost no more than that to read.
func (tx *Tx) ManifestSince(t Table, version int64) (entries []manifest.Entry, err error) {
	if t.isFork() {
		entries, err = tx.inheritedSince(t, version)
	}
	live, retired := tableKey(kindLive, t.ID), tableKey(kindRetired, t.ID)
	for _, all := range []key{live, retired} {
		if err == nil {
			entries, err = collect(tx, entries, all.with(version), all.end(), nil)
		}
	}
	for _, node := range NodesOver(version-1, version) {
		if err == nil {
			entries, err = collect(tx, entries, retired.with(node), retired.with(node+1), func(k key) bool { return k.lastNumber() >= version })
		}
	}
	for i := range entries {
		entries[i].DeriveWritten()
	}
	return entries, err
}

// HasMoreFiles reports whether a table's newest version has more than some number of files. It reads no further than that.
// For a fork the answer is an estimate.
func (tx *Tx) HasMoreFiles(t Table, than int) (bool, error) {
	live := tableKey(kindLive, t.ID)
	keys, err := tx.firstKeys(live, live.end(), than+1)
	if err == nil && len(keys) <= than && t.isFork() {
		return tx.HasMoreFiles(t.parent(), than-len(keys))
	}
	return len(keys) > than, err
}

// ManifestEntrySince returns a file's oldest manifest entry that starts at or after a version.
func (tx *Tx) ManifestEntrySince(t Table, seq, version int64) (r manifest.Entry, found bool, err error) {
	if t.OwnerOf(version) != t.ID {
		if r, found, err = tx.ManifestEntrySince(t.parent(), seq, version); err != nil || found && t.OwnerOf(r.From) != t.ID {
			return tx.inheritEntry(t, r, err)
		}
	}
	return tx.ownEntrySince(t.ID, seq, version)
}

func (tx *Tx) ownEntrySince(table string, seq, version int64) (r manifest.Entry, found bool, err error) {
	files := tableKey(kindFile, table)
	first, err := collectFirst[fileLookup](tx, files.with(seq, version), files.with(seq+1), 1)
	if len(first) == 0 || err != nil {
		return r, false, err
	}
	r, err = get[manifest.Entry](tx, entryKey(table, manifest.Entry{File: manifest.File{Seq: seq}, From: first[0].From, To: first[0].To}))
	r.DeriveWritten()
	return r, err == nil, err
}

// ManifestEntryIn returns a file's manifest entry in a version. It is fastest for the newest version.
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
	switch {
	case err != nil:
	case from == 0 && t.isFork(): // the fork has no entry of its own so far
		if r, found, err = tx.ManifestEntryIn(t.parent(), seq, min(version, t.parent().Head)); found {
			r, found, err = tx.inheritEntry(t, r, err)
		}
	default:
		// Vacuum and purge remove entries, and a clone never had those of its source's earlier files.
		if r, found, err = tx.ownEntrySince(table, seq, from); err == nil && !found && t.Horizon == 0 && t.Purges == 0 && !t.isClone() {
			err = fmt.Errorf("%w: file %d has no manifest entry", errDamaged, seq)
		}
	}
	return r, found && r.From <= version && (r.To == 0 || r.To > version), err
}

// isClone reports whether a table, or the table that it is a fork of, began with another's objects.
func (t Table) isClone() bool { return t.StorageID != "" && t.OwnerOf(t.First) != t.StorageID }

// SmallFileBytes is the size below which a live file is listed under its partition. Auto-compaction
// finds its candidates in that list, without reading the whole manifest.
const SmallFileBytes = 4 << 20

// SmallFile is an entry in a partition's list of small files.
type SmallFile struct {
	Seq  int64 `json:"seq"`
	Rows int64 `json:"rows"`
	Size int64 `json:"size"`
}

// SmallFileOf returns the list entry of a file.
func SmallFileOf(f *manifest.File) SmallFile { return SmallFile{f.Seq, f.Rows, f.Size} }

func smallKeys(table string, partition manifest.Partition) key {
	return tableKey(kindSmall, table).with(int64(xxh3.HashString(partition.Key())))
}

func smallKey(table string, f *manifest.File) key {
	return smallKeys(table, f.Partition).with(math.MaxInt64 - f.Seq)
}

// SmallFiles returns a partition's newest small live files, up to a limit. The list is only a hint. It
// may lack a file, such as an inherited one, or name a file that is gone or belongs to another partition.
func (tx *Tx) SmallFiles(table string, partition manifest.Partition, most int) ([]SmallFile, error) {
	all := smallKeys(table, partition)
	return collectFirst[SmallFile](tx, all, all.with(math.MaxInt64), most)
}
