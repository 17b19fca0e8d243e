package tablefolder

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"sort"
	"strings"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// List returns the entries of a folder, in no order. On a server, a missing folder is empty.
func (f Folder) List(ctx context.Context, dir string) ([]storage.Entry, error) {
	return f.listAfter(ctx, dir, "")
}

// listAfter returns the entries whose names sort after a name. On a server, they are sorted.
func (f Folder) listAfter(ctx context.Context, dir, after string) (entries []storage.Entry, err error) {
	store, key := f.locate(dir)
	if tailer, ok := storage.As[storage.Tailer](store); ok {
		entries, err = tailer.ListAfter(ctx, key, after)
	} else {
		entries, err = store.List(ctx, key)
	}
	if f.IsRemote() {
		err = localfs.IgnoreMissing(err)
		entries = slices.DeleteFunc(entries, func(e storage.Entry) bool { return e.Name <= after })
		slices.SortFunc(entries, func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
		f.stats.note(f.Path(dir), entries...)
	}
	return entries, f.Fault(dir, err)
}

// Tree returns a List function for going through all the table's folders.
// An object store is listed here, at one request for a thousand files however many folders they are in.
func (f Folder) Tree(ctx context.Context) (func(dir string) ([]storage.Entry, error), error) {
	flat, ok := storage.As[storage.Flat](f.store)
	if !ok {
		return func(dir string) ([]storage.Entry, error) { return f.List(ctx, dir) }, nil
	}
	folders, seen := map[string][]storage.Entry{}, map[string]cachedStat{}
	for page, err := range flat.Walk(ctx) {
		if err != nil {
			return nil, f.Fault(".", err)
		}
		now := time.Now()
		for _, e := range page {
			if !fs.ValidPath(e.Name) { // no name leads to such a key
				continue
			}
			seen[f.root+"/"+e.Name] = cachedStat{e.Info, now}
			for name, isNew := e.Name, true; isNew && name != "."; name = path.Dir(name) {
				parent := f.Path(path.Dir(name))
				isNew = folders[parent] == nil
				folders[parent] = append(folders[parent], storage.Entry{Name: path.Base(name), Info: storage.Info{IsFolder: name != e.Name}})
			}
		}
	}
	f.Forget()
	f.stats.Resize(len(seen) + maxUnlisted)
	for file, stat := range seen {
		f.stats.Add(file, stat)
	}
	return func(dir string) ([]storage.Entry, error) { return folders[f.Path(dir)], f.Fault(dir, ctx.Err()) }, nil
}

// Listing is a folder's contents, at least as new as the moment at which the listing was made. It never changes.
type Listing struct {
	folder  Folder
	dir     string
	stamp   Stamp           // of a local folder, whose entries are read from the disk on demand
	entries []storage.Entry // of a folder on a server, sorted
}

// Ends says where a folder that holds a log may change, by names in the table. The zero value means anywhere.
type Ends struct {
	// While the file Oldest stays, no name up to After is removed, and a new name up to After does not matter.
	Oldest, After string
}

// Watch returns a listing of a folder.
func (f Folder) Watch(ctx context.Context, dir string) (l *Listing, err error) {
	l = &Listing{folder: f, dir: dir}
	if f.IsRemote() {
		l.entries, err = f.List(ctx, dir)
	} else {
		l.stamp, err = f.Stamp(ctx, dir)
	}
	return l, err
}

// Names returns the names of the entries, in no order.
func (l *Listing) Names(ctx context.Context) (_ []string, err error) {
	entries := l.entries
	if !l.folder.IsRemote() {
		entries, err = l.folder.List(ctx, l.dir)
	}
	names := make([]string, len(entries))
	for i := range entries {
		names[i] = entries[i].Name
	}
	return names, err
}

// upTo returns how many entries sort before a name or have it.
func (l *Listing) upTo(name string) int {
	return sort.Search(len(l.entries), func(i int) bool { return l.entries[i].Name > name })
}

// Stat describes an entry, given by its name in the table. It returns the zero value for a missing entry.
func (l *Listing) Stat(ctx context.Context, name string) (info Info) {
	if !l.folder.IsRemote() {
		info, _ = l.folder.Stat(ctx, name)
	} else if i := l.upTo(path.Base(name)) - 1; i >= 0 && l.entries[i].Name == path.Base(name) {
		info = l.folder.infoOf(l.entries[i].Info)
	}
	return info
}

// Renew returns the same listing if nothing has changed, and otherwise a new listing.
// On a server it takes one request for a log of under 64 files. A longer log takes two in parallel: a listing of its
// new end, and a stat of its oldest file. An idle mount does not poll, so it makes no requests.
func (l *Listing) Renew(ctx context.Context, ends Ends) (*Listing, error) {
	const minSkipped = 64
	f := l.folder
	if !f.IsRemote() {
		now, err := f.Watch(ctx, l.dir)
		if err == nil && l.stamp.Holds(now.stamp) {
			return l, nil
		}
		return now, err
	}
	_, after := path.Split(ends.After)
	kept, requests := l.upTo(after), 2
	if kept < minSkipped {
		after, kept, requests = "", 0, 1
	}
	var tail []storage.Entry
	var isTrimmed bool
	err := f.Each(requests, func(i int) (err error) {
		if i == 0 {
			tail, err = f.listAfter(ctx, l.dir, after)
			return err
		}
		oldest, err := f.Stamp(ctx, ends.Oldest)
		if isTrimmed = oldest.info != l.Stat(ctx, ends.Oldest); IsMissing(err) {
			return nil
		}
		return err
	})
	isSame := func(a, b storage.Entry) bool { return a.Name == b.Name && f.infoOf(a.Info) == f.infoOf(b.Info) }
	switch {
	case err != nil:
		return nil, err
	case isTrimmed:
		return f.Watch(ctx, l.dir)
	case slices.EqualFunc(l.entries[kept:], tail, isSame):
		return l, nil
	}
	return &Listing{folder: f, dir: l.dir, entries: slices.Concat(l.entries[:kept], tail)}, nil
}
