package scalar

import (
	"bytes"
	"testing"

	"lakefs-mount/schema"
)

func encode(t *testing.T, typeName, text string) []byte {
	t.Helper()
	s, err := schema.Parse("c " + typeName)
	if err != nil {
		t.Fatal(err)
	}
	value, err := Parse(nil, &s.Fields[0].Type, []byte(text))
	if err != nil {
		t.Fatalf("%s %q: %v", typeName, text, err)
	}
	field := NewKeyEncoder(&s.Fields[0].Type)(nil, value)
	spell := func(value []byte) string { return string(Format(nil, &s.Fields[0].Type, value)) }
	if back := spell(DecodeKey(nil, &s.Fields[0].Type, field)); back != spell(value) && text != "-0.0" {
		t.Errorf("%s %q is decoded as %q", typeName, text, back)
	}
	return field
}

func TestFieldsSortAsValuesAndCanBeCut(t *testing.T) {
	for typeName, ascending := range map[string][]string{
		"int8":          {"-128", "-1", "0", "127"},
		"int64":         {"-9223372036854775808", "-65537", "-257", "-256", "-255", "-2", "-1", "0", "1", "255", "256", "9223372036854775807"},
		"uint32":        {"0", "2147483648", "4294967295"},
		"uint64":        {"0", "9223372036854775807", "9223372036854775808", "18446744073709551615"},
		"decimal(38,2)": {"-1e35", "-2.57", "-2.56", "-0.01", "0", "1.28", "2.56", "1e35"},
		"float32":       {"-Inf", "-1", "-1e-40", "0", "1.5", "Inf", "NaN"},
		"bool":          {"false", "true"},
		"timestamp(us)": {"0001-01-01T00:00:00", "1969-12-31T23:59:59", "1970-01-01T00:00:00", "9999-12-31T00:00:00"},
		"string":        {"", "\x00", "\x00\x00", "\x00\x01", "\x01", "a", "a\x00", "a\x00b", "a,b", "é"},
		"binary(2)":     {`\x0000`, `\x0001`, `\x00ff`, `\xff00`},
	} {
		last := []byte{KeyNull}
		for _, text := range ascending {
			field := encode(t, typeName, text)
			// Whatever follows a field must not matter.
			if bytes.Compare(append(last, 0xff), append(field[:len(field):len(field)], 0)) >= 0 {
				t.Errorf("%s %q is %x, which does not follow %x", typeName, text, field, last)
			}
			if first, rest := CutKey(bytes.Repeat(field, 2)); !bytes.Equal(first, field) || !bytes.Equal(rest, field) {
				t.Errorf("%s %q is %x, but is cut as %x", typeName, text, field, first)
			}
			last = field
		}
	}
}

func TestAWiderTypeGivesTheSameField(t *testing.T) {
	for _, c := range []struct{ narrow, wide, text string }{
		{"int8", "int64", "-7"}, {"uint32", "int64", "4294967295"}, {"float32", "float64", "-1.5"},
		{"decimal(5,2)", "decimal(38,2)", "-2.56"}, {"decimal(18,2)", "decimal(19,2)", "1.28"}, {"decimal(9,0)", "decimal(30,0)", "-1"},
	} {
		if narrow, wide := encode(t, c.narrow, c.text), encode(t, c.wide, c.text); !bytes.Equal(narrow, wide) {
			t.Errorf("%s is %x as %s, but %x as %s", c.text, narrow, c.narrow, wide, c.wide)
		}
	}
	if !bytes.Equal(encode(t, "float64", "-0.0"), encode(t, "float64", "0")) {
		t.Error("the two zeros differ")
	}
}
