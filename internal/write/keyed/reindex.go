package keyed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

// Retyping is how the types of the key and precombine columns have changed since an earlier schema.
type Retyping struct {
	Key, Precombine []Retyped
	History         convert.History // the conversions since that schema
}

// Retyped is a column, with the type that it had.
type Retyped struct {
	schema.Field
	Was schema.Type
}

func (r Retyping) has(test func(Retyped) bool) bool {
	return slices.ContainsFunc(r.Key, test) || slices.ContainsFunc(r.Precombine, test)
}

// Converts reports whether a column has been converted, so that the index needs Reindex.
func (r Retyping) Converts() bool {
	return r.has(func(c Retyped) bool { return len(r.History.Types(c.ID)) > 0 })
}

// KeepsEncoding reports whether each value of the old types has the same bytes in the index under the new ones.
func (r Retyping) KeepsEncoding() bool {
	return !r.has(func(c Retyped) bool { return !convert.KeepsNumbers(&c.Was, &c.Type) })
}

// Translator lets a run of the old types be searched and merged as it is. The columns must only have been widened.
func (r Retyping) Translator() manifest.Translator {
	back := slices.Clone(r.Key)
	for i := range back {
		back[i].Type, back[i].Was = back[i].Was, back[i].Type
	}
	return &translator{r.newRecoder(back), r.newRecoder(r.Key), r.newRecoder(r.Precombine)}
}

type translator struct{ narrowing, keys, orders *recoder }

func (t *translator) NarrowKey(key []byte) []byte {
	narrow, _ := t.narrowing.recode(key) // nil if it does not fit
	if narrow == nil {
		return nil
	}
	// A query may ask for a number beyond the present types, which recode would cut short.
	if wide, _ := t.WidenKey(narrow); !bytes.Equal(wide, key) {
		return nil
	}
	return narrow
}

func (t *translator) WidenKey(key []byte) ([]byte, error)     { return t.keys.recode(key) }
func (t *translator) WidenOrder(order []byte) ([]byte, error) { return t.orders.recode(order) }

// RetypeError says that an index's keys or precombine values do not fit their new types.
type RetypeError struct{ error }

func (e *RetypeError) Unwrap() error { return e.error }

// Reindex rewrites the table's index in the new types. It fails if a row's key does not fit, or if two keys become equal.
// It drops the tombstones whose keys do not fit, and counts them. It recodes the old index, and does not build a new one
// from the rows, because tombstones exist only in the index.
func (r Retyping) Reindex(ctx context.Context, t Table, sorter *spill.Sorter) (runs []manifest.IndexRun, dropped int64, err error) {
	defer sorter.Close()
	var was []schema.Field
	for _, column := range r.Key {
		was = append(was, schema.Field{Name: column.Name, Type: column.Was})
	}
	recode := r.Recoding()
	runs, err = keyindex.Rekey(ctx, t.Revision.Pending, t.Runs, sorter, func(old []byte, e *keyindex.Entry) ([]byte, error) {
		if isLive, err := t.IsLive(ctx, *e); !isLive {
			return nil, err
		}
		key, err := recode.Key(old)
		if err != nil && e.IsTombstone() {
			dropped++
			return nil, nil //nolint:nilerr // no row of the new type can have that key
		}
		if err == nil {
			e.Order, err = recode.Order(e.Order)
		}
		if err != nil && e.IsTombstone() {
			err = fmt.Errorf("the tombstone of the key %s does not fit; append a row with that key, "+
				"and delete it with a value that does, or expire all tombstones with the option tombstone-retain and a vacuum (%w)", describeKey(was, old), err)
		}
		if err != nil {
			return nil, &RetypeError{err}
		}
		return key, nil
	})
	if collision, is := errors.AsType[*keyindex.CollisionError](err); is {
		err = &RetypeError{fmt.Errorf("the keys %s and %s would become equal; delete one of those rows first", describeKey(was, collision.A), describeKey(was, collision.B))}
	}
	return runs, dropped, err
}

// Recoding turns an encoded key and encoded precombine values into the new types. A result is valid until the next call,
// and is nil if those types cannot hold the values.
type Recoding struct {
	Key, Order func(old []byte) ([]byte, error)
}

// Recoding returns a new Recoding, which is for one goroutine.
func (r Retyping) Recoding() Recoding {
	return Recoding{r.newRecoder(r.Key).recode, r.newRecoder(r.Precombine).recode}
}

// recoder recodes the encoded values of some columns from their old types to their new types.
type recoder struct {
	columns  []Retyped
	casts    []convert.Cast
	encoders []scalar.KeyEncoder

	fields, old, value []byte
}

func (r Retyping) newRecoder(columns []Retyped) *recoder {
	c := &recoder{columns: columns}
	for i := range columns {
		cast, possible := r.History.Cast(&columns[i].Was, &columns[i].Field)
		if !possible { // an alter refuses such a cast, but a restore can lead to one
			cast = func(dst, _ []byte) ([]byte, error) { return dst, errors.ErrUnsupported }
		}
		c.casts, c.encoders = append(c.casts, cast), append(c.encoders, scalar.NewKeyEncoder(&columns[i].Type))
	}
	return c
}

// recode returns bytes that are valid until its next call.
func (c *recoder) recode(fields []byte) (_ []byte, err error) {
	c.fields = c.fields[:0]
	for i := range c.columns {
		var field []byte
		if field, fields = scalar.CutKey(fields); field[0] == scalar.KeyNull {
			c.fields = append(c.fields, scalar.KeyNull)
			continue
		}
		column := &c.columns[i]
		c.old = scalar.DecodeKey(c.old[:0], &column.Was, field)
		if c.casts[i] == nil {
			c.value = append(c.value[:0], c.old...)
		} else if c.value, err = c.casts[i](c.value[:0], c.old); err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, scalar.ValueError(scalar.Format(nil, &column.Was, c.old), &column.Type, err))
		}
		if c.fields = c.encoders[i](c.fields, c.value); len(c.fields) > keyindex.MaxBytes {
			return nil, fmt.Errorf("column %q: a key or precombine value would take more than the limit of %d bytes; keep its type", column.Name, keyindex.MaxBytes)
		}
	}
	return c.fields, nil
}
