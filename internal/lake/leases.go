package lake

import (
	"cmp"
	"context"
	"errors"
	"os"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/meta/lease"
)

// LeaseTerm is how long what has been listed or opened stays.
const LeaseTerm = lease.Term

// The names of leases. That of a table's versions is its id.
const (
	PendingLease    = "pending"     // by their numbers
	CompactingLease = "/compacting" // after a table's id; by Seq
)

type HolderKey struct{}

// Reading returns a context in which all that is listed, opened or returned as Rows is spared by vacuum
// until done is called. Outside one, it is spared for an hour, or until the process ends; but a folder
// that is given by number, such as v3 or changes/3..7, only once a file in it has been opened.
func Reading(ctx context.Context) (_ context.Context, done func()) {
	holder := new(lease.Holder)
	return context.WithValue(ctx, HolderKey{}, holder), holder.Release
}

// Holder returns nil in a context that takes no leases.
func (l *Lake) Holder(ctx context.Context) *lease.Holder {
	if holder, isSet := ctx.Value(HolderKey{}).(*lease.Holder); isSet {
		return holder
	}
	return l.TimedLeases.Holder()
}

// LeasePending makes the lake's folder if need be. A create that has failed may remove it again at any moment.
func (l *Lake) LeasePending(ctx context.Context, draft *storage.Pending) error {
	if err := l.ensureMigrated(ctx); err != nil { // the vacuum of an older release would not see the lease
		return err
	}
	for attempts := 10; ; attempts-- {
		err := cmp.Or(l.PendingLeases, l.Holder(ctx)).Take(ctx, l.Leases, nil, PendingLease, manifest.SpanOf(draft.Number()))
		if !errors.Is(err, os.ErrNotExist) || attempts == 0 {
			return err
		}
		if err := os.MkdirAll(l.Dir, 0o777); err != nil {
			return err
		}
	}
}

// CheckKept fails if vacuum has removed some versions.
func CheckKept(tx *meta.Tx, entry meta.Table, versions manifest.Span) error {
	gap, found, err := tx.GapIn(entry, versions)
	if found {
		return NotFound("v%d of %s has been vacuumed; the next version that is kept is v%d", max(gap.First, versions.First), entry.Name, gap.Last+1)
	}
	return err
}

// Lease keeps some versions from vacuum, or fails if it is too late. Vacuum looks at the leases in a transaction too, so it cannot miss one.
func (l *Lake) Lease(ctx context.Context, tx *meta.Tx, entry meta.Table, versions ...manifest.Span) (err error) {
	holder := l.Holder(ctx)
	for i := 0; i < len(versions) && err == nil; i++ {
		if err = CheckKept(tx, entry, versions[i]); err == nil && holder != nil {
			err = holder.Take(ctx, l.Leases, tx.KV(), entry.ID, versions[i])
		}
	}
	return err
}

// Renew is lease outside a transaction. It needs none if the versions have been leased lately.
func (t *Table) Renew(ctx context.Context, versions []manifest.Span) error {
	for _, span := range versions {
		if !t.Lake.Holder(ctx).Has(t.Lake.Leases, t.ID, span) {
			return t.View(ctx, func(tx *meta.Tx, entry meta.Table) error { return t.Lake.Lease(ctx, tx, entry, versions...) })
		}
	}
	return nil
}
