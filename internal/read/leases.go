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

// listing returns the context in which to list a row folder. A walk of the tree, as by find, lists every version, so a numbered folder takes no
// lease. A folder that moves does: its files may be opened after later commits, when their names no longer tell the version.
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

// leasedFile is a served file that leases its objects while it is open, as it may have to read them again.
type leasedFile struct {
	*view.ServedFile
	table *Table
	// needs returns versions that have the file's objects. The answer changes over time, as a mount keeps a content for as long as any folder has it.
	needs func(*meta.Tx, meta.Table) ([]manifest.Span, error)
	// folder is the versions of the folder in which the file was found.
	folder []manifest.Span
}

// LeasedContent is the content of a native table's row file, whose folder must be kept from vacuum while it is read.
type LeasedContent interface {
	// FolderLeaser returns a function that leases the file's folder, as a reader of one file is likely to want the others.
	// A mount keeps such a function for every folder that the kernel knows, so the function must not keep the file in memory.
	FolderLeaser() func(context.Context) error
}

var _ LeasedContent = leasedFile{}

func (f leasedFile) FolderLeaser() func(context.Context) error {
	table, folder := f.table, f.folder
	return func(ctx context.Context) error { return table.Renew(ctx, folder) }
}

func (f leasedFile) Open(ctx context.Context) (*view.Reader, error) {
	r, err := f.ServedFile.Open(ctx)
	if err != nil || len(f.Selections()) == 0 || r.Whole() != nil { // an open local object outlasts a vacuum
		return r, err
	}
	ctx, r.OnClose = lake.Reading(ctx)
	err = f.table.View(ctx, func(tx *meta.Tx, entry meta.Table) error {
		versions, err := f.needs(tx, entry)
		if err != nil {
			return err
		}
		return f.table.Lake.Lease(ctx, tx, entry, versions...)
	})
	if err != nil && !errors.Is(err, lake.ErrNotFound) { // a restore may have given the same objects to other versions
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}
