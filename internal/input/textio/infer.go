package textio

import (
	"fmt"

	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// Inference finds one schema for any number of text files.
type Inference struct {
	root   *field
	fields int
	rules  *spelling.Rules
}

// NewInference starts an inference in which the known columns keep their types.
func NewInference(known schema.Schema, options *Options) *Inference {
	return &Inference{root: newRoot(known), rules: &options.rules}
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
		fields[i].Masked = fields[i].Type.Kind.IsInteger() && f.profile.Values() < in.root.objects
	}
	return fields
}

// Notices explains the new fields, at any depth, whose types the user may not expect.
func (in *Inference) Notices() (notices []string) {
	var explain func(f *field, path string)
	explain = func(f *field, path string) {
		if f.known == nil && f.element == nil && f.objects == 0 {
			if reason := in.rules.ExplainType(&f.profile, in.typeOf(f).Kind); reason != "" {
				notices = append(notices, fmt.Sprintf("column %q is %s", path, reason))
			}
		}
		if f.element != nil {
			explain(f.element, path+".element")
		}
		for _, member := range f.members {
			explain(member, path+"."+member.name)
		}
	}
	for _, f := range in.root.members {
		explain(f, f.name)
	}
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
