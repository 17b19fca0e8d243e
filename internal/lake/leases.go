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

// The names of leases. A table's versions are leased under the table's id.
const (
	PendingLease    = "pending"     // leases the Number of a storage.Pending
	CompactingLease = "/compacting" // follows a table's id; leases the Seq of each file
)

// HolderKey is the context key of the *lease.Holder that a read or a write takes its leases in.
type HolderKey struct{}

// Reading returns a context whose leases last until done is called. versions.Reading says what takes a lease.
func Reading(ctx context.Context) (_ context.Context, done func()) {
	holder := new(lease.Holder)
	return context.WithValue(ctx, HolderKey{}, holder), holder.Release
}

// Holder returns the holder of a context's leases, or nil if the context takes no leases.
func (l *Lake) Holder(ctx context.Context) *lease.Holder {
	if holder, isSet := ctx.Value(HolderKey{}).(*lease.Holder); isSet {
		return holder
	}
	return l.TimedLeases.Holder()
}

// ExpectLease prepares for a lease or a lock that is likely to be taken soon.
func (l *Lake) ExpectLease() {
	if l.Server != nil {
		l.Server.ConnectAhead()
	}
}

// LeasePending keeps vacuum away from a write's pending objects. It creates the lake's folder if need
// be, and retries, since a failed create may remove that folder at any moment.
func (l *Lake) LeasePending(ctx context.Context, pending *storage.Pending) error {
	if l.private != nil {
		return l.private.leasePending(ctx, pending)
	}
	if err := l.EnsureMigrated(ctx); err != nil { // the vacuum of an older release would not see the lease
		return err
	}
	for attempts := 10; ; attempts-- {
		err := cmp.Or(l.PendingLeases, l.Holder(ctx)).Take(ctx, l.Leases, nil, PendingLease, manifest.SpanOf(pending.Number()))
		if !errors.Is(err, os.ErrNotExist) || attempts == 0 {
			return err
		}
		if err := os.MkdirAll(l.Dir, 0o777); err != nil {
			return err
		}
	}
}

// CheckKept fails if vacuum has removed any of the versions.
func CheckKept(tx *meta.Tx, entry meta.Table, versions manifest.Span) error {
	gap, found, err := tx.GapIn(entry, versions)
	if found {
		return NotFound("v%d of %s has been vacuumed; the next version that is kept is v%d", max(gap.First, versions.First), entry.Name, gap.Last+1)
	}
	return err
}

// Lease keeps vacuum away from some versions, or fails if they are already gone. Vacuum reads
// the leases in a transaction too, so it cannot miss this lease.
func (l *Lake) Lease(ctx context.Context, tx *meta.Tx, entry meta.Table, versions ...manifest.Span) (err error) {
	holder := l.Holder(ctx)
	for i := 0; i < len(versions) && err == nil; i++ {
		if err = CheckKept(tx, entry, versions[i]); err == nil && l.private != nil {
			err = l.private.lease(tx, entry, versions[i])
		}
		if err == nil && holder != nil {
			err = holder.Take(ctx, l.Leases, tx.KV(), entry.ID, versions[i])
		}
	}
	return err
}

// LeaseEach is Lease for one version of each of several tables, with one request to a server.
func (l *Lake) LeaseEach(ctx context.Context, tx *meta.Tx, entries []meta.Table, versions []int64) (err error) {
	leases := make([]lease.Lease, len(entries))
	for i, entry := range entries {
		leases[i] = lease.Lease{Name: entry.ID, Span: manifest.SpanOf(versions[i])}
	}
	if holder := l.Holder(ctx); holder != nil {
		err = holder.TakeAll(ctx, l.Leases, tx.KV(), leases...)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = l.Lease(ctx, tx, entries[i], leases[i].Span)
	}
	return err
}

// Renew is Lease for a caller that has no transaction. It skips the transaction if the versions are already leased.
func (t *Table) Renew(ctx context.Context, versions []manifest.Span) error {
	for _, span := range versions {
		if !t.Lake.Holder(ctx).Has(t.Lake.Leases, t.ID, span) {
			return t.View(ctx, func(tx *meta.Tx, entry meta.Table) error { return t.Lake.Lease(ctx, tx, entry, versions...) })
		}
	}
	return nil
}
