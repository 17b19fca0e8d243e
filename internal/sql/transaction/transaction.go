// Package transaction keeps the writes of several statements from other users until they are committed together.
//
// A transaction is a branch in a private lake. It begins by leasing the newest version of every table, and forks that version
// when a statement first uses the table. Its commit is a merge. The merge's own metadata transaction first checks that all
// which the statements depended on is unchanged, so the transaction is serializable, as of its commit. A transaction that
// changes nothing is serializable as of its beginning, and so needs no check.
//
// A statement outside a transaction reads other tables as of its start, and has no such check. Two rules keep it from write skew
// with a transaction. A commit takes the write locks of the tables that it has only read, too, so it waits for the statements that
// are at work on them. An INSERT works without that lock, so it asks HasWrittenSince once it has it.
package transaction

import (
	"context"
	"maps"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Access says how much of a table a transaction depends on. Each value includes those before it.
type Access int

// The values of Access. If no table has a name, any access but Mention depends on its absence.
const (
	Mention Access = iota // nothing, as for a word that may as well name a column
	Append                // its name and its columns, and the absence of the new keys
	Read                  // also its rows
)

// Transaction is an open transaction, for one goroutine. The caller must close it.
type Transaction struct {
	// Tree has the transaction's own writes. It has only the tables that Use was given, and those created since.
	Tree *read.Tree

	real     *read.Tree
	ctx      context.Context // its fences are those of the private lake
	private  *lake.Private
	past     *read.Tree // see Committed
	attached pinnedAttachments
	isDryRun bool

	snapshot map[string]meta.Table // by case-folded name
	uses     map[string]*use       // likewise
	forks    map[string]*use       // by the fork's id
	usesAll  bool                  // the transaction has listed the tables
	purged   int64                 // the time of the last purge that CheckPurges has seen
	isNamed  func(object string) bool
}

// use is what a transaction knows of a name.
type use struct {
	name   string
	access Access
	// table is the entry in the snapshot, and fork the first entry of its fork. Both are zero if the name had no table.
	table, fork meta.Table
	isPinned    bool
}

// Begin starts a transaction on a branch. It writes nothing, and reads only the list of tables.
func Begin(ctx context.Context, tree *read.Tree, isDryRun bool) (_ *Transaction, err error) {
	t := &Transaction{real: tree, isDryRun: isDryRun, snapshot: map[string]meta.Table{}, uses: map[string]*use{}, forks: map[string]*use{}}
	t.attached = pinnedAttachments{tree.Attachments, map[string]pinned{}}
	if ctx, t.private, err = tree.Private(ctx, isDryRun); err != nil {
		return nil, err
	}
	t.ctx = context.WithoutCancel(ctx)
	tables, err := t.private.LeaseTables(ctx)
	if err == nil {
		t.Tree, err = t.newBranch(ctx)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	for _, table := range tables {
		t.snapshot[schema.Fold(table.Name)] = table
	}
	return t, nil
}

func (t *Transaction) newBranch(ctx context.Context) (*read.Tree, error) {
	branch, err := t.private.NewBranch(ctx)
	return read.NewTree(branch, t.attached), err
}

// Close ends the transaction. It deletes the objects that no commit has named.
func (t *Transaction) Close() { t.private.Close(t.isNamed) }

// Context returns the context for a statement or the commit. It ends with ctx, and fails once the transaction has lost its leases.
func (t *Transaction) Context(ctx context.Context) (_ context.Context, done func()) {
	inside, cancel := context.WithCancel(t.ctx)
	stop := context.AfterFunc(ctx, cancel)
	if ctx.Err() != nil {
		cancel()
	}
	return inside, func() { stop(); cancel() }
}

// Use must be called before a statement looks up some names in Tree, or gives them to tables.
func (t *Transaction) Use(ctx context.Context, access Access, names ...string) error {
	fresh := map[string]*use{}
	for _, name := range names {
		folded := schema.Fold(name)
		if t.uses[folded] != nil {
			t.Raise(access, name)
		} else if table, exists := t.snapshot[folded]; exists {
			fresh[folded] = &use{name: table.Name, access: access, table: table}
		} else {
			t.uses[folded] = &use{name: name, access: access}
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	err := t.Tree.Update(ctx, func(tx *meta.Tx) (err error) {
		for _, u := range fresh {
			if u.fork, err = t.private.Fork(tx, u.table, u.table.Head); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for folded, u := range fresh {
		t.uses[folded], t.forks[u.fork.ID] = u, u
	}
	return nil
}

// Raise is Use for a name that has been used before.
func (t *Transaction) Raise(access Access, name string) {
	u := t.uses[schema.Fold(name)]
	u.access = max(u.access, access)
}

// Pin makes the commit fail with lake.ErrNotNewest if a used table has got any new version, even by a compaction.
func (t *Transaction) Pin(name string) { t.uses[schema.Fold(name)].isPinned = true }

// TableIDs returns the sorted ids of the real tables that the transaction depends on.
func (t *Transaction) TableIDs() (ids []string) {
	for _, u := range t.forks {
		if u.access > Mention {
			ids = append(ids, u.table.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// Tables describes the tables with the transaction's own writes. Version and Updated are those of the snapshot, as those writes
// have none yet. They are -1 and the zero time for a table that the transaction has created.
func (t *Transaction) Tables(ctx context.Context) ([]lake.Info, error) {
	t.usesAll = true
	if err := t.Use(ctx, Read, slices.Collect(maps.Keys(t.snapshot))...); err != nil {
		return nil, err
	}
	infos, err := t.Tree.Tables(ctx)
	if err != nil {
		return nil, err
	}
	return infos, t.Tree.View(ctx, func(tx *meta.Tx) error {
		for i, info := range infos {
			if u, isFork := t.forks[info.ID]; !isFork {
				infos[i].Version, infos[i].Updated = -1, lake.Timestamp{}
			} else if info.Source == nil {
				c, err := tx.Commit(u.fork, u.fork.Head)
				if err != nil {
					return err
				}
				infos[i].Version, infos[i].Updated.Time = c.Version, lake.TimeOf(c.Time)
			}
		}
		return nil
	})
}

// Committed returns a table of Tree as the snapshot has it. Time travel and history use it, as the transaction's own
// writes have no versions or times yet.
func (t *Transaction) Committed(ctx context.Context, table *read.Table) (_ *read.Table, err error) {
	u, isFork := t.forks[table.ID]
	if !isFork {
		return nil, lake.NotFound("%s was created in this transaction, so it has no version until COMMIT", table.Name)
	} else if table.Attachment != nil {
		return table, nil
	}
	if t.past == nil {
		if t.past, err = t.newBranch(ctx); err != nil {
			return nil, err
		}
	}
	var entry meta.Table
	err = t.past.Update(ctx, func(tx *meta.Tx) (err error) {
		var isForked bool
		if entry, isForked, err = tx.Table(u.name); !isForked && err == nil {
			entry, err = t.private.Fork(tx, u.table, u.table.Head)
		}
		return err
	})
	return t.past.TableOf(entry), err
}
