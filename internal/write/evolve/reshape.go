package evolve

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// Reshape gives the schema some fields, in their order, and drops the others. All names change at once, so two may be swapped.
// A field that has the id of one in the same parent is that field, and keeps its type if it is given none. Any other is new: it is
// numbered if its id is 0, and otherwise it keeps its ids, which must be above LastID.
func (e *Editor) Reshape(fields []schema.Field, hasRows bool) error {
	convert.MapFields(fields, func(_ int, f *schema.Field) { e.LastID = max(e.LastID, f.ID) })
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
		case f.ID == 0:
			e.add(at, f)
		default:
			t.Fields = append(t.Fields, f)
			e.note("added %s %s", at.path, typeText(&f))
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
