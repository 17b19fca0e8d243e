package branch

import (
	"cmp"
	"errors"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// Pins is the versions that vacuum must keep for the sake of branches: those of lake tags, and of every possible merge base.
type Pins struct {
	// Without has the ids of the deleted branches that count as freed.
	Without []string
	// Moments are those whose points are pinned.
	Moments []meta.Moment

	// The pins were worked out from these moments of the branches and lake tags, and from this number of links.
	roots []meta.Moment
	links int64

	versions map[string]manifest.SpanSet // by table id
}

// Of returns the pinned versions of the table with an id.
func (p *Pins) Of(table string) manifest.SpanSet { return p.versions[table] }

// Update makes the pins those of a transaction. It is cheap unless branches, lake tags or merges have come or gone.
func (p *Pins) Update(tx *meta.Tx) error {
	heads, tagged, err := p.readRoots(tx)
	newest, linkErr := tx.NewestLink()
	roots := slices.Concat(heads, tagged)
	if err = cmp.Or(err, linkErr); err != nil || slices.Equal(roots, p.roots) && newest.Number == p.links {
		return err
	}
	g, err := ReadGraph(tx)
	if err != nil {
		return err
	}
	moments, versions := slices.Concat(tagged, g.PossibleBases(roots)), map[string]manifest.SpanSet{}
	for _, m := range moments {
		point, _, err := tx.Point(m) // a branch that was made from a past time may have a base that is gone
		if err != nil {
			return err
		}
		for _, t := range point.Tables {
			pinned := versions[t.ID]
			pinned.Add(manifest.SpanOf(t.Version))
			versions[t.ID] = pinned
		}
	}
	p.Moments, p.roots, p.links, p.versions = moments, roots, newest.Number, versions
	return nil
}

// readRoots returns the moments from which a merge or a new branch can start.
func (p *Pins) readRoots(tx *meta.Tx) (heads, tagged []meta.Moment, err error) {
	branches, err := tx.AllBranches()
	for _, b := range branches {
		if slices.Contains(p.Without, b.ID) {
			continue
		}
		b.Writes = 0 // commits do not change the pins
		heads = append(heads, HeadOf(b))
		tags, tagsErr := tx.LakeTags(b)
		for _, tag := range tags {
			if !slices.Contains(tagged, tag.Point) {
				tagged = append(tagged, tag.Point)
			}
		}
		err = cmp.Or(err, tagsErr)
	}
	return heads, tagged, err
}

// checkBasesAreKept follows the link of a merge. If its source has taken in another branch since it was read, the earlier base of
// those two has not been pinned meanwhile, and is now the target's. It fails with ErrMoved if vacuum has removed such a base.
func checkBasesAreKept(tx *meta.Tx, source meta.Moment) error {
	since, err := tx.Links(source.Links)
	if err != nil || !slices.ContainsFunc(since, func(l meta.Link) bool { return l.Into == source.Branch }) {
		return err
	}
	var pins Pins
	err = pins.Update(tx)
	for _, m := range pins.Moments {
		if err == nil {
			err = checkIsKept(tx, m)
		}
	}
	if errors.Is(err, lake.ErrNotFound) {
		return ErrMoved
	}
	return err
}

func checkIsKept(tx *meta.Tx, m meta.Moment) error {
	point, err := PointOf(tx, m)
	if err != nil {
		return err
	}
	tables, err := TablesAt(tx, point)
	for i := 0; i < len(tables) && err == nil; i++ {
		err = lake.CheckKept(tx, tables[i], manifest.SpanOf(point.Tables[i].Version))
	}
	return err
}
