package tablefolder

import (
	"context"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"lakefs-mount/internal/storage"
)

// Info describes a file. It differs between two contents, as far as the backend can tell.
type Info struct {
	Size     int64
	Modified int64 // in nanoseconds
	IsFolder bool
	etag     string
}

func (f Folder) infoOf(info storage.Info) Info {
	if f.IsRemote() { // a listing has finer times than a stat, and the two must agree
		info.Modified = info.Modified.Truncate(time.Second)
	}
	return Info{info.Size, info.Modified.UnixNano(), info.IsFolder, info.ETag}
}

// trustFor is how long a file on a server is opened without a new stat. No format replaces its files, but a repair does.
// So a lost file can be read from the cache for this long.
const trustFor = time.Minute

// statCache remembers what a server has said about each file, by whole path. The file cache knows a file by its ETag,
// so a replacement is never mixed with the old bytes, and statCache decides only how soon the replacement shows.
type statCache struct{ *lru.Cache[string, cachedStat] }

type cachedStat struct {
	storage.Info
	at time.Time
}

// maxUnlisted is how many files a statCache holds beyond the files that the last listing of the whole table found.
const maxUnlisted = 1 << 17

func newStatCache() statCache {
	stats, _ := lru.New[string, cachedStat](maxUnlisted) // fails only for a size below 1
	return statCache{stats}
}

func (c statCache) note(dir string, entries ...storage.Entry) {
	now := time.Now()
	for _, e := range entries {
		if !e.IsFolder {
			c.Add(strings.TrimSuffix(dir+"/"+e.Name, "/"), cachedStat{e.Info, now})
		}
	}
}

// Forget drops what is remembered about the files. Call it when the table has been replaced, so that a name may have other bytes.
func (f Folder) Forget() { f.stats.Purge() }

// statSince describes a file. It does not ask a server about a file that has been seen after since.
func (f Folder) statSince(ctx context.Context, name string, since time.Time) (storage.Info, error) {
	if f.IsRemote() {
		if last, _ := f.stats.Get(f.Path(name)); last.at.After(since) {
			return last.Info, nil
		}
	}
	store, key := f.locate(name)
	info, err := store.Stat(ctx, key)
	if err == nil && f.IsRemote() {
		f.stats.note(f.Path(name), storage.Entry{Info: info})
	}
	return info, err
}

// Stat describes a file. On a server, that is the file as it was when it was last listed or opened.
func (f Folder) Stat(ctx context.Context, name string) (Info, error) {
	info, err := f.statSince(ctx, name, time.Time{})
	if err != nil {
		return Info{}, f.Fault(name, err)
	}
	return f.infoOf(info), nil
}

// StatAll calls visit for each named file in order, with the file's present state. A server's failure is returned, not visited.
func (f Folder) StatAll(ctx context.Context, names []string, visit func(i int, info Info, err error) error) error {
	const round = 64 // the first missing file may be all that the caller wants to know
	start := time.Now()
	err := f.statByListing(ctx, names)
	for first := 0; first < len(names) && err == nil; first += round {
		var infos [round]storage.Info
		var faults [round]error
		count := min(round, len(names)-first)
		err = f.Each(count, func(i int) error {
			infos[i], faults[i] = f.statSince(ctx, names[first+i], start)
			return ifUnreachable(faults[i])
		})
		for i := 0; i < count && err == nil; i++ {
			err = visit(first+i, f.infoOf(infos[i]), f.Fault(names[first+i], faults[i]))
		}
	}
	return err
}

// statByListing lists an object store for as long as that is likely to be cheaper than a stat of each file that is left.
func (f Folder) statByListing(ctx context.Context, names []string) error {
	const filesPerPage = 8
	flat, isFlat := storage.As[storage.Flat](f.store)
	unseen := map[string]bool{}
	for i := 0; i < len(names) && isFlat; i++ {
		if name, isInside := strings.CutPrefix(f.Path(names[i]), f.root+"/"); isInside {
			unseen[name] = true
		}
	}
	if len(unseen) < filesPerPage {
		return nil
	}
	pages := 1
	for page, err := range flat.Walk(ctx) {
		if err != nil {
			return err
		}
		page = slices.DeleteFunc(page, func(e storage.Entry) bool { return !unseen[e.Name] })
		for _, e := range page {
			delete(unseen, e.Name)
		}
		f.stats.note(f.root, page...)
		if pages++; len(unseen) < pages*filesPerPage {
			break
		}
	}
	return nil
}

// Stamp tells the states of a file apart, and those of a local folder's entries.
type Stamp struct {
	info      Info
	inode     uint64
	changed   int64
	isSettled bool // a later change is sure to give another stamp
}

// Stamp returns a file's present state. Take it before reading the file.
func (f Folder) Stamp(ctx context.Context, name string) (Stamp, error) {
	now := time.Now()
	store, key := f.locate(name)
	info, err := store.Stat(ctx, key)
	if err != nil {
		return Stamp{}, f.Fault(name, err)
	}
	// A second change within one tick of a disk's clock leaves no trace.
	changed, tick := time.Unix(0, info.Changed), 20*time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return Stamp{f.infoOf(info), info.Inode, info.Changed, now.Sub(changed) > tick}, nil
}

// Holds reports whether nothing can have changed between two stamps.
func (s Stamp) Holds(later Stamp) bool { return s.isSettled && s == later }
