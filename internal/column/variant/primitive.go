package variant

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// primitives gives the type and data size of each primitive type id. Null, true and false have only a literal.
var primitives = [...]struct {
	schema.Type
	size    int // 0 if the data starts with its size
	literal string
}{
	0:  {literal: "null"},
	1:  {literal: "true"},
	2:  {literal: "false"},
	3:  {Type: schema.Type{Kind: schema.Int8}, size: 1},
	4:  {Type: schema.Type{Kind: schema.Int16}, size: 2},
	5:  {Type: schema.Type{Kind: schema.Int32}, size: 4},
	6:  {Type: schema.Type{Kind: schema.Int64}, size: 8},
	7:  {Type: schema.Type{Kind: schema.Float64}, size: 8},
	8:  {Type: schema.Type{Kind: schema.Decimal}, size: 4},
	9:  {Type: schema.Type{Kind: schema.Decimal}, size: 8},
	10: {Type: schema.Type{Kind: schema.Decimal}, size: 16},
	11: {Type: schema.Type{Kind: schema.Date}, size: 4},
	12: {Type: schema.Type{Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"}, size: 8},
	13: {Type: schema.Type{Kind: schema.Timestamp, Unit: schema.Micro}, size: 8},
	14: {Type: schema.Type{Kind: schema.Float32}, size: 4},
	15: {Type: schema.Type{Kind: schema.Binary}},
	16: {Type: schema.Type{Kind: schema.String}},
	17: {Type: schema.Type{Kind: schema.Time, Unit: schema.Micro}, size: 8},
	18: {Type: schema.Type{Kind: schema.Timestamp, Unit: schema.Nano, Zone: "UTC"}, size: 8},
	19: {Type: schema.Type{Kind: schema.Timestamp, Unit: schema.Nano}, size: 8},
	20: {Type: schema.Type{Kind: schema.UUID}, size: 16},
}

// primitive writes a primitive or a short string.
func (d *decoder) primitive(value []byte) error {
	c, header := cursor{rest: value[1:]}, int(value[0]>>2)
	t, size := schema.Type{Kind: schema.String}, header
	if value[0]&3 != basicShortString {
		if header >= len(primitives) {
			return fmt.Errorf("a variant has a value of type %d, which is not supported", header)
		}
		p := &primitives[header]
		switch t, size = p.Type, p.size; {
		case p.literal != "":
			d.out = append(d.out, p.literal...)
			return d.consume(value, &c)
		case t.Kind == schema.Decimal:
			t.Scale = c.number(1)
		case size == 0:
			size = c.number(4)
		}
	}
	data := c.take(size)
	if err := d.consume(value, &c); err != nil {
		return err
	}
	// Check the ranges, and convert the types that package batch lays out differently.
	switch {
	case t.Scale > schema.MaxPrecision:
		return damaged("a decimal has the scale %d", t.Scale)
	case t.Kind == schema.Time && batch.Uint(data) >= scalar.SecondsPerDay*uint64(t.Unit):
		return damaged("a time lies outside the day")
	case t.Kind == schema.Int8:
		data = batch.AppendInt(d.scratch[:0], int64(int8(data[0])), 4)
	case t.Kind == schema.Int16:
		data = batch.AppendInt(d.scratch[:0], int64(int8(data[1]))<<8|int64(data[0]), 4)
	case t.Kind == schema.Decimal && size == 16:
		data = append(d.scratch[:0], data...)
		slices.Reverse(data)
	}
	return d.scalar(&t, data)
}

// scalar writes a value that is laid out as package batch describes. A type that JSON lacks becomes a string.
func (d *decoder) scalar(t *schema.Type, value []byte) error {
	switch {
	case t.Kind == schema.String:
		return d.quote(value)
	case t.Kind == schema.Binary:
		d.out = append(base64.StdEncoding.AppendEncode(append(d.out, '"'), value), '"')
	case t.Kind.IsFloat():
		d.float(t, value)
	case t.Kind == schema.Decimal && t.Scale > 0: // a writer may shred 1.5 as 1.50
		d.out = bytes.TrimSuffix(bytes.TrimRight(scalar.Format(d.out, t, value), "0"), []byte("."))
	case scalar.IsNumber(t.Kind) || t.Kind == schema.Bool:
		d.out = scalar.Format(d.out, t, value)
	default:
		d.out = append(scalar.Format(append(d.out, '"'), t, value), '"')
	}
	return nil
}

func (d *decoder) float(t *schema.Type, value []byte) {
	switch f, start := scalar.Float(value), len(d.out); {
	case math.IsNaN(f):
		d.out = append(d.out, `"NaN"`...)
	case math.IsInf(f, 1):
		d.out = append(d.out, `"Infinity"`...)
	case math.IsInf(f, -1):
		d.out = append(d.out, `"-Infinity"`...)
	default:
		if d.out = scalar.Format(d.out, t, value); !bytes.ContainsAny(d.out[start:], ".e") {
			d.out = append(d.out, ".0"...)
		}
	}
}

func (d *decoder) quote(text []byte) (err error) {
	if len(d.out)+len(text) > d.limit {
		return errTooLarge
	}
	if d.out, err = jsontext.AppendQuote(d.out, text); err != nil {
		return damaged("the text %.80q is not UTF-8", text)
	}
	return nil
}
