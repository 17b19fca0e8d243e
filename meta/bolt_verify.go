package meta

import (
	"context"
	"slices"

	"golang.org/x/sys/unix"
)

// Verify implements kv.Store. It avoids bbolt's Tx.Check, which follows bad links in a goroutine where nothing recovers from a fault.
func (s *BoltStore) Verify(ctx context.Context) error {
	return s.locked(ctx, false, func() error {
		return s.run(false, func(tx *boltTx) error { return tx.guard.tree.verify(ctx) })
	})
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
