package govalue

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"lakefs-mount/schema"
)

// sample is a Go type, with one of its values where there is one. Only a value can tell what an interface holds.
type sample struct {
	t reflect.Type
	v reflect.Value
	// isBoxed is set below an interface, where the next row may have another type.
	isBoxed bool
	depth   int
}

func (s sample) inner(t reflect.Type, v reflect.Value) sample {
	return sample{t, v, s.isBoxed, s.depth + 1}
}

var errTooDeep = fmt.Errorf("the Go value is nested more than %d deep, which is the limit; does it contain itself?", schema.MaxDepth)

// grow returns a field's type with all that a sample adds to it. It never changes what the type has already.
// The kind Null stands for a type that no value has told yet. known is the type that the table has there, if any.
func grow(t schema.Type, s sample, known schema.Type) (schema.Type, error) {
	if s.depth > 3*schema.MaxDepth { // pointers and interfaces count too
		return t, errTooDeep
	}
	switch kind := s.t.Kind(); {
	case kind == reflect.Interface && s.v.IsValid() && !s.v.IsNil():
		s.isBoxed = true
		return grow(t, s.inner(s.v.Elem().Type(), s.v.Elem()), known)
	case kind == reflect.Interface:
		return t, nil
	case kind == reflect.Pointer:
		return grow(t, s.inner(s.t.Elem(), reflect.Indirect(s.v)), known)
	case t.Kind == schema.Null:
		var err error
		if t, err = firstType(s, known); err != nil {
			return t, err
		}
	}
	return growMembers(t, s, known)
}

// firstType returns the type for a sample that is no pointer or interface. A nested type's members are still to be grown.
func firstType(s sample, known schema.Type) (schema.Type, error) {
	unknown := schema.Field{Type: schema.Type{Kind: schema.Null}}
	switch kind, c := s.t.Kind(), codecOf(s.t, known); {
	case c != nil && s.isBoxed && known.Kind != "" && scalarEncoder(s.t, &known) != nil:
		return known, nil
	case c != nil:
		return c.Type, nil
	case kind == reflect.Slice && known.Kind != schema.Map:
		return schema.ListOf(unknown), nil
	case kind == reflect.Struct:
		return schema.Type{Kind: schema.Struct}, nil
	case hasStringKeys(s.t) && known.Kind == schema.Struct && len(known.Fields) > 0:
		// The map may be empty, and a struct needs a field to record that it is not null.
		unknown.Name = known.Fields[0].Name
		return schema.Type{Kind: schema.Struct, Fields: []schema.Field{unknown}}, nil
	case hasStringKeys(s.t) && known.Kind != schema.Map && s.t.Elem().Kind() == reflect.Interface:
		return schema.Type{Kind: schema.Struct}, nil
	case kind == reflect.Map || kind == reflect.Slice:
		return schema.MapOf(unknown, unknown), nil
	}
	return unknown.Type, fmt.Errorf("no column can hold the Go type %s", s.t)
}

// growMembers grows the fields of a nested type. It leaves a sample of another shape for the encoder to refuse.
func growMembers(t schema.Type, s sample, known schema.Type) (_ schema.Type, err error) {
	var fields, knownFields = schema.Schema{Fields: t.Fields}, schema.Schema{Fields: known.Fields}
	add := func(name, declared string, goType reflect.Type, v reflect.Value) {
		if err == nil {
			fields.Fields, err = growField(fields, name, declared, s.inner(goType, v), knownFields)
		}
	}
	switch kind := s.t.Kind(); {
	case t.Kind == schema.Struct && kind == reflect.Struct:
		for _, m := range membersOf(s.t) {
			var v reflect.Value
			if s.v.IsValid() {
				v, _ = s.v.FieldByIndexErr(m.Index) // a nil embedded pointer has no value to show
			}
			add(m.column, m.declared, m.Type, v)
		}
	case t.Kind == schema.Struct && hasStringKeys(s.t):
		for _, e := range sortedEntries(s.v) {
			add(e.key.String(), "", s.t.Elem(), e.value)
		}
	case t.Kind == schema.Map && kind == reflect.Map:
		for _, e := range append(sortedEntries(s.v), entry{}) {
			add("key", "", s.t.Key(), e.key)
			add("value", "", s.t.Elem(), e.value)
		}
	case t.Kind == schema.List && kind == reflect.Slice:
		for _, v := range elementsOf(s.v) {
			add("element", "", s.t.Elem(), v)
		}
	case t.Kind == schema.Map && kind == reflect.Slice:
		entries := schema.Type{Kind: schema.Struct, Fields: t.Fields}
		for _, v := range elementsOf(s.v) {
			if entries, err = grow(entries, s.inner(s.t.Elem(), v), known); err != nil {
				return t, err
			}
		}
		if fields.Fields = entries.Fields; len(fields.Fields) != 2 {
			return t, fmt.Errorf("the entries of a map have only a key and a value, unlike those of %s", s.t)
		}
	}
	t.Fields = fields.Fields
	return t, err
}

// growField returns fields in which the named one exists and holds a sample. declared is the type in a struct's tag.
func growField(fields schema.Schema, name, declared string, s sample, known schema.Schema) ([]schema.Field, error) {
	f, knownType := schema.Field{Name: name, Type: schema.Type{Kind: schema.Null}}, schema.Type{}
	if k := known.Find(name); k >= 0 && !known.Fields[k].Untyped {
		knownType = known.Fields[k].Type
	} else if declared != "" {
		parsed, err := schema.Parse("column " + declared)
		if err != nil {
			return nil, columnError(name, err)
		}
		f.Type, f.Required, knownType = parsed.Fields[0].Type, parsed.Fields[0].Required, parsed.Fields[0].Type
	}
	i := fields.Find(name)
	if i >= 0 {
		f = fields.Fields[i]
	}
	var err error
	switch f.Type, err = grow(f.Type, s, knownType); {
	case errors.Is(err, errTooDeep):
		return nil, err
	case err != nil:
		return nil, columnError(name, err)
	case i < 0:
		return append(fields.Fields, f), nil
	case !reflect.DeepEqual(f, fields.Fields[i]): // rows that are spooled already keep the earlier fields
		fields.Fields = slices.Clone(fields.Fields)
		fields.Fields[i] = f
	}
	return fields.Fields, nil
}

// elementsOf returns the elements of a slice, and then an invalid value, so that an empty slice tells its type too.
func elementsOf(slice reflect.Value) (elements []reflect.Value) {
	for i := 0; slice.IsValid() && i < slice.Len(); i++ {
		elements = append(elements, slice.Index(i))
	}
	return append(elements, reflect.Value{})
}

type entry struct{ key, value reflect.Value }

// sortedEntries returns the entries of a map in a fixed order, so that equal maps are stored as equal values.
func sortedEntries(m reflect.Value) (entries []entry) {
	if !m.IsValid() {
		return nil
	}
	for key, value := range m.Seq2() {
		entries = append(entries, entry{key, value})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.key.Kind() == reflect.String {
			return strings.Compare(a.key.String(), b.key.String())
		}
		x, y := fmt.Sprint(a.key), fmt.Sprint(b.key)
		return cmp.Or(len(x)-len(y), strings.Compare(x, y)) // 9 comes before 10
	})
	return entries
}
