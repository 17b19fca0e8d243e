// Package arrowmeta reads and writes the two footer entries, "ARROW:schema" and
// "pandas", that carry what Parquet's own schema cannot say: a timestamp's zone,
// a duration, and pandas' nullable dtypes.
//
// The entries are made from the schema alone, never copied from an input, so all
// files with one schema have the same bytes there.
package arrowmeta

import (
	"encoding/json"
	"slices"
	"strings"

	"lakefs-mount/schema"
)

// The keys of the footer entries.
const (
	ArrowKey  = "ARROW:schema"
	PandasKey = "pandas"
)

var maskedDtypes = map[schema.Kind]string{
	schema.Bool: "boolean", schema.Float32: "Float32", schema.Float64: "Float64",
	schema.Int8: "Int8", schema.Int16: "Int16", schema.Int32: "Int32", schema.Int64: "Int64",
	schema.Uint8: "UInt8", schema.Uint16: "UInt16", schema.Uint32: "UInt32", schema.Uint64: "UInt64",
}

type pandasEntry struct {
	IndexColumns  []any          `json:"index_columns"`
	ColumnIndexes []any          `json:"column_indexes"`
	Columns       []pandasColumn `json:"columns"`
}

type pandasColumn struct {
	Name       any    `json:"name"`
	FieldName  string `json:"field_name"`
	PandasType string `json:"pandas_type"`
	NumpyType  string `json:"numpy_type"`
	Metadata   any    `json:"metadata"`
}

// Pandas returns the "pandas" entry, or "" if no column needs one.
func Pandas(s schema.Schema) string {
	entry := pandasEntry{IndexColumns: []any{}, ColumnIndexes: []any{}}
	for _, f := range s.Fields {
		if dtype := maskedDtypes[f.Type.Kind]; f.Masked && dtype != "" {
			entry.Columns = append(entry.Columns, pandasColumn{
				Name: f.Name, FieldName: f.Name, PandasType: string(f.Type.Kind), NumpyType: dtype,
			})
		}
	}
	if entry.Columns == nil {
		return ""
	}
	text, _ := json.Marshal(entry) // it holds only strings
	return string(text)
}

// ApplyPandas marks the columns that the entry gives a nullable dtype, and
// returns those that only hold an unnamed index. An unreadable entry says nothing.
func ApplyPandas(fields []schema.Field, text string) (unnamedIndex []string) {
	var entry pandasEntry
	if json.Unmarshal([]byte(text), &entry) != nil {
		return nil
	}
	dtypes := make(map[string]string, len(entry.Columns))
	for _, c := range entry.Columns {
		dtypes[c.FieldName] = c.NumpyType
	}
	for i := range fields {
		f := &fields[i]
		f.Masked = dtypes[f.Name] != "" && dtypes[f.Name] == maskedDtypes[f.Type.Kind]
		isIndex := func(column any) bool { name, _ := column.(string); return name == f.Name }
		if strings.HasPrefix(f.Name, "__index_level_") && slices.ContainsFunc(entry.IndexColumns, isIndex) {
			unnamedIndex = append(unnamedIndex, f.Name)
		}
	}
	return unnamedIndex
}
