package read

import (
	"context"
	"sync"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// follower watches in which order a listing's files are used. Once that is the order
// of the listing, it has the next files fetched ahead. A reader that picks single files gets no others.
type follower struct {
	mutex  sync.Mutex
	isUsed []bool // by position, since the first file was last used
	ahead  *storage.Prefetcher
}

func (w *follower) note(l *listedFolder, number int, wants func(*view.ServedFile) []storage.Want) {
	files := l.rows.Files
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if number == 0 || w.isUsed == nil {
		go w.ahead.Close()
		w.isUsed, w.ahead = make([]bool, len(files)), nil
	}
	if w.isUsed[number] = true; number == 0 || !w.isUsed[number-1] {
		return
	}
	if w.ahead == nil {
		w.ahead = storage.NewPrefetcher(l.table.Tree.background, l.table.Lake.Store, len(files), func(i int) []storage.Want { return wants(files[i]) })
	}
	w.ahead.Reach(number)
}

// remoteListing returns the listing in which the file was found, or nil if that is gone or has nothing to prefetch.
func (f leasedFile) remoteListing() *listedFolder {
	if !storage.IsRemote(f.table.Lake.Store) {
		return nil
	}
	l, isListed := f.table.Tree.listed.Find(0, f.listing)
	if !isListed || f.number >= len(l.rows.Files) || l.rows.Files[f.number] != f.ServedFile {
		return nil
	}
	return l
}

// Size implements view.Content.
func (f leasedFile) Size(ctx context.Context) (int64, error) {
	if l := f.remoteListing(); l != nil {
		l.sizes.note(l, f.number, (*view.ServedFile).WantsForSize)
	}
	return f.ServedFile.Size(ctx)
}

func (f leasedFile) noteOpen() {
	if l := f.remoteListing(); l != nil {
		l.opens.note(l, f.number, view.SomeColumns.Served)
	}
}
