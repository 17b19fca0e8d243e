package foreign

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"sort"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/s3"
)

func (b *bucket) hasFolder(ctx context.Context, path string) (bool, error) {
	name, err := objectAt(path).First(ctx)
	return name != "", err
}

func (b *bucket) listAfter(ctx context.Context, path, name string) ([]s3.Entry, error) {
	entries, err := objectAt(path).ListAfter(ctx, name)
	b.note(objectAt(path), entries...)
	return entries, err
}

func (b *bucket) list(ctx context.Context, path string) ([]Entry, error) {
	found, err := b.listAfter(ctx, path, "")
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = Entry{Name: e.Name, IsFolder: e.IsFolder}
	}
	return entries, err
}

// tree takes a request for a thousand files, however many folders they are in. What it does not find is forgotten.
func (b *bucket) tree(ctx context.Context) (func(context.Context, string) ([]Entry, error), error) {
	folders, seen := map[string][]Entry{}, map[s3.Path]sighting{}
	for page, err := range b.root.Walk(ctx) {
		if err != nil {
			return nil, err
		}
		now := time.Now()
		for _, e := range page {
			if !fs.ValidPath(e.Name) { // no name leads to it
				continue
			}
			seen[b.root.Join(e.Name)] = sighting{e.Info, now}
			for name, isNew := e.Name, true; isNew && name != "."; name = path.Dir(name) {
				parent := b.Path(path.Dir(name))
				isNew = folders[parent] == nil
				folders[parent] = append(folders[parent], Entry{Name: path.Base(name), IsFolder: name != e.Name})
			}
		}
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.seen, b.listed = seen, len(seen)
	return func(ctx context.Context, path string) ([]Entry, error) { return folders[path], ctx.Err() }, nil
}

// statAll lists the table for as long as that is likely to be cheaper than asking for each of the files that are left.
func (b *bucket) statAll(ctx context.Context, paths []string, visit func(int, Info, error) error) error {
	const filesPerPage = 8
	start, unseen := time.Now(), make(map[s3.Path]bool, len(paths))
	for _, path := range paths {
		if object := objectAt(path); b.root.Contains(object) {
			unseen[object] = true
		}
	}
	if pages := 1; len(unseen) >= filesPerPage {
		for page, err := range b.root.Walk(ctx) {
			if err != nil {
				return err
			}
			page = slices.DeleteFunc(page, func(e s3.Entry) bool { return !unseen[b.root.Join(e.Name)] })
			for _, e := range page {
				delete(unseen, b.root.Join(e.Name))
			}
			b.note(b.root, page...)
			if pages++; len(unseen) < pages*filesPerPage {
				break
			}
		}
	}
	// In rounds, as the first file that is missing may be all that the caller wants to know.
	const round = 64
	for first := 0; first < len(paths); first += round {
		var infos [round]s3.Info
		var faults [round]error
		count := min(round, len(paths)-first)
		err := Folder{b}.Each(count, func(i int) error {
			if infos[i], faults[i] = b.recall(ctx, objectAt(paths[first+i]), start); storage.IsUnreachable(faults[i]) {
				return faults[i]
			}
			return nil
		})
		for i := 0; i < count && err == nil; i++ {
			err = visit(first+i, infoOf(infos[i]), faults[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bucketListing is a folder's entries at one moment. It never changes.
type bucketListing struct {
	*bucket
	dir     string
	entries []s3.Entry // sorted
}

func (b *bucket) watch(ctx context.Context, dir string) (Listing, error) {
	entries, err := b.listAfter(ctx, b.Path(dir), "")
	return &bucketListing{b, dir, entries}, Folder{b}.Fault(dir, err)
}

func (l *bucketListing) Names(context.Context) ([]string, error) {
	names := make([]string, len(l.entries))
	for i := range l.entries {
		names[i] = l.entries[i].Name
	}
	return names, nil
}

// upTo returns how many entries have a name or an earlier one.
func (l *bucketListing) upTo(name string) int {
	return sort.Search(len(l.entries), func(i int) bool { return l.entries[i].Name > name })
}

func (l *bucketListing) Stat(_ context.Context, name string) Info {
	if i := l.upTo(path.Base(name)) - 1; i >= 0 && l.entries[i].Name == path.Base(name) {
		return infoOf(l.entries[i].Info)
	}
	return Info{}
}

// Renew takes one request for a short log, and two side by side for one of any length.
func (l *bucketListing) Renew(ctx context.Context, ends Ends) (Listing, error) {
	const leastSkipped = 64
	_, after := path.Split(ends.After)
	kept, requests := l.upTo(after), 2
	if kept < leastSkipped {
		after, kept, requests = "", 0, 1
	}
	var tail []s3.Entry
	var isTrimmed bool
	err := Folder{l.bucket}.Each(requests, func(i int) (err error) {
		if i == 0 {
			tail, err = l.listAfter(ctx, l.Path(l.dir), after)
			return err
		}
		oldest, err := l.stamp(ctx, l.Path(ends.Oldest))
		if isTrimmed = oldest.Info != l.Stat(ctx, ends.Oldest); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	isSame := func(a, b s3.Entry) bool { return a.Name == b.Name && infoOf(a.Info) == infoOf(b.Info) }
	switch {
	case err != nil:
		return nil, Folder{l.bucket}.Fault(l.dir, err)
	case isTrimmed:
		return l.watch(ctx, l.dir)
	case slices.EqualFunc(l.entries[kept:], tail, isSame):
		return l, nil
	}
	return &bucketListing{l.bucket, l.dir, slices.Concat(l.entries[:kept], tail)}, nil
}
