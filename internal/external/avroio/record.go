package avroio

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/twmb/avro"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/variant"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Append adds one record to a batch of the schema's Layout, and returns roughly the bytes added.
// After an error, the batch must not be used.
func (s *Schema) Append(to *batch.Batch, record []byte) (added int, err error) {
	d := decoder{Input: Input{Rest: record}, columns: to.Columns}
	for i := range s.columns {
		d.field(&s.Layout.Columns[i], &s.columns[i], 0)
	}
	to.Rows++
	return d.added, d.End()
}

type decoder struct {
	Input
	columns []batch.Column
	added   int
	scratch [16]byte
}

const entryBytes = 10 // two levels and a span

// field reads a value whose first entry, in each leaf, has the repetition level rep.
func (d *decoder) field(n *batch.Node, how *encoding, rep uint8) {
	if how.branches > 0 && d.Within(0, int64(how.branches-1)) != how.valueBranch {
		d.addEntries(n, rep, n.Null())
		return
	}
	switch how.kind {
	case "record":
		d.children(n, how, rep)
	case "array", "map":
		isEmpty := true
		d.Items(func() {
			d.children(n, how, rep)
			rep, isEmpty = n.Rep, false
		})
		if isEmpty {
			d.addEntries(n, rep, n.Def)
		}
	default:
		column := &d.columns[n.First]
		value := d.scalar(&n.Field.Type, how, column.Width)
		column.AppendValue(value)
		d.added += len(value)
		d.addEntries(n, rep, n.Def)
	}
}

func (d *decoder) children(n *batch.Node, how *encoding, rep uint8) {
	for i := range n.Children {
		d.field(&n.Children[i], &how.children[i], rep)
	}
}

func (d *decoder) addEntries(n *batch.Node, rep, def uint8) {
	for leaf := n.First; leaf < n.End; leaf++ {
		d.columns[leaf].AppendEntry(rep, def)
	}
	if d.added += entryBytes * (n.End - n.First); d.added > parquetio.MaxRowBytes && d.Err == nil {
		d.Fail(fmt.Errorf("an Avro record takes more than %d MiB, which is the limit", parquetio.MaxRowBytes>>20))
	}
}

func (d *decoder) scalar(t *schema.Type, how *encoding, width int) (value []byte) {
	switch how.kind {
	case "int":
		return batch.AppendInt(d.scratch[:0], d.Int(), width)
	case "long":
		return batch.AppendInt(d.scratch[:0], d.Long(), width)
	case "float", "double":
		return d.Fixed(int64(width))
	case "boolean":
		if value = d.Fixed(1); value != nil && value[0] > 1 {
			d.Fail(ErrCorrupt)
		}
	case "enum":
		if symbol := d.Within(0, int64(len(how.symbols)-1)); d.Err == nil {
			value = []byte(how.symbols[symbol])
		}
	case "variant":
		return d.variant(how.symbols)
	case "fixed":
		value = d.Fixed(int64(how.size))
	default:
		value = d.Bytes()
	}
	if t.Kind == schema.String && !utf8.Valid(value) {
		d.Fail(fmt.Errorf("a string in an Avro record is corrupt: %w", scalar.ErrUTF8))
	} else if t.Kind == schema.Decimal {
		value = d.Decimal(d.scratch[:0], value, width)
	}
	return value
}

// variantFields returns the field names of a variant's record, in order, or nil unless they are just metadata and value. A table's schema
// may describe a shredded variant, which is read only from Parquet files.
func variantFields(record *avro.SchemaNode) (names []string) {
	for _, f := range record.Fields {
		if names = append(names, f.Name); f.Type.Type != "bytes" {
			return nil
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(names)), []string{"metadata", "value"}) {
		return nil
	}
	return names
}

// variant reads a record with some variantFields, and returns its JSON text.
func (d *decoder) variant(fields []string) []byte {
	if fields == nil {
		d.Fail(tablelog.FeatureError("a shredded variant in an Avro record"))
		return nil
	}
	metadata, value := d.Bytes(), d.Bytes()
	if fields[0] == "value" {
		metadata, value = value, metadata
	}
	text, err := variant.AppendJSON(nil, metadata, value)
	if err != nil && d.Err == nil {
		d.Fail(err)
	}
	return text
}
