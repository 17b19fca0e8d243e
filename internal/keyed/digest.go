package keyed

import (
	"slices"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/convert"
	"lakefs-mount/schema"
)

// digestRows returns a digest of each row's values in some columns. Rows whose digests
// differ are different; that is all it is trusted for. The index stores digests, so
// docs/format.md specifies them.
func digestRows(digests []uint32, layout *batch.Layout, columns []batch.Node, b *batch.Batch) []uint32 {
	digests = batch.Resize(digests, b.Rows)
	clear(digests)
	for i := range columns {
		for leaf := columns[i].First; leaf < columns[i].End; leaf++ {
			addLeaf(digests, &b.Columns[leaf], layout.Leaves[leaf].Field.ID, columns[i].Field.Required)
		}
	}
	return digests
}

func addLeaf(digests []uint32, c *batch.Column, id int32, required bool) {
	var place uint64 // of an entry in its row
	row, values := -1, 0
	for entry, def := range c.Def {
		if c.Repeated && c.Rep[entry] > 0 {
			place = (place>>8+1)<<8 | uint64(c.Rep[entry])
		} else {
			row, place = row+1, 0
		}
		var value []byte
		if def == c.MaxDef {
			value, values = c.Comparable(values), values+1
		} else if def == 0 && !required {
			continue // so that a column which is added changes no digest
		}
		digests[row] += uint32(xxh3.HashSeed(value, uint64(id)<<40^place<<8^uint64(c.MaxDef-def)))
	}
}

// KeepsDigests reports whether every row has the same digest under a later schema, to which no column was converted.
func KeepsDigests(before, after schema.Schema) bool {
	// New columns come last, and add nothing while they are null.
	kept := after.Fields[:min(len(before.Fields), len(after.Fields))]
	return slices.EqualFunc(before.Fields, kept, sameEntries)
}

func sameEntries(a, b schema.Field) bool {
	if !a.Type.Kind.IsNested() {
		return a.ID == b.ID && convert.KeepsBytes(&a.Type, &b.Type)
	}
	return a.ID == b.ID && slices.EqualFunc(a.Type.Fields, b.Type.Fields, func(a, b schema.Field) bool {
		return a.Required == b.Required && sameEntries(a, b)
	})
}
