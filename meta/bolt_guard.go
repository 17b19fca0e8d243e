package meta

import (
	"bytes"
	"cmp"
)

// pageGuard checks each page before bbolt reads it. bbolt has no checksums on its pages and trusts them: a branch page
// that leads back to itself overflows the stack, and a wrong size makes a commit allocate gigabytes. Go cannot recover
// from either. The checks depend on bbolt's layout, and a test fails if that changes.
//
// bbolt splits and merges pages only in the commit, so until then the stored tree shows which pages it will read.
type pageGuard struct {
	tree    *tree
	writes  map[uint64]int // for each leaf that is written to, how many keys were deleted
	written int            // an upper bound on the bytes of the leaves that the commit writes
}

// beforeSeek checks the pages on the path to a key, and returns the key's leaf.
func (g *pageGuard) beforeSeek(key []byte) (node, error) {
	leaf, err := g.tree.leaf(key)
	if err == nil && leaf.depth > 1 && bytes.Compare(key, leaf.lastKey()) > 0 {
		// A link that skips a level hides the keys after this leaf. Only the depth of the next leaf reveals it.
		_, err = g.tree.leaf(leaf.limit)
	}
	return leaf, err
}

// beforeLeaving checks the leaves that a cursor can move to from leaf, on its way to the key to. It
// returns the furthest of them, or no page if the cursor stops in leaf.
func (g *pageGuard) beforeLeaving(leaf node, to []byte) (node, error) {
	if leaf.depth == 1 || g.writes[leaf.id()] == 0 && !below(leaf.lastKey(), to) {
		return node{}, nil
	}
	for {
		next, err := g.tree.leaf(leaf.limit) // after the last leaf this wraps to the first, to compare their depths
		if err != nil || leaf.limit == nil {
			return node{}, err
		}
		if g.writes[next.id()] < next.count() { // a cursor passes over empty leaves
			return next, nil
		}
		leaf = next
	}
}

func (g *pageGuard) beforeWrite(key []byte) (node, error) {
	leaf, err := g.beforeSeek(key)
	if err != nil {
		return node{}, err
	}
	if _, found := g.writes[leaf.id()]; !found {
		g.writes[leaf.id()] = 0
		g.written += int(leaf.size())
	}
	return leaf, nil
}

func (g *pageGuard) beforePut(key, value []byte) error {
	g.written += elementBytes + len(key) + len(value)
	_, err := g.beforeWrite(key)
	return err
}

// beforeDelete also checks the pages that the commit may merge with those on the way to the key.
func (g *pageGuard) beforeDelete(key []byte) error {
	leaf, err := g.beforeWrite(key)
	if err != nil {
		return err
	}
	for depth := 2; g.writes[leaf.id()] == 0 && depth <= leaf.depth; depth++ {
		n, err := g.tree.descend(key, false, depth)
		if err == nil {
			err = cmp.Or(g.checkNeighbours(n, true), g.checkNeighbours(n, false))
		}
		if err != nil {
			return err
		}
	}
	g.writes[leaf.id()]++
	return nil
}

// checkNeighbours checks the pages to one side of n that n may merge with. A leaf merges once, and a branch page until it is no longer small.
func (g *pageGuard) checkNeighbours(n node, left bool) (err error) {
	for {
		key := n.limit
		if left {
			key = n.key(0)
		}
		if key == nil || bytes.Equal(key, g.tree.top.key(0)) {
			return nil
		}
		n, err = g.tree.descend(key, left, n.depth)
		if err != nil || n.kind() == leafPage || n.count() > 2 && n.size() > pageBytes/4 {
			return err
		}
	}
}

// beforeCommit keeps a damaged freelist from letting the commit overwrite live pages. It checks the lowest free pages, which
// bbolt takes first. An entry of several pages may go higher, where enough pages in a row are free.
func (g *pageGuard) beforeCommit() error {
	t := g.tree
	if err := t.checkFreelist(); err != nil {
		return err
	}
	// The commit rewrites these branches, and may fill the page that a wrong link leads to.
	for id := range t.checked {
		for p, i := t.at(id), 0; p.kind() == branchPage && i < p.count(); i++ {
			if child := p.child(i); child >= t.root.pages || t.free.overlaps(child, 1) {
				return badPage(id, "leads to a page that is not in use")
			}
		}
	}
	const spare = 8 // for the list of buckets, the freelist and a new top
	needed := 2*len(g.writes)*t.height + g.written/(pageBytes/4) + spare
	for i := range min(needed, t.free.count()) {
		if err := t.checkUnused(t.free.id(i)); err != nil {
			return err
		}
	}
	return nil
}
