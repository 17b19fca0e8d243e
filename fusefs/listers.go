package fusefs

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/meta/lease"
)

const (
	// maxListers bounds the descriptors that are used to watch listers exit. Further processes share one lister, as hidden processes do.
	maxListers = 16
	// rememberedFolders is how many recently listed folders still answer a lookup after they have gone.
	rememberedFolders = 1 << 16
)

// listers remembers which processes have listed which folders. It is safe for concurrent use.
type listers struct {
	mutex     sync.Mutex
	byProcess map[uint32]*lister           // by pid; 0 is the shared lister
	listed    *lru.Cache[uint64, struct{}] // the hashes of the listed folders and their ancestors
	// anyFailed saves lookups from reading /proc while no listing has ever failed.
	anyFailed atomic.Bool
}

// lister is a process that has listed a folder. A folder such as latest/ must be leased when it is listed, as its files no
// longer tell the version afterwards. The leases end when the process exits, so find and du leave none behind.
type lister struct {
	leases lease.Timed
	shown  map[string]shownFolder // by path
}

// shownFolder is a lister's last listing of a folder.
type shownFolder struct {
	names   []uint64        // sorted hashes, which take an eighth of the memory of the names
	failed  map[string]bool // the paths of the entries whose own listings failed
	expires time.Time
}

// of returns the lister of a request's process, creating it if necessary.
func (ls *listers) of(ctx context.Context) *lister {
	process := callerOf(ctx).Process()
	ls.mutex.Lock()
	defer ls.mutex.Unlock()
	if l := ls.byProcess[process.ID]; l != nil {
		return l
	}
	if len(ls.byProcess) > maxListers || process.OnExit(func() { ls.forget(process.ID) }) != nil {
		return ls.byProcess[0]
	}
	ls.byProcess[process.ID] = newLister()
	return ls.byProcess[process.ID]
}

func newLister() *lister {
	return &lister{leases: lease.Timed{Term: lease.Term}, shown: map[string]shownFolder{}}
}

func (ls *listers) forget(process uint32) {
	ls.mutex.Lock()
	l := ls.byProcess[process]
	delete(ls.byProcess, process)
	ls.mutex.Unlock()
	l.leases.Release()
}

// noteShown remembers the entries that a request's process has been given for a folder.
func (ls *listers) noteShown(ctx context.Context, folder string, entries []fuse.DirEntry) {
	l, names := ls.of(ctx), make([]uint64, len(entries))
	for i, entry := range entries {
		names[i] = xxh3.HashString(entry.Name)
	}
	slices.Sort(names)
	ls.mutex.Lock()
	defer ls.mutex.Unlock()
	l.shown[folder] = shownFolder{names, map[string]bool{}, time.Now().Add(lease.Term)}
}

// wasShown reports whether the request's process saw a path in its last listing of the parent, as recorded by noteShown.
func (ls *listers) wasShown(ctx context.Context, name string) (was bool) {
	ls.ifShown(ctx, name, func(shownFolder) { was = true })
	return was
}

// ifShown calls use, under the mutex, with the listing in which the request's process saw a path. Without such a listing it does nothing.
func (ls *listers) ifShown(ctx context.Context, name string, use func(shownFolder)) {
	process := callerOf(ctx).Process()
	ls.mutex.Lock()
	defer ls.mutex.Unlock()
	shown := cmp.Or(ls.byProcess[process.ID], ls.byProcess[0]).shown[path.Dir(name)]
	_, found := slices.BinarySearch(shown.names, xxh3.HashString(path.Base(name)))
	if found && time.Now().Before(shown.expires) {
		use(shown)
	}
}

// noteOutcome remembers whether a process has failed to list a folder that it was shown.
func (ls *listers) noteOutcome(ctx context.Context, folder string, hasFailed bool) {
	ls.ifShown(ctx, folder, func(parent shownFolder) {
		if delete(parent.failed, folder); hasFailed {
			parent.failed[folder] = true
			ls.anyFailed.Store(true)
		}
	})
}

// hasMissedSibling reports whether a request's process has failed to list a folder that it was shown beside this one.
func (ls *listers) hasMissedSibling(ctx context.Context, folder string) (has bool) {
	if ls.anyFailed.Load() {
		ls.ifShown(ctx, folder, func(parent shownFolder) { has = len(parent.failed) > 0 })
	}
	return has
}

// noteListed remembers that any process has listed a folder.
func (ls *listers) noteListed(folder string) {
	for ; folder != "."; folder = path.Dir(folder) {
		ls.listed.Add(xxh3.HashString(folder), struct{}{})
	}
}

// wasListed reports whether a folder, or any folder under it, has been listed.
func (ls *listers) wasListed(folder string) bool { return ls.listed.Contains(xxh3.HashString(folder)) }
