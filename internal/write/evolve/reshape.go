package evolve

import (
	"fmt"
	"slices"

	"lakefs-mount/schema"
)

// Reshape gives the schema some fields, in their order, and drops the others. All names change at once, so two may be swapped.
// A field is new unless it has the id of a field in the same parent. Such a field keeps its type if it is given none.
func (e *Editor) Reshape(fields []schema.Field, hasRows bool) error {
	return e.reshape(e.top(), fields, hasRows)
}

func (e *Editor) reshape(parent slot, fields []schema.Field, hasRows bool) error {
	t := &parent.field().Type
	before, positions := t.Fields, map[int32]int{}
	for i, f := range before {
		positions[f.ID] = i
	}
	t.Fields = nil
	var kept []int
	for i, f := range fields {
		at := slot{parent: t, index: i, path: parent.path.with(f.Name), inKey: parent.inKey || t.Kind == schema.Map && i == 0}
		was, exists := positions[f.ID]
		delete(positions, f.ID)
		switch {
		case exists:
			t.Fields, kept = append(t.Fields, before[was]), append(kept, was)
			if err := e.reshapeField(at, f, hasRows); err != nil {
				return err
			}
		case f.Required && hasRows:
			return fmt.Errorf("the table's rows would be null in %s; add it as a nullable field", at.path)
		default:
			e.add(at, f)
		}
	}
	for _, f := range before {
		if _, isDropped := positions[f.ID]; isDropped && (parent.inKey || t.Kind != schema.Struct) {
			return fmt.Errorf("%s cannot be dropped without its list or map", parent.path.with(f.Name))
		} else if isDropped {
			e.note("dropped %s", parent.path.with(f.Name))
		}
	}
	if !slices.IsSorted(kept) && len(parent.path) == 0 {
		e.note("reordered the columns")
	} else if !slices.IsSorted(kept) {
		e.note("reordered the fields of %s", parent.path)
	}
	return nil
}

func (e *Editor) reshapeField(at slot, to schema.Field, hasRows bool) error {
	f := at.field()
	if f.Name != to.Name {
		e.note("renamed %s to %s", at.path[:len(at.path)-1].with(f.Name), Path{to.Name})
		f.Name = to.Name
	}
	switch e.require(at, to.Required); {
	case to.Type.Kind == "":
		return nil
	case to.Type.Kind.IsNested() && to.Type.Kind == f.Type.Kind:
		return e.reshape(at, to.Type.Fields, hasRows)
	}
	return e.retype(at, to)
}
