package parquetio

import (
	"cmp"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/variant"
	"lakefs-mount/schema"
)

// variantGroup is where a json leaf is put together from.
type variantGroup struct {
	file *File // as it was before the group became one leaf
	node *batch.Node
}

// leafRange names a group by its leaves. A struct that has a variant as its only field has the same, but not its form.
type leafRange struct{ first, end int }

// withVariants returns fields in which each chosen variant group is one json field. It counts the old leaves in next.
func withVariants(fields []schema.Field, chosen map[leafRange]bool, next *int) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		t, first := &fields[i].Type, *next
		members := withVariants(t.Fields, chosen, next)
		switch {
		case !t.Kind.IsNested():
			*next++
		case chosen[leafRange{first, *next}] && variant.IsGroup(t):
			*t = schema.Type{Kind: schema.JSON}
		default:
			t.Fields = members
		}
	}
	return fields
}

// ReadVariants makes json of the groups that a file from OpenForeign does not annotate as variants, though its table says that they are.
// It asks about each field of a layout with the file's structure. It renumbers the leaves, so it comes before any reading.
func (f *File) ReadVariants(layout *batch.Layout, isVariant func(*schema.Field) bool) {
	chosen := map[leafRange]bool{}
	var choose func([]batch.Node)
	choose = func(nodes []batch.Node) {
		for i := range nodes {
			if n := &nodes[i]; isVariant(&n.Field) && variant.IsGroup(&n.Field.Type) {
				chosen[leafRange{n.First, n.End}] = true
			} else {
				choose(n.Children)
			}
		}
	}
	choose(layout.Columns)
	f.joinVariants(chosen)
}

// joinVariants makes one leaf of each chosen group, in the schema and in the footer's row groups.
func (f *File) joinVariants(chosen map[leafRange]bool) {
	if len(chosen) == 0 {
		return
	}
	old := new(*f)
	f.layout = batch.NewLayout(schema.Schema{Fields: withVariants(old.layout.Schema.Fields, chosen, new(int))})
	f.physical, f.footer.RowGroups, f.footer.ColumnOrders = nil, slices.Clone(f.footer.RowGroups), nil
	for g := range f.footer.RowGroups {
		f.footer.RowGroups[g].Columns = nil
	}
	var join func(was, is []batch.Node)
	join = func(was, is []batch.Node) {
		for i := range is {
			if is[i].Children != nil {
				join(was[i].Children, is[i].Children)
			} else {
				f.addLeafFrom(old, &was[i])
			}
		}
	}
	join(old.layout.Columns, f.layout.Columns)
}

// addLeafFrom adds a leaf of another file, or the json leaf of its variant group.
func (f *File) addLeafFrom(old *File, n *batch.Node) {
	p := old.physical[n.First]
	if n.Children != nil {
		p = physical{kind: format.ByteArray, variant: &variantGroup{old, n}}
		old.readInt96AsInstants(n)
	}
	f.physical = append(f.physical, p)
	for g := range f.footer.RowGroups {
		group, chunk := &f.footer.RowGroups[g], old.footer.RowGroups[g].Columns[n.First]
		if n.Children != nil {
			chunk = format.ColumnChunk{MetaData: old.joinedChunk(g, n)}
		}
		group.Columns = append(group.Columns, chunk)
	}
}

// readInt96AsInstants is for the shredded values under a field. Spark's option for timestamps may have made them INT96.
func (f *File) readInt96AsInstants(n *batch.Node) {
	for i := range n.Children {
		f.readInt96AsInstants(&n.Children[i])
	}
	if p := &f.physical[n.First]; n.Children == nil && p.kind == format.Int96 {
		if n.Field.Type.Zone = "UTC"; n.Field.Type.Unit == schema.Nano {
			n.Field.Type.Unit, p.normalize = schema.Micro, f.int96Reader(n.First, schema.Micro)
		}
	}
}

// joinedChunk describes a variant group as one chunk, which has sizes but no place in the file.
func (f *File) joinedChunk(group int, n *batch.Node) format.ColumnMetaData {
	const ceiling = 1 << 40 // keeps the sums over a corrupt footer in range
	joined := format.ColumnMetaData{
		Type: format.ByteArray, Codec: format.Snappy, NumValues: f.chunk(group, n.First).NumValues,
		Statistics: format.Statistics{NullCount: unknownNulls},
	}
	for leaf := n.First; leaf < n.End; leaf++ {
		m := f.chunk(group, leaf)
		joined.NumValues = min(joined.NumValues, m.NumValues) // the metadata has an entry for each variant, and no leaf has fewer
		joined.TotalCompressedSize += min(max(m.TotalCompressedSize, 0), ceiling)
		joined.TotalUncompressedSize += min(max(m.TotalUncompressedSize, 0), ceiling)
	}
	return joined
}

// variantReader gives a pageReader the slices of a json leaf that is stored as a variant group.
type variantReader struct {
	*variantGroup
	scratchDir string   // the system's if it is empty
	scanner    *Scanner // nil before the first slice
	assembler  *variant.Assembler
	isWhole    bool // it reads every row
}

func (v *variantReader) close() {
	if v != nil && v.scanner != nil {
		v.scanner.Close()
	}
}

// memory returns the bytes that the reader holds with its last slice.
func (v *variantReader) memory(slice *batch.Column) int {
	if v == nil || v.scanner == nil {
		return 0
	}
	return v.scanner.budget.held + cap(slice.Data)
}

// nextVariants is advance for such a leaf. Rows that the sieve would drop are not decoded.
func (r *pageReader) nextVariants() (err error) {
	v, slice := r.variants, &r.decoder.slice
	if v.scanner == nil {
		var leaves []int
		var keep []batch.Span
		for leaf := v.node.First; leaf < v.node.End; leaf++ {
			leaves = append(leaves, leaf)
		}
		if r.sieve != nil {
			keep, r.sieve = r.sieve.wanted, nil
		}
		if v.scanner, err = v.file.RowGroup(r.group.index).NewScanner(v.scratchDir, leaves, keep); err != nil {
			return err
		}
		v.assembler, v.isWhole = variant.NewAssembler(v.node), keep == nil
		r.decoder.values.encoding = format.DeltaLengthByteArray // as there, the values lie end to end
	}
	if !v.assembler.More() {
		rows, err := v.scanner.Next()
		switch {
		case err != nil:
			return err
		case rows == nil && v.isWhole:
			return cmp.Or(r.group.finishShape(r.leaf), errChunkEnd)
		case rows == nil:
			return errChunkEnd
		}
		v.assembler.Start(rows)
	}
	for slice.Reset(); v.assembler.More() && len(slice.Data) < sliceBytes; r.rows++ {
		if err := v.assembler.NextRow(slice); err != nil && v.isWhole {
			return invalid("row %d: %w", r.group.rowsBefore()+r.rows+1, err)
		} else if err != nil {
			return invalid("%w", err)
		}
	}
	_, err = r.group.shapes[r.leaf].add(slice)
	return err
}
