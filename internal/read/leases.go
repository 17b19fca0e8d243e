package read

import (
	"context"
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
	"lakefs-mount/meta/lease"
)

// listing returns the context in which to list a row folder. A walk of the tree lists every version, so only a folder
// that moves is leased: its files may be asked for after later commits, when their names no longer tell the version.
func listing(ctx context.Context, f rowFolder) context.Context {
	if ctx.Value(lake.HolderKey{}) != nil {
		return ctx
	}
	if !f.moves {
		return context.WithValue(ctx, lake.HolderKey{}, (*lease.Holder)(nil))
	}
	if lister := lease.Lister(ctx); lister != nil {
		return context.WithValue(ctx, lake.HolderKey{}, lister.Holder())
	}
	return ctx
}

// leasedFile is a file of a row folder. While it is open, it may need its objects again.
type leasedFile struct {
	*view.ServedFile
	table *Table
	// needs returns versions that have those objects. Which ones changes, as a mount keeps a content for as long as any folder has it.
	needs func(*meta.Tx, meta.Table) ([]manifest.Span, error)
	// folder has the versions of the folder in which the part was found.
	folder []manifest.Span
}

// FolderLeaser returns what spares the part's folder, whose other files a reader of this one is likely to want.
// A mount keeps one for every folder that the kernel knows, so it must not keep the part in memory.
func (p leasedFile) FolderLeaser() func(context.Context) error {
	table, folder := p.table, p.folder
	return func(ctx context.Context) error { return table.Renew(ctx, folder) }
}

// Open implements view.Content.
func (p leasedFile) Open(ctx context.Context) (*view.Reader, error) {
	r, err := p.ServedFile.Open(ctx)
	if err != nil || len(p.Selections()) == 0 || r.Whole() != nil { // its one object is open on this machine
		return r, err
	}
	ctx, r.OnClose = lake.Reading(ctx)
	err = p.table.View(ctx, func(tx *meta.Tx, entry meta.Table) error {
		versions, err := p.needs(tx, entry)
		if err != nil {
			return err
		}
		return p.table.Lake.Lease(ctx, tx, entry, versions...)
	})
	if err != nil && !errors.Is(err, lake.ErrNotFound) { // a restore may have given the same objects to other versions
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}
