package variant

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

// keys is metadata with "b", "a", "b" again and a byte that is not UTF-8.
var keys = unhex("01 04 00 01 02 03 04 62 61 62 ff")

var texts = map[string]string{
	"00": "null", "04": "true", "08": "false",
	"0c 80": "-128", "10 0080": "-32768", "10 ff00": "255", "14 ffffff7f": "2147483647",
	"18 0000000000000080": "-9223372036854775808", "18 0100000000002000": "9007199254740993",
	"1c 9a9999999999b93f": "0.1", "1c 000000000000f03f": "1.0", "1c 0000000000000080": "-0.0", "1c 0100000000000000": "5e-324",
	"1c 000000000000f87f": `"NaN"`, "1c 000000000000f07f": `"Infinity"`, "38 000080ff": `"-Infinity"`, "38 cdcc8c3f": "1.1",
	"20 02 96000000": "1.5", "20 02 e8030000": "10", "20 00 e8030000": "1000", "20 03 00000000": "0",
	"24 14 ffffffffffffffff":                 "-0.00000000000000000001",
	"28 26 ffffffff3f228a097ac4865aa84c3b4b": "0." + strings.Repeat("9", 38),
	"28 00 01000000c0dd75f6853b79a557b3c4b4": "-" + strings.Repeat("9", 38),
	"2c ffffffff":                            `"1969-12-31"`,
	"30 ffffffffffffffff":                    `"1969-12-31T23:59:59.999999Z"`,
	"34 0100000000000000":                    `"1970-01-01T00:00:00.000001"`,
	"44 ff5fd71d14000000":                    `"23:59:59.999999"`,
	"48 0100000000000000":                    `"1970-01-01T00:00:00.000000001Z"`,
	"4c ffffffffffffffff":                    `"1969-12-31T23:59:59.999999999"`,
	"50 00112233445566778899aabbccddeeff":    `"00112233-4455-6677-8899-aabbccddeeff"`,
	"3c 02000000 00ff":                       `"AP8="`, "3c 00000000": `""`,
	"01": `""`, "11 220ac3a9": `"\"\né"`, "40 01000000 3c": `"<"`,
	"02 00 00": "{}", "03 00 00": "[]",
	"02 02 00 01 02 00 04 0c01 0c02":             `{"a":1,"b":2}`,
	"56 01000000 0100 0000 0100 00":              `{"a":null}`,
	"1b 02000000 000000 010000 040000 04 030000": "[true,[]]",
}

