package read

import (
	"context"
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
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
	// folder is the versions of the folder in which the file was found, and needs those of them that have the file's objects.
	folder []manifest.Span
	needs  manifest.Span
	// If the file was found in a listing, these say where. A mount keeps many files, so they must not keep their listings in memory.
	listing listedKey
	number  int
}

func (f leasedFile) node(projection *view.Projection) *Node {
	return &Node{ModTime: f.ModTime(), Content: f, Rows: func(context.Context) (*Rows, error) {
		return rowsIn(projection, []*view.ServedFile{f.ServedFile}), nil
	}}
}

// LeasedContent is the content of a native table's row file, whose folder must be kept from vacuum while it is read.
type LeasedContent interface {
	// LeaseAt leases the folder of a path that has led to this content, as a reader of one file is
	// likely to want the others. It returns the content as it is to be opened through that folder.
	LeaseAt(ctx context.Context, path string) (view.Content, error)
}

var _ LeasedContent = leasedFile{}

func (f leasedFile) LeaseAt(ctx context.Context, path string) (view.Content, error) {
	n, err := f.table.Tree.Resolve(ctx, path)
	if err != nil {
		return nil, err
	}
	return n.Content, nil
}

func (f leasedFile) Open(ctx context.Context) (*view.Reader, error) {
	f.noteOpen()
	r, err := f.ServedFile.Open(ctx)
	if err != nil || len(f.Selections()) == 0 || r.Whole() != nil { // an open local object outlasts a vacuum
		return r, err
	}
	l := f.table.Lake
	if holder := l.Holder(ctx); holder != nil {
		if r.OnClose = holder.Extend(l.Leases, f.table.ID, f.needs); r.OnClose != nil {
			return r, nil
		}
	}
	ctx, r.OnClose = lake.Reading(ctx)
	err = f.table.Renew(ctx, []manifest.Span{f.needs})
	if err != nil && !errors.Is(err, lake.ErrNotFound) { // a restore may have given the same objects to other versions
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}
