package parquetio

import (
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/variant"
	"lakefs-mount/schema"
)

// element is a node of the schema tree, which a footer lists depth first.
type element struct {
	*format.SchemaElement
	children []element
}

func (e element) is(repetition format.FieldRepetitionType) bool {
	return e.RepetitionType.Valid && e.RepetitionType.V == repetition
}

func (e element) isGroup() bool { return len(e.children) > 0 || !e.Type.Valid }

func (e element) converted(kind deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && e.ConvertedType.V == kind
}

func readTree(list []format.SchemaElement, depth int) (e element, rest []format.SchemaElement, err error) {
	if len(list) == 0 {
		return e, nil, invalid("its schema is cut short")
	}
	if depth > 2*schema.MaxDepth+2 { // a list or map takes two levels
		return e, nil, fmt.Errorf("its types are nested more than %d deep, which is the limit; flatten them", schema.MaxDepth)
	}
	e.SchemaElement, rest = &list[0], list[1:]
	for range e.NumChildren.V {
		var child element
		if child, rest, err = readTree(rest, depth+1); err != nil {
			return e, nil, err
		}
		e.children = append(e.children, child)
	}
	return e, rest, nil
}

// read converts a footer's schema. Each leaf keeps the levels that it has in the file, whichever legacy form its lists and maps have.
func (r *schemaReader) read(list []format.SchemaElement) (s schema.Schema, physicals []physical, err error) {
	root, rest, err := readTree(list, 0)
	if err != nil {
		return s, nil, err
	}
	if len(rest) > 0 {
		return s, nil, invalid("its schema has elements outside the root")
	}
	s.Fields = r.fields(root.children)
	if r.err == nil {
		r.err = schema.Schema{Fields: withVariants(s.Fields, r.variants, new(int))}.Validate()
	}
	return s, r.physicals, r.err
}

type schemaReader struct {
	keepsIDs bool
	// keepsJSON is set for our own files. Another writer's JSON column may hold any text, so it is read as a string.
	keepsJSON bool
	physicals []physical
	variants  map[leafRange]bool
	err       error
}

func (r *schemaReader) fields(elements []element) []schema.Field {
	fields := make([]schema.Field, len(elements))
	for i, e := range elements {
		fields[i] = r.field(e)
	}
	return fields
}

func (r *schemaReader) field(e element) schema.Field {
	if !e.is(format.Required) && !e.is(format.Optional) && !e.is(format.Repeated) {
		r.err = invalid("column %q is neither required, optional nor repeated", e.Name)
	}
	f := schema.Field{Name: e.Name, Type: r.typeOf(e), Required: !e.is(format.Optional)}
	if r.keepsIDs {
		f.ID = e.FieldID
	}
	if e.is(format.Repeated) {
		f.Type = listOfRequired(f.Type)
	}
	return f
}

func listOfRequired(t schema.Type) schema.Type {
	return schema.ListOf(schema.Field{Type: t, Required: true})
}

func (r *schemaReader) typeOf(e element) schema.Type {
	if !e.isGroup() {
		t, p, err := readScalar(e)
		if err != nil {
			r.err = fmt.Errorf("column %q: %w", e.Name, err)
		}
		if r.keepsJSON && t.Kind == schema.String && e.converted(deprecated.Json) {
			t.Kind = schema.JSON
		}
		r.physicals = append(r.physicals, p)
		return t
	}
	if len(e.children) == 1 && e.children[0].is(format.Repeated) {
		_, isList := e.LogicalType.Value.(*format.ListType)
		_, isMap := e.LogicalType.Value.(*format.MapType)
		isMap = isMap || e.converted(deprecated.Map) || e.converted(deprecated.MapKeyValue)
		switch entry := e.children[0]; {
		case isMap && len(entry.children) == 2:
			return schema.MapOf(r.field(entry.children[0]), r.field(entry.children[1]))
		case isMap || isList || e.converted(deprecated.List):
			return r.list(e.Name, entry)
		}
	}
	first := len(r.physicals)
	t := schema.Type{Kind: schema.Struct, Fields: r.fields(e.children)}
	_, isVariant := e.LogicalType.Value.(*format.VariantType)
	switch isGroup := variant.IsGroup(&t); {
	case isVariant && !isGroup && r.err == nil:
		r.err = invalid("column %q is called a variant, but does not have the fields of one", e.Name)
	case isVariant, isGroup && schema.Schema{Fields: t.Fields}.Validate() != nil: // fields such as "a" and "A" can only be a variant's keys
		if r.variants == nil {
			r.variants = map[leafRange]bool{}
		}
		r.variants[leafRange{first, len(r.physicals)}] = true
	}
	return t
}

// list follows the backward-compatibility rules of Parquet's LogicalTypes.md.
func (r *schemaReader) list(name string, entry element) schema.Type {
	entryIsElement := len(entry.children) != 1 || entry.children[0].is(format.Repeated) ||
		entry.Name == "array" || entry.Name == name+"_tuple"
	if entryIsElement {
		return listOfRequired(r.typeOf(entry))
	}
	return schema.ListOf(r.field(entry.children[0]))
}
