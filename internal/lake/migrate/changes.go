package migrate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Format 1 stored no changes. Its commits added and removed whole files, so the manifest entries give their changes.
// A lake of any later format can hold such commits.

// commitKeyBytes is the length of a kind, a table id and a version. The key of a change adds a number.
const commitKeyBytes = 1 + 32 + 8

// scanChanges visits the stored changes in a range, and between them the changes of the commits that have none.
func (t *translation) scanChanges(from, to []byte, visit visitor) error {
	// A range may start among the changes of a commit, and only its first change tells whether it has any.
	start, visitAll := from[:min(len(from), commitKeyBytes)], visit
	visit = func(key, value []byte, isNew bool) error {
		if bytes.Compare(key, from) < 0 {
			return nil
		}
		return visitAll(key, value, isNew)
	}
	next := withKind('c', start) // the first commit whose changes have not been visited
	err := t.Tx.Scan(start, to, func(key, value []byte) error {
		if len(key) >= commitKeyBytes {
			commit := withKind('c', key[:commitKeyBytes])
			if err := t.scanCommits(next, commit, visit); err != nil {
				return err
			}
			next = withNumbers(commit[:commitKeyBytes-8], lastNumber(commit)+1)
		}
		return visit(key, value, false)
	})
	if err != nil {
		return err
	}
	return t.scanCommits(next, withKind(to[0]-1, to), visit)
}

// scanCommits visits the changes that it derives for the commits in a range.
func (t *translation) scanCommits(from, to []byte, visit visitor) error {
	if bytes.Compare(from, to) >= 0 {
		return nil
	}
	return t.Tx.Scan(from, to, func(key, value []byte) error {
		c, damage := meta.DecodeEntry[meta.Commit](key, value)
		if damage != nil || c.Inserted+c.Deleted == 0 {
			return nil //nolint:nilerr // a damaged commit is copied as it is, and check reports it
		}
		changes, err := t.wholeFileChanges(string(key[1:commitKeyBytes-8]), c)
		for i := 0; i < len(changes) && err == nil; i++ {
			changeKey := withNumbers(withKind('d', key), int64(i))
			if value, err = meta.EncodeEntry(changeKey, changes[i]); err == nil {
				err = visit(changeKey, value, true)
			}
		}
		return err
	})
}

// wholeFileChanges returns the files that a commit removed and then those that it added. It returns none if vacuum has
// removed the commit's changes, or if damage keeps them from adding up to the commit's counts. Check then reports the damage.
func (t *translation) wholeFileChanges(id string, c meta.Commit) (changes []manifest.Selection, err error) {
	table, err := t.table(id)
	if err != nil || table.ID == "" || table.gaps.Overlaps(manifest.Span{First: c.Version - 1, Last: c.Version}) {
		return nil, err
	}
	missing := c.Inserted + 2*c.Updated + c.Deleted
	visit := func(key, value []byte) error { //nolint:unparam // Scan needs this signature
		entry, damage := meta.DecodeEntry[manifest.Entry](key, value)
		entry.DeriveWritten()
		change := manifest.Whole(entry.File, manifest.Insert)
		if entry.To == c.Version && entry.To > 0 {
			change.Change, change.Version, change.Time = manifest.Delete, c.Version, c.Time
		}
		if damage == nil && change.Version == c.Version {
			changes, missing = append(changes, change), missing-change.Rows
		}
		return nil
	}
	live, retired := []byte("l"+id), []byte("r"+id)
	err = t.Tx.Scan(withNumbers(live, c.Version), withNumbers(live, c.Version+1), visit)
	for _, node := range meta.NodesOver(c.Version, table.Head) {
		err = cmp.Or(err, t.Tx.Scan(withNumbers(retired, node, c.Version), withNumbers(retired, node, c.Version+1), visit))
	}
	if c.Deleted > 0 {
		for _, node := range meta.NodesOver(c.Version-1, table.Head) {
			err = cmp.Or(err, t.Tx.Scan(withNumbers(retired, node), withNumbers(retired, node, c.Version), func(key, value []byte) error {
				if lastNumber(key) != c.Version { // the key ends with the entry's To
					return nil
				}
				return visit(key, value)
			}))
		}
	}
	if err != nil || missing != 0 {
		return nil, err
	}
	slices.SortFunc(changes, func(a, b manifest.Selection) int { return cmp.Compare(a.File.Seq, b.File.Seq) })
	return changes, nil
}

// history is a table's entry, and the versions that vacuum has removed.
type history struct {
	meta.Table
	gaps manifest.SpanSet
}

// table finds a named or dropped table. It returns the zero value if the table's entry is damaged.
func (t *translation) table(id string) (_ history, err error) {
	if t.tables == nil {
		t.tables = map[string]history{}
		for _, kind := range []byte("gt") {
			err = cmp.Or(err, t.Scan([]byte{kind}, []byte{kind + 1}, func(key, value []byte) error {
				table, err := meta.DecodeEntry[meta.Table](key, value)
				if err == nil {
					h := history{Table: table}
					h.gaps, err = meta.NewTx(t.Tx).Gaps(table)
					t.tables[table.ID] = h
				}
				if errors.Is(err, storage.ErrDamaged) {
					return nil
				}
				return err
			}))
		}
	}
	return t.tables[id], err
}

func withNumbers(key []byte, numbers ...int64) []byte {
	key = slices.Clone(key)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint64(key, uint64(n))
	}
	return key
}

func lastNumber(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[len(key)-8:])) }
