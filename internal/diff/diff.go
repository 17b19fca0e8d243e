// Package diff reports how two lakes, or two versions of any tables, differ, and how one row has changed over a table's history.
//
// It only reads. Each comparison is between whole, leased versions, and needs none of the versions between them. Rows that both
// sides have in the same file are not read, and the others are sorted on disk, so memory follows the row group.
// Package view finds the rows that differ. This package pairs tables, describes their definitions, and puts rows into words.
package diff

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// The values of Table.Status.
const (
	Added     = "added"
	Dropped   = "dropped"
	Changed   = "changed"
	Unchanged = "unchanged"
)

// Table is documented as versions.TableDiff.
type Table struct {
	Name     string   `json:"table"`
	Status   string   `json:"status"`
	Before   *Version `json:"before"`
	After    *Version `json:"after"`
	Inserted int64    `json:"inserted"`
	Updated  int64    `json:"updated"`
	Deleted  int64    `json:"deleted"`
	// Altered is never nil.
	Altered []Alteration `json:"altered"`

	comparison *view.Comparison // nil if no rows were compared
	newSorter  func() *spill.Sorter
}

// Version is documented as versions.TableVersion.
type Version struct {
	Table   string `json:"table"`
	Version int64  `json:"version"`
	Rows    int64  `json:"rows"`
}

// head is a table as a lake had it at one moment.
type head struct {
	table *read.Table
	entry meta.Table
	rows  int64 // unless the table is attached
}

// Lakes yields a comparison for each table of two lakes or branches, ordered by name. It ends after an error.
func Lakes(ctx context.Context, old, current *read.Tree) iter.Seq2[*Table, error] {
	return func(yield func(*Table, error) bool) {
		before, err := headsOf(ctx, old)
		var after []head
		if err == nil {
			after, err = headsOf(ctx, current)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for _, pair := range pairTables(before, after) {
			if t, err := compareHeads(ctx, pair[0], pair[1]); !yield(t, err) || err != nil {
				return
			}
		}
	}
}

// headsOf leases the newest versions of all tables in one transaction, so that a joint commit shows whole or not at all.
func headsOf(ctx context.Context, tree *read.Tree) (heads []head, err error) {
	tree.ExpectLease()
	err = tree.View(ctx, func(tx *meta.Tx) error {
		entries, err := tx.Tables()
		heads = make([]head, len(entries))
		versions := make([]int64, len(entries))
		for i := 0; i < len(entries) && err == nil; i++ {
			var newest meta.Commit
			if entries[i].Attachment == nil {
				newest, err = tx.Commit(entries[i], entries[i].Head)
			}
			heads[i], versions[i] = head{tree.TableOf(entries[i]), entries[i], newest.Rows}, entries[i].Head
		}
		if err != nil {
			return err
		}
		return tree.LeaseEach(ctx, tx, entries, versions)
	})
	return heads, err
}

// pairTables pairs tables by their origin, and the rest by name. A table with no counterpart is paired with nil.
func pairTables(old, current []head) (pairs [][2]*head) {
	for i := range current {
		pairs = append(pairs, [2]*head{nil, &current[i]})
	}
	isPaired := make([]bool, len(old))
	for _, identity := range []func(meta.Table) string{
		func(t meta.Table) string { return t.Origin },
		func(t meta.Table) string { return schema.Fold(t.Name) },
	} {
		unpaired := map[string]*[2]*head{}
		for i := range pairs {
			if pairs[i][0] == nil {
				unpaired[identity(pairs[i][1].entry)] = &pairs[i]
			}
		}
		for i := range old {
			if pair := unpaired[identity(old[i].entry)]; pair != nil && pair[0] == nil && !isPaired[i] {
				pair[0], isPaired[i] = &old[i], true
			}
		}
	}
	for i := range old {
		if !isPaired[i] {
			pairs = append(pairs, [2]*head{&old[i], nil})
		}
	}
	name := func(pair [2]*head) string { return schema.Fold(cmp.Or(pair[1], pair[0]).entry.Name) }
	slices.SortStableFunc(pairs, func(a, b [2]*head) int { return strings.Compare(name(a), name(b)) })
	return pairs
}

// isSameAs reports whether two tables have one name and one newest version, as a fork has until it or its ancestor changes.
func (h *head) isSameAs(other *head) bool {
	a, b := h.entry, other.entry
	return a.Attachment == nil && a.Name == b.Name && a.Head == b.Head && a.OwnerOf(a.Head) == b.OwnerOf(b.Head) && h.table.Lake.IsSame(other.table.Lake)
}

func compareHeads(ctx context.Context, old, current *head) (*Table, error) {
	if old != nil && current != nil && old.isSameAs(current) {
		v := Version{current.entry.Name, current.entry.Head, current.rows}
		return &Table{Name: v.Table, Status: Unchanged, Before: new(v), After: new(v), Altered: []Alteration{}}, nil
	}
	before, err := old.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	after := before // of one source, which may get a commit at any moment
	if old == nil || current == nil || old.entry.Attachment == nil || !reflect.DeepEqual(old.entry.Attachment, current.entry.Attachment) {
		if after, err = current.snapshot(ctx); err != nil {
			return nil, err
		}
	}
	t, err := Versions(ctx, before, after)
	if err == nil && old != nil && current != nil && old.entry.Name != current.entry.Name {
		t.Name, t.After.Table, t.Status = current.entry.Name, current.entry.Name, Changed
	}
	return t, err
}

func (h *head) snapshot(ctx context.Context) (*read.Snapshot, error) {
	switch {
	case h == nil:
		return nil, nil
	case h.entry.Attachment != nil:
		return h.table.Snapshot(ctx, lake.Latest)
	}
	return h.table.Snapshot(ctx, fmt.Sprint(h.entry.Head))
}

// Versions compares two versions. Either may be nil, for a table that only one side has.
func Versions(ctx context.Context, old, current *read.Snapshot) (*Table, error) {
	some := cmp.Or(current, old).Rows
	t := &Table{Name: some.Table().Name, Before: versionOf(old), After: versionOf(current), Altered: []Alteration{}, newSorter: some.Table().Tree.NewSorter}
	sides := [2]side{{rows: view.Relation{Projection: some.Projection}}, {rows: view.Relation{Projection: some.Projection}}}
	for i, snapshot := range []*read.Snapshot{old, current} {
		if snapshot == nil {
			continue
		} else if err := sides[i].read(ctx, snapshot); err != nil {
			return nil, err
		}
	}
	aligner, err := alignerOf(ctx, &sides[0], &sides[1])
	if err != nil {
		return nil, err
	}
	c, err := view.Compare(ctx, sides[0].rows, sides[1].rows, aligner, view.MatchOptions{NewSorter: t.newSorter})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Name, err)
	}
	t.comparison, t.Inserted, t.Updated, t.Deleted = c, c.New.Unpaired().Count(), c.New.Updated.Count(), c.Old.Unpaired().Count()
	switch {
	case old == nil:
		t.Status = Added
	case current == nil:
		t.Status = Dropped
	default:
		t.Altered, t.Status = alterations(c.Columns, &sides[0], &sides[1]), Unchanged
		if len(t.Altered) > 0 || t.Inserted+t.Updated+t.Deleted > 0 {
			t.Status = Changed
		}
	}
	return t, nil
}

