package lake

import (
	"cmp"
	"fmt"
	"slices"

	"lakefs-mount/schema"
)

// ScalarColumns returns the field ids of key, precombine or partition columns, and refuses the
// types that cannot be used. use words the error, as in "partition by".
func ScalarColumns(s schema.Schema, names []string, use string, takesFloats bool) (ids []int32, err error) {
	for _, name := range names {
		i := s.Find(name)
		if i < 0 {
			return nil, fmt.Errorf("cannot %s %q: there is no such column among %s", use, name, s)
		}
		switch f := s.Fields[i]; {
		case f.Type.Kind.IsNested():
			return nil, fmt.Errorf("cannot %s %q, which is %s; choose a column that is not nested", use, name, f.Type)
		case f.Type.Kind == schema.JSON:
			return nil, fmt.Errorf("cannot %s %q, which is json, as one value can be written in several ways; choose another column, or make it a string", use, name)
		case f.Type.Kind.IsFloat() && !takesFloats:
			return nil, fmt.Errorf("cannot %s %q, which is %s, as floating-point numbers are not exact; "+
				"choose another column, or give it another type with --schema", use, name, f.Type)
		case slices.Contains(ids, f.ID):
			return nil, fmt.Errorf("cannot %s %q twice", use, name)
		}
		ids = append(ids, s.Fields[i].ID)
	}
	return ids, nil
}

// FieldWithID returns the top-level column with a field id, or nil.
func FieldWithID(s schema.Schema, id int32) *schema.Field {
	// Ids usually ascend, since a new column goes last. An import keeps the order of its Delta or Hudi table.
	if i, found := slices.BinarySearchFunc(s.Fields, id, func(f schema.Field, id int32) int { return cmp.Compare(f.ID, id) }); found {
		return &s.Fields[i]
	}
	if i := slices.IndexFunc(s.Fields, func(f schema.Field) bool { return f.ID == id }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
}
