// Package evolve changes a table's schema, as an alter asks or so that it can hold an input.
//
// A field keeps its id through every change, and a new field gets an id that the table has never had. The package does no
// I/O, and never modifies the schema that it starts from. The caller must find out whether stored values fit a new type.
package evolve

import (
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// Editor is a schema that is being changed. It must not be used after an error.
type Editor struct {
	// Precombine has the ids of the precombine columns. Declaring such a column a string makes it compare as text.
	Precombine []int32

	LastID int32
	// Conversion has the changes of type that are not widenings. Its Version is not set.
	Conversion convert.Conversion
	// Narrows means that a stored value may not fit: there is a conversion, or a new "not null".
	Narrows bool
	// Steps describes each change in words.
	Steps []string

	root schema.Type // its one field is a struct of the columns
}

// NewEditor starts from a table's schema and the greatest field id that the table has ever had.
func NewEditor(s schema.Schema, lastID int32) *Editor {
	columns := schema.Field{Type: schema.Type{Kind: schema.Struct, Fields: convert.MapFields(s.Fields, func(int, *schema.Field) {})}}
	return &Editor{LastID: lastID, root: schema.Type{Fields: []schema.Field{columns}}}
}

// Numbered returns a copy of fields with new ids, depth first.
func Numbered(fields []schema.Field, last *int32) []schema.Field {
	return convert.MapFields(fields, func(_ int, f *schema.Field) {
		*last++
		f.ID = *last
	})
}

// Schema returns the result so far, which may not pass Validate.
func (e *Editor) Schema() schema.Schema { return schema.Schema{Fields: e.top().field().Type.Fields} }

// top returns the slot of the struct that holds the columns.
func (e *Editor) top() slot { return slot{parent: &e.root} }

func (e *Editor) note(format string, args ...any) {
	e.Steps = append(e.Steps, fmt.Sprintf(format, args...))
}

func typeText(f *schema.Field) string {
	if f.Required {
		return f.Type.String() + " not null"
	}
	return f.Type.String()
}

// Add puts a field last among its siblings. Stored rows, if the table has any, are null in it.
func (e *Editor) Add(path Path, f schema.Field, hasRows bool) error {
	at, err := e.locate(path)
	switch {
	case err != nil:
		return err
	case at.index >= 0:
		return at.taken()
	case f.Required && hasRows:
		return errors.New(`the table's rows would be null in it; add it without "not null", fill it in, and then add that with --type`)
	}
	e.add(at, f)
	return nil
}

func (e *Editor) add(at slot, f schema.Field) {
	at.parent.Fields = append(at.parent.Fields, Numbered([]schema.Field{f}, &e.LastID)...)
	e.note("added %s %s", at.path, typeText(&f))
}

func (p slot) taken() error {
	return fmt.Errorf("the table already has %s, and letter case does not count; choose another name", p.path)
}

// member finds a column or a struct's field. It refuses the element of a list, and the key or value of a map.
func (e *Editor) member(path Path) (slot, error) {
	at, err := e.existing(path)
	if err == nil && at.parent.Kind != schema.Struct {
		err = fmt.Errorf("every %s has its %s; name the %[1]s itself, or a field of a struct in it", at.parent.Kind, at.field().Name)
	}
	return at, err
}

// Rename gives a field another name.
func (e *Editor) Rename(path Path, name string) error {
	at, err := e.member(path)
	if err != nil || at.field().Name == name {
		return err
	}
	if other := find(at.parent, name); other >= 0 && other != at.index {
		return slot{path: at.path[:len(at.path)-1].with(at.parent.Fields[other].Name)}.taken()
	}
	at.field().Name = name
	e.note("renamed %s to %s", at.path, Path{name})
	return nil
}

// Drop removes a field.
func (e *Editor) Drop(path Path) error {
	at, err := e.member(path)
	switch {
	case err != nil:
		return err
	case len(at.parent.Fields) == 1 && len(at.path) == 1:
		return errors.New("it is the table's last column; add another first")
	case len(at.parent.Fields) == 1:
		return errors.New("it is the last field of its struct; add another first, or drop the struct")
	case at.inKey:
		return errors.New("it is part of a map's key, so two keys could become equal; drop the map")
	}
	at.parent.Fields = slices.Delete(at.parent.Fields, at.index, at.index+1)
	e.note("dropped %s", at.path)
	return nil
}

// Retype gives a field the type of to, and its nullability too unless keepsNullability is set. A struct must keep its field names.
// If to has no type, the field keeps its type.
func (e *Editor) Retype(path Path, to schema.Field, keepsNullability bool) error {
	at, err := e.existing(path)
	if err != nil {
		return err
	}
	if keepsNullability {
		to.Required = at.field().Required
	}
	if to.Type.Kind == "" {
		e.require(at, to.Required)
		return nil
	}
	return e.retype(at, to)
}

func (e *Editor) require(at slot, required bool) {
	if f, isKey := at.field(), at.parent.Kind == schema.Map && at.index == 0; f.Required != required && !isKey {
		f.Required, e.Narrows = required, e.Narrows || required
		e.note("made %s %s", at.path, map[bool]string{true: "not null", false: "nullable"}[required])
	}
}

func (e *Editor) retype(at slot, to schema.Field) error {
	f := at.field()
	if !f.Untyped && f.Type.Kind != to.Type.Kind && (f.Type.Kind.IsNested() || to.Type.Kind.IsNested()) {
		return fmt.Errorf("%s is %s, which cannot become %s; add a new column, fill it in, and drop this one", at.path, f.Type, to.Type)
	}
	e.require(at, to.Required)
	isOrderedText := to.Type.Kind == schema.String && slices.Contains(e.Precombine, f.ID)
	if isOrderedText && f.Type.Kind == schema.String && !f.Declared && !f.Untyped {
		e.note("made %s compare as text", at.path)
	}
	if f.Inferred, f.Declared = false, isOrderedText; f.Untyped {
		e.give(at, to)
		return nil
	}
	if !f.Type.Kind.IsNested() {
		return e.retypeScalar(at, to.Type)
	}
	for _, member := range to.Type.Fields {
		inner := at.enter(member.Name)
		if inner.index < 0 || len(to.Type.Fields) != len(f.Type.Fields) {
			return fmt.Errorf("%s is %s, and --type keeps a struct's fields; change those with --add, --drop and --rename", at.path, f.Type)
		}
		if err := e.retype(inner, member); err != nil {
			return err
		}
	}
	return nil
}

func (e *Editor) retypeScalar(at slot, to schema.Type) error {
	f, verb := at.field(), "widened"
	switch {
	case f.Type.String() == to.String():
		return nil
	case convert.Widens(&f.Type, &to):
	case convert.CanConvert(&f.Type, &to):
		c := &e.Conversion
		c.From.Fields = append(c.From.Fields, schema.Field{ID: f.ID, Name: f.Name, Type: f.Type})
		c.To.Fields = append(c.To.Fields, schema.Field{ID: f.ID, Name: f.Name, Type: to})
		verb, e.Narrows = "converted", true
	default:
		return fmt.Errorf("%s is %s, whose values do not say what they would be as %s; add a new column, fill it in, and drop this one", at.path, f.Type, to)
	}
	e.note("%s %s from %s to %s", verb, at.path, f.Type, to)
	// A mask asks for the nullable dtype of one family of types.
	f.Masked = f.Masked && (f.Type.Kind.IsInteger() && to.Kind.IsInteger() || f.Type.Kind.IsFloat() && to.Kind.IsFloat() && to.Kind != schema.Float16)
	f.Type = to
	return nil
}

// Merge adds the fields of an input that the table lacks, and widens types so that they hold the input's values. It never
// narrows a type or lifts a "not null", so the write may still refuse a value. The columns whose ids are in exact never
// become floating-point.
func (e *Editor) Merge(input []schema.Field, exact []int32) {
	e.AdoptTypes(input)
	e.merge(e.top(), input, exact)
}

func (e *Editor) merge(parent slot, input []schema.Field, exact []int32) {
	for _, given := range input {
		at := parent.enter(given.Name)
		if at.index < 0 {
			given = convert.Finalize([]schema.Field{given})[0]
			given.Required = false
			e.add(at, given)
			continue
		}
		switch f := at.field(); {
		case convert.IsAllNull(given):
		case f.Type.Kind.IsNested() && f.Type.Kind == given.Type.Kind:
			e.merge(at, given.Type.Fields, exact)
		case !f.Type.Kind.IsNested():
			if wide := convert.CommonType(f.Type, given.Type); !wide.Kind.IsFloat() || !slices.Contains(exact, f.ID) {
				_ = e.retypeScalar(at, wide) // a widening cannot fail
			}
		}
	}
}

// AdoptTypes gives each untyped field the type that it has in an input, and changes nothing else.
func (e *Editor) AdoptTypes(input []schema.Field) { e.adopt(e.top(), input) }

func (e *Editor) adopt(parent slot, input []schema.Field) {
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

// GiveType sets the type of the field with an id, if that field is still untyped.
func (e *Editor) GiveType(id int32, t schema.Type) { e.giveWithin(e.top(), id, t) }

func (e *Editor) giveWithin(parent slot, id int32, t schema.Type) {
	for _, f := range parent.field().Type.Fields {
		if f.ID == id && f.Untyped {
			e.give(parent.enter(f.Name), convert.Finalize([]schema.Field{{Type: t}})[0])
		} else if f.Type.Kind.IsNested() {
			e.giveWithin(parent.enter(f.Name), id, t)
		}
	}
}

// give sets the type of an untyped field. Stored rows are null in it, so no value needs converting.
func (e *Editor) give(at slot, given schema.Field) {
	f := at.field()
	// The field needs a new id if old files could not be read as the new type. An id keeps its nesting, and only a string
	// converts to every scalar.
	isNew := given.Type.Kind.IsNested() || f.Type.Kind != schema.String && f.Type.Kind != given.Type.Kind
	f.Type, f.Masked, f.Untyped, f.Inferred = given.Type, given.Masked, false, f.Inferred && given.Type.Kind == schema.String
	if isNew {
		*f = Numbered([]schema.Field{*f}, &e.LastID)[0]
	}
	e.note("gave %s the type %s", at.path, f.Type)
}
