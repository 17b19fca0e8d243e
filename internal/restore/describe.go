package restore

import (
	"slices"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/scalar"
	"lakefs-mount/internal/view"
	"lakefs-mount/schema"
)

const digestBytes = 16

// describer spells the rows of one version so that they compare with the other's, in the old version's columns.
// Each version is read in its own schema, which its values are sure to fit.
type describer struct {
	picker  batch.Picker
	columns []column
	isKeyed bool
	mark    byte // of its side

	row, cell []byte
}

type column struct {
	node    *batch.Node // nil if this version lacks the column
	isAlike bool        // in both versions
	isKey   bool
}

func (j *Job) newDescriber(shape *view.Shape) *describer {
	find := func(in *view.Shape, id int32) *batch.Node {
		if i := slices.IndexFunc(in.Layout.Columns, func(n batch.Node) bool { return n.Field.ID == id }); i >= 0 {
			return in.Layout.Node(i)
		}
		return nil
	}
	d := &describer{isKeyed: len(j.Key) > 0}
	if shape == j.Old.Shape {
		d.mark = 1
	}
	for _, f := range j.Old.Shape.Layout.Schema.Fields {
		newest := find(j.Newest.Shape, f.ID)
		d.columns = append(d.columns, column{find(shape, f.ID), newest != nil && areAlike(&f.Type, &newest.Field.Type), slices.Contains(j.Key, f.ID)})
	}
	return d
}

// areAlike reports whether equal values of two types have equal cells.
func areAlike(a, b *schema.Type) bool {
	if !a.Kind.IsNested() {
		return a.String() == b.String()
	}
	return a.Kind == b.Kind && slices.EqualFunc(a.Fields, b.Fields, func(a, b schema.Field) bool {
		return a.ID == b.ID && a.Required == b.Required && areAlike(&a.Type, &b.Type)
	})
}

// appendRow appends what a row is paired by, and its digest.
func (d *describer) appendRow(identity, digest []byte, row int) (_, _ []byte) {
	d.row = d.row[:0]
	for _, c := range d.columns {
		start := len(d.row)
		if d.row = d.appendValue(d.row, c, row); c.isKey {
			identity = append(identity, d.row[start:]...)
		}
	}
	sum := xxh3.Hash128(d.row).Bytes()
	if !d.isKeyed {
		identity = append(identity, sum[:]...)
	}
	return identity, append(digest, sum[:]...)
}

func (d *describer) appendValue(dst []byte, c column, row int) []byte {
	switch n := c.node; {
	case n == nil || !n.Field.Required && d.picker.IsNull(n, row):
		return append(dst, 0)
	case c.isAlike:
		return d.picker.AppendCell(append(dst, 1), n, row)
	case n.Field.Type.Kind.IsNested(): // it counts as different
		return append(dst, 1, d.mark)
	}
	value, _ := d.picker.Scalar(c.node.First, row)
	d.cell = scalar.Format(d.cell[:0], &c.node.Field.Type, value)
	return batch.AppendSized(append(dst, 1), d.cell)
}
