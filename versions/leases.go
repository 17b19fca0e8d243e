package versions

import (
	"cmp"
	"context"
	"errors"
	"os"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/meta/lease"
)

// leaseTerm is how long what has been listed or opened stays.
const leaseTerm = lease.Term

// The names of leases. That of a table's versions is its id.
const (
	draftsLease     = "drafts"      // by their numbers
	compactingLease = "/compacting" // after a table's id; by Seq
)

type holderKey struct{}

// Reading returns a context in which all that is listed, opened or returned as Rows is spared by vacuum
// until done is called. Outside one, it is spared for an hour, or until the process ends; but a folder
// that is given by number, such as v3 or changes/3..7, only once a file in it has been opened.
func Reading(ctx context.Context) (_ context.Context, done func()) {
	holder := new(lease.Holder)
	return context.WithValue(ctx, holderKey{}, holder), holder.Release
}

// holder returns nil in a context that takes no leases.
func (l *Lake) holder(ctx context.Context) *lease.Holder {
	if holder, isSet := ctx.Value(holderKey{}).(*lease.Holder); isSet {
		return holder
	}
	return l.timed.Holder()
}

// listing returns the context in which to list a row folder. A walk of the tree lists every version, so only a folder
// that moves is leased: its files may be asked for after later commits, when their names no longer tell the version.
func listing(ctx context.Context, f rowFolder) context.Context {
	if ctx.Value(holderKey{}) != nil {
		return ctx
	}
	if !f.moves {
		return context.WithValue(ctx, holderKey{}, (*lease.Holder)(nil))
	}
	if lister := lease.Lister(ctx); lister != nil {
		return context.WithValue(ctx, holderKey{}, lister.Holder())
	}
	return ctx
}

// leaseDraft makes the lake's folder if need be. A create that has failed may remove it again at any moment.
func (l *Lake) leaseDraft(ctx context.Context, draft *storage.Draft) error {
	for attempts := 10; ; attempts-- {
		err := cmp.Or(l.drafts, l.holder(ctx)).Take(ctx, l.board, nil, draftsLease, manifest.SpanOf(draft.Number()))
		if !errors.Is(err, os.ErrNotExist) || attempts == 0 {
			return err
		}
		if err := os.MkdirAll(l.dir, 0o777); err != nil {
			return err
		}
	}
}

// checkKept fails if vacuum has removed some versions.
func checkKept(tx *meta.Tx, entry meta.Table, versions manifest.Span) error {
	gap, found, err := tx.GapIn(entry, versions)
	if found {
		return notFound("v%d of %s has been vacuumed; the next version that is kept is v%d", max(gap.First, versions.First), entry.Name, gap.Last+1)
	}
	return err
}

// lease keeps some versions from vacuum, or fails if it is too late. Vacuum looks at the leases in a transaction too, so it cannot miss one.
func (l *Lake) lease(ctx context.Context, tx *meta.Tx, entry meta.Table, versions ...manifest.Span) (err error) {
	holder := l.holder(ctx)
	for i := 0; i < len(versions) && err == nil; i++ {
		if err = checkKept(tx, entry, versions[i]); err == nil && holder != nil {
			err = holder.Take(ctx, l.board, tx.Entries(), entry.ID, versions[i])
		}
	}
	return err
}

// renew is lease outside a transaction. It needs none if the versions have been leased lately.
func (t *Table) renew(ctx context.Context, versions []manifest.Span) error {
	for _, span := range versions {
		if !t.lake.holder(ctx).Has(t.lake.board, t.id, span) {
			return t.view(ctx, func(tx *meta.Tx, entry meta.Table) error { return t.lake.lease(ctx, tx, entry, versions...) })
		}
	}
	return nil
}

// leasedPart is a file of a row folder. While it is open, it may need its objects again.
type leasedPart struct {
	*view.Part
	table *Table
	// needs returns versions that have those objects. Which ones changes, as a mount keeps a content for as long as any folder has it.
	needs func(*meta.Tx, meta.Table) ([]manifest.Span, error)
	// folder has the versions of the folder in which the part was found.
	folder []manifest.Span
}

// FolderLeaser returns what spares the part's folder, whose other files a reader of this one is likely to want.
// A mount keeps one for every folder that the kernel knows, so it must not keep the part in memory.
func (p leasedPart) FolderLeaser() func(context.Context) error {
	table, folder := p.table, p.folder
	return func(ctx context.Context) error { return table.renew(ctx, folder) }
}

// Open implements view.Content.
func (p leasedPart) Open(ctx context.Context) (*view.Reader, error) {
	r, err := p.Part.Open(ctx)
	if err != nil || len(p.Selections()) == 0 || r.Whole() != nil { // its one object is open on this machine
		return r, err
	}
	ctx, r.OnClose = Reading(ctx)
	err = p.table.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
		versions, err := p.needs(tx, entry)
		if err != nil {
			return err
		}
		return p.table.lake.lease(ctx, tx, entry, versions...)
	})
	if err != nil && !errors.Is(err, ErrNotFound) { // a restore may have given the same objects to other versions
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}
