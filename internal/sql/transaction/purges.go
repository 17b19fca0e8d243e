package transaction

import (
	"context"

	"lakefs-mount/meta"
)

// A purge does not wait for transactions. It amends the versions that they have leased, and deletes the old objects.

// CheckPurges must precede each statement. A transaction that only reads sees its tables as a purge has left them. One that
// writes fails, since its writes may hold the purged rows, or need objects that are gone.
func (t *Transaction) CheckPurges(ctx context.Context, hasWrites bool) error {
	purged, at, err := t.purgedTables(ctx)
	if err == nil && len(purged) > 0 {
		err = t.Tree.Update(ctx, func(tx *meta.Tx) error {
			for u, purges := range purged {
				if hasWrites && u.access > Mention {
					return u.purgedError()
				}
				u.fork.Purges = purges // so that nothing which was cached of it counts
				if err := tx.PutTable(u.fork); err != nil {
					return err
				}
			}
			return nil
		})
		t.past = nil
	}
	t.purged = at
	return err
}

// Explain returns the error of a statement, unless a purge has overtaken it. That is then the cause, and nothing is damaged.
func (t *Transaction) Explain(ctx context.Context, failure error) error {
	purged, _, _ := t.purgedTables(ctx)
	for u := range purged {
		if u.access > Mention {
			return u.purgedError()
		}
	}
	return failure
}

// purgedTables returns the time of the lake's last purge. If that is new, it also returns the used tables that have been
// purged since the snapshot, with their numbers of purges.
func (t *Transaction) purgedTables(ctx context.Context) (purged map[*use]int64, at int64, err error) {
	purged = map[*use]int64{}
	err = t.real.View(ctx, func(tx *meta.Tx) error {
		purges, err := tx.Purges()
		if at = purges.Time; err != nil || at == t.purged {
			return err
		}
		for _, u := range t.forks {
			if now, found, err := tx.Current(u.table); err != nil {
				return err
			} else if found && now.Purges != u.table.Purges {
				purged[u] = now.Purges
			}
		}
		return nil
	})
	return purged, at, err
}
