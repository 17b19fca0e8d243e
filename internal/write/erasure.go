package write

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// Erasure is a change to versions that are already committed, in a table and in the rest of its family.
type Erasure struct {
	Loss
	// Relatives has the family's other tables, by id. Each counts the purge, and one that has a Loss also gets a version.
	Relatives map[string]*Loss
	Objects   map[string]bool        // the objects that the changed history needs
	Updates   []func(*meta.Tx) error // each replaces a metadata entry
}

// Loss is the rows that a purge takes from a table.
type Loss struct {
	Rows       int64 // in all of history, counting each stored copy
	NewestRows int64 // in the newest version
}

// LockFamily takes the compaction locks and the write locks of the tables with some ids, among them the write's own, until
// unlock is called. A dry run needs no lock.
func (t *Txn) LockFamily(ctx context.Context, ids []string) (unlock func(), _ error) {
	db, err := t.Table.Lake.Readable(ctx)
	if err != nil || t.Options.DryRun {
		return func() {}, err
	}
	var names []string
	ids = slices.Sorted(slices.Values(ids))
	for _, id := range ids {
		names = append(names, id+lake.CompactionLock)
	}
	t.unlock, err = db.Lock(ctx, append(names, ids...)...)
	return t.Unlock, err
}

// save amends the history, and commits to the relatives. purge is the commit of the table itself.
func (e *Erasure) save(tx *meta.Tx, purge meta.Commit, storageID string) error {
	family, err := tx.Family(storageID)
	record := meta.Commit{ID: purge.ID, Operation: purge.Operation, Message: purge.Message, User: purge.User}
	for _, entry := range family {
		loss, isRelative := e.Relatives[entry.ID]
		if err != nil || !isRelative {
			continue
		} else if loss == nil {
			entry.Purges++
			err = tx.ReplaceTable(entry)
			continue
		}
		s := State{Entry: entry}
		if s.Commit, s.Definition, err = lake.Newest(tx, entry); err == nil {
			c := newChange(s, Effect{Touches: true, LastSeq: entry.LastSeq, Definition: s.Definition, Erasure: &Erasure{Loss: *loss}}, record, purge.Time, false)
			c.commit.TopRun = s.Commit.TopRun
			err = errors.Join(tx.PutCommit(entry.ID, c.commit), tx.ReplaceTable(c.entry))
		}
	}
	for i := 0; i < len(e.Updates) && err == nil; i++ { // these come last, as a Loss counts from the rows before the purge
		err = e.Updates[i](tx)
	}
	return err
}
