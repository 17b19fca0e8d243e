package avroio

import (
	"slices"

	"github.com/twmb/avro"

	"lakefs-mount/internal/column/variant"
	"lakefs-mount/internal/external/tablelog"
)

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
