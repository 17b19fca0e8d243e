package arrowmeta

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"testing"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/schema"
)

var seedSchemas = []string{
	"n int64, at timestamp(ns, Europe/Berlin) not null, took duration(s), h float16, flag bool",
	"m map<duration(ms), list<struct<at timestamp(us, +01:00), u uuid>>>, d decimal(30,2), b binary, t time(ms)",
	"__index_level_0__ uint8, f float32, s string, day date, took duration(ns)",
}

// plain returns what Parquet's own schema says of some fields, which has one name for all zones.
func plain(fields []schema.Field, zone string) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		t := &fields[i].Type
		if t.Fields = plain(t.Fields, zone); t.Kind == schema.Duration {
			*t = schema.Type{Kind: schema.Int64}
		} else if t.Zone != "" {
			t.Zone = zone
		}
	}
	return fields
}

func checkArrowRoundTrip(t *testing.T, s schema.Schema) {
	t.Helper()
	var h Hints
	read := plain(s.Fields, "UTC")
	if entry := Arrow(s); entry != "" {
		if err := h.ApplyArrow(read, entry); err != nil {
			t.Fatal(err)
		}
	}
	if !reflect.DeepEqual(read, s.Fields) || len(h.Extensions) > 0 {
		t.Fatalf("(%s) reads back as (%s), with %v", s, schema.Schema{Fields: read}, h.Extensions)
	}
}

// FuzzArrow expects any entry to change only zones and durations, into ones that can be written and read again.
func FuzzArrow(f *testing.F) {
	for _, columns := range seedSchemas {
		s, _ := schema.Parse(columns)
		message, _ := base64.StdEncoding.DecodeString(Arrow(s))
		f.Add(columns, message)
	}
	f.Fuzz(func(t *testing.T, columns string, message []byte) {
		s, err := schema.Parse(columns)
		if err != nil {
			return
		}
		checkArrowRoundTrip(t, s)

		var h Hints
		read, entry := plain(s.Fields, "UTC"), base64.StdEncoding.EncodeToString(message)
		testutil.LimitAllocation(t, 4<<20+len(entry)+1000*len(columns), func() { err = h.ApplyArrow(read, entry) })
		if !reflect.DeepEqual(plain(read, ""), plain(s.Fields, "")) {
			t.Fatalf("(%s) becomes (%s)", s, schema.Schema{Fields: read})
		}
		if err == nil {
			checkArrowRoundTrip(t, schema.Schema{Fields: read})
		}
	})
}

// FuzzPandas expects any entry to set only masks that can be written again, and to name only an index that fits.
func FuzzPandas(f *testing.F) {
	const index = `{"index_columns":["__index_level_0__",{"name":"id","start":%d,"stop":%d,"step":%d}],"columns":[%s]}`
	f.Add(seedSchemas[0], fmt.Sprintf(index, 0, 3, 1, `{"field_name":"n","numpy_type":"Int64"}`), int64(0), int64(10), int64(3))
	f.Add(seedSchemas[2], fmt.Sprintf(index, 5, -1, -2, `{"field_name":"f","numpy_type":"float[pyarrow]"}`), int64(1<<63-1), int64(-1<<63), int64(-1<<63))
	f.Add("ID int", fmt.Sprintf(index, 0, 3, 1, `{}],"attributes":[NaN`), int64(0), int64(0), int64(0))
	f.Fuzz(func(t *testing.T, columns, entry string, start, stop, step int64) {
		s, err := schema.Parse(columns)
		if err != nil {
			return
		}
		var h, unused Hints
		read, again := schema.Schema{Fields: slices.Clone(s.Fields)}, slices.Clone(s.Fields)
		testutil.LimitAllocation(t, 4<<20+500*(len(entry)+len(columns)), func() { h.ApplyPandas(read.Fields, 3, entry) })
		if unused.ApplyPandas(again, 3, Pandas(read)); read.String() != s.String() || !reflect.DeepEqual(again, read.Fields) {
			t.Fatalf("(%s) becomes %+v, and then %+v", s, read, again)
		}
		if r := h.RangeIndex; r != nil && (s.Find(r.Name) >= 0 || rangeLength(r.Start, r.Stop, r.Step) != 3) {
			t.Fatalf("%+v is taken for the index of 3 rows of (%s)", r, s)
		}
		if slices.ContainsFunc(h.UnnamedIndex, func(name string) bool { return s.Find(name) < 0 }) {
			t.Fatalf("%q are not all columns of (%s)", h.UnnamedIndex, s)
		}

		h = Hints{}
		length := rangeLength(start, stop, step)
		if h.ApplyPandas(nil, max(length, 0), fmt.Sprintf(index, start, stop, step, "")); (h.RangeIndex != nil) != (length >= 0) {
			t.Fatalf("range(%d, %d, %d) has %d rows, and gives %+v", start, stop, step, length, h.RangeIndex)
		}
	})
}

// rangeLength returns Python's len(range(start, stop, step)), or -1 where that fails.
func rangeLength(start, stop, step int64) int64 {
	if step == 0 {
		return -1
	}
	length, rest := new(big.Int).Sub(big.NewInt(stop), big.NewInt(start)), new(big.Int)
	if length.Sign() != big.NewInt(step).Sign() {
		return 0
	}
	if length.QuoRem(length, big.NewInt(step), rest); rest.Sign() != 0 {
		length.Add(length, big.NewInt(1))
	}
	if !length.IsInt64() {
		return -1
	}
	return length.Int64()
}