func versionOf(s *read.Snapshot) *Version {
	if s == nil {
		return nil
	}
	return &Version{s.Rows.Table().Name, s.Commit.Version, s.Commit.Rows}
}

// side is one of the two versions. Only rows is set for a table that the side lacks.
type side struct {
	rows       view.Relation
	lake       *lake.Lake
	entry      meta.Table
	definition *meta.Definition // nil for an attached table
}

func (s *side) read(ctx context.Context, snapshot *read.Snapshot) error {
	table := snapshot.Rows.Table()
	s.rows, s.lake = snapshot.Rows.Relation, table.Lake
	return table.View(ctx, func(tx *meta.Tx, entry meta.Table) error {
		if s.entry = entry; entry.Attachment != nil {
			return nil
		}
		d, err := definitionOf(tx, entry, snapshot.Commit.Version)
		s.definition = &d
		return err
	})
}

func definitionOf(tx *meta.Tx, entry meta.Table, version int64) (meta.Definition, error) {
	c, err := tx.Commit(entry, version)
	if err != nil {
		return meta.Definition{}, err
	}
	return tx.Definition(entry, c.Definition)
}

// alignerOf pairs columns by id as far as two tables have a common past, and otherwise by name. On the branches of a lake, an id
// means one field. A clone or a backup numbers its later fields on its own. There, an id must be one that the family
// began with, or have had a name in both tables.
func alignerOf(ctx context.Context, a, b *side) (view.Aligner, error) {
	aligner := view.Aligner{ByName: true, ByID: a.entry.StorageID == b.entry.StorageID}
	if !aligner.ByID || a.definition == nil || a.entry.Origin == b.entry.Origin && a.lake.IsSame(b.lake) {
		return aligner, nil
	}
	type namedID struct {
		id   int32
		name string
	}
	lastShared, err := meta.Query(ctx, a.lake, a.lastFirstField)
	if err != nil {
		return aligner, err
	}
	inA := map[namedID]bool{}
	aligner.OnlyIDs = map[int32]bool{}
	if err := a.eachPastField(ctx, func(f *schema.Field) { inA[namedID{f.ID, f.Name}] = true }); err != nil {
		return aligner, err
	}
	return aligner, b.eachPastField(ctx, func(f *schema.Field) {
		if f.ID <= lastShared || inA[namedID{f.ID, f.Name}] {
			aligner.OnlyIDs[f.ID] = true
		}
	})
}

// lastFirstField returns the greatest field id that all tables of the family had in their first versions.
func (s *side) lastFirstField(tx *meta.Tx) (int32, error) {
	last := s.definition.LastFieldID
	family, err := tx.Family(s.entry.StorageID)
	for i := 0; i < len(family) && err == nil; i++ {
		var first meta.Definition
		first, err = definitionOf(tx, family[i], family[i].First)
		last = min(last, first.LastFieldID)
	}
	return last, err
}

// eachPastField visits the fields, at any depth, of every definition that the table has had.
func (s *side) eachPastField(ctx context.Context, visit func(*schema.Field)) error {
	db, err := s.lake.Readable(ctx)
	if err != nil {
		return err
	}
	return db.Walk(s.entry).Definitions(ctx, func(d meta.Definition) error {
		for fields := slices.Clip(d.Schema.Fields); len(fields) > 0; fields = append(fields[1:], fields[0].Type.Fields...) {
			visit(&fields[0])
		}
		return nil
	})
}
