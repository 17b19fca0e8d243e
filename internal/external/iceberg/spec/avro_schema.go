package spec

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// listSchema returns the Avro schema of a manifest list.
func listSchema() string {
	summary := record("r508",
		required(509, "contains_null", `"boolean"`), optional(518, "contains_nan", `"boolean"`),
		optional(510, "lower_bound", `"bytes"`), optional(511, "upper_bound", `"bytes"`))
	return record("manifest_file",
		required(500, "manifest_path", `"string"`), required(501, "manifest_length", `"long"`),
		required(502, "partition_spec_id", `"int"`), required(517, "content", `"int"`),
		required(515, "sequence_number", `"long"`), required(516, "min_sequence_number", `"long"`),
		required(503, "added_snapshot_id", `"long"`),
		required(504, "added_files_count", `"int"`), required(505, "existing_files_count", `"int"`),
		required(506, "deleted_files_count", `"int"`),
		required(512, "added_rows_count", `"long"`), required(513, "existing_rows_count", `"long"`),
		required(514, "deleted_rows_count", `"long"`),
		optional(507, "partitions", array(508, summary)))
}

// entrySchema returns the Avro schema of a manifest whose partition fields have the given types.
func entrySchema(p *PartitionSpec, types []Type) string {
	var partition []string
	for i, f := range p.Fields {
		partition = append(partition, optional(f.FieldID, avroName(f.Name), avroType(types[i], f.FieldID)))
	}
	file := record("r2",
		required(134, "content", `"int"`), required(100, "file_path", `"string"`), required(101, "file_format", `"string"`),
		required(102, "partition", record("r102", partition...)),
		required(103, "record_count", `"long"`), required(104, "file_size_in_bytes", `"long"`),
		optional(108, "column_sizes", metric(117, `"long"`)), optional(109, "value_counts", metric(119, `"long"`)),
		optional(110, "null_value_counts", metric(121, `"long"`)), optional(137, "nan_value_counts", metric(138, `"long"`)),
		optional(125, "lower_bounds", metric(126, `"bytes"`)), optional(128, "upper_bounds", metric(129, `"bytes"`)),
		optional(131, "key_metadata", `"bytes"`),
		optional(132, "split_offsets", array(133, `"long"`)), optional(135, "equality_ids", array(136, `"int"`)),
		optional(140, "sort_order_id", `"int"`), optional(143, "referenced_data_file", `"string"`))
	return record("manifest_entry",
		required(0, "status", `"int"`), optional(1, "snapshot_id", `"long"`),
		optional(3, "sequence_number", `"long"`), optional(4, "file_sequence_number", `"long"`), required(2, "data_file", file))
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func required(id int32, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"field-id":%d}`, name, avroType, id)
}

func optional(id int32, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null,"field-id":%d}`, name, avroType, id)
}

func array(elementID int32, items string) string {
	return fmt.Sprintf(`{"type":"array","items":%s,"element-id":%d}`, items, elementID)
}

// metric returns the type of a map by field id. The id of its value follows that of its key.
func metric(keyID int32, value string) string {
	pair := record(fmt.Sprintf("k%d_v%d", keyID, keyID+1), required(keyID, "key", `"int"`), required(keyID+1, "value", value))
	return fmt.Sprintf(`{"type":"array","logicalType":"map","items":%s}`, pair)
}

// avroName spells a name with the characters that every Avro library accepts. Readers find the field by its id. An underscore before an
// x is escaped too, so that different names stay different.
func avroName(name string) string {
	var spelled []byte
	for i, r := range name {
		isEscape := r == '_' && strings.HasPrefix(name[i+1:], "x")
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || r == '_' && !isEscape || i > 0 && unicode.IsDigit(r)) {
			spelled = append(spelled, byte(r))
		} else {
			spelled = fmt.Appendf(spelled, "_x%X_", r)
		}
	}
	return string(spelled)
}

// avroType returns the Avro type of a partition field. Its id makes the name of a fixed unique.
func avroType(t Type, id int32) string {
	fixed := func(size int, more string) string {
		return fmt.Sprintf(`{"type":"fixed","name":"f%d","size":%d%s}`, id, size, more)
	}
	switch t.Kind {
	case Binary:
		return `"bytes"`
	case Date:
		return `{"type":"int","logicalType":"date"}`
	case Time:
		return `{"type":"long","logicalType":"time-micros"}`
	case Timestamp, TimestampTZ:
		return fmt.Sprintf(`{"type":"long","logicalType":"timestamp-micros","adjust-to-utc":%t}`, t.Kind == TimestampTZ)
	case UUID:
		return fixed(16, `,"logicalType":"uuid"`)
	case Fixed:
		return fixed(t.Length, "")
	case Decimal:
		return fixed(decimalBytes(t.Precision), fmt.Sprintf(`,"logicalType":"decimal","precision":%d,"scale":%d`, t.Precision, t.Scale))
	}
	return strconv.Quote(string(t.Kind))
}

// decimalBytes returns the fewest bytes that hold every number of some digits, with its sign.
func decimalBytes(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}
