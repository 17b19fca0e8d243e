package branch

import (
	"cmp"
	"errors"
	"slices"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// Graph is all the links of a lake: which branch has taken in which moment of which other.
type Graph struct {
	into map[string][]meta.Link // by branch id, newest first
}

// ReadGraph reads the links.
func ReadGraph(tx *meta.Tx) (*Graph, error) {
	links, err := tx.Links(0)
	g := &Graph{map[string][]meta.Link{}}
	for _, link := range links {
		g.into[link.Into] = append(g.into[link.Into], link)
	}
	return g, err
}

// HeadOf returns a moment after all that a branch has had.
func HeadOf(b meta.Branch) meta.Moment {
	return meta.Moment{Branch: b.ID, Links: manifest.Forever, Time: manifest.Forever, Writes: b.Writes}
}

// creation returns the link that made a branch other than main.
func (g *Graph) creation(id string) meta.Link { return g.into[id][len(g.into[id])-1] }

// contents is what some moments contain: by branch id, the last moment that they have taken in.
type contents map[string]meta.Moment

func (c contents) has(m meta.Moment) bool {
	last, found := c[m.Branch]
	return found && last.Compare(m) >= 0
}

func (g *Graph) contents(moments ...meta.Moment) contents {
	c := contents{}
	for _, m := range moments {
		g.add(c, m)
	}
	return c
}

// add puts a moment in c, with all that it has taken in.
func (g *Graph) add(c contents, m meta.Moment) {
	if c.has(m) {
		return
	}
	m.Writes = max(m.Writes, c[m.Branch].Writes)
	followed := c[m.Branch].Links
	c[m.Branch] = m
	g.addLinked(c, m, followed)
}

// addLinked puts in c what a moment has taken in through the links whose numbers are above one.
func (g *Graph) addLinked(c contents, m meta.Moment, above int64) {
	for _, link := range g.into[m.Branch] {
		if link.Number > above && link.Number <= m.Links {
			g.add(c, link.From)
		}
	}
}

// Bases returns the merge bases of two sides, oldest first: the moments that both contain, and that no other such moment
// contains. There are several if each side has taken in what the other had before that. A side has several
// moments if it is itself a merge of such bases.
func (g *Graph) Bases(a, b []meta.Moment) []meta.Moment {
	return g.bases(g.contents(a...), g.contents(b...))
}

func (g *Graph) bases(a, b contents) []meta.Moment {
	var common []meta.Moment
	for id, inA := range a {
		if inB, found := b[id]; found {
			common = append(common, slices.MinFunc([]meta.Moment{inA, inB}, meta.Moment.Compare))
		}
	}
	slices.SortFunc(common, func(x, y meta.Moment) int { return cmp.Or(x.Compare(y), cmp.Compare(x.Branch, y.Branch)) })
	older := contents{}
	for _, m := range slices.Backward(common) {
		g.addLinked(older, m, 0)
	}
	return slices.DeleteFunc(common, older.has)
}

// PossibleBases returns every past moment that a merge among some moments can have as a base, now or after any later
// branches and merges. Those are the bases of each pair, and in turn the bases among all of these.
func (g *Graph) PossibleBases(moments []meta.Moment) []meta.Moment {
	all := slices.Clone(moments)
	var known []contents
	for i := 0; i < len(all); i++ {
		known = append(known, g.contents(all[i]))
		for j := range i {
			if known[i].has(all[j]) || known[j].has(all[i]) {
				continue
			}
			for _, base := range g.bases(known[i], known[j]) {
				if !slices.ContainsFunc(all, func(m meta.Moment) bool { return m.Branch == base.Branch && m.Compare(base) == 0 }) {
					all = append(all, base)
				}
			}
		}
	}
	return all[len(moments):]
}

// ErrMoved means that another merge has changed what a merge was planned on, so that it must be planned again.
var ErrMoved = errors.New("another merge came first")

// CheckMerge fails with ErrMoved unless the transaction's branch can still take in a point with the merge bases that it had when
// the point was read. Most merges that have come in between do not matter, or a long merge would never finish beside short ones.
func CheckMerge(tx *meta.Tx, source meta.Point, bases []meta.Moment) error {
	target, err := tx.Branch()
	since, linksErr := tx.Links(source.Links)
	if err = cmp.Or(err, linksErr); err != nil {
		return err
	}
	for _, link := range since { // only a clock orders two points between the same links
		if link.IsMerge && link.From.Branch == source.Branch && link.From.Links == source.Links {
			if other, found, err := tx.Point(link.From); !found || !areInOrder(source, other) {
				return cmp.Or(err, ErrMoved)
			}
		}
	}
	if !slices.ContainsFunc(since, func(l meta.Link) bool { return l.Into == target.ID }) {
		return nil
	}
	g, err := ReadGraph(tx)
	if err == nil && !slices.Equal(bases, g.Bases([]meta.Moment{source.Moment}, []meta.Moment{HeadOf(target)})) {
		return ErrMoved
	}
	return err
}

// areInOrder reports whether the versions of two points of a branch confirm the order of their moments.
func areInOrder(a, b meta.Point) bool {
	return slices.EqualFunc(a.Tables, b.Tables, func(x, y meta.TableAt) bool {
		return x.ID == y.ID && x.Name == y.Name && (x.Version == y.Version || cmp.Compare(x.Version, y.Version) == a.Compare(b.Moment))
	})
}

// RecordMerge stores that the transaction's branch has taken in a point at a time. CheckMerge must have passed in the same transaction.
func RecordMerge(tx *meta.Tx, source meta.Point, micros int64) error {
	target, err := tx.Branch()
	if err = errors.Join(err, tx.PutPoint(source), tx.AddLink(meta.Link{Time: micros, Into: target.ID, From: source.Moment, IsMerge: true})); err != nil {
		return err
	}
	return checkBasesAreKept(tx, source.Moment)
}
