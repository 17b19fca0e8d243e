package branch

import (
	"errors"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// Held is a table of a point, with the table that holds its version now.
type Held struct {
	meta.TableAt
	Entry meta.Table
	// IsOwn means that Entry is of the transaction's branch. Otherwise the table was dropped before this branch was made.
	IsOwn     bool
	IsDropped bool // set only if IsOwn
}

// Hold finds the tables of a point in the history of the transaction's branch. A point from before the branch was made
// names the tables of another, for which it finds the branch's own forks.
func Hold(tx *meta.Tx, p meta.Point) ([]Held, error) {
	named, dropped, err := tablesOf(tx)
	if err != nil {
		return nil, err
	}
	own := map[string][]Held{}
	for i, t := range slices.Concat(named, dropped) {
		own[t.Origin] = append(own[t.Origin], Held{Entry: t, IsOwn: true, IsDropped: i >= len(named)})
	}
	tables := make([]Held, len(p.Tables))
	for i, at := range p.Tables {
		if tables[i], err = holderOf(tx, p, at, own[at.Origin]); err != nil {
			return nil, err
		}
		tables[i].TableAt = at
	}
	return tables, nil
}

func holderOf(tx *meta.Tx, p meta.Point, at meta.TableAt, own []Held) (Held, error) {
	if i := slices.IndexFunc(own, func(t Held) bool { return t.Entry.ID == at.ID }); i >= 0 {
		return own[i], nil
	}
	// A fork lacks a version that its ancestor had lost, though the point's own table keeps it.
	own = slices.DeleteFunc(slices.Clone(own), func(t Held) bool {
		return errors.Is(lake.CheckKept(tx, t.Entry, manifest.SpanOf(at.Version)), lake.ErrNotFound)
	})
	inherits := func(a meta.Ancestor) bool { return a.ID == at.ID && a.Version >= at.Version }
	if i := slices.IndexFunc(own, func(t Held) bool { return slices.ContainsFunc(t.Entry.Ancestors, inherits) }); i >= 0 {
		return own[i], nil
	}
	p.Tables = []meta.TableAt{at}
	entries, err := TablesAt(tx, p)
	if err != nil {
		return Held{}, err
	}
	// A fork does not list an ancestor that had added nothing.
	if i := slices.IndexFunc(own, func(t Held) bool { return t.Entry.OwnerOf(at.Version) == entries[0].OwnerOf(at.Version) }); i >= 0 {
		return own[i], nil
	}
	return Held{Entry: entries[0]}, nil
}

// tablesOf returns the tables of the transaction's branch, and its dropped tables that are not freed.
func tablesOf(tx *meta.Tx) (named, dropped []meta.Table, err error) {
	if named, err = tx.Tables(); err != nil {
		return nil, nil, err
	}
	all, err := lake.DroppedTables(tx)
	for _, d := range all {
		dropped = append(dropped, d.Table)
	}
	return named, dropped, err
}
