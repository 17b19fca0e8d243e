package textio

import (
	"fmt"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// field is a node in the tree of inferred columns. It holds what has been seen of one column or nested field.
type field struct {
	name  string
	known *schema.Type // nil if the field is new or untyped

	profile  spelling.Profile
	inferrer scalar.Inferrer // only in an Inference
	element  *field          // set if the field has held an array, or is known to be a map
	objects  int64
	members  []*field
	byName   map[string]*field
	keys     keyOrder[*field] // only while a block is profiled
	index    schema.Index     // finds the members of known, if that is a struct
}

func newField(name string, known *schema.Type) *field {
	f := &field{name: name, known: known}
	if known != nil && !known.Kind.IsNested() {
		f.profile.Known = known
	}
	return f
}

func newRoot(known schema.Schema) *field {
	return newField("", &schema.Type{Kind: schema.Struct, Fields: known.Fields})
}

func (f *field) isKnownAs(kind schema.Kind) bool { return f.known != nil && f.known.Kind == kind }

// member returns the member with a name, ignoring letter case. It adds the member if it is new.
func (f *field) member(name []byte) (_ *field, isNew bool) {
	if m := f.byName[string(name)]; m != nil {
		return m, false
	}
	folded := schema.Fold(string(name))
	if m := f.byName[folded]; m != nil {
		return m, false
	}
	if f.byName == nil {
		f.byName = map[string]*field{}
		if f.isKnownAs(schema.Struct) {
			f.index = schema.Schema{Fields: f.known.Fields}.Index()
		}
	}
	var known *schema.Type
	if i := f.index.Find(folded); i >= 0 && !f.known.Fields[i].Untyped {
		known = &f.known.Fields[i].Type
	}
	m := newField(string(name), known)
	f.members, f.byName[m.name], f.byName[folded] = append(f.members, m), m, m
	return m, true
}

// entry returns the node for a list's elements or a map's values.
func (f *field) entry() *field {
	if f.element == nil {
		var known *schema.Type
		if (f.isKnownAs(schema.List) || f.isKnownAs(schema.Map)) && !f.known.Fields[len(f.known.Fields)-1].Untyped {
			known = &f.known.Fields[len(f.known.Fields)-1].Type
		}
		f.element = newField("", known)
	}
	return f.element
}

// merge adds the tree of later rows, and returns how many fields were new. each, if set, is called for every pair of merged fields.
func (f *field) merge(later *field, each func(into, from *field)) (added int) {
	f.profile.Merge(&later.profile)
	if f.objects += later.objects; each != nil {
		each(f, later)
	}
	if later.element != nil {
		added += f.entry().merge(later.element, each)
	}
	for _, from := range later.members {
		into, isNew := f.member([]byte(from.name))
		if added += into.merge(from, each); isNew {
			added++
		}
	}
	return added
}

// walk visits f and the fields below it, each with its path, which has a dot before every name.
func (f *field) walk(path string, visit func(f *field, path string)) {
	if visit(f, path); f.element != nil {
		f.element.walk(path+".element", visit)
	}
	for _, member := range f.members {
		member.walk(path+"."+member.name, visit)
	}
}

// Inference finds one schema for any number of text files.
type Inference struct {
	root   *field
	fields int
	rules  *spelling.Rules
}

// NewInference starts an inference in which the known columns keep their types.
func NewInference(known schema.Schema, options *Options) *Inference {
	return &Inference{root: newRoot(known), rules: &options.Rules}
}

// Add adds a file's profile, which must have been made with the same known columns.
func (in *Inference) Add(p *Profile) error {
	conventions := p.conventions()
	in.fields += in.root.merge(p.root, func(into, from *field) {
		inferrer := conventions.Inferrer(&from.profile)
		into.inferrer.Merge(&inferrer)
	})
	if in.fields > maxFields {
		return errTooManyFields
	}
	return nil
}

// HasFieldsBeyond reports whether the other profiles have a field, at any depth, that an added profile lacks.
func (in *Inference) HasFieldsBeyond(p *Profile) bool {
	more := 0
	in.root.walk("", func(*field, string) { more++ })
	p.root.walk("", func(*field, string) { more-- })
	return more > 0
}

// AddValue adds a single value of a column, in canonical form. nil is a null.
func (in *Inference) AddValue(column string, text *string) {
	if f, _ := in.root.member([]byte(column)); text != nil {
		f.inferrer.AddOrString([]byte(*text))
	}
}

// Fields returns the columns found. A field has kind Null if it has no values, or if its known type holds all of them.
func (in *Inference) Fields() []schema.Field {
	fields := in.membersOf(in.root)
	for i, f := range in.root.members {
		fields[i].Masked = fields[i].Type.Kind.IsInteger() && f.profile.Values < in.root.objects
	}
	return fields
}

// Notices explains the new fields, at any depth, whose types the user may not expect.
func (in *Inference) Notices() (notices []string) {
	in.root.walk("", func(f *field, path string) {
		if f.known == nil && f.element == nil && f.objects == 0 {
			if reason := in.rules.ExplainType(&f.profile, in.typeOf(f).Kind); reason != "" {
				notices = append(notices, fmt.Sprintf("column %q is %s", path[1:], reason))
			}
		}
	})
	return notices
}

func (in *Inference) membersOf(f *field) []schema.Field {
	fields := make([]schema.Field, len(f.members))
	for i, member := range f.members {
		fields[i] = schema.Field{Name: member.name, Type: in.typeOf(member)}
	}
	return fields
}

var noType = schema.Type{Kind: schema.Null}

func (in *Inference) typeOf(f *field) schema.Type {
	if f.known != nil {
		return in.changeTo(f)
	}
	t := in.rules.Type(&f.inferrer)
	switch isScalar := t.Kind != schema.Null; {
	case f.element == nil && f.objects == 0:
		return t
	case !isScalar && f.objects == 0:
		return schema.ListOf(schema.Field{Type: in.typeOf(f.element)})
	case !isScalar && f.element == nil && len(f.members) > 0:
		return schema.Type{Kind: schema.Struct, Fields: in.membersOf(f)}
	}
	return schema.Type{Kind: schema.String} // values of mixed shapes stay JSON text
}

// changeTo returns the wider type that a known field's values need, or noType.
func (in *Inference) changeTo(f *field) schema.Type {
	switch kind := f.known.Kind; {
	case kind == schema.Struct && len(f.members) > 0:
		return schema.Type{Kind: schema.Struct, Fields: in.membersOf(f)}
	case kind == schema.List && f.element != nil:
		return schema.ListOf(schema.Field{Type: in.typeOf(f.element)})
	case kind == schema.Map && f.element != nil:
		return schema.MapOf(schema.Field{Type: noType}, schema.Field{Type: in.typeOf(f.element)})
	case !f.profile.NeedsWiderType():
	case kind.IsFloat():
		return schema.Type{Kind: schema.Float64}
	case kind == schema.Decimal:
		if t, exists := f.inferrer.Decimal(); exists {
			return t
		}
	default:
		if t := f.inferrer.Type(); t.Kind != schema.String {
			t.Zone = f.known.Zone
			return t
		}
	}
	return noType
}
