package inventory

import (
	"cmp"
	"context"
	"slices"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// visit is a call to a Visitor that is put off, and the objects that it reads.
type visit struct {
	wants []storage.Want
	call  func() error
}

// ScanObjects is Scan for a visitor that reads all the objects of what it visits, other than those that it skips. It makes
// the same calls in the same order, except to Fault, but a page at a time, so that a server's objects are fetched ahead.
func (t Table) ScanObjects(ctx context.Context, store storage.Store, skips func(object string) bool, v Visitor) error {
	const pageVisits = 2048
	if !storage.IsRemote(store) {
		return t.Scan(ctx, v)
	}
	var page []visit
	flush := func() error {
		defer func() { page = nil }()
		wants := func(next visit) []storage.Want {
			return slices.DeleteFunc(next.wants, func(w storage.Want) bool { return skips(w.Object) })
		}
		for _, next := range storage.Prefetching(ctx, store, page, wants) {
			if err := next.call(); err != nil {
				return err
			}
		}
		return nil
	}
	add := func(wants []storage.Want, call func() error) error {
		if page = append(page, visit{wants, call}); len(page) < pageVisits {
			return nil
		}
		return flush()
	}
	later := v
	later.File = func(r manifest.Entry) error { return add(view.AllColumns.Entry(r), func() error { return v.File(r) }) }
	later.Change = func(s manifest.Selection) error {
		return add(view.AllColumns.Selection(s), func() error { return v.Change(s) })
	}
	later.Run = func(run Run) error {
		var wants []storage.Want
		if run.Entries > 0 {
			wants = append(wants, view.WantAll(&run.Blob))
		}
		return add(wants, func() error { return v.Run(run) })
	}
	if v.Commit != nil {
		later.Commit = func(c meta.Commit) error { return add(nil, func() error { return v.Commit(c) }) }
	}
	err := t.Scan(ctx, later)
	return cmp.Or(flush(), err)
}
