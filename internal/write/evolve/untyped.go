package evolve

import (
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// AdoptTypes gives each untyped field the type of an input's values for it, and changes nothing else.
func (e *Editor) AdoptTypes(input []schema.Field) { e.adopt(e.top(), input) }

func (e *Editor) adopt(parent place, input []schema.Field) {
	for _, given := range input {
		switch at := parent.enter(given.Name); {
		case at.index < 0 || convert.IsAllNull(given):
		case at.field().Untyped:
			e.give(at, convert.Finalize([]schema.Field{given})[0])
		case at.field().Type.Kind == given.Type.Kind:
			e.adopt(at, given.Type.Fields)
		}
	}
}

// GiveType sets the type of the field with an id, if that is still untyped.
func (e *Editor) GiveType(id int32, t schema.Type) { e.giveWithin(e.top(), id, t) }

func (e *Editor) giveWithin(parent place, id int32, t schema.Type) {
	for _, f := range parent.field().Type.Fields {
		if f.ID == id && f.Untyped {
			e.give(parent.enter(f.Name), convert.Finalize([]schema.Field{{Type: t}})[0])
		} else if f.Type.Kind.IsNested() {
			e.giveWithin(parent.enter(f.Name), id, t)
		}
	}
}

// give types an untyped field. Stored rows are null in it, so none needs converting.
func (e *Editor) give(at place, given schema.Field) {
	f := at.field()
	// A field keeps its shape for as long as it has its id, and only a string converts to every scalar.
	isNew := given.Type.Kind.IsNested() || f.Type.Kind != schema.String && f.Type.Kind != given.Type.Kind
	f.Type, f.Masked, f.Untyped, f.Inferred = given.Type, given.Masked, false, f.Inferred && given.Type.Kind == schema.String
	if isNew {
		*f = Numbered([]schema.Field{*f}, &e.LastID)[0]
	}
	e.note("gave %s the type %s", at.path, f.Type)
}
