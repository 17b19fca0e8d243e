// Package spec is Iceberg's table specification as plain data: table metadata, schemas, manifest lists, manifests, single values and
// position delete files. It knows nothing of a lake. It reads format versions 1 to 3, and writes version 2.
//
// No input is trusted: sizes and depths are limited, and damage is an error, never a panic. The types work with both JSON libraries.
package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/external/tablelog"
)

// FormatVersion is the format version that this package writes.
const FormatVersion = 2

// MainBranch is the name of the ref of a table's current snapshot.
const MainBranch = "main"

// NoSnapshot is the CurrentSnapshotID of a table that has no current snapshot.
const NoSnapshot = -1

// Metadata is the content of a table's metadata.json file.
type Metadata struct {
	FormatVersion      int                `json:"format-version"`
	TableUUID          string             `json:"table-uuid"`
	Location           string             `json:"location"`
	LastSequenceNumber int64              `json:"last-sequence-number"`
	LastUpdatedMS      int64              `json:"last-updated-ms"`
	LastColumnID       int32              `json:"last-column-id"`
	CurrentSchemaID    int32              `json:"current-schema-id"`
	Schemas            []Schema           `json:"schemas"`
	DefaultSpecID      int32              `json:"default-spec-id"`
	PartitionSpecs     []PartitionSpec    `json:"partition-specs"`
	LastPartitionID    int32              `json:"last-partition-id"` // FirstPartitionFieldID-1 if there never was a partition field
	DefaultSortOrderID int32              `json:"default-sort-order-id"`
	SortOrders         []SortOrder        `json:"sort-orders"` // if empty, the unsorted order is written
	Properties         map[string]string  `json:"properties"`
	CurrentSnapshotID  int64              `json:"current-snapshot-id"` // or NoSnapshot
	Refs               map[string]Ref     `json:"refs"`
	Snapshots          []Snapshot         `json:"snapshots"`
	SnapshotLog        []SnapshotLogEntry `json:"snapshot-log"`
	MetadataLog        []MetadataLogEntry `json:"metadata-log"`
}

// Snapshot is the state of a table's files after one commit.
type Snapshot struct {
	ID             int64  `json:"snapshot-id"`
	ParentID       *int64 `json:"parent-snapshot-id,omitzero"`
	SequenceNumber int64  `json:"sequence-number"`
	TimestampMS    int64  `json:"timestamp-ms"`
	ManifestList   string `json:"manifest-list"`
	// Manifests stands in for the ManifestList in early tables of format version 1.
	Manifests []string          `json:"manifests,omitempty"`
	Summary   map[string]string `json:"summary,omitempty"` // with the key "operation"
	SchemaID  *int32            `json:"schema-id,omitzero"`
	KeyID     string            `json:"key-id,omitempty"` // set if the manifest list is encrypted
}

// The operations of snapshots.
const (
	Append    = "append"
	Replace   = "replace" // files have changed, and rows have not
	Overwrite = "overwrite"
	Delete    = "delete"
)

// Operation returns what the snapshot's writer says that it did. It may be empty in format version 1.
func (s *Snapshot) Operation() string { return s.Summary["operation"] }

// Ref is a name for a snapshot.
type Ref struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"` // Branch or Tag
	// The retention settings are 0 if they are not set.
	MinSnapshotsToKeep int32 `json:"min-snapshots-to-keep,omitzero"`
	MaxSnapshotAgeMS   int64 `json:"max-snapshot-age-ms,omitzero"`
	MaxRefAgeMS        int64 `json:"max-ref-age-ms,omitzero"`
}

// The types of refs.
const (
	Branch = "branch"
	Tag    = "tag"
)

// SnapshotLogEntry says when a snapshot became the current one.
type SnapshotLogEntry struct {
	SnapshotID  int64 `json:"snapshot-id"`
	TimestampMS int64 `json:"timestamp-ms"`
}

// MetadataLogEntry names an earlier metadata file.
type MetadataLogEntry struct {
	MetadataFile string `json:"metadata-file"`
	TimestampMS  int64  `json:"timestamp-ms"`
}

// SortOrder says how writers should sort rows. The order with the ID 0 has no fields.
type SortOrder struct {
	ID     int32       `json:"order-id"`
	Fields []SortField `json:"fields"`
}

