package parquetio

import (
	"cmp"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/variant"
	"lakefs-mount/schema"
)

// variantGroup is the Parquet group from which a json leaf is assembled. A group is a variant if it has the VARIANT annotation,
// or if Spark's schema in the footer or the table says so. Each file may shred it in its own way. A read decodes the whole
// variant, and prunes nothing by its shredded fields.
type variantGroup struct {
	file *File // the file as it was before the group became one leaf
	node *batch.Node
}

// leafRange identifies a group by its leaves. A struct whose only field is a variant has the same range, so check variant.IsGroup too.
type leafRange struct{ first, end int }

// withVariants replaces each chosen variant group with one json field. next counts the original leaves.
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

// ReadVariants makes an external file read as json the groups that its table calls variants, though the file does not annotate
// them. It calls isVariant for each field of layout, which must have the file's structure. It renumbers the leaves, so call it
// before reading any rows.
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

// joinVariants replaces each chosen group with one leaf, in the schema and in the footer's row groups.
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

// addLeafFrom adds a leaf for a field of old: the field itself if it is a scalar, or one json leaf if it is a variant group.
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

// readInt96AsInstants reads the INT96 leaves under a variant as instants in microseconds. Spark can shred timestamps as INT96.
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

// joinedChunk describes a variant group as one chunk, which has sizes but no offset in the file.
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
	scratchDir   string   // empty for the system's temporary folder
	scanner      *Scanner // nil before the first slice
	assembler    *variant.Assembler
	readsAllRows bool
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

// nextVariants replaces advance for a leaf that is stored as a variant group. Rows that the filter would drop are not decoded.
func (r *pageReader) nextVariants() (err error) {
	v, slice := r.variants, &r.decoder.slice
	if v.scanner == nil {
		var leaves []int
		var keep []batch.Span
		for leaf := v.node.First; leaf < v.node.End; leaf++ {
			leaves = append(leaves, leaf)
		}
		if r.filter != nil {
			keep, r.filter = r.filter.wanted, nil
		}
		if v.scanner, err = v.file.RowGroup(r.group.index).NewScanner(v.scratchDir, leaves, keep); err != nil {
			return err
		}
		v.assembler, v.readsAllRows = variant.NewAssembler(v.node), keep == nil
		r.decoder.values.encoding = format.DeltaLengthByteArray // as in that encoding, the values are adjacent and have no length prefixes
	}
	if !v.assembler.More() {
		rows, err := v.scanner.Next()
		switch {
		case err != nil:
			return err
		case rows == nil && v.readsAllRows:
			return cmp.Or(r.group.finishLevels(r.leaf), errChunkEnd)
		case rows == nil:
			return errChunkEnd
		}
		v.assembler.Start(rows)
	}
	for slice.Reset(); v.assembler.More() && len(slice.Data) < sliceBytes; r.rows++ {
		if err := v.assembler.NextRow(slice); err != nil && v.readsAllRows {
			return invalid("row %d: %w", r.group.file.rowsBefore(r.group.index)+r.rows+1, err)
		} else if err != nil {
			return invalid("%w", err)
		}
	}
	_, err = r.group.checkers[r.leaf].add(slice)
	return err
}
