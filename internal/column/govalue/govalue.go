// Package govalue converts between batches and Go structs or maps.
//
// No conversion changes a value: one that does not fit is an error that names
// its column. Scalars follow the rules of package convert, as the values of a file do.
package govalue

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// member is an exported field of a Go struct.
type member struct {
	reflect.StructField
	column   string
	declared string // the type in its tag, if any
}

// membersOf returns the fields of a struct. As in encoding/json, the fields of an embedded struct count as its own.
// outer lists the structs that embed it, since a struct may embed a pointer to itself.
func membersOf(t reflect.Type, outer ...reflect.Type) (members []member) {
	outer = append(outer, t)
	for f := range t.Fields() {
		tag := f.Tag.Get("lakefs")
		name, declared, _ := strings.Cut(tag, ",")
		switch inner := pointee(f.Type); {
		case f.Anonymous && tag == "" && inner.Kind() == reflect.Struct && !isScalar(inner) && !slices.Contains(outer, inner):
			for _, m := range membersOf(inner, outer...) {
				m.Index = append(f.Index[:1:1], m.Index...)
				members = append(members, m)
			}
		case f.IsExported() && tag != "-":
			members = append(members, member{f, cmp.Or(name, f.Name), declared})
		}
	}
	return members
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Columns returns the columns that a struct, or a pointer to one, has fields for. For other types it returns nil.
func Columns(t reflect.Type) (names []string) {
	if t.Kind() == reflect.Pointer {
		return Columns(t.Elem())
	} else if t.Kind() == reflect.Struct {
		for _, m := range membersOf(t) {
			names = append(names, m.column)
		}
	}
	return names
}

func canBeNil(t reflect.Type) bool {
	kind := t.Kind()
	return kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice || kind == reflect.Map
}

func hasStringKeys(t reflect.Type) bool {
	return t.Kind() == reflect.Map && t.Key().Kind() == reflect.String
}

// place is a field of a layout with its dotted path, which is empty for the row itself.
type place struct {
	*batch.Node
	path string
}

// rowOf returns a layout's columns as one struct.
func rowOf(columns []batch.Node, fields []schema.Field) place {
	row := schema.Field{Type: schema.Type{Kind: schema.Struct, Fields: fields}, Required: true}
	return place{Node: &batch.Node{Field: row, Children: columns}}
}

func (p place) child(i int) place {
	path := p.Children[i].Field.Name
	if p.path != "" {
		path = p.path + "." + path
	}
	return place{&p.Children[i], path}
}

// element returns what a slice holds for a list or a map. A map's element is a struct of key and value.
func (p place) element() place {
	if p.Field.Type.Kind == schema.List {
		return p.child(0)
	}
	entry := *p.Node
	entry.Field.Type.Kind, entry.Field.Required = schema.Struct, true
	return place{&entry, p.path}
}

func columnError(path string, err error) error {
	if path == "" {
		return err
	}
	return fmt.Errorf("column %q: %w", path, err)
}

func (p place) mismatch(t reflect.Type) error {
	if p.path == "" {
		return fmt.Errorf("a row must be a struct with exported fields, or a map with string keys, and not %s", t)
	}
	return fmt.Errorf("column %q is %s, which does not convert to or from the Go type %s", p.path, p.Field.Type, t)
}
