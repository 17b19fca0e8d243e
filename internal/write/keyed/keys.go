package keyed

import (
	"fmt"
	"strings"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// KeyEncoder encodes the key and precombine values of stored rows, as the index has them. It is for one goroutine.
type KeyEncoder struct {
	picker             batch.Picker
	keys, orders       []field
	lastKey, lastOrder []byte
	digests            []uint32
}

// NewKeyEncoder returns an encoder for batches in which node finds each column of the table.
func NewKeyEncoder(node func(column int) *batch.Node, key, precombine []int) *KeyEncoder {
	return &KeyEncoder{keys: fieldsOf(node, key), orders: fieldsOf(node, precombine)}
}

// EachKey visits the encoded key and precombine values of each row of a scan. The bytes are valid during the call.
func EachKey(scan *view.Scan, key, precombine []int, visit func(id view.RowID, key, order []byte) error) error {
	k := NewKeyEncoder(scan.Node, key, precombine)
	return scan.EachWithIDs(func(b *batch.Batch, ids []view.RowID) (err error) {
		k.Index(b)
		for row := 0; row < b.Rows && err == nil; row++ {
			err = visit(ids[row], k.Key(row), k.order(row))
		}
		return err
	})
}

// field is a key or precombine column.
type field struct {
	column, leaf int
	encode       scalar.KeyEncoder
}

func fieldsOf(node func(column int) *batch.Node, columns []int) (fields []field) {
	for _, column := range columns {
		n := node(column)
		fields = append(fields, field{column, n.First, scalar.NewKeyEncoder(&n.Field.Type)})
	}
	return fields
}

// Index moves on to a batch.
func (k *KeyEncoder) Index(b *batch.Batch) { k.picker.Index(b) }

// Key returns the encoded key of a row. It is valid until the next call.
func (k *KeyEncoder) Key(row int) []byte {
	k.lastKey = k.encode(k.lastKey[:0], k.keys, row)
	return k.lastKey
}

func (k *KeyEncoder) order(row int) []byte {
	k.lastOrder = k.encode(k.lastOrder[:0], k.orders, row)
	return k.lastOrder
}

func (k *KeyEncoder) encode(dst []byte, fields []field, row int) []byte {
	for _, f := range fields {
		if value, hasValue := k.picker.Scalar(f.leaf, row); hasValue {
			dst = f.encode(dst, value)
		} else {
			dst = append(dst, scalar.KeyNull)
		}
	}
	return dst
}

// describeKey spells out an encoded key, for a message.
func describeKey(columns []schema.Field, key []byte) string {
	values := make([]string, len(columns))
	for i, column := range columns {
		var field []byte
		field, key = scalar.CutKey(key)
		values[i] = fmt.Sprintf("%s=%.80q", column.Name, scalar.Format(nil, &column.Type, scalar.DecodeKey(nil, &column.Type, field)))
	}
	return strings.Join(values, ", ")
}
