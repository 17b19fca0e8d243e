package meta

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/manifest"
)

// pageEntries is how many entries a long job handles in one transaction. It keeps the waits of other processes short.
const pageEntries = 1024

// Walk visits all of a table's entries of one kind while commits go on. It reads them in short transactions, and calls visit between those.
type Walk struct {
	DB    *DB
	Table string
	// Ancestors makes the walk cover what a fork inherits, as the fork sees it.
	Ancestors []Ancestor
	// SkipsDamage skips the entries that fail their checksums.
	SkipsDamage bool

	ahead []entryRange // see ReadAhead
}

// entryRange is all the entries in [from, to).
type entryRange struct {
	from, to key
	entries  []entry
}

// Walk returns the walk over a table's whole history.
func (db *DB) Walk(t Table) Walk { return Walk{DB: db, Table: t.ID, Ancestors: t.Ancestors} }

// Own returns the walk over just the entries that are stored under the table's id, as they are stored.
func (w Walk) Own() Walk {
	w.Ancestors = nil
	return w
}

func (w Walk) table() Table { return Table{ID: w.Table, Ancestors: w.Ancestors} }

func (w Walk) parent() Walk {
	w.Table, w.Ancestors = w.Ancestors[0].ID, w.Ancestors[1:]
	return w
}

// ReadAhead returns a walk that has read its manifest entries, changes, runs and commits in one transaction, if they fit in a page.
// Each transaction is a round trip to a server, and a walk would take one for each kind and ancestor.
//
// It keeps all kinds or none, as a walk that read the live entries after the retired ones could miss an entry.
func (w Walk) ReadAhead(ctx context.Context) (Walk, error) {
	var ranges []entryRange
	room := pageEntries
	err := w.DB.View(ctx, func(tx *Tx) error {
		for _, id := range w.table().Owners() {
			for _, kind := range []byte{kindLive, kindRetired, kindEnded, kindChange, kindRun, kindCommit} {
				all := tableKey(kind, id)
				page, err := tx.page(ctx, all, all.end(), room)
				if room -= len(page); err != nil || room == 0 {
					return err
				}
				ranges = append(ranges, entryRange{all, all.end(), page})
			}
		}
		w.ahead = ranges
		return nil
	})
	if errors.Is(err, errDamaged) { // the walk meets it in its turn, if at all
		return w, nil
	}
	return w, err
}

func (tx *Tx) page(ctx context.Context, from, to key, most int) (page []entry, err error) {
	err = tx.scanFirst(from, to, most, func(k key, stored []byte) error {
		page = append(page, entry{slices.Clone(k), slices.Clone(stored)})
		return ctx.Err()
	})
	return page, err
}

// page returns the first entries in [from, to).
func (w Walk) page(ctx context.Context, from, to key) ([]entry, error) {
	for _, r := range w.ahead {
		if slices.Compare(r.from, from) <= 0 && slices.Compare(to, r.to) <= 0 {
			isOutside := func(e entry) bool { return slices.Compare(e.key, from) < 0 || slices.Compare(e.key, to) >= 0 }
			return slices.DeleteFunc(slices.Clone(r.entries), isOutside), ctx.Err()
		}
	}
	return Query(ctx, w.DB, func(tx *Tx) ([]entry, error) { return tx.page(ctx, from, to, pageEntries) })
}

func (w Walk) eachEntry(ctx context.Context, from, to key, visit func(k key, stored []byte) error) error {
	for {
		page, err := w.page(ctx, from, to)
		for i := 0; i < len(page) && err == nil; i++ {
			err = visit(page[i].key, page[i].value)
		}
		if err != nil || len(page) < pageEntries {
			return err
		}
		next := slices.Concat(page[len(page)-1].key, []byte{0})
		if slices.Compare(next, from) <= 0 {
			return errDamaged + ": its entries are out of order"
		}
		from = next
	}
}

func walk[T any](ctx context.Context, w Walk, from, to key, visit func(T) error) error {
	return w.eachEntry(ctx, from, to, func(k key, stored []byte) error {
		switch value, err := DecodeEntry[T](k, stored); {
		case err == nil:
			return visit(value)
		case w.SkipsDamage && errors.Is(err, errDamaged):
			return nil
		default:
			return err
		}
	})
}

func walkAll[T any](ctx context.Context, w Walk, kind byte, visit func(T) error) error {
	all := tableKey(kind, w.Table)
	return walk(ctx, w, all, all.end(), visit)
}

// walkVersions visits the entries of a kind whose keys start with a version.
func walkVersions[T any](ctx context.Context, w Walk, kind byte, versions manifest.Span, visit func(T) error) error {
	for from, to := range versionRanges(kind, w.table(), versions) {
		if err := walk(ctx, w, from, to, visit); err != nil {
			return err
		}
	}
	return nil
}

var allVersions = manifest.Span{Last: manifest.Forever}

