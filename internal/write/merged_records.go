package write

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// A merge takes the source's transaction records along with its rows, so that a retry on the target is a repeat.

type transactionKey struct{}

// InTransaction returns a context for the writes of a SQL transaction. Its id is the commit's, but their rows' births must have it too.
func InTransaction(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, transactionKey{}, id)
}

func transactionOf(ctx context.Context) string {
	id, _ := ctx.Value(transactionKey{}).(string)
	return id
}

// TableVersion is a version of a table, whose metadata is in a lake.
type TableVersion struct {
	Lake    *lake.Lake
	Entry   meta.Table
	Version int64
}

// travels reports whether a merge does on the target what a write did on the source.
func travels(record meta.Commit) bool {
	return record.Merged == nil && !slices.Contains([]string{lake.OpTag, lake.OpCompact, lake.OpPurge, lake.OpRepair}, record.Operation)
}

// Transactions is the transaction records that a merge takes from a version of its source's table.
type Transactions struct {
	from    TableVersion
	since   int64 // the version after which they were looked for
	records []meta.Commit
}

// TransactionsFor finds the records that are in effect in a version, but neither in a merge's base nor in its target. Those are nil
// for a table that the merge brings. It reads only the commits since the target's last merge of this table, or since their fork.
func (v TableVersion) TransactionsFor(ctx context.Context, base, target *TableVersion) (_ *Transactions, err error) {
	since, others := int64(-1), []*TableVersion{}
	if target != nil {
		since, others = v.Entry.LastShared(base.Entry, min(v.Version, base.Version)), []*TableVersion{base, target}
		err = target.Lake.View(ctx, func(tx *meta.Tx) error {
			taken, found, err := tx.Taken(target.Entry.ID, v.Entry.ID)
			if found {
				since = max(since, taken)
			}
			return err
		})
	}
	db, openErr := v.Lake.Readable(ctx)
	if err = cmp.Or(err, openErr); err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	if err := db.Walk(v.Entry).TxnIDs(ctx, since, v.Version, func(id string) { ids[id] = true }); err != nil {
		return nil, err
	}
	records, err := v.inEffect(ctx, slices.Collect(maps.Keys(ids)))
	maps.DeleteFunc(records, func(_ string, r meta.Commit) bool { return !travels(r) })
	for i := 0; i < len(others) && err == nil; i++ {
		var known map[string]meta.Commit
		known, err = others[i].inEffect(ctx, slices.Collect(maps.Keys(records)))
		for id := range known {
			delete(records, id)
		}
	}
	return &Transactions{v, since, slices.Collect(maps.Values(records))}, err
}

// inEffect returns the records of those of some transaction ids that are in effect in the version.
func (v TableVersion) inEffect(ctx context.Context, ids []string) (map[string]meta.Commit, error) {
	const inOneTransaction = 1024
	records, oldest := map[string]meta.Commit{}, v.Version
	for some := range slices.Chunk(ids, inOneTransaction) {
		err := v.Lake.View(ctx, func(tx *meta.Tx) error {
			for _, id := range some {
				if r, found, err := tx.TxnRecord(v.Entry, id); err != nil {
					return err
				} else if found {
					records[id], oldest = r, min(oldest, slices.Min(append(slices.Clip(r.Earlier), r.Version)))
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if len(records) == 0 {
		return records, nil
	}
	restores, err := meta.Query(ctx, v.Lake, func(tx *meta.Tx) ([]meta.Commit, error) {
		return tx.Restores(v.Entry, manifest.Span{First: oldest + 1, Last: v.Version})
	})
	ancestors := lake.AncestorsOf(v.Version, restores)
	maps.DeleteFunc(records, func(_ string, r meta.Commit) bool {
		_, isIn := appliedIn(ancestors, r)
		return !isIn
	})
	return records, err
}

// Adopt stores the records as those of a table's newest version.
func (t *Transactions) Adopt(tx *meta.Tx, entry meta.Table) error {
	head, err := tx.Commit(entry, entry.Head)
	for i := 0; i < len(t.records) && err == nil; i++ {
		r := t.records[i]
		// A purge looks for texts only where they were first stored.
		r.Message, r.Predicate, r.Sources = "", "", nil
		r.ID, r.Version, r.Time, r.Rows, r.Earlier, r.Restored = head.ID, head.Version, head.Time, head.Rows, nil, nil
		err = errors.Join(putTransaction(tx, entry, r), tx.PutLooseTxnID(entry.ID, r))
	}
	const fewCommits = 32 // the next merge can read these again, so a short-lived branch need not leave an entry for good
	if err != nil || t.from.Version-t.since <= fewCommits {
		return err
	}
	return tx.PutTaken(entry.ID, t.from.Entry.ID, t.from.Version)
}

// NameRecord is the transaction record of a drop, an undrop, a rename or a joint commit, with the origin of each table that it names.
type NameRecord struct {
	meta.NameRecord
	origins map[string]string // by table id
}

// NameTransactions returns those of a branch's NameRecords that are in effect, and that another branch lacks.
func NameTransactions(source, target *meta.Tx) (records []NameRecord, err error) {
	into, err := target.Branch()
	if err != nil {
		return nil, err
	}
	all, err := source.NameRecords(into.History()...)
	origins := map[string]string{}
	for i := 0; i < len(all) && err == nil; i++ {
		r := all[i]
		var isKnown, holds bool
		if !travels(r.Commit) || r.Operation == lake.OpMerge {
			continue
		} else if _, isKnown, err = target.NameTxnRecord(r.Name, r.TxnID); isKnown || err != nil {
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
	tables, err := source.TablesEver()
	for _, t := range tables {
		origins[t.ID] = t.Origin
	}
	return records, err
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
