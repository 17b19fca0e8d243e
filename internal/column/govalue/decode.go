package govalue

import (
	"cmp"
	"fmt"
	"reflect"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Decoder reads the rows of batches into Go values of one type. It is for one goroutine.
type Decoder struct {
	row     reader
	rows    *batch.Batch
	cursors []struct{ entry, value int } // by leaf
}

// reader fills a zero Go value from the next entries of a field.
type reader struct {
	read func(reflect.Value) error
	// leaf is a leaf that read consumes, so its levels tell the nulls and lists above it. Other leaves may go unread.
	leaf int
}

// NewDecoder prepares to read some columns of a layout. It fails if their types do not convert to those of the Go type.
// A struct must have a field for each of the columns.
func NewDecoder(layout *batch.Layout, columns []batch.Node, t reflect.Type) (d *Decoder, err error) {
	d = &Decoder{cursors: make([]struct{ entry, value int }, len(layout.Leaves))}
	var fields []schema.Field
	for _, column := range columns {
		fields = append(fields, column.Field)
	}
	d.row, err = d.compileValue(rowOf(columns, fields), t)
	return d, err
}

// Start moves to the first row of a batch.
func (d *Decoder) Start(rows *batch.Batch) {
	d.rows = rows
	clear(d.cursors)
}

// Next reads the next row, which must exist, into a zero value. The value shares no memory with the batch.
func (d *Decoder) Next(into reflect.Value) error { return d.row.read(into) }

func (d *Decoder) def(leaf int) uint8 { return d.rows.Columns[leaf].Def[d.cursors[leaf].entry] }

// skip passes over a null or an empty list.
func (d *Decoder) skip(p place) {
	for leaf := p.First; leaf < p.End; leaf++ {
		d.cursors[leaf].entry++
	}
}

// compile returns the reader of a field that may be null.
func (d *Decoder) compile(p place, t reflect.Type) (reader, error) {
	r, err := d.compileValue(p, t)
	if p.Field.Required {
		return r, err
	}
	return reader{leaf: r.leaf, read: func(v reflect.Value) error {
		if d.def(r.leaf) >= p.Def {
			return r.read(v)
		}
		if d.skip(p); !canBeNil(t) {
			return fmt.Errorf("column %q has a null, which the Go type %s cannot hold; use *%[2]s", p.path, t)
		}
		return nil
	}}, err
}

// compileValue returns the reader of a field where it is not null.
func (d *Decoder) compileValue(p place, t reflect.Type) (reader, error) {
	switch kind := p.Field.Type.Kind; {
	case t.Kind() == reflect.Pointer:
		r, err := d.compileValue(p, t.Elem())
		return reader{leaf: r.leaf, read: func(v reflect.Value) error {
			v.Set(reflect.New(t.Elem()))
			return r.read(v.Elem())
		}}, err
	case t == reflect.TypeFor[any]():
		natural := naturalType(&p.Field.Type)
		r, err := d.compileValue(p, natural)
		return reader{leaf: r.leaf, read: func(v reflect.Value) error {
			value := reflect.New(natural).Elem()
			err := r.read(value)
			v.Set(value)
			return err
		}}, err
	case !kind.IsNested():
		return d.compileScalar(p, t)
	case kind == schema.Struct && t.Kind() == reflect.Struct:
		return d.compileStruct(p, t)
	case kind == schema.Struct && hasStringKeys(t):
		return d.compileStructAsMap(p, t)
	case kind != schema.Struct && t.Kind() == reflect.Slice:
		element, err := d.compile(p.element(), t.Elem())
		return d.repeated(p, element.leaf, func() reflect.Value { return reflect.MakeSlice(t, 0, 0) }, func(v reflect.Value) error {
			v.Grow(1)
			v.SetLen(v.Len() + 1)
			return element.read(v.Index(v.Len() - 1))
		}), err
	case kind == schema.Map && t.Kind() == reflect.Map:
		return d.compileMap(p, t)
	}
	return reader{}, p.mismatch(t)
}

func (d *Decoder) compileScalar(p place, t reflect.Type) (reader, error) {
	c := codecOf(t, p.Field.Type)
	if c == nil {
		return reader{}, p.mismatch(t)
	}
	cast, isPossible := convert.CastFor(&p.Field.Type, &c.Type, t.Kind() == reflect.String && c.Kind == schema.String)
	if !isPossible {
		return reader{}, p.mismatch(t)
	}
	cursor := &d.cursors[p.First]
	var converted []byte
	return reader{leaf: p.First, read: func(v reflect.Value) (err error) {
		stored := d.rows.Columns[p.First].Value(cursor.value)
		cursor.entry++
		cursor.value++
		if cast == nil {
			err = c.set(v, stored)
		} else if converted, err = cast(converted[:0], stored); err == nil {
			err = c.set(v, converted)
		}
		if err != nil {
			return fmt.Errorf("column %q: the value %.80q does not fit the Go type %s: %w", p.path, scalar.Format(nil, &p.Field.Type, stored), t, err)
		}
		return nil
	}}, nil
}

func (d *Decoder) compileStruct(p place, t reflect.Type) (reader, error) {
	var readers []reader
	var indexes [][]int
	children, taken := schema.Schema{Fields: p.Field.Type.Fields}.Index(), map[int]bool{}
	for _, m := range membersOf(t) {
		i := children.Find(m.column)
		switch {
		case i < 0 && p.path == "": // the column was not chosen
			continue
		case i < 0:
			return reader{}, fmt.Errorf("column %q has no field %q for %s.%s", p.path, m.column, t, m.Name)
		case taken[i]:
			return reader{}, fmt.Errorf("%s has two fields for column %q", t, p.child(i).path)
		}
		if !fieldIn(reflect.New(t).Elem(), m.Index).IsValid() {
			return reader{}, fmt.Errorf("%s.%s cannot be set, as it is in an embedded pointer to an unexported type; embed the struct itself", t, m.Name)
		}
		r, err := d.compile(p.child(i), m.Type)
		if err != nil {
			return r, err
		}
		readers, indexes, taken[i] = append(readers, r), append(indexes, m.Index), true
	}
	if len(readers) == 0 {
		return reader{}, p.mismatch(t)
	}
	for i := range p.Children {
		if p.path == "" && !taken[i] {
			return reader{}, fmt.Errorf("%s has no field for column %q", t, p.child(i).path)
		}
	}
	return reader{leaf: readers[0].leaf, read: func(v reflect.Value) (err error) {
		for i := 0; i < len(readers) && err == nil; i++ {
			err = readers[i].read(fieldIn(v, indexes[i]))
		}
		return err
	}}, nil
}

// fieldIn is FieldByIndex, but allocates the embedded pointers on the way. It returns the zero Value if one is unexported.
func fieldIn(v reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			if !v.CanSet() {
				return reflect.Value{}
			}
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	return v
}

func (d *Decoder) compileStructAsMap(p place, t reflect.Type) (_ reader, err error) {
	readers, keys := make([]reader, len(p.Children)), make([]reflect.Value, len(p.Children))
	for i, child := range p.Children {
		if readers[i], err = d.compile(p.child(i), t.Elem()); err != nil {
			return reader{}, err
		}
		keys[i] = reflect.ValueOf(child.Field.Name).Convert(t.Key())
	}
	value := reflect.New(t.Elem()).Elem()
	return reader{leaf: readers[0].leaf, read: func(v reflect.Value) (err error) {
		v.Set(reflect.MakeMapWithSize(t, len(keys)))
		for i := 0; i < len(readers) && err == nil; i++ {
			value.SetZero()
			err = readers[i].read(value)
			v.SetMapIndex(keys[i], value)
		}
		return err
	}}, nil
}

func (d *Decoder) compileMap(p place, t reflect.Type) (reader, error) {
	keys, keyErr := d.compile(p.child(0), t.Key())
	values, valueErr := d.compile(p.child(1), t.Elem())
	key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	return d.repeated(p, keys.leaf, func() reflect.Value { return reflect.MakeMap(t) }, func(v reflect.Value) error {
		key.SetZero()
		value.SetZero()
		if err := cmp.Or(keys.read(key), values.read(value)); err != nil {
			return err
		}
		if !key.Comparable() || v.MapIndex(key).IsValid() {
			return fmt.Errorf("column %q has a key that is repeated, or that %s cannot hold; use a slice of struct{Key, Value}", p.path, t)
		}
		v.SetMapIndex(key, value)
		return nil
	}), cmp.Or(keyErr, valueErr)
}

// repeated returns the reader of a list or a map, which calls add for each entry.
func (d *Decoder) repeated(p place, leaf int, empty func() reflect.Value, add func(reflect.Value) error) reader {
	return reader{leaf: leaf, read: func(v reflect.Value) error {
		if v.Set(empty()); d.def(leaf) == p.Def {
			d.skip(p)
			return nil
		}
		for reps, cursor := d.rows.Columns[leaf].Rep, &d.cursors[leaf]; ; {
			if err := add(v); err != nil || cursor.entry == len(reps) || reps[cursor.entry] != p.Rep {
				return err
			}
		}
	}}
}
