package meta

import (
	"bytes"
	"context"
	"math"
	"slices"
	"unsafe"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"lakefs-mount/meta/kv"
)

const (
	maxHeight  = 64   // more than a binary tree of any file can have
	maxChecked = 4096 // pages that a transaction remembers
	anyHeight  = math.MaxInt
)

// tree reads the bucket as it was when a transaction began, and hands out only pages that it has checked.
type tree struct {
	file    []byte
	root    root
	free    freelist
	bucket  string
	top     page
	inline  bool // the top page lies inside the list of buckets, as it does while the bucket is small
	height  int  // 0 until a leaf is reached
	checked map[uint64]bool
}

// node is a page in its place in the tree.
type node struct {
	page
	depth int    // 1 at the top
	limit []byte // the first key of the next node of this depth, or nil
}

// openTree borrows bbolt's mapping, since a second mapping would double the page faults. The tree is valid until the commit begins.
func openTree(db *bbolt.DB, root root) (*tree, error) {
	const isBucket, bucketBytes = 1, 16
	t := &tree{
		file: unsafe.Slice((*byte)(unsafe.Add(nil, db.Info().Data)), root.pages*pageBytes),
		root: root, checked: map[uint64]bool{},
	}
	// Readers can do without the freelist.
	if start, end, err := root.freeExtent(t.at(root.freelist)); err == nil {
		t.free = freelist(t.at(root.freelist)[start:end])
	}
	buckets, err := t.load(root.buckets, isBucket)
	if err != nil {
		return nil, err
	}
	_, start, end := buckets.bounds(0)
	t.bucket = string(buckets.key(0))
	if buckets.kind() != leafPage || buckets.count() != 1 || t.bucket != bucketName && t.bucket != oldBucketName || end-start < bucketBytes {
		return nil, badPage(root.buckets, "does not list the bucket")
	}
	id, top := native.Uint64(buckets[start:]), buckets[start+bucketBytes:end]
	if id != 0 && len(top) == 0 {
		t.top, err = t.page(id)
		return t, err
	}
	if id != 0 || len(top) < headerBytes || top.id() != 0 || top.kind() != leafPage || top.span() != 1 ||
		!top.wellFormed(0) || top.size() != uint64(len(top)) {
		return nil, badPage(root.buckets, "has a malformed bucket")
	}
	t.top, t.inline = top, true
	return t, nil
}

// at returns the rest of the file from a page on, unchecked.
func (t *tree) at(id uint64) page { return t.file[id*pageBytes:] }

// load returns a branch page or a leaf, after the checks that need no other page.
func (t *tree) load(id uint64, flags uint32) (page, error) {
	if id >= t.root.pages {
		return nil, badPage(id, "is outside the file")
	}
	p := t.at(id)
	if p.id() != id || p.count() == 0 || !p.wellFormed(flags) || p.span() != (p.size()+pageBytes-1)/pageBytes {
		return nil, badPage(id, "is malformed")
	}
	// A free page may be an older version of the right page, whose entries still match their checksums.
	if t.free.overlaps(id, p.span()) {
		return nil, badPage(id, "is both free and in use")
	}
	return p, nil
}

func (t *tree) page(id uint64) (page, error) {
	if t.checked[id] {
		return t.at(id), nil
	}
	p, err := t.load(id, 0)
	if err != nil {
		return nil, err
	}
	if len(t.checked) == maxChecked {
		clear(t.checked)
	}
	t.checked[id] = true
	return p, nil
}

// child returns a child page, and checks that it belongs there: a parent holds the first key of each child, and all leaves are equally deep.
func (t *tree) child(parent node, i int) (node, error) {
	p, err := t.page(parent.child(i))
	if err != nil {
		return node{}, err
	}
	n := node{p, parent.depth + 1, parent.limit}
	if i+1 < parent.count() {
		n.limit = parent.key(i + 1)
	}
	if t.height == 0 && p.kind() == leafPage {
		t.height = n.depth
	}
	if !bytes.Equal(p.key(0), parent.key(i)) || !below(p.lastKey(), n.limit) ||
		(p.kind() == leafPage) != (n.depth == t.height) || n.depth > maxHeight {
		return node{}, badPage(p.id(), "is out of place")
	}
	return n, nil
}

// descend follows bbolt's path to a key, or to just before the key. It stops at a depth or at a leaf.
func (t *tree) descend(key []byte, justBefore bool, depth int) (n node, err error) {
	n = node{page: t.top, depth: 1}
	for err == nil && n.depth < depth && n.kind() == branchPage {
		n, err = t.child(n, max(n.search(key, !justBefore)-1, 0))
	}
	return n, err
}

func (t *tree) leaf(key []byte) (node, error) { return t.descend(key, false, anyHeight) }

// Verify implements kv.Store. It avoids bbolt's Tx.Check, which follows bad links in a goroutine where nothing recovers from a fault.
func (s *BoltStore) Verify(ctx context.Context) error {
	return s.View(ctx, func(tx kv.Tx) error { return tx.(*boltTx).guard.tree.verify(ctx) })
}

// verify checks every page, and that each page is either free or used exactly once.
func (t *tree) verify(ctx context.Context) error {
	if err := t.checkFreelist(); err != nil {
		return err
	}
	seen := make(pageSet, t.root.pages)
	for i := range t.free.count() {
		seen[t.free.id(i)] = true
	}
	for id := range uint64(2) {
		if p := t.at(id); p.id() != id || p.kind() != metaPage || p.count() != 0 || p.span() != 1 {
			return badPage(id, "is malformed")
		}
	}
	for _, id := range []uint64{0, 1, t.root.freelist, t.root.buckets} {
		if err := seen.add(t.at(id)); err != nil {
			return err
		}
	}
	if !t.inline {
		if err := t.addSubtree(ctx, node{page: t.top, depth: 1}, seen); err != nil {
			return err
		}
	}
	if id := slices.Index(seen, false); id >= 0 {
		return badPage(uint64(id), "is neither free nor in use")
	}
	return nil
}

func (t *tree) addSubtree(ctx context.Context, n node, seen pageSet) error {
	if err := seen.add(n.page); err != nil || n.kind() == leafPage {
		return err
	}
	if n.depth == t.height-1 { // otherwise the whole file would count as the process's memory
		_ = unix.Madvise(t.file, unix.MADV_DONTNEED)
	}
	for i := range n.count() {
		child, err := t.child(n, i)
		if err == nil {
			err = t.addSubtree(ctx, child, seen)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// pageSet says which pages are accounted for.
type pageSet []bool

func (c pageSet) add(p page) error {
	for id := p.id(); id < p.id()+p.span(); id++ {
		if c[id] {
			return badPage(id, "is used twice")
		}
		c[id] = true
	}
	return nil
}
