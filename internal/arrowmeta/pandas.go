// Package arrowmeta reads and writes the two footer entries, "ARROW:schema" and
// "pandas", that carry what Parquet's own schema cannot say: a timestamp's zone,
// a duration, and pandas' nullable dtypes.
//
// The entries are made from the schema alone, never copied from an input, so all
// files with one schema have the same bytes there.
package arrowmeta

import (
	"encoding/json"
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
	IndexColumns  []json.RawMessage `json:"index_columns"`
	ColumnIndexes []any             `json:"column_indexes"`
	Columns       []pandasColumn    `json:"columns"`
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
	entry := pandasEntry{IndexColumns: []json.RawMessage{}, ColumnIndexes: []any{}}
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

// Hints is what the entries say that a schema does not.
type Hints struct {
	// UnnamedIndex lists the columns that only hold a pandas index with no name.
	UnnamedIndex []string
	// RangeIndex is set for a named index of evenly spaced integers, which is in no column.
	RangeIndex *RangeIndex
	// Extensions lists the fields that have a type of their writer's own on top of the stored one.
	Extensions []Extension
}

// Extension names a field, and its type, such as pandas.period.
type Extension struct{ Field, Type string }

// RangeIndex holds Start in the first row, and Step more in each later one.
type RangeIndex struct {
	Name              string
	Start, Stop, Step int64
}

// ApplyPandas marks the columns that the entry gives a nullable dtype, and
// notes the index. An entry that is unreadable, or is about other rows, says nothing.
func (h *Hints) ApplyPandas(fields []schema.Field, rows int64, text string) {
	var entry pandasEntry
	if json.Unmarshal([]byte(text), &entry) != nil {
		return
	}
	dtypes := make(map[string]string, len(entry.Columns))
	for _, c := range entry.Columns {
		dtypes[c.FieldName] = c.NumpyType
	}
	for i := range fields {
		f := &fields[i]
		f.Masked = dtypes[f.Name] != "" && dtypes[f.Name] == maskedDtypes[f.Type.Kind]
	}
	for _, description := range entry.IndexColumns {
		var column string
		var r RangeIndex
		if json.Unmarshal(description, &column) == nil && strings.HasPrefix(column, "__index_level_") {
			h.UnnamedIndex = append(h.UnnamedIndex, column)
		} else if json.Unmarshal(description, &r) == nil && r.Name != "" && r.length() == rows &&
			(schema.Schema{Fields: fields}).Find(r.Name) < 0 {
			h.RangeIndex = &r
		}
	}
}

func (r RangeIndex) length() int64 {
	switch {
	case r.Step > 0:
		return max(0, (r.Stop-r.Start+r.Step-1)/r.Step)
	case r.Step < 0:
		return max(0, (r.Stop-r.Start+r.Step+1)/r.Step)
	}
	return -1
}
