package meta

import (
	"fmt"
	"maps"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// Definition is a table's schema, key, partitioning and options, from one version until the next definition. Key and Precombine are field ids.
type Definition struct {
	Version      int64             `json:"version"`
	Time         int64             `json:"time"`
	Schema       schema.Schema     `json:"schema"`
	LastFieldID  int32             `json:"last_field_id"`
	Partitioning []PartitionField  `json:"partition_by,omitempty"`
	Key          []int32           `json:"key,omitempty"`
	Precombine   []int32           `json:"precombine,omitempty"`
	Options      map[string]string `json:"options,omitempty"`
	// Properties and Comments, by field id, are what engines have set through the catalog. They mean nothing to the lake.
	Properties map[string]string `json:"properties,omitempty"`
	Comments   map[int32]string  `json:"comments,omitempty"`

	// Conversions lists the type changes that rewrote the files, each with its version and its fields before and after.
	Conversions convert.History `json:"conversions,omitempty"`
	// OnceNull lists the fields, at any depth, that became "not null" when the table already had files.
	OnceNull []int32 `json:"once_null,omitempty"`
	// DigestsFrom is the first version whose row digests in the key index are valid under this schema.
	DigestsFrom int64 `json:"digests_from,omitempty"`
	// OlderRuns has an entry, oldest first, for each version that changed how the index encodes a value.
	OlderRuns []OlderRuns `json:"older_runs,omitempty"`
	// Twins pairs the ids that one field has on two branches, as when both added it. A merge records them for later merges.
	Twins [][2]int32 `json:"twins,omitempty"`
}

// OlderRuns gives the types of the key and precombine columns in the index runs up to LastRun. An earlier OlderRuns takes precedence.
type OlderRuns struct {
	LastRun int64         `json:"last_run"`
	Columns schema.Schema `json:"columns"`
}

// ColumnsOf returns the positions of the columns with these field ids.
func (d Definition) ColumnsOf(ids []int32) []int {
	columns := make([]int, len(ids))
	for i, id := range ids {
		columns[i] = slices.IndexFunc(d.Schema.Fields, func(f schema.Field) bool { return f.ID == id })
	}
	return columns
}

// NamesOf returns the names of the columns with these field ids.
func (d Definition) NamesOf(ids []int32) []string {
	names := []string{}
	for _, column := range d.ColumnsOf(ids) {
		names = append(names, d.Schema.Fields[column].Name)
	}
	return names
}

// Definition returns the definition that a commit names.
func (tx *Tx) Definition(t Table, version int64) (Definition, error) {
	return get[Definition](tx, tableKey(kindDefinition, t.OwnerOf(version)).with(version))
}

// PutDefinition stores a definition.
func (tx *Tx) PutDefinition(table string, d Definition) error {
	return tx.put(tableKey(kindDefinition, table).with(d.Version), d)
}

// PartitionField derives one partition value from a column, as in Iceberg.
type PartitionField struct {
	Column    int32  `json:"column"` // a field id
	Transform string `json:"transform"`
}

// identityTransform takes the column's value as it is. No other transform exists yet.
const identityTransform = "identity"

// IdentityPartitioning returns the fields that partition a table by the values of some columns.
func IdentityPartitioning(columns []int32) (fields []PartitionField) {
	for _, id := range columns {
		fields = append(fields, PartitionField{id, identityTransform})
	}
	return fields
}

// SameAnnotations reports whether two definitions have the same properties and comments.
func (d Definition) SameAnnotations(other Definition) bool {
	return maps.Equal(d.Properties, other.Properties) && maps.Equal(d.Comments, other.Comments)
}

// PartitionColumns returns the field ids of the columns that the table is partitioned by.
func (d Definition) PartitionColumns() (ids []int32) {
	for _, field := range d.Partitioning {
		ids = append(ids, field.Column)
	}
	return ids
}

func (d Definition) checkSupported() error {
	for _, field := range d.Partitioning {
		if field.Transform != identityTransform {
			return fmt.Errorf("a table is partitioned by the transform %q, which this release does not support; upgrade lakefs-mount", field.Transform)
		}
	}
	return nil
}
