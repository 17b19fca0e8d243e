package textio

import (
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
	index    *schema.Index // finds the members of known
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
	var known *schema.Type
	if f.isKnownAs(schema.Struct) {
		if f.index == nil {
			f.index = new(schema.Schema{Fields: f.known.Fields}.Index())
		}
		if i := f.index.Find(folded); i >= 0 && !f.known.Fields[i].Untyped {
			known = &f.known.Fields[i].Type
		}
	}
	if f.byName == nil {
		f.byName = map[string]*field{}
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

func (f *field) walk(visit func(*field)) {
	if visit(f); f.element != nil {
		f.element.walk(visit)
	}
	for _, member := range f.members {
		member.walk(visit)
	}
}
