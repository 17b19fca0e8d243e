package read

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
	"lakefs-mount/meta/lease"
)

// listedKey identifies a row folder by its path.
type listedKey struct {
	branch, table string // their names
	folder        RowPath
}

// listedFolder is the last listing of a native table's row folder. A served file's name hashes its content, so the listing
// answers the lookups of its files for as long as the folder leads to the same table, and that keeps the listed version as it was.
type listedFolder struct {
	key      listedKey
	table    *Table
	purges   int64 // the table's count
	folder   rowFolder
	rows     *Rows
	children []Child
	numbers  map[string]int // by name, the positions in children and in rows.Files
	bytes    int

	listedAt atomic.Pointer[time.Time]
	checked  atomic.Pointer[moment] // when it was last found to hold

	sizes, opens follower
}

// moment is a revision of the metadata and a time, neither of which is later than some transaction.
type moment struct {
	revision uint64
	time     time.Time
}

// Bytes implements base.Heavy.
func (l *listedFolder) Bytes() int { return l.bytes }

// shows reports whether the listing has the files that a folder has now.
func (l *listedFolder) shows(entry meta.Table, f rowFolder) bool {
	return l.table.ID == entry.ID && l.purges == entry.Purges && l.folder.upTo.ID == f.upTo.ID && l.folder.upTo.Version == f.upTo.Version && l.folder.after == f.after
}

// lister returns the List of a row folder. It must not use the state's transaction.
func (state nativeState) lister(path RowPath, f rowFolder) func(context.Context) ([]Child, error) {
	t, revision, purges := state.table, state.revision, state.entry.Purges
	return func(ctx context.Context) ([]Child, error) {
		began := moment{revision, time.Now()}
		l, err := t.list(listing(ctx, f), listedKey{t.Lake.Branch, t.Name, path}, purges)
		if err != nil {
			return nil, err
		}
		l.listedAt.Store(&began.time)
		l.checked.Store(&began)
		t.Tree.listed.Put(0, l.key, l)
		return slices.Clone(l.children), nil
	}
}

// list leases a row folder's versions, and returns its listing, which is the last one if the folder has not changed.
// purges is the table's count from before the call. If a purge has run since, the next check of the listing drops it.
func (t *Table) list(ctx context.Context, key listedKey, purges int64) (*listedFolder, error) {
	l, isSame := t.Tree.listed.Find(0, key)
	if isSame {
		err := t.View(ctx, func(tx *meta.Tx, entry meta.Table) error {
			f, err := key.folder.find(tx, entry)
			if isSame = err == nil && l.shows(entry, f); isSame {
				err = t.Lake.Lease(ctx, tx, entry, f.needs()...)
			}
			return err
		})
		if err != nil || isSame {
			return l, err
		}
	}
	rows, f, err := t.rowsOf(ctx, key.folder)
	if err != nil {
		return nil, err
	}
	return newListedFolder(key, t, purges, f, rows), nil
}

func newListedFolder(key listedKey, t *Table, purges int64, f rowFolder, rows *Rows) *listedFolder {
	f.follows = false // a reader of these files needs no later version
	l := &listedFolder{key: key, table: t, purges: purges, folder: f, rows: rows, numbers: make(map[string]int, len(rows.Files))}
	for i, served := range rows.Files {
		name := served.Name()
		l.children, l.numbers[name] = append(l.children, Child{Name: name, Content: served}), i
		l.bytes += servedBytes(served)
	}
	return l
}

// findListed returns the node of a served file from the last listing of its folder, or nil.
func (tr *Tree) findListed(ctx context.Context, segments []string, revision uint64) (*Node, error) {
	path, rest, isRows, err := ParseRowPath(segments[1:])
	if err != nil || !isRows || len(rest) != 1 {
		return nil, nil //nolint:nilerr // the walk reports it
	}
	l, isListed := tr.listed.Find(0, listedKey{tr.Branch, segments[0], path})
	if !isListed {
		return nil, nil
	}
	number, isListed := l.numbers[rest[0]]
	if !isListed {
		return nil, nil
	}
	if checked := l.checked.Load(); checked.revision != revision && !tr.IsRecent(checked.time) {
		began := moment{revision, time.Now()}
		if err := tr.View(ctx, l.check); errors.Is(err, lake.ErrNotFound) {
			tr.listed.Forget(l.key)
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		l.checked.Store(&began)
	}
	return l.node(number), nil
}

// check fails with lake.ErrNotFound if the listing may have a file that its folder no longer leads to.
func (l *listedFolder) check(tx *meta.Tx) error {
	entry, err := l.table.Lake.FindTable(tx, l.key.table)
	if err != nil {
		return err
	} else if entry.ID != l.table.ID || entry.Purges != l.purges {
		return lake.ErrNotFound
	}
	now, err := l.key.folder.find(tx, entry)
	if err != nil || l.shows(entry, now) {
		return err
	}
	// Opening a listed file leases the listed version, which a folder that has moved on must not hold back for ever.
	if time.Since(*l.listedAt.Load()) > lease.Term || commitID(tx, entry, l.folder.upTo.Version) != l.folder.upTo.ID {
		return lake.ErrNotFound
	}
	for _, versions := range l.folder.needs() {
		err = cmp.Or(err, lake.CheckKept(tx, entry, versions))
	}
	return err
}

func (l *listedFolder) node(number int) *Node {
	content := leasedFile{
		ServedFile: l.rows.Files[number], table: l.table, folder: l.folder.needs(), needs: l.folder.versionWith(l.rows.Files[number]),
		listing: l.key, number: number,
	}
	if l.folder.hasCommits() {
		if block, _, isChange := view.ParseChangeFileName(l.children[number].Name); isChange {
			content.needs = versionsOf(block)
		}
	}
	n := content.node(l.rows.Projection)
	n.table = l.table
	return n
}
