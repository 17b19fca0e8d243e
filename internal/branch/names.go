package branch

import (
	"cmp"
	"slices"
	"sort"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// nameLog returns the name changes in a branch's history, newest first: its own, and those that the branches
// from which it descends had made by then.
func nameLog(tx *meta.Tx, b meta.Branch) (log []meta.NameChange, _ error) {
	for _, era := range b.History() {
		part, err := tx.NameLog(era.Branch)
		if err == nil && era.Branch == "" {
			part, err = withOlderDrops(tx, part)
		}
		if err != nil {
			return nil, err
		}
		log = append(log, slices.DeleteFunc(part, func(c meta.NameChange) bool { return c.Time > era.Until })...)
	}
	return log, nil
}

// withOlderDrops adds to main's name log the drops of earlier releases, which kept no log. They show in the entry of the dropped
// table, or in the undrop that has removed that entry.
func withOlderDrops(tx *meta.Tx, log []meta.NameChange) ([]meta.NameChange, error) {
	type drop struct {
		table string
		time  int64
	}
	dropped, err := tx.On(meta.Main).DroppedTables()
	var known []meta.NameChange
	for _, d := range dropped {
		known = append(known, meta.NameChange{Commit: meta.Commit{Table: d.ID, Version: d.Head}, Name: d.Name, Origin: d.Origin, Created: d.Created, Dropped: d.Dropped})
	}
	isLogged := map[drop]bool{}
	for _, c := range log {
		switch c.Operation {
		case lake.OpDrop:
			isLogged[drop{c.Table, c.Time}] = true
		case lake.OpUndrop:
			c.Commit, c.Name = meta.Commit{Table: c.Table, Version: c.Version}, c.NewName
			known = append(known, c)
		}
	}
	for _, c := range known {
		if c.Operation, c.Time = lake.OpDrop, c.Dropped; !isLogged[drop{c.Table, c.Time}] {
			log = slices.Insert(log, sort.Search(len(log), func(i int) bool { return log[i].Time < c.Time }), c)
		}
	}
	return log, err
}

// pastTable is a table that a branch has had, by its id and the name that it had then.
type pastTable struct {
	meta.TableAt
	created int64
	undone  int // how many name changes had been undone when it got this name
}

// namesAt undoes the name changes after a time, and returns the tables that are left and that had begun by then, ordered by name.
func namesAt(now []meta.Table, log []meta.NameChange, micros int64) (tables []pastTable) {
	byOrigin := map[string]pastTable{}
	for _, t := range now {
		byOrigin[t.Origin] = pastTable{TableAt: meta.TableAt{Origin: t.Origin, ID: t.ID, Name: t.Name}, created: t.Created}
	}
	for i := 0; i < len(log) && log[i].Time > micros; i++ {
		c := log[i]
		t, isKnown := byOrigin[c.Origin]
		if !isKnown || t.created != c.Created { // otherwise t is that table, or this branch's fork of it
			t = pastTable{TableAt: meta.TableAt{Origin: c.Origin, ID: c.Table}, created: c.Created}
		}
		t.Name, t.undone = c.Name, i+1
		byOrigin[c.Origin] = t
	}
	for _, t := range byOrigin {
		if t.Name != "" && t.created <= micros {
			tables = append(tables, t)
		}
	}
	// After a rename or an import by an earlier release, two tables may claim a name. The one that the log gives it has had it.
	slices.SortFunc(tables, func(a, b pastTable) int {
		return cmp.Or(cmp.Compare(schema.Fold(a.Name), schema.Fold(b.Name)), cmp.Compare(b.undone, a.undone))
	})
	return slices.CompactFunc(tables, func(a, b pastTable) bool { return schema.Fold(a.Name) == schema.Fold(b.Name) })
}
