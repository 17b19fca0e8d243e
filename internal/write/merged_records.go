package write

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// A merge takes the source's transaction records along with its rows, so that a retry on the target is a repeat.

// TableVersion is a version of a table, whose metadata is in a lake.
type TableVersion struct {
	Lake    *lake.Lake
	Entry   meta.Table
	Version int64
}

func (v TableVersion) ancestors(ctx context.Context, since int64) (manifest.SpanSet, error) {
	restores, err := meta.Query(ctx, v.Lake, func(tx *meta.Tx) ([]meta.Commit, error) {
		return tx.Restores(v.Entry, manifest.Span{First: since, Last: v.Version})
	})
	return ancestorsOf(v.Version, restores), err
}

// lastShared returns the last version that is in both histories, or -1.
func (v TableVersion) lastShared(other TableVersion) int64 {
	versions := int(min(v.Version, other.Version) + 1)
	return int64(sort.Search(versions, func(n int) bool { return v.Entry.OwnerOf(int64(n)) != other.Entry.OwnerOf(int64(n)) })) - 1
}

// travels reports whether a merge does on the target what a write did on the source.
func travels(record meta.Commit) bool {
	return record.Merged == nil && !slices.Contains([]string{lake.OpTag, lake.OpCompact, lake.OpPurge, lake.OpRepair}, record.Operation)
}

// TransactionsSince returns the transaction records that are in effect in a version, but not in a base, which may be nil. It reads
// only the records of the tables that have made the versions which the two do not share.
func (v TableVersion) TransactionsSince(ctx context.Context, base *TableVersion) (records []meta.Commit, err error) {
	shared := int64(-1)
	if base != nil {
		shared = v.lastShared(*base)
	}
	ancestors, err := v.ancestors(ctx, shared+1)
	if err != nil {
		return nil, err
	}
	db, err := v.Lake.Readable(ctx)
	for _, owner := range slices.Concat([]meta.Ancestor{{ID: v.Entry.ID, Version: v.Version}}, v.Entry.Ancestors) {
		if owner.Version <= shared || err != nil {
			break
		}
		err = meta.Walk{DB: db, Table: owner.ID}.TxnRecords(ctx, func(record meta.Commit) error {
			at, isIn := appliedIn(ancestors, record)
			if isIn && travels(record) && (at > shared || at == shared && record.Unchanged) && at <= owner.Version {
				records = append(records, record)
			}
			return nil
		})
	}
	if base == nil || err != nil {
		return records, err
	}
	return base.Without(ctx, records)
}

// Without returns those of some records that are not in effect in the version.
func (v TableVersion) Without(ctx context.Context, records []meta.Commit) (rest []meta.Commit, err error) {
	const inOneTransaction = 1024
	ancestors := sync.OnceValues(func() (manifest.SpanSet, error) { return v.ancestors(ctx, v.Entry.First) })
	for some := range slices.Chunk(records, inOneTransaction) {
		own := make([]meta.Commit, len(some))
		err := v.Lake.View(ctx, func(tx *meta.Tx) (err error) {
			for i := 0; i < len(some) && err == nil; i++ {
				own[i], _, err = tx.TxnRecord(v.Entry, some[i].TxnID)
			}
			return err
		})
		for i := 0; i < len(some) && err == nil; i++ {
			var isIn bool
			if own[i].TxnID != "" {
				var versions manifest.SpanSet
				versions, err = ancestors()
				_, isIn = appliedIn(versions, own[i])
			}
			if !isIn {
				rest = append(rest, some[i])
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// AdoptTransactions stores the transaction records of another table as those of a table's newest version.
func AdoptTransactions(tx *meta.Tx, entry meta.Table, records []meta.Commit) error {
	head, err := tx.Commit(entry, entry.Head)
	for i := 0; i < len(records) && err == nil; i++ {
		r := records[i]
		// A purge looks for texts only where they were first stored.
		r.Message, r.Predicate, r.Sources = "", "", nil
		r.ID, r.Version, r.Time, r.Rows, r.Earlier, r.Restored = head.ID, head.Version, head.Time, head.Rows, nil, nil
		err = putTransaction(tx, entry, r)
	}
	return err
}

// NameRecord is the transaction record of a drop, an undrop, a rename or a joint commit, with the origin of each table that it names.
type NameRecord struct {
	meta.NameRecord
	origins map[string]string // by table id
}

// NameTransactions returns those of a branch's NameRecords that are in effect, and that another branch lacks.
func NameTransactions(source, target *meta.Tx) (records []NameRecord, err error) {
	all, err := source.NameRecords()
	origins := map[string]string{}
	for i := 0; i < len(all) && err == nil; i++ {
		r := all[i]
		var isKnown, holds bool
		if _, isKnown, err = target.NameTxnRecord(r.Name, r.TxnID); isKnown || err != nil || !travels(r.Commit) || r.Operation == lake.OpMerge {
			continue
		} else if r.Name == "" {
			_, holds, err = findJoint(source, r.TxnID, "")
		} else {
			holds, err = holdsForName(source, r.Name, r.Commit)
		}
		if holds {
			records = append(records, NameRecord{r, origins})
		}
	}
	if len(records) == 0 || err != nil {
		return nil, err
	}
	tables, err := source.Tables()
	dropped, droppedErr := source.DroppedTables()
	for _, d := range dropped {
		tables = append(tables, d.Table)
	}
	for _, t := range tables {
		origins[t.ID] = t.Origin
	}
	return records, cmp.Or(err, droppedErr)
}

// AdoptNameTransactions stores another branch's records. ids gives the table of this branch for each origin.
func AdoptNameTransactions(tx *meta.Tx, records []NameRecord, ids map[string]string) error {
	for _, r := range records {
		_, isKnown, err := tx.NameTxnRecord(r.Name, r.TxnID) // the merge itself may have that id
		r.Table, r.Members = cmp.Or(ids[r.origins[r.Table]], r.Table), slices.Clone(r.Members)
		for i, m := range r.Members {
			r.Members[i].Table = cmp.Or(ids[r.origins[m.Table]], m.Table)
		}
		switch {
		case isKnown || err != nil:
		case r.Name == "":
			err = tx.PutJointRecord(r.JointRecord)
		default:
			err = tx.PutNameTxnRecord(r.Name, r.Commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
