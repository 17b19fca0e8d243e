package govalue

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// encoder adds Go values to a batch of one layout.
type encoder struct {
	rows *batch.Batch
	// lacks has a byte for each column of each row, which is 1 if the row has no key or field for the column.
	lacks []byte
	bytes int // of rows
}

// writer adds a Go value to a field. rep is the repetition level of its first entry.
type writer func(v reflect.Value, rep uint8) error

// errNewField means that a row has a field, or the first value of a field, that the layout has no place for.
var errNewField = errors.New("the row does not fit the columns that were inferred from it")

func failing(err error) writer { return func(reflect.Value, uint8) error { return err } }

// end ends every leaf of a field at a definition level: that of a null or of an empty list.
func (e *encoder) end(p place, rep, def uint8) {
	for leaf := p.First; leaf < p.End; leaf++ {
		e.rows.Columns[leaf].AppendEntry(rep, def)
	}
	e.bytes += p.End - p.First
}

func (e *encoder) null(p place, rep uint8) error {
	if p.path == "" {
		return errors.New("it is nil")
	} else if p.Field.Required {
		return columnError(p.path, convert.ErrNull)
	}
	e.end(p, rep, p.Null())
	return nil
}

// compile returns the writer of a Go type, whose nil is a null.
func (e *encoder) compile(p place, t reflect.Type) writer {
	write := e.compileValue(p, t)
	if !canBeNil(t) {
		return write
	}
	return func(v reflect.Value, rep uint8) error {
		if v.IsNil() {
			return e.null(p, rep)
		}
		return write(v, rep)
	}
}

// compileValue returns the writer of the values of a Go type that are not nil.
func (e *encoder) compileValue(p place, t reflect.Type) writer {
	switch kind := p.Field.Type.Kind; {
	case t.Kind() == reflect.Pointer:
		write := e.compile(p, t.Elem())
		return func(v reflect.Value, rep uint8) error { return write(v.Elem(), rep) }
	case t.Kind() == reflect.Interface:
		writers := map[reflect.Type]writer{}
		return func(v reflect.Value, rep uint8) error {
			if v = v.Elem(); writers[v.Type()] == nil {
				writers[v.Type()] = e.compile(p, v.Type())
			}
			return writers[v.Type()](v, rep)
		}
	case kind == schema.Null:
		return failing(errNewField)
	case !kind.IsNested():
		return e.compileScalar(p, t)
	case kind == schema.Struct && t.Kind() == reflect.Struct && (p.path == "" || !isScalar(t)):
		return e.compileStruct(p, t)
	case kind == schema.Struct && hasStringKeys(t):
		return e.compileMapAsStruct(p, t)
	case kind != schema.Struct && t.Kind() == reflect.Slice:
		element := e.compile(p.element(), t.Elem())
		return func(v reflect.Value, rep uint8) error {
			return e.repeat(p, v.Len(), rep, func(i int, rep uint8) error { return element(v.Index(i), rep) })
		}
	case kind == schema.Map && t.Kind() == reflect.Map:
		key, value := e.compile(p.child(0), t.Key()), e.compile(p.child(1), t.Elem())
		return func(v reflect.Value, rep uint8) error {
			entries := sortedEntries(v)
			return e.repeat(p, len(entries), rep, func(i int, rep uint8) error { return cmp.Or(key(entries[i].key, rep), value(entries[i].value, rep)) })
		}
	}
	return failing(p.mismatch(t))
}

func (e *encoder) compileScalar(p place, t reflect.Type) writer {
	encode, column := scalarEncoder(t, &p.Field.Type), &e.rows.Columns[p.First]
	if encode == nil {
		return failing(p.mismatch(t))
	}
	return func(v reflect.Value, rep uint8) error {
		value, err := encode(v)
		if err != nil {
			return columnError(p.path, err)
		}
		column.AppendEntry(rep, column.MaxDef)
		column.AppendValue(value)
		e.bytes += len(value) + 1
		return nil
	}
}

// repeat writes the entries of a list or a map.
func (e *encoder) repeat(p place, count int, rep uint8, write func(i int, rep uint8) error) (err error) {
	if count == 0 {
		e.end(p, rep, p.Def)
	}
	for i := 0; i < count && err == nil; i, rep = i+1, p.Rep {
		err = write(i, rep)
	}
	return err
}

func (e *encoder) compileStruct(p place, t reflect.Type) writer {
	members, children := membersOf(t), schema.Schema{Fields: p.Field.Type.Fields}.Index()
	writers, places, lacks := make([]writer, len(members)), make([]place, len(members)), bytes.Repeat([]byte{1}, len(p.Children))
	for k, m := range members {
		switch i := children.Find(m.column); {
		case i < 0:
			return failing(errNewField)
		case lacks[i] == 0:
			return failing(fmt.Errorf("%s has two fields for column %q", t, p.child(i).path))
		default:
			writers[k], places[k], lacks[i] = e.compile(p.child(i), m.Type), p.child(i), 0
		}
	}
	return func(v reflect.Value, rep uint8) error {
		for k, write := range writers {
			field, err := v.FieldByIndexErr(members[k].Index)
			if err != nil { // the field is in an embedded pointer that is nil
				err = e.null(places[k], rep)
			} else {
				err = write(field, rep)
			}
			if err != nil {
				return err
			}
		}
		return e.endStruct(p, lacks, rep)
	}
}

func (e *encoder) compileMapAsStruct(p place, t reflect.Type) writer {
	children, writers := schema.Schema{Fields: p.Field.Type.Fields}.Index(), make([]writer, len(p.Children))
	none, lacks := bytes.Repeat([]byte{1}, len(p.Children)), make([]byte, len(p.Children))
	key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	return func(v reflect.Value, rep uint8) error {
		copy(lacks, none)
		for entries := v.MapRange(); entries.Next(); {
			key.SetIterKey(entries)
			value.SetIterValue(entries)
			i := children.Find(key.String())
			switch {
			case i < 0:
				return errNewField
			case lacks[i] == 0:
				return fmt.Errorf("it has two keys for column %q, as letter case does not count", p.child(i).path)
			case writers[i] == nil:
				writers[i] = e.compile(p.child(i), t.Elem())
			}
			lacks[i] = 0
			if err := writers[i](value, rep); err != nil {
				return err
			}
		}
		return e.endStruct(p, lacks, rep)
	}
}

// endStruct writes nulls for the fields that a value lacks.
func (e *encoder) endStruct(p place, lacks []byte, rep uint8) (err error) {
	for i := 0; i < len(lacks) && err == nil; i++ {
		if lacks[i] == 1 {
			err = e.null(p.child(i), rep)
		}
	}
	if p.path == "" {
		e.lacks = append(e.lacks, lacks...)
	}
	return err
}