func TestEveryTypeHasItsText(t *testing.T) {
	for value, want := range texts {
		if got, err := AppendJSON([]byte("0."), keys, unhex(value)); err != nil || string(got) != "0."+want {
			t.Errorf("%s gives %s, %v; want %s", value, got[2:], err, want)
		}
		for cut := range len(unhex(value)) {
			if got, err := AppendJSON(nil, keys, unhex(value)[:cut]); err == nil {
				t.Errorf("%d bytes of %s give %s", cut, value, got)
			}
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	for _, c := range []struct {
		metadata    []byte
		value, want string
	}{
		{nil, "00", "metadata is cut short"},
		{unhex("c1 ffffffff"), "00", "metadata is cut short"},
		{unhex("02 00 00"), "00", "version 2"},
		{unhex("01 01 00 05 61"), "02 01 00 00 01 00", "outside its metadata"},
		{keys, "02 01 04 00 01 00", "lacks key 4"},
		{keys, "02 02 00 02 00 01 02 00 00", `key "b" twice`},
		{keys, "02 01 03 00 01 00", "not UTF-8"},
		{keys, "05 ff", "not UTF-8"},
		{keys, "54", "type 21"},
		{keys, "20 27 01000000", "scale 39"},
		{keys, "44 0060d71d14000000", "outside the day"},
		{keys, "13 ffffffff", "cut short"},
		{keys, "40 ffffffff", "cut short"},
		{keys, "03 01 05 01 00", "cut short"},
		{keys, "03 02 00 00 02 0c01", "overlap"},
	} {
		if got, err := AppendJSON(nil, c.metadata, unhex(c.value)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %s, %v; want %q", c.value, got, err, c.want)
		}
	}
}

// arrayOf encodes an array with offsets of four bytes.
func arrayOf(elements ...[]byte) []byte {
	le, offset := binary.LittleEndian, 0
	value := le.AppendUint32(le.AppendUint32([]byte{0x1f}, uint32(len(elements))), 0)
	for _, element := range elements {
		offset += len(element)
		value = le.AppendUint32(value, uint32(offset))
	}
	return append(value, slices.Concat(elements...)...)
}

func TestDepthAndSizeAreBounded(t *testing.T) {
	value := []byte{0}
	for range maxDepth {
		value = arrayOf(value)
	}
	if got, err := AppendJSON(nil, keys, value); err != nil || len(got) != 2*maxDepth+len("null") {
		t.Errorf("the deepest value gives %d bytes, %v", len(got), err)
	}
	if _, err := AppendJSON(nil, keys, arrayOf(value)); !errors.Is(err, errTooDeep) {
		t.Errorf("a deeper one gives %v", err)
	}

	longKey := append(unhex("81 010000 000000 000080"), strings.Repeat("k", 8<<20)...)
	uses := arrayOf(slices.Repeat([][]byte{unhex("02 01 00 00 01 00")}, 1000)...)
	testutil.LimitAllocation(t, 8*maxBytes, func() {
		if _, err := AppendJSON(nil, longKey, uses); !errors.Is(err, errTooLarge) {
			t.Errorf("8 GB of keys give %v", err)
		}
	})
}

func assertIsStorable(t *testing.T, text []byte) {
	t.Helper()
	if parsed, err := scalar.Parse(nil, &schema.Type{Kind: schema.JSON}, text); err != nil || string(parsed) != string(text) {
		t.Fatalf("%q is not compact JSON: %v", text, err)
	}
}

func FuzzValue(f *testing.F) {
	for value := range texts {
		f.Add(keys, unhex(value))
	}
	f.Fuzz(func(t *testing.T, metadata, value []byte) {
		if text, err := AppendJSON(nil, metadata, value); err == nil {
			assertIsStorable(t, text)
		}
	})
}

// FuzzLevels gives the leaves of a shredded variant in a list any levels, which need not agree.
func FuzzLevels(f *testing.F) {
	s, err := schema.Parse(`l list<struct<metadata binary not null, value binary, typed_value struct<
		a struct<value binary, typed_value list<struct<value binary, typed_value int32> not null>> not null>>>`)
	if err != nil || !IsGroup(&s.Fields[0].Type.Fields[0].Type) {
		f.Fatal("the schema is not that of a variant:", err)
	}
	layout := batch.NewLayout(s)
	values := [][]byte{keys, unhex("02 01 00 00 01 04"), unhex("08"), unhex("00"), unhex("07000000")}
	f.Add([]byte("\x03|\x04|\x04|\x06\x27|\x07\x26"))
	f.Add([]byte("\x03\x12|\x03\x12|\x05\x12|\x04\x12|\x04\x12"))
	f.Fuzz(func(t *testing.T, levels []byte) {
		in := layout.NewBatch()
		for leaf, entries := range strings.SplitN(string(levels), "|", len(values)) {
			c, of := &in.Columns[leaf], &layout.Leaves[leaf]
			for _, entry := range []byte(entries) {
				if c.AppendEntry(min(entry>>4, of.MaxRep), min(entry&15, of.MaxDef)); entry&15 >= of.MaxDef {
					c.AppendValue(values[leaf])
				}
			}
		}
		a, out := NewAssembler(&layout.Columns[0].Children[0]), batch.Column{MaxDef: 3, Repeated: true}
		for a.Start(in); a.More(); {
			if a.NextRow(&out) != nil {
				return
			}
		}
		if out.Values() != batch.Count(out.Def, out.MaxDef) || len(out.Def) != len(in.Columns[0].Def) {
			t.Fatalf("%d values for the levels %v", out.Values(), out.Def)
		}
		for i := range out.Values() {
			assertIsStorable(t, out.Value(i))
		}
	})
}
