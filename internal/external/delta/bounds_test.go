package delta

import (
	"fmt"
	"reflect"
	"testing"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

func TestBoundsAllowForHowWritersCutThem(t *testing.T) {
	for _, c := range []struct{ column, least, most, lower, upper string }{
		{"int64", "-3", "9007199254740993", "-3", "9007199254740993"},
		{"int32", "1", "1.5", "", ""},
		{"int32", "2", "1", "", ""},
		{"int32", `"1"`, `"2"`, "", ""},
		{"float64", "1", "2", "", ""},
		{"decimal(20,2)", `"1.00"`, `"2.00"`, "", ""},
		{"date", `"2026-03-01"`, `"2026-03-02"`, "2026-03-01", "2026-03-02"},
		{"date", `"1500-01-01"`, `"2026-03-02"`, "", ""},
		{"timestamp(us, UTC)", `"2026-03-01T12:00:00.123+01:00"`, `"2026-03-01T12:00:00Z"`, "2026-03-01T10:59:59.123Z", "2026-03-01T12:00:01Z"},
		{"timestamp(us, UTC)", `"2026-03-01T12:00:00"`, `"2026-03-01T12:00:00"`, "", ""},
		{"string", `"ab"`, `"cd"`, "ab", "ce"},
		{"string", `"ab\ufffd"`, `"cd\ufffd"`, "ab", "ce"},
		{"string", `"a"`, `"c\u007f"`, "a", "d"},
		{"string", `"a"`, `"a\ud83d"`, "", ""},
		{"string", `"a"`, `null`, "", ""},
	} {
		s, err := schema.Parse("v " + c.column)
		if err != nil {
			t.Fatal(err)
		}
		column, want := &s.Fields[0].Type, view.Bounds{HasValues: true}
		if c.lower != "" {
			lower, _ := scalar.Parse(nil, column, []byte(c.lower))
			upper, _ := scalar.Parse(nil, column, []byte(c.upper))
			want = view.Between(column, lower, upper)
		}
		stats := fmt.Sprintf(`{"numRecords":2,"minValues":{"s":{"v":0},"v":%s},"maxValues":{"v":%s},"nullCount":{"v":0}}`, c.least, c.most)
		if got := (&tableFile{file: &file{Add: &Add{Stats: Stats(stats)}}}).Bounds("v", column); !reflect.DeepEqual(got, want) {
			t.Errorf("%s in %s gives %+v, want %+v", stats, c.column, got, want)
		}
	}
}

func TestBoundsTellOfNulls(t *testing.T) {
	for stats, want := range map[Stats]view.Bounds{
		``:                                     {HasNulls: true, HasValues: true},
		`{"nullCount":{"v":2}}`:                {HasNulls: true, HasValues: true},
		`{"numRecords":2,"nullCount":{"v":1}}`: {HasNulls: true, HasValues: true},
		`{"numRecords":2,"nullCount":{"v":2}}`: {HasNulls: true},
		`{"numRecords":2,"nullCount":{"v":0}}`: {HasValues: true},
	} {
		if got := (&tableFile{file: &file{Add: &Add{Stats: stats}}}).Bounds("v", &schema.Type{Kind: schema.Int64}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, want %+v", stats, got, want)
		}
	}
}
