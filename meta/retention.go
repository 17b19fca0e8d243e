package meta

import (
	"context"
	"errors"

	"lakefs-mount/internal/manifest"
)

// Gaps returns the versions that vacuum has removed. Their commits and definitions stay.
func (tx *Tx) Gaps(t Table) (manifest.SpanSet, error) {
	return collectAll[manifest.Span](tx, tableKey(kindGap, t.ID))
}

// PutGaps replaces the set of vacuumed versions.
func (tx *Tx) PutGaps(table string, gaps manifest.SpanSet) error {
	all := tableKey(kindGap, table)
	err := tx.deleteAll(all)
	for _, gap := range gaps {
		err = errors.Join(err, tx.put(all.with(gap.Last), gap))
	}
	return err
}

// GapIn returns the first gap that overlaps some versions.
func (tx *Tx) GapIn(t Table, versions manifest.Span) (gap manifest.Span, found bool, err error) {
	if versions.First >= t.Horizon {
		return gap, false, nil
	}
	all := tableKey(kindGap, t.ID)
	next, err := collectFirst[manifest.Span](tx, all.with(max(versions.First, 0)), all.end(), 1)
	if len(next) == 0 || err != nil {
		return gap, false, err
	}
	return next[0], next[0].First <= versions.Last, nil
}

// Purges is the state that the lake's purges leave for other processes.
type Purges struct {
	// Time is when the last purge ran. Anything that was cached earlier may hold purged rows.
	Time int64 `json:"time"`
	// Unfinished has the storage ids of the families whose purged rows may still be in unreferenced files.
	Unfinished []string `json:"unfinished,omitempty"`
	// LogPosition, if set, is the LSN up to which PostgreSQL's write-ahead log may hold purged values.
	LogPosition string `json:"log_position,omitempty"`
}

// Purges returns the state of the purges, or the zero value if there has been no purge.
func (tx *Tx) Purges() (Purges, error) {
	p, _, err := find[Purges](tx, key{kindPurges})
	return p, err
}

// Purges is Tx.Purges in a transaction of its own.
func (db *DB) Purges(ctx context.Context) (Purges, error) { return Query(ctx, db, (*Tx).Purges) }

// PutPurges stores the state of the purges.
func (tx *Tx) PutPurges(p Purges) error { return tx.put(key{kindPurges}, p) }

// Inbox records that one folder of a shared lake holds mount inputs for a table. Only a purge that runs in
// that folder can search them. The entry outlives its table, as the input files do.
type Inbox struct {
	Table  string `json:"table"`  // an id
	Folder string `json:"folder"` // an id
	Host   string `json:"host"`
	Path   string `json:"path"`
}

func (i Inbox) key() key { return tableKey(kindInbox, i.Table).withText(i.Folder) }

// Inboxes returns the entries of the table with an id. For "", it returns those of all tables.
func (tx *Tx) Inboxes(table string) ([]Inbox, error) {
	return collectAll[Inbox](tx, tableKey(kindInbox, table))
}

// PutInbox stores an entry.
func (tx *Tx) PutInbox(i Inbox) error { return tx.put(i.key(), i) }

// DeleteInbox removes an entry, if it exists.
func (tx *Tx) DeleteInbox(i Inbox) error { return tx.kv.Delete(i.key()) }
