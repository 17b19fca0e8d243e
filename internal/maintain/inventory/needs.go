package inventory

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
)

// Family is the tables that share a storage id, at one moment. They share objects, and a fork also reads its ancestors' entries.
// So an object or an entry can go only when no table of the family needs it.
type Family struct {
	Tables []Table
	// freed keep no version, but may store entries that their forks need.
	freed []Table
}

// LoadFamily returns a family as it is now. It has no tables if db has freed them all, or has never had any.
func LoadFamily(ctx context.Context, db *meta.DB, storageID string) (Family, error) {
	return meta.Query(ctx, db, func(tx *meta.Tx) (f Family, err error) {
		entries, freed, err := tx.FamilyAndFreed(storageID)
		f.Tables = make([]Table, len(entries))
		for i := 0; i < len(entries) && err == nil; i++ {
			f.Tables[i], err = Read(db, tx, entries[i])
		}
		for _, entry := range freed {
			entry.LastRun = manifest.Forever
			f.freed = append(f.freed, Table{db.Walk(entry), entry, manifest.SpanSet{{Last: manifest.Forever}}})
		}
		return f, err
	})
}

// isAncestor reports whether a table of the family inherits from the table with an id.
func (f Family) isAncestor(id string) bool {
	return slices.ContainsFunc(f.Tables, func(t Table) bool {
		return slices.ContainsFunc(t.Entry.Ancestors, func(a meta.Ancestor) bool { return a.ID == id })
	})
}

// Needs is the objects and the entries that some kept versions need.
type Needs struct {
	Objects map[string]bool
	// files and changes have only the inherited entries, as a table's gaps tell which of its own it needs.
	files, changes, runs map[entryID]bool
}

// entryID identifies a stored entry of one kind.
type entryID struct {
	owner       string
	number, seq int64
}

// Needs scans the table's metadata. It fails if the entries do not add up.
func (t Table) Needs(ctx context.Context) (Needs, error) {
	return Family{Tables: []Table{t}}.Needs(ctx)
}

// Needs scans the metadata of all the tables. It fails if the entries of any do not add up.
func (f Family) Needs(ctx context.Context) (n Needs, err error) {
	n = Needs{map[string]bool{}, map[entryID]bool{}, map[entryID]bool{}, map[entryID]bool{}}
	for i := 0; i < len(f.Tables) && err == nil; i++ {
		err = n.add(ctx, f.Tables[i])
	}
	return n, err
}

func (n Needs) add(ctx context.Context, t Table) error {
	note := func(s manifest.Selection, inherited map[entryID]bool, version, seq int64) error {
		if owner := t.Entry.OwnerOf(version); owner != t.Entry.ID {
			inherited[entryID{owner, version, seq}] = true
		}
		s.Objects(func(name string) { n.Objects[name] = true })
		return ctx.Err()
	}
	return t.Scan(ctx, Visitor{
		File:   func(r manifest.Entry) error { return note(manifest.Whole(r.File, ""), n.files, r.From, r.File.Seq) },
		Change: func(c manifest.Selection) error { return note(c, n.changes, c.Version, 0) },
		Run: func(run Run) error {
			if n.runs[entryID{owner: t.Entry.OwnerOfRun(run.Number), number: run.Number}] = true; run.Entries > 0 {
				n.Objects[run.Object] = true
			}
			return nil
		},
	})
}

// NeededObjects returns the objects that the kept versions of a family need.
func NeededObjects(ctx context.Context, db *meta.DB, storageID string) (map[string]bool, error) {
	family, err := LoadFamily(ctx, db, storageID)
	if err != nil {
		return nil, err
	}
	needs, err := family.Needs(ctx)
	return needs.Objects, err
}

// prune removes those of the table's own manifest entries, changes and runs that are not needed, in short transactions.
func (t Table) prune(ctx context.Context, n Needs) (err error) {
	const mostAtOnce = 256 // a transaction then needs few new pages, which matters on a nearly full disk
	var pending []func(*meta.Tx) error
	flush := func() error {
		defer func() { pending = pending[:0] }()
		return t.DB.Update(ctx, func(tx *meta.Tx) (err error) {
			for i := 0; i < len(pending) && err == nil; i++ {
				err = pending[i](tx)
			}
			return err
		})
	}
	removeUnless := func(isKept bool, remove func(*meta.Tx) error) error {
		if isKept {
			return nil
		}
		if pending = append(pending, remove); len(pending) < mostAtOnce {
			return nil
		}
		return flush()
	}
	id := t.Entry.ID
	if t.Walk, err = t.Own().ReadAhead(ctx); err != nil {
		return err
	}
	err = t.eachEntry(ctx, func(r manifest.Entry) error {
		return removeUnless(t.KeepsFile(r) || n.files[entryID{id, r.From, r.File.Seq}], func(tx *meta.Tx) error { return tx.DeleteManifestEntry(id, r) })
	}, func(c manifest.Selection) error {
		return removeUnless(t.KeepsChanges(c.Version) || n.changes[entryID{id, c.Version, 0}], func(tx *meta.Tx) error { return tx.DeleteChanges(id, c.Version) })
	}, func(run meta.StackedRun) error {
		return removeUnless(n.runs[entryID{id, run.Number, 0}] || run.Number > t.Entry.LastRun, func(tx *meta.Tx) error { return tx.DeleteRun(id, run.Number) })
	})
	if err != nil || len(pending) == 0 {
		return err
	}
	return flush()
}

// recentOrphans returns the orphans among some objects that were written after a cutoff. An orphan is an object that no
// metadata entry names, kept or not. Most are from writers that crashed, but they may hold commits that this metadata has
// lost or never had.
func (f Family) recentOrphans(ctx context.Context, store storage.Store, names []string, cutoff time.Time) (map[string]bool, error) {
	if len(names) == 0 || cutoff.Equal(NoGrace) {
		return nil, nil
	}
	orphans := map[string]bool{}
	written, err := storage.Written(ctx, store, path.Dir(names[0]))
	for _, name := range names {
		if written[name].After(cutoff) {
			orphans[name] = true
		}
	}
	if err != nil || len(orphans) == 0 {
		return nil, err
	}
	named := func(s manifest.Selection) error {
		s.Objects(func(name string) { delete(orphans, name) })
		return ctx.Err()
	}
	for _, t := range slices.Concat(f.Tables, f.freed) {
		t.Walk = t.Own()
		err = cmp.Or(err, t.eachEntry(ctx, func(r manifest.Entry) error { return named(manifest.Whole(r.File, "")) }, named, func(run meta.StackedRun) error {
			delete(orphans, run.Object)
			return nil
		}))
	}
	return orphans, err
}
