package commit

import (
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
)

const assertCreate = "assert-create"

func (r *UpdateRequest) creates() bool {
	return slices.ContainsFunc(r.Requirements, func(r Requirement) bool { return r.Type == assertCreate })
}

// stale returns the error that makes an engine load the table and try again. Clients know it by its first words.
func stale(format string, args ...any) error {
	return lake.Errorf(lake.ErrNotNewest, "Requirement failed: "+format+"; load the table again, then retry", args...)
}

// check fails unless the requirement holds for a table that exists.
func (r *Requirement) check(m *spec.Metadata) error {
	var what string
	var wanted *int32
	var actual int32
	switch r.Type {
	case "assert-table-uuid":
		if !strings.EqualFold(r.UUID, m.TableUUID) {
			return stale("the table has been replaced by another of the same name")
		}
		return nil
	case "assert-ref-snapshot-id":
		return r.checkRef(m)
	case "assert-last-assigned-field-id":
		what, wanted, actual = "last field id", r.LastFieldID, m.LastColumnID
	case "assert-current-schema-id":
		what, wanted, actual = "current schema id", r.SchemaID, m.CurrentSchemaID
	case "assert-last-assigned-partition-id":
		what, wanted, actual = "last partition field id", r.LastPartitionID, m.LastPartitionID
	case "assert-default-spec-id":
		what, wanted, actual = "default partition spec id", r.SpecID, m.DefaultSpecID
	case "assert-default-sort-order-id":
		what, wanted, actual = "default sort order id", r.SortOrderID, m.DefaultSortOrderID
	default:
		return fmt.Errorf("this catalog does not know the requirement %.80q", r.Type)
	}
	if wanted == nil {
		return fmt.Errorf("the requirement %s lacks its id", r.Type)
	} else if *wanted != actual {
		return stale("the %s is %d, not %d", what, actual, *wanted)
	}
	return nil
}

func (r *Requirement) checkRef(m *spec.Metadata) error {
	switch ref, exists := m.Refs[r.Ref]; {
	case exists && r.SnapshotID == nil:
		return stale("the ref %q has been created meanwhile", r.Ref)
	case !exists && r.SnapshotID != nil:
		return stale("the ref %.140q is missing", r.Ref)
	case exists && ref.SnapshotID != *r.SnapshotID:
		return stale("the ref %q has changed: it names the snapshot %d, not %d", r.Ref, ref.SnapshotID, *r.SnapshotID)
	}
	return nil
}