func (w Walk) inheritedEntries(ctx context.Context, visit func(manifest.Entry) error) error {
	ends, fork := map[int64]int64{}, w.Ancestors[0].Version
	err := walkAll(ctx, w, kindEnded, func(e ended) error {
		ends[e.Seq] = e.To
		return nil
	})
	if err != nil {
		return err
	}
	return w.parent().ManifestEntries(ctx, func(r manifest.Entry) error {
		if r.From > fork {
			return nil
		}
		return visit(inherited(r, fork, ends[r.File.Seq]))
	})
}

// ManifestEntries visits each manifest entry once. An entry that is retired during the walk may show as live, but is never missed.
func (w Walk) ManifestEntries(ctx context.Context, visit func(manifest.Entry) error) error {
	if len(w.Ancestors) > 0 {
		if err := w.inheritedEntries(ctx, visit); err != nil {
			return err
		}
	}
	live := map[[2]int64]bool{}
	once := func(r manifest.Entry) error {
		if id := [2]int64{r.From, r.File.Seq}; r.To == 0 {
			live[id] = true
		} else if live[id] {
			return nil
		}
		r.DeriveWritten()
		return visit(r)
	}
	if err := walkAll(ctx, w, kindLive, once); err != nil {
		return err
	}
	return walkAll(ctx, w, kindRetired, once)
}

// Changes visits the row changes of all commits, oldest first.
func (w Walk) Changes(ctx context.Context, visit func(manifest.Selection) error) error {
	return walkVersions(ctx, w, kindChange, allVersions, visit)
}

// Runs visits the runs of the key index, oldest first.
func (w Walk) Runs(ctx context.Context, visit func(StackedRun) error) error {
	for _, a := range slices.Backward(w.Ancestors) {
		all := tableKey(kindRun, a.ID)
		if err := walk(ctx, w, all, all.with(a.LastRun+1), visit); err != nil {
			return err
		}
	}
	return walkAll(ctx, w, kindRun, visit)
}

// Commits visits the commits of some versions, oldest first.
func (w Walk) Commits(ctx context.Context, versions manifest.Span, visit func(Commit) error) error {
	return walkVersions(ctx, w, kindCommit, versions, visit)
}

// Definitions visits every definition that the table has had.
func (w Walk) Definitions(ctx context.Context, visit func(Definition) error) error {
	return walkVersions(ctx, w, kindDefinition, allVersions, visit)
}

// TxnRecords visits the transaction records.
func (w Walk) TxnRecords(ctx context.Context, visit func(Commit) error) error {
	if len(w.Ancestors) == 0 {
		return walkAll(ctx, w, kindTxn, visit)
	}
	isOwn := map[string]bool{}
	err := walkAll(ctx, w, kindTxn, func(record Commit) error {
		isOwn[record.TxnID] = true
		return visit(record)
	})
	if err != nil {
		return err
	}
	return w.parent().TxnRecords(ctx, func(record Commit) error {
		var found bool
		err := w.DB.View(ctx, func(tx *Tx) (err error) {
			record, found, err = tx.inheritRecord(w.table().parent(), record)
			return err
		})
		if !found || isOwn[record.TxnID] {
			return err
		}
		return visit(record)
	})
}

// TxnIDs visits the ids of the transaction records that a table has gained after one version, up to another. It may visit more.
func (w Walk) TxnIDs(ctx context.Context, after, last int64, visit func(id string)) error {
	err := w.Commits(ctx, manifest.Span{First: after + 1, Last: last}, func(c Commit) error {
		if c.TxnID != "" {
			visit(c.TxnID)
		}
		return nil
	})
	for _, owner := range slices.Concat([]Ancestor{{ID: w.Table, Version: last}}, w.Ancestors) {
		if all := tableKey(kindLooseTxn, owner.ID); err == nil && min(owner.Version, last) >= after {
			err = w.eachEntry(ctx, all.with(max(after, 0)), all.with(min(owner.Version, last)+1), func(k key, _ []byte) error {
				visit(string(k[len(all.with(0)):]))
				return nil
			})
		}
	}
	return err
}

// Tags visits the tags.
func (w Walk) Tags(ctx context.Context, visit func(Tag) error) error {
	return walkAll(ctx, w, kindTag, visit)
}

// Tables returns the named tables of all branches, and then the dropped tables that are not freed. It ignores w.Table.
func (w Walk) Tables(ctx context.Context) (tables []Table, err error) {
	seen := map[string]bool{}
	once := func(d Dropped) error {
		if !d.Freed && !seen[d.ID] {
			seen[d.ID], tables = true, append(tables, d.Table)
		}
		return nil
	}
	for i := 0; i < len(rootKinds) && err == nil; i++ {
		err = walk(ctx, w, key{rootKinds[i]}, key{rootKinds[i] + 1}, once)
	}
	return tables, err
}
