package commit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/write"
	"lakefs-mount/schema"
)

// ownSchema returns an engine's schema in the lake's types, with the engine's field ids.
func ownSchema(s *spec.Schema) (schema.Schema, error) {
	if s == nil {
		return schema.Schema{}, errors.New("the new table has no schema")
	}
	for f := range s.All() {
		if slices.Contains([]spec.Kind{spec.TimestampNS, spec.TimestampTZNS, spec.Variant, spec.Unknown}, f.Type.Kind) {
			return schema.Schema{}, fmt.Errorf("%q is %s, which format version %d lacks; choose another type", f.Name, f.Type, spec.FormatVersion)
		} else if isSet(f.InitialDefault) || isSet(f.WriteDefault) {
			return schema.Schema{}, fmt.Errorf("%q has a default, which format version %d lacks; leave it out", f.Name, spec.FormatVersion)
		}
	}
	own, err := s.Own()
	if err != nil {
		return own, fmt.Errorf("a table cannot have this schema: %w", err)
	}
	return own, nil
}

func isSet(value []byte) bool { return len(value) > 0 && string(value) != "null" }

// newTable returns the operation that creates a table with a draft's columns, partitioning and key.
func (d *draft) newTable() (op write.Create, err error) {
	if op.Schema, err = ownSchema(d.schema); err != nil {
		return op, err
	}
	if op.PartitionBy, err = partitionNames(d.schema, d.spec); err != nil {
		return op, err
	}
	for _, f := range d.schema.Fields {
		if slices.Contains(d.schema.IdentifierFieldIDs, f.ID) {
			op.Key = append(op.Key, f.Name)
		}
	}
	if len(op.Key) != len(d.schema.IdentifierFieldIDs) {
		return op, errors.New("the identifier fields are the table's key, so each must be a column that is not nested")
	}
	if named := d.properties[mirror.KeyProperty]; named != "" && named != strings.Join(op.Key, ",") {
		identifiers := op.Key
		if op.Key = splitNames(named); len(identifiers) > 0 && !sameSet(identifiers, op.Key) {
			return op, fmt.Errorf("the identifier fields (%s) and the property key (%s) differ; give only one", strings.Join(identifiers, ","), named)
		}
	}
	if op.Precombine = splitNames(d.properties[mirror.PrecombineProperty]); len(op.Precombine) > 0 && len(op.Key) == 0 {
		return op, errors.New("the property precombine decides between rows that have one key; give the property key too")
	}
	return op, nil
}

