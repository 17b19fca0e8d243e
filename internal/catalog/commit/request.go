package commit

import (
	"slices"
	"strings"

	"lakefs-mount/internal/external/iceberg/spec"
)

// CreateRequest is the REST spec's CreateTableRequest.
type CreateRequest struct {
	Name       string              `json:"name"`
	Location   string              `json:"location"`
	Schema     *spec.Schema        `json:"schema"`
	Spec       *spec.PartitionSpec `json:"partition-spec"`
	Order      *spec.SortOrder     `json:"write-order"`
	Properties map[string]string   `json:"properties"`
	// Stage asks only for the table's metadata. An UpdateRequest that asserts a create then makes the table, with its first rows.
	Stage bool `json:"stage-create"`
}

// UpdateRequest is the REST spec's CommitTableRequest.
type UpdateRequest struct {
	Identifier   Identifier    `json:"identifier"` // needed only in a transaction
	Requirements []Requirement `json:"requirements"`
	Updates      []TableUpdate `json:"updates"`
}

// TransactionRequest is the REST spec's CommitTransactionRequest.
type TransactionRequest struct {
	TableChanges []UpdateRequest `json:"table-changes"`
}

// HasOnlyStatistics reports whether a request leaves its table as it is, since statistics are not kept. Trino sends one after each INSERT.
func (r *UpdateRequest) HasOnlyStatistics() bool {
	return !r.creates() && !slices.ContainsFunc(r.Updates, func(u TableUpdate) bool { return !strings.HasSuffix(u.Action, "-statistics") })
}

// Identifier names a table.
type Identifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

// Requirement is what an engine assumes of a table. Its Type says which other members count.
type Requirement struct {
	Type            string `json:"type"`
	UUID            string `json:"uuid"`
	Ref             string `json:"ref"`
	SnapshotID      *int64 `json:"snapshot-id"` // nil if the ref must not exist
	LastFieldID     *int32 `json:"last-assigned-field-id"`
	SchemaID        *int32 `json:"current-schema-id"`
	LastPartitionID *int32 `json:"last-assigned-partition-id"`
	SpecID          *int32 `json:"default-spec-id"`
	SortOrderID     *int32 `json:"default-sort-order-id"`
}

// TableUpdate is one change to a table's Iceberg metadata. Its Action says which other members count.
type TableUpdate struct {
	Action        string              `json:"action"`
	UUID          string              `json:"uuid"`
	FormatVersion int                 `json:"format-version"`
	Location      string              `json:"location"`
	Schema        *spec.Schema        `json:"schema"`
	SchemaID      *int32              `json:"schema-id"`
	Spec          *spec.PartitionSpec `json:"spec"`
	SpecID        *int32              `json:"spec-id"`
	Order         *spec.SortOrder     `json:"sort-order"`
	Snapshot      *spec.Snapshot      `json:"snapshot"`
	RefName       string              `json:"ref-name"`
	spec.Ref
	Properties          map[string]string `json:"updates"`
	Removals            []string          `json:"removals"`
	Statistics          StatisticsFile    `json:"statistics"`
	PartitionStatistics StatisticsFile    `json:"partition-statistics"`
}

// StatisticsFile is a file of statistics that an engine has written for a snapshot.
type StatisticsFile struct {
	Path string `json:"statistics-path"`
}
