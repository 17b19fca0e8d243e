package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// branchCheck verifies the entries that tie branches together. They change with every merge, so it takes one transaction.
type branchCheck struct {
	tx       *meta.Tx
	branches map[string]meta.Branch // living and deleted, by id
	tables   map[string]meta.Table  // all that are not freed, by id
	faults   []Fault
}

// checkBranches verifies the links, the lake tags and the merge bases of the checked branches, and the ancestors of some tables.
func (c *checker) checkBranches(ctx context.Context, tables []meta.Table) error {
	var b branchCheck
	err := c.DB.View(ctx, func(tx *meta.Tx) error {
		b = branchCheck{tx: tx, branches: map[string]meta.Branch{}, tables: map[string]meta.Table{}}
		checked, err := b.read(c.Lake.IsWhole())
		if c.options.Table != "" {
			checked = nil
		} else if len(checked) > 1 {
			c.result.Branches = len(checked)
		}
		for i := 0; i < len(tables) && err == nil; i++ {
			err = b.checkTable(tables[i])
		}
		if err != nil {
			return err
		}
		return b.checkHistory(checked)
	})
	c.result.Faults = append(c.result.Faults, b.faults...)
	if errors.Is(err, lake.ErrDamaged) { // that entry is reported on its own
		return nil
	}
	return err
}

// read returns the branches to check: the transaction's own, or all for a whole lake.
func (b *branchCheck) read(isWhole bool) ([]meta.Branch, error) {
	own, err := b.tx.Branch()
	all, branchesErr := b.tx.AllBranches()
	tables, tablesErr := b.tx.AllTables()
	for _, branch := range all {
		b.branches[branch.ID] = branch
	}
	for _, t := range tables {
		b.tables[t.ID] = t
	}
	if !isWhole {
		all = []meta.Branch{own}
	}
	return all, cmp.Or(err, branchesErr, tablesErr)
}

func (b *branchCheck) report(on meta.Branch, table, format string, args ...any) {
	fault := metaFault(fmt.Errorf(format, args...), nil)
	fault.Table = table
	fault.setBranch(on)
	b.faults = append(b.faults, fault)
}

// checkTable verifies that a table is on a branch, and that vacuum knows its ancestors. Their entries are verified as the
// table's own are, as are the marks that end them.
func (b *branchCheck) checkTable(t meta.Table) error {
	on, exists := b.branches[t.Branch]
	if _, isDropped, err := b.tx.DroppedTable(t.ID); err != nil {
		return err
	} else if !exists && !isDropped {
		b.report(on, t.Name, "the entry of its branch %s is missing", t.Branch)
	}
	for _, a := range t.Ancestors {
		freed, _, err := b.tx.DroppedTable(a.ID)
		if err != nil {
			return err
		} else if cmp.Or(b.tables[a.ID].StorageID, freed.StorageID) != t.StorageID {
			b.report(on, t.Name, "the entry of the table %s, from which it has its versions up to v%d, is missing", a.ID, a.Version)
		}
	}
	return nil
}

// checkHistory verifies what a merge of some branches, or a restore of their lake tags, would need.
func (b *branchCheck) checkHistory(checked []meta.Branch) error {
	links, err := b.tx.Links(0)
	if err != nil || len(checked) == 0 {
		return err
	}
	isWhole := len(links) == 0 || links[0].Number == int64(len(links))
	if !isWhole {
		b.report(meta.Branch{}, "", "%d of the %d links between branches are missing, so a merge may take a wrong base", links[0].Number-int64(len(links)), links[0].Number)
	}
	madeFrom := map[string]string{}
	for _, link := range links {
		if !link.IsMerge {
			madeFrom[link.Into] = link.From.Branch
		}
	}
	graph, err := branch.ReadGraph(b.tx)
	for _, on := range checked {
		tags, tagsErr := b.tx.LakeTags(on)
		for _, tag := range tags {
			err = cmp.Or(err, b.checkPoint(on, tag.Point, fmt.Sprintf("the lake tag %q", tag.Name)))
		}
		parent, hasLink := madeFrom[on.ID]
		if err = cmp.Or(err, tagsErr); on.ID != "" && !hasLink {
			b.report(on, "", "the link to the branch that it was made from is missing")
		}
		if other, exists := b.branches[parent]; hasLink && exists && isWhole && err == nil {
			for _, base := range graph.Bases([]meta.Moment{branch.HeadOf(on)}, []meta.Moment{branch.HeadOf(other)}) {
				err = cmp.Or(err, b.checkPoint(on, base, "its merge base with "+other.Name))
			}
		}
	}
	return err
}

// checkPoint verifies that a point is stored, and that its versions are kept.
func (b *branchCheck) checkPoint(on meta.Branch, m meta.Moment, of string) error {
	point, found, err := b.tx.Point(m)
	if err == nil && !found {
		b.report(on, "", "the list of tables of %s is missing", of)
	}
	for _, at := range point.Tables {
		t, exists := b.tables[at.ID]
		_, isGap, gapErr := b.tx.GapIn(t, manifest.SpanOf(at.Version))
		if err = cmp.Or(err, gapErr); !exists || t.Attachment == nil && (isGap || at.Version > t.Head) {
			b.report(on, at.Name, "%s names v%d, which is not kept", of, at.Version)
		}
	}
	return err
}