func splitNames(text string) (names []string) {
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func sameSet[T cmp.Ordered](a, b []T) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func partitionNames(s *spec.Schema, p *spec.PartitionSpec) (names []string, err error) {
	if p == nil {
		return nil, nil
	}
	for _, f := range p.Fields {
		i := slices.IndexFunc(s.Fields, func(column spec.Field) bool { return column.ID == f.SourceID })
		if f.Transform != spec.Identity {
			return nil, fmt.Errorf("a table is partitioned by the values of its columns, not by the transform %.40s; "+
				"put that value in a column of its own, or leave it out, as engines also skip files by their bounds", f.Transform)
		} else if i < 0 {
			return nil, fmt.Errorf("cannot partition by %.140q; choose a column that is not nested", f.Name)
		}
		names = append(names, s.Fields[i].Name)
	}
	return names, nil
}

const createAnother = "create another table from this one's rows, or drop it first"

// checkRoles refuses a draft that changes the key or the partitioning. REPLACE TABLE keeps the key if it names none, since most engines cannot.
func (d *draft) checkRoles(replaces bool) error {
	if s := d.schema; s != nil && !sameSet(s.IdentifierFieldIDs, d.base.CurrentSchema().IdentifierFieldIDs) && (!replaces || len(s.IdentifierFieldIDs) > 0) {
		return errors.New("the identifier fields are the table's key, which cannot change; " + createAnother + ", and give the new table the property key")
	}
	isSame := func(a, b spec.PartitionField) bool { return a.SourceID == b.SourceID && a.Transform == b.Transform }
	if d.spec != nil && !slices.EqualFunc(d.spec.Fields, d.base.Spec(d.base.DefaultSpecID).Fields, isSame) {
		return errors.New("a table's partitioning cannot change; " + createAnother)
	}
	return nil
}

// maxFieldID leaves room for later fields below the ids that Iceberg reserves.
const maxFieldID = 1 << 30

// A reshaping turns the schema that an engine wants into the fields for evolve's Reshape. The engine has seen Iceberg's types, which are
// coarser than the lake's, so whatever it leaves as it was shown stays as it is stored. A new field keeps the engine's id, since Spark's
// mergeSchema writes files with that id and does not look at the reply.
type reshaping struct {
	lastID  int32 // the greatest field id that the engine has been shown
	addsIDs bool  // set by fields
	// replaces is set if all stored rows leave. A field that they might not fit is then added anew, unless it is among roles.
	replaces bool
	roles    []int32
}

// fields takes the members of one parent: as wanted, as shown and as stored.
func (r *reshaping) fields(wanted, shown, stored []schema.Field) ([]schema.Field, error) {
	positions := make(map[int32]int, len(shown))
	for i, f := range shown {
		positions[f.ID] = i
	}
	fields := slices.Clone(wanted)
	for i := range fields {
		f := &fields[i]
		at, exists := positions[f.ID]
		switch {
		case !exists && f.ID <= r.lastID:
			return nil, fmt.Errorf("%q has the field id %d, which another field has had; a dropped field comes back only with: lakefs-mount restore", f.Name, f.ID)
		case f.ID > maxFieldID:
			return nil, fmt.Errorf("%q has the field id %d, and the limit is %d; number new fields from %d", f.Name, f.ID, maxFieldID, r.lastID+1)
		case !exists:
			r.addsIDs = true
			if _, err := r.fields(f.Type.Fields, nil, nil); err != nil {
				return nil, err
			}
		case r.replaces && !slices.Contains(r.roles, f.ID) && !holds(f, &shown[at], &stored[at]):
			f.ID = 0
		default:
			if err := r.keep(f, &shown[at], &stored[at]); err != nil {
				return nil, err
			}
		}
	}
	return fields, nil
}

func (r *reshaping) keep(f, shown, stored *schema.Field) (err error) {
	if f.Required == shown.Required {
		f.Required = stored.Required
	}
	if f.Type.Kind.IsNested() && f.Type.Kind == shown.Type.Kind {
		f.Type.Fields, err = r.fields(f.Type.Fields, shown.Type.Fields, stored.Type.Fields)
	} else if f.Type.String() == shown.Type.String() {
		f.Type = schema.Type{}
	}
	return err
}

// holds reports whether a wanted field holds every value of a stored one, and every member that it had, without a conversion.
func holds(wanted, shown, stored *schema.Field) bool {
	switch {
	case wanted.Required && !shown.Required:
		return false
	case !wanted.Type.Kind.IsNested() && !shown.Type.Kind.IsNested():
		return wanted.Type.String() == shown.Type.String() || convert.Widens(&stored.Type, &wanted.Type)
	case wanted.Type.Kind != shown.Type.Kind || len(wanted.Type.Fields) != len(shown.Type.Fields):
		return false
	}
	for i := range wanted.Type.Fields {
		if member := &wanted.Type.Fields[i]; member.ID != shown.Type.Fields[i].ID || !holds(member, &shown.Type.Fields[i], &stored.Type.Fields[i]) {
			return false
		}
	}
	return true
}

// withComments returns a copy of comments, by the ids of stored fields, with those of an engine's fields that are in the same places.
func withComments(comments map[int32]string, wanted []spec.Field, stored []schema.Field) map[int32]string {
	changed := map[int32]string{}
	maps.Copy(changed, comments)
	var set func([]spec.Field, []schema.Field)
	set = func(wanted []spec.Field, stored []schema.Field) {
		for i, f := range wanted {
			if changed[stored[i].ID] = f.Doc; f.Doc == "" {
				delete(changed, stored[i].ID)
			}
			set(f.Type.Fields, stored[i].Type.Fields)
		}
	}
	set(wanted, stored)
	return changed
}
