package commit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"lakefs-mount/internal/external/iceberg/spec"
)

// lastAdded stands for the id of the schema or partition spec that the request has added last.
const lastAdded = -1

// maxSnapshots limits the snapshots of one request.
const maxSnapshots = 1000

// A draft is a table's Iceberg metadata as a request's updates leave it. Only the outcome counts, as a request is one version.
type draft struct {
	base *spec.Metadata // empty for a new table

	uuid, location string
	schemas        []*spec.Schema        // added
	specs          []*spec.PartitionSpec // added
	snapshots      []*spec.Snapshot      // added
	schema         *spec.Schema          // nil unless the request sets it
	spec           *spec.PartitionSpec   // nil unless the request sets it
	main           int64                 // a snapshot id, or spec.NoSnapshot
	tags           map[string]int64      // spec.NoSnapshot removes the tag
	properties     map[string]string     // an empty value removes the property
	statistics     []string              // paths
}

func newDraft(base *spec.Metadata, updates []TableUpdate) (*draft, error) {
	d := &draft{base: base, main: base.CurrentSnapshotID, tags: map[string]int64{}, properties: map[string]string{}}
	for i := range updates {
		if err := d.apply(&updates[i]); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *draft) apply(u *TableUpdate) (err error) {
	switch u.Action {
	case "assign-uuid":
		d.uuid = u.UUID
	case "set-location":
		d.location = u.Location
	case "upgrade-format-version":
		err = checkFormatVersion(strconv.Itoa(u.FormatVersion))
	case "add-schema":
		d.schemas, err = added(d.schemas, u.Schema, u)
	case "set-current-schema":
		d.schema, err = chosen(d.schemas, u.SchemaID, func(s *spec.Schema) int32 { return s.ID }, d.base.Schema, u)
	case "add-spec":
		d.specs, err = added(d.specs, u.Spec, u)
	case "set-default-spec":
		d.spec, err = chosen(d.specs, u.SpecID, func(p *spec.PartitionSpec) int32 { return p.ID }, d.base.Spec, u)
	case "add-sort-order":
		err = checkUnsorted(u.Order)
	case "set-default-sort-order", "remove-statistics", "remove-partition-statistics": // a table has one order, and no statistics files
	case "set-statistics", "set-partition-statistics": // they describe files that the lake does not keep, and Trino sends them after an INSERT
		d.statistics = append(d.statistics, cmp.Or(u.Statistics.Path, u.PartitionStatistics.Path))
	case "add-snapshot":
		err = d.addSnapshot(u)
	case "set-snapshot-ref":
		err = d.setRef(u.RefName, u.Ref)
	case "remove-snapshot-ref":
		if u.RefName == spec.MainBranch { // REPLACE TABLE starts so
			d.main = spec.NoSnapshot
		} else {
			d.tags[u.RefName] = spec.NoSnapshot
		}
	case "set-properties":
		maps.Copy(d.properties, u.Properties)
	case "remove-properties":
		for _, name := range u.Removals {
			d.properties[name] = ""
		}
	case "remove-snapshots", "remove-schemas", "remove-partition-specs":
		err = errors.New("an engine cannot expire a table's snapshots, as other branches and readers may need them; run: lakefs-mount vacuum")
	default:
		err = fmt.Errorf("this catalog does not support the update %.80q", u.Action)
	}
	return err
}

func added[T any](list []*T, item *T, u *TableUpdate) ([]*T, error) {
	if item == nil {
		return nil, fmt.Errorf("the update %s has nothing to add", u.Action)
	}
	return append(list, item), nil
}

// chosen finds the schema or partition spec with an id, among those that the request has added and then among the table's.
func chosen[T any](list []*T, id *int32, idOf func(*T) int32, existing func(int32) *T, u *TableUpdate) (*T, error) {
	if id == nil {
		return nil, fmt.Errorf("the update %s lacks its id", u.Action)
	}
	for _, item := range slices.Backward(list) {
		if *id == lastAdded || *id == idOf(item) {
			return item, nil
		}
	}
	if item := existing(*id); item != nil {
		return item, nil
	}
	return nil, fmt.Errorf("the update %s has the id %d, which is not the table's and has not been added", u.Action, *id)
}

func checkFormatVersion(version string) error {
	if version != strconv.Itoa(spec.FormatVersion) {
		return fmt.Errorf("this catalog's tables have format version %d, not %.20s; leave out format-version", spec.FormatVersion, version)
	}
	return nil
}

func checkUnsorted(order *spec.SortOrder) error {
	if order != nil && len(order.Fields) > 0 {
		return errors.New("a table cannot have a sort order; leave it out, and sort the rows in the query that writes them")
	}
	return nil
}

func (d *draft) addSnapshot(u *TableUpdate) (err error) {
	switch s := u.Snapshot; {
	case s == nil:
	case len(d.snapshots) == maxSnapshots:
		return fmt.Errorf("the commit has more than %d snapshots, which is the limit; split it", maxSnapshots)
	case s.ID <= 0 || d.snapshot(s.ID) != nil:
		return fmt.Errorf("the snapshot id %d is taken, or is not positive", s.ID)
	}
	d.snapshots, err = added(d.snapshots, u.Snapshot, u)
	return err
}

// snapshot returns the added or existing snapshot with an id, or nil.
func (d *draft) snapshot(id int64) *spec.Snapshot {
	if i := slices.IndexFunc(d.snapshots, func(s *spec.Snapshot) bool { return s.ID == id }); i >= 0 {
		return d.snapshots[i]
	}
	return d.base.Snapshot(id)
}

const useNamespace = "make a namespace, which is a branch of the whole lake, write to its table, and merge it with: lakefs-mount merge"

func (d *draft) setRef(name string, ref spec.Ref) error {
	switch {
	case d.snapshot(ref.SnapshotID) == nil:
		return fmt.Errorf("the table has no snapshot %d; vacuum may have removed it", ref.SnapshotID)
	case ref.MaxRefAgeMS != 0 || ref.MaxSnapshotAgeMS != 0 || ref.MinSnapshotsToKeep != 0:
		return errors.New("a ref cannot have a retention: a tag stays until it is dropped, and the property retain says how long other versions stay")
	case name == spec.MainBranch && ref.Type == spec.Branch:
		d.main = ref.SnapshotID
	case name != spec.MainBranch && ref.Type == spec.Tag:
		d.tags[name] = ref.SnapshotID
	default:
		return fmt.Errorf("a table has tags and the branch main, so it cannot have the %.20s %.140q; %s", ref.Type, name, useNamespace)
	}
	return nil
}

// start returns the snapshot that the added ones build on, or spec.NoSnapshot. They must be a line that ends at main.
// If none is added, it is the snapshot of main.
func (d *draft) start() (id int64, err error) {
	id = d.main
	for _, s := range slices.Backward(d.snapshots) {
		if s.ID != id {
			return 0, fmt.Errorf("the snapshot %d would not be on the branch main, and a table cannot hold a staged snapshot; %s", s.ID, useNamespace)
		}
		if id = spec.NoSnapshot; s.ParentID != nil {
			id = *s.ParentID
		}
	}
	return id, nil
}

// operation returns what the added snapshots say that they do together.
func (d *draft) operation() (operation string) {
	for i, s := range d.snapshots {
		if i > 0 && s.Operation() != operation {
			return spec.Overwrite
		}
		operation = s.Operation()
	}
	return operation
}
