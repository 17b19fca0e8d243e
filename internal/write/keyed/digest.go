package keyed

import (
	"bytes"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// digestRows returns a digest of each row's values in some columns. A digest is trusted only to prove that two rows differ.
// The index stores digests, so they are part of the stored format.
func digestRows(digests []uint32, layout *batch.Layout, columns []batch.Node, b *batch.Batch) []uint32 {
	digests = batch.Resize(digests, b.Rows)
	clear(digests)
	for leaf := range columns[len(columns)-1].End {
		newDigester(digests, layout, leaf).add(&b.Columns[leaf], nil, nil)
	}
	return digests
}

// groupDigests is digestRows for some leaves of a row group. It hashes a dictionary's values once, and a copied chunk while that is validated.
type groupDigests struct {
	layout *batch.Layout

	mutex   sync.Mutex
	digests []uint32
	watched map[int]*watchedLeaf
}

func newGroupDigests(layout *batch.Layout, rows int64) *groupDigests {
	return &groupDigests{layout: layout, digests: make([]uint32, rows), watched: map[int]*watchedLeaf{}}
}

type watchedLeaf struct {
	*digester
	mutex  *sync.Mutex // of the digests
	sawAll bool
}

func (g *groupDigests) watch(leaf int) parquetio.Watcher {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.watched[leaf] = &watchedLeaf{digester: newDigester(g.digests, g.layout, leaf), mutex: &g.mutex}
	return g.watched[leaf]
}

func (w *watchedLeaf) See(slice, dictionary *batch.Column, indexes []uint32) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.add(slice, dictionary, indexes)
}

func (w *watchedLeaf) SawAll() { w.sawAll = true }

// finish reads those of the leaves [first, end) that have not been watched, and returns the digests.
func (g *groupDigests) finish(group *parquetio.RowGroup, first, end int) (_ []uint32, err error) {
	for _, w := range g.watched {
		if !w.sawAll && w.row >= 0 { // a part of a leaf cannot be taken out of the sums
			clear(g.digests)
			clear(g.watched)
		}
	}
	for leaf := first; leaf < end && err == nil; leaf++ {
		if w := g.watched[leaf]; w != nil && w.sawAll {
			continue
		}
		d := newDigester(g.digests, g.layout, leaf)
		err = group.DictionaryPages(leaf, func(slice, dictionary *batch.Column, indexes []uint32) error {
			d.add(slice, dictionary, indexes)
			return nil
		})
	}
	return g.digests, err
}

// digester adds the entries of one leaf to the digests of their rows.
type digester struct {
	digests  []uint32
	seed     uint64
	required bool // the leaf's column is "not null"

	row     int      // of the last entry
	place   uint64   // of the last entry within its row
	byIndex []uint32 // the digest of each value of the dictionary
}

func newDigester(digests []uint32, layout *batch.Layout, leaf int) *digester {
	of := &layout.Leaves[leaf]
	return &digester{digests: digests, seed: uint64(of.Field.ID) << 40, required: layout.Columns[of.Column].Field.Required, row: -1}
}

// add takes the leaf's next entries. If there are indexes, the values come from the dictionary.
func (d *digester) add(c, dictionary *batch.Column, indexes []uint32) {
	if !c.Repeated && len(indexes)+c.Values() == len(c.Def) {
		d.addDense(d.digests[d.row+1:][:len(c.Def)], c, dictionary, indexes)
		d.row += len(c.Def)
		return
	}
	values := 0
	if !c.Repeated && c.MaxDef == 1 && !d.required { // a null adds nothing, so a sparse column costs only its values
		for entry := 0; values < len(indexes)+c.Values(); entry, values = entry+1, values+1 {
			entry += bytes.IndexByte(c.Def[entry:], 1)
			d.digests[d.row+1+entry] += uint32(xxh3.HashSeed(valueAt(c, dictionary, indexes, values), d.seed))
		}
		d.row += len(c.Def)
		return
	}
	for entry, def := range c.Def {
		if c.Repeated && c.Rep[entry] > 0 {
			d.place = (d.place>>8+1)<<8 | uint64(c.Rep[entry])
		} else {
			d.row, d.place = d.row+1, 0
		}
		var value []byte
		switch {
		case def == c.MaxDef:
			value, values = valueAt(c, dictionary, indexes, values), values+1
		case def == 0 && !d.required:
			continue // so that a column which is added changes no digest
		}
		d.digests[d.row] += uint32(xxh3.HashSeed(value, d.seed^d.place<<8^uint64(c.MaxDef-def)))
	}
}

func valueAt(c, dictionary *batch.Column, indexes []uint32, i int) []byte {
	if len(indexes) > 0 {
		return dictionary.Comparable(int(indexes[i]))
	}
	return c.Comparable(i)
}

// addDense takes rows that have one value each.
func (d *digester) addDense(digests []uint32, c, dictionary *batch.Column, indexes []uint32) {
	switch seed := d.seed; {
	case len(indexes) > 0:
		if d.byIndex == nil {
			d.byIndex = make([]uint32, dictionary.Values())
			d.addDense(d.byIndex, dictionary, nil, nil)
		}
		for i, index := range indexes {
			digests[i] += d.byIndex[index]
		}
	case c.IsFloat:
		for i := range digests {
			digests[i] += uint32(xxh3.HashSeed(c.Comparable(i), seed))
		}
	default:
		for i := range digests {
			digests[i] += uint32(xxh3.HashSeed(c.Value(i), seed))
		}
	}
}

// KeepsDigests reports whether every row has the same digest under a later schema, provided that no column was converted.
func KeepsDigests(before, after schema.Schema) bool {
	byID := make(map[int32]schema.Field, len(after.Fields))
	for _, f := range after.Fields {
		byID[f.ID] = f
	}
	// A digest is a sum, so the order of the columns does not matter, and a new one adds nothing while it is null.
	return !slices.ContainsFunc(before.Fields, func(f schema.Field) bool { return byID[f.ID].ID != f.ID || !sameEntries(f, byID[f.ID]) })
}

func sameEntries(a, b schema.Field) bool {
	if !a.Type.Kind.IsNested() {
		return a.ID == b.ID && convert.KeepsBytes(&a.Type, &b.Type)
	}
	return a.ID == b.ID && slices.EqualFunc(a.Type.Fields, b.Type.Fields, func(a, b schema.Field) bool {
		return a.Required == b.Required && sameEntries(a, b)
	})
}
