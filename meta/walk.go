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
	// SkipsDamage skips the entries that fail their checksums.
	SkipsDamage bool
}

func (db *DB) eachEntry(ctx context.Context, from, to key, visit func(k key, stored []byte) error) error {
	for {
		var page []entry
		err := db.View(ctx, func(tx *Tx) error {
			return tx.scanFirst(from, to, pageEntries, func(k key, stored []byte) error {
				page = append(page, entry{slices.Clone(k), slices.Clone(stored)})
				return ctx.Err()
			})
		})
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
	return w.DB.eachEntry(ctx, from, to, func(k key, stored []byte) error {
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

// ManifestEntries visits each manifest entry once. An entry that is retired during the walk may show as live, but is never missed.
func (w Walk) ManifestEntries(ctx context.Context, visit func(manifest.Entry) error) error {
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
	return walkAll(ctx, w, kindChange, visit)
}

// Runs visits the runs of the key index, oldest first.
func (w Walk) Runs(ctx context.Context, visit func(StackedRun) error) error {
	return walkAll(ctx, w, kindRun, visit)
}

// Commits visits the commits of some versions, oldest first.
func (w Walk) Commits(ctx context.Context, versions manifest.Span, visit func(Commit) error) error {
	all := tableKey(kindCommit, w.Table)
	return walk(ctx, w, all.with(versions.First), all.with(versions.Last+1), visit)
}

// Definitions visits every definition that the table has had.
func (w Walk) Definitions(ctx context.Context, visit func(Definition) error) error {
	return walkAll(ctx, w, kindDefinition, visit)
}

// TxnRecords visits the transaction records.
func (w Walk) TxnRecords(ctx context.Context, visit func(Commit) error) error {
	return walkAll(ctx, w, kindTxn, visit)
}

// Tags visits the tags.
func (w Walk) Tags(ctx context.Context, visit func(Tag) error) error {
	return walkAll(ctx, w, kindTag, visit)
}

// Tables returns the named tables, and then the dropped tables that are not freed. It ignores w.Table.
func (w Walk) Tables(ctx context.Context) (tables []Table, err error) {
	seen := map[string]bool{}
	once := func(d Dropped) error {
		if !d.Freed && !seen[d.ID] {
			seen[d.ID], tables = true, append(tables, d.Table)
		}
		return nil
	}
	if err = walk(ctx, w, key{kindTable}, key{kindTable + 1}, once); err == nil {
		err = walk(ctx, w, key{kindDropped}, key{kindDropped + 1}, once)
	}
	return tables, err
}
