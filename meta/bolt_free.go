package meta

import (
	"slices"
	"sort"
)

// freelist is the ids of the free pages, in ascending order.
type freelist []byte

func (f freelist) count() int      { return len(f) / idBytes }
func (f freelist) id(i int) uint64 { return native.Uint64(f[i*idBytes:]) }

// overlaps reports whether any of span pages from id on is free.
func (f freelist) overlaps(id, span uint64) bool {
	i := sort.Search(f.count(), func(i int) bool { return f.id(i) >= id })
	return i < f.count() && f.id(i) < id+span
}

// freeExtent says where in the freelist's page the ids lie. It reads only the header and the number after it.
func (r root) freeExtent(p page) (start, end uint64, err error) {
	const many = 0xffff
	start, count := uint64(headerBytes), uint64(p.count())
	if count == many {
		start, count = start+idBytes, native.Uint64(p[start:])
	}
	end = start + count*idBytes
	// bbolt sizes the list before it takes the list's own pages out of it.
	longest := (end+(p.span()+1)*idBytes)/pageBytes + 1
	if p.id() != r.freelist || p.kind() != freelistPage || count > r.pages ||
		p.span() > min(longest, r.pages-r.freelist) || end > p.span()*pageBytes {
		return 0, 0, badPage(r.freelist, "is not a list of free pages")
	}
	return start, end, nil
}

// checkFreelist checks the list of free pages. Its cost follows the list's length, as that of every bbolt commit does.
func (t *tree) checkFreelist() error {
	p := t.at(t.root.freelist)
	_, end, err := t.root.freeExtent(p)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(p[end:p.span()*pageBytes], func(b byte) bool { return b != 0 }) {
		return badPage(p.id(), "lists more free pages than it counts")
	}
	previous := uint64(1)
	for i := range t.free.count() {
		if id := t.free.id(i); id <= previous || id >= t.root.pages {
			return badPage(p.id(), "lists free pages out of order or outside the file")
		}
		previous = t.free.id(i)
	}
	if t.free.overlaps(p.id(), p.span()) {
		return badPage(p.id(), "is both free and in use")
	}
	return nil
}

// checkUnused fails if the tree uses a page that is listed as free. If it does, a lookup of that
// page's first key reaches the page, and no lookup accepts a free page.
func (t *tree) checkUnused(id uint64) error {
	// Only the first page of a span has a header.
	for t.at(id).id() != id {
		if id--; id < 2 || t.free.overlaps(id, 1) {
			return nil
		}
	}
	if p := t.at(id); p.count() > 0 && p.wellFormed(0) {
		_, err := t.leaf(p.key(0))
		return err
	}
	return nil
}