// SortField is one term of a SortOrder.
type SortField struct {
	Transform string `json:"transform"`
	SourceID  int32  `json:"source-id"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

// FirstPartitionFieldID is the id of a table's first partition field.
const FirstPartitionFieldID = 1000

// The transforms that callers tell apart.
const (
	Identity = "identity"
	Void     = "void" // always null; it stands for a dropped partition field in format version 1
)

// PartitionSpec says how a row's partition follows from its columns.
type PartitionSpec struct {
	ID     int32            `json:"spec-id"`
	Fields []PartitionField `json:"fields"`
}

// PartitionField is one value of a partition.
type PartitionField struct {
	Name      string `json:"name"`
	Transform string `json:"transform"`
	SourceID  int32  `json:"source-id"`
	FieldID   int32  `json:"field-id"`
}

// IsUnpartitioned reports whether all rows are in one partition.
func (p *PartitionSpec) IsUnpartitioned() bool {
	return !slices.ContainsFunc(p.Fields, func(f PartitionField) bool { return f.Transform != Void })
}

// MarshalJSON writes an array also for no fields.
func (p PartitionSpec) MarshalJSON() ([]byte, error) {
	type plain PartitionSpec
	return json.Marshal(plain(p))
}

// MarshalJSON writes every member that engines require, with empty arrays and objects in place of nil. Equal metadata gives equal bytes.
func (m Metadata) MarshalJSON() ([]byte, error) {
	type plain Metadata
	if len(m.SortOrders) == 0 {
		m.SortOrders = []SortOrder{{}}
	}
	return json.Marshal(plain(m), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// UnmarshalJSON reads any format version up to 3, and fills in what version 1 may leave out. It checks that the ids of the current schema,
// partition spec and snapshot are there. A newer format version is a FeatureError.
func (m *Metadata) UnmarshalJSON(data []byte) error {
	type plain Metadata
	var read struct {
		plain
		Schema  *Schema          `json:"schema"`
		Fields  []PartitionField `json:"partition-spec"`
		Current *int64           `json:"current-snapshot-id"`
	}
	err := json.Unmarshal(data, &read)
	*m = Metadata(read.plain)
	switch {
	case m.FormatVersion > 3:
		return tablelog.FeatureError(fmt.Sprintf("format version %d", m.FormatVersion))
	case err != nil:
		return err
	case m.FormatVersion < 1:
		return errors.New("it has no format-version")
	}
	if m.Schemas == nil && read.Schema != nil {
		m.Schemas, m.CurrentSchemaID = []Schema{*read.Schema}, read.Schema.ID
	}
	if m.PartitionSpecs == nil && m.FormatVersion == 1 {
		m.PartitionSpecs, m.DefaultSpecID = []PartitionSpec{{Fields: read.Fields}}, 0
	}
	for _, p := range m.PartitionSpecs {
		for i := range p.Fields {
			p.Fields[i].FieldID = cmp.Or(p.Fields[i].FieldID, FirstPartitionFieldID+int32(i))
		}
	}
	if m.CurrentSnapshotID = NoSnapshot; read.Current != nil {
		m.CurrentSnapshotID = *read.Current
	} else if main, has := m.Refs[MainBranch]; has {
		m.CurrentSnapshotID = main.SnapshotID
	}
	switch {
	case m.CurrentSchema() == nil:
		return fmt.Errorf("it lacks its current schema, %d", m.CurrentSchemaID)
	case m.Spec(m.DefaultSpecID) == nil:
		return fmt.Errorf("it lacks its default partition spec, %d", m.DefaultSpecID)
	case m.CurrentSnapshotID != NoSnapshot && m.CurrentSnapshot() == nil:
		return fmt.Errorf("it lacks its current snapshot, %d", m.CurrentSnapshotID)
	}
	return nil
}

// Schema returns the schema with an id, or nil.
func (m *Metadata) Schema(id int32) *Schema {
	return find(m.Schemas, func(s *Schema) bool { return s.ID == id })
}

// CurrentSchema returns the schema that new rows have.
func (m *Metadata) CurrentSchema() *Schema { return m.Schema(m.CurrentSchemaID) }

// Spec returns the partition spec with an id, or nil.
func (m *Metadata) Spec(id int32) *PartitionSpec {
	return find(m.PartitionSpecs, func(p *PartitionSpec) bool { return p.ID == id })
}

// Snapshot returns the snapshot with an id, or nil. It searches them all, from the last.
func (m *Metadata) Snapshot(id int64) *Snapshot {
	return find(m.Snapshots, func(s *Snapshot) bool { return s.ID == id })
}

// CurrentSnapshot returns nil if the table has none.
func (m *Metadata) CurrentSnapshot() *Snapshot { return m.Snapshot(m.CurrentSnapshotID) }

func find[T any](list []T, matches func(*T) bool) *T {
	for i := len(list) - 1; i >= 0; i-- {
		if matches(&list[i]) {
			return &list[i]
		}
	}
	return nil
}
