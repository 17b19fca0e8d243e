package manifest

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

func boundsOfOne(t schema.Type, least, most []byte) Bounds {
	s := schema.Schema{Fields: []schema.Field{{ID: 1, Name: "v", Type: t}}}
	return BoundsOf(s, func(int, *schema.Type) parquetio.Bounds {
		return parquetio.Bounds{Min: least, Max: most, HasValues: true}
	})
}

func TestBoundsOfAWideTable(t *testing.T) {
	number := schema.Type{Kind: schema.Int64}
	s := schema.Schema{Fields: []schema.Field{{ID: 1, Type: schema.MapOf(schema.Field{Type: number}, schema.Field{Type: number})}}}
	for id := int32(2); id < 500; id++ {
		s.Fields = append(s.Fields, schema.Field{ID: id, Type: number})
	}
	b := BoundsOf(s, func(leaf int, _ *schema.Type) parquetio.Bounds {
		return parquetio.Bounds{Min: batch.AppendInt(nil, -1, 8), Max: batch.AppendInt(nil, int64(leaf), 8), HasValues: true, Nulls: 3}
	})
	want := ColumnBounds{Nulls: 3, HasValues: true, Lower: scalar.AppendIntKey(nil, -1), Upper: scalar.AppendIntKey(nil, 101), Type: number}
	if got, found := b.Column(101); !found || !reflect.DeepEqual(got, want) || len(b) > 800 {
		t.Errorf("the last bounded column has %+v, %t in %d bytes; want %+v", got, found, len(b), want)
	}
	for _, id := range []int32{1, 102, 499} {
		if got, found := b.Column(id); found {
			t.Errorf("column %d has %+v, want no bounds", id, got)
		}
	}
	if got, found := b.Column(500); !found || got.HasValues || got.Nulls == 0 {
		t.Errorf("a later column has %+v, %t; want only nulls", got, found)
	}
}

func FuzzShortBoundsCoverTheValues(f *testing.F) {
	long := strings.Repeat("日", 30)
	for _, pair := range [][2]string{{"", ""}, {"a\x00", long}, {long + "a", long + "b"}, {"a", strings.Repeat("\U0010ffff", 9)}, {"a", "b" + strings.Repeat("\xff", 40)}} {
		f.Add([]byte(pair[0]), []byte(pair[1]))
	}
	f.Fuzz(func(t *testing.T, least, most []byte) {
		if least, most = append([]byte{}, least...), append([]byte{}, most...); bytes.Compare(least, most) > 0 {
			least, most = most, least
		}
		column := schema.Type{Kind: schema.Binary}
		if utf8.Valid(least) && utf8.Valid(most) {
			column.Kind = schema.String
		}
		c, found := boundsOfOne(column, least, most).Column(1)
		if !found || !c.HasValues || c.Type.Kind != column.Kind {
			t.Fatalf("got %+v, %t", c, found)
		} else if c.Lower == nil {
			return
		}
		lower, upper := scalar.KeyText(c.Lower), scalar.KeyText(c.Upper)
		if bytes.Compare(lower, least) > 0 || bytes.Compare(upper, most) < 0 || max(len(lower), len(upper)) > maxBoundBytes+1 ||
			column.Kind == schema.String && (!utf8.Valid(lower) || !utf8.Valid(upper)) {
			t.Errorf("%q to %q has the bounds %q and %q", least, most, lower, upper)
		}
	})
}

func FuzzBoundsHoldWholeKeys(f *testing.F) {
	f.Add([]byte(boundsOfOne(schema.Type{Kind: schema.String}, []byte("a"), []byte("b"))))
	f.Add([]byte(boundsOfOne(schema.Type{Kind: schema.Timestamp, Unit: schema.Nano, Zone: "UTC"}, make([]byte, 8), batch.AppendInt(nil, 1<<40, 8))))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if c, found := Bounds(encoded).Column(1); found && c.Lower != nil && (scalar.KeySize(c.Lower) != len(c.Lower) || scalar.KeySize(c.Upper) != len(c.Upper)) {
			t.Errorf("%x gives %+v", encoded, c)
		}
	})
}
