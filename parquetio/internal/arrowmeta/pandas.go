// Package arrowmeta reads and writes the two footer entries, "ARROW:schema" and
// "pandas", that carry what Parquet's own schema cannot say: a timestamp's zone,
// a duration, and pandas' nullable dtypes.
//
// The entries are made from the schema alone, never copied from an input, so all
// files with one schema have the same bytes there.
package arrowmeta

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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

// Hints holds what a file's footer says about its columns that a schema cannot express.
type Hints struct {
	// UnnamedIndex lists the columns that only hold a pandas index with no name.
	UnnamedIndex []string
	// RangeIndex is set for an index of evenly spaced integers, which is in no column.
	RangeIndex *RangeIndex
	// ShadowedIndex is the name of a range index that a column also has. RangeIndex is then nil.
	ShadowedIndex string
	// Extensions lists the fields to which the writer gave an extension type on top of the stored type.
	Extensions []Extension
	// FarYears holds the path of each INT96 field with years outside the range of nanoseconds.
	FarYears [][]string
	// Instants holds the path of each INT96 field that is known to hold instants, although it has no zone.
	Instants [][]string
}

// Extension names a field and its extension type, such as pandas.period.
type Extension struct{ Field, Type string }

// RangeIndex is a pandas RangeIndex: its value is Start in the first row, and grows by Step with each row.
type RangeIndex struct {
	Name              string // empty for an unnamed index
	Start, Stop, Step int64
	Rows              int64 `json:"-"`
}

// ApplyPandas marks the columns to which a "pandas" entry gives a nullable dtype, and records the index. It ignores an entry
// that is unreadable, and a range index whose length is not the file's.
func (h *Hints) ApplyPandas(fields []schema.Field, rows int64, text string) {
	var entry struct {
		Columns jsontext.Value `json:"columns"`
		Index   jsontext.Value `json:"index_columns"`
	}
	// On a syntax error, jsonv2 keeps what it has read. A frame's attributes, which come later, may hold Python's NaN.
	_ = jsonv2.Unmarshal([]byte(text), &entry, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	byName := make(map[string]*schema.Field, len(fields))
	for i := range fields {
		byName[fields[i].Name] = &fields[i]
	}
	for description := range elements(entry.Columns) {
		var c struct {
			FieldName string `json:"field_name"`
			NumpyType string `json:"numpy_type"`
		}
		if json.Unmarshal(description, &c) == nil && byName[c.FieldName] != nil {
			f := byName[c.FieldName]
			masked := maskedDtypes[f.Type.Kind]
			f.Masked = masked != "" && (c.NumpyType == masked || strings.HasSuffix(c.NumpyType, "[pyarrow]"))
		}
	}
	var ranged *RangeIndex
	for description := range elements(entry.Index) {
		var column string
		var r struct {
			RangeIndex
			Name any // a number, if the index was a column of a frame with no header
		}
		if json.Unmarshal(description, &column) == nil && strings.HasPrefix(column, "__index_level_") && byName[column] != nil {
			h.UnnamedIndex = append(h.UnnamedIndex, column)
		} else if json.Unmarshal(description, &r) == nil && r.hasLength(rows) {
			if ranged = (&RangeIndex{"", r.Start, r.Stop, r.Step, rows}); r.Name != nil {
				ranged.Name = fmt.Sprint(r.Name)
			}
		}
	}
	if ranged != nil && (schema.Schema{Fields: fields}).Find(ranged.Name) >= 0 {
		h.ShadowedIndex = ranged.Name
	} else {
		h.RangeIndex = ranged
	}
}

// elements yields the elements of a JSON array, but no more than a frame can need, as decoding multiplies their size.
func elements(array []byte) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		decoder := json.NewDecoder(bytes.NewReader(array))
		if open, _ := decoder.Token(); open != json.Delim('[') {
			return
		}
		for i := 0; i < 2*schema.MaxColumns && decoder.More(); i++ {
			var element json.RawMessage
			if decoder.Decode(&element) != nil || !yield(element) {
				return
			}
		}
	}
}

func (r RangeIndex) hasLength(rows int64) bool {
	distance, step := uint64(r.Stop-r.Start), uint64(r.Step)
	if r.Step < 0 {
		distance, step = -distance, -step
	}
	if step == 0 || r.Stop == r.Start || (r.Stop < r.Start) != (r.Step < 0) {
		return step != 0 && rows == 0
	}
	return (distance-1)/step+1 == uint64(rows)
}
