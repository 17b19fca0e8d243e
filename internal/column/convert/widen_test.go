package convert

import (
	"math/big"
	"strings"
	"testing"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

func typeOf(t *testing.T, text string) *schema.Type {
	s, err := schema.Parse("c " + text)
	if err != nil {
		t.Fatal(err)
	}
	return &s.Fields[0].Type
}

// A number type widens to another exactly when the other holds its hardest values exactly.
func TestNumbersWidenJustIfEveryValueFits(t *testing.T) {
	nines := strings.Repeat("9", 38)
	hardest := map[string][]string{
		"int8": {"-128", "127"}, "int16": {"-32768", "32767"}, "int32": {"-2147483648", "2147483647"},
		"int64": {"-9223372036854775808", "9223372036854775807"},
		"uint8": {"255"}, "uint16": {"65535"}, "uint32": {"4294967295"}, "uint64": {"18446744073709551615"},
		"float16": {"-65504", "0.00006103515625"}, "float32": {"-340282346638528859811704183484516925440"},
		"float64": {"-1e300"},
	}
	for _, digits := range [][2]int{{2, 0}, {3, 0}, {4, 2}, {7, 0}, {9, 4}, {10, 0}, {15, 0}, {18, 0}, {19, 0}, {20, 0}, {22, 2}, {38, 18}, {38, 28}} {
		most := "0" + nines[:digits[0]-digits[1]] + "." + nines[:digits[1]] + "0"
		hardest[schema.Type{Kind: schema.Decimal, Precision: digits[0], Scale: digits[1]}.String()] = []string{most, "-" + most}
	}
	exactly := func(of *schema.Type, value []byte) *big.Rat {
		if of.Kind.IsFloat() {
			return new(big.Rat).SetFloat64(scalar.Float(value))
		}
		r, _ := new(big.Rat).SetString(string(scalar.Format(nil, of, value)))
		return r
	}
	for fromText, texts := range hardest {
		for toText := range hardest {
			from, to := typeOf(t, fromText), typeOf(t, toText)
			if from.Kind.IsFloat() && !to.Kind.IsFloat() {
				if Widens(from, to) {
					t.Errorf("%s widens to %s, which has no NaN", from, to)
				}
				continue
			}
			cast, _ := History{}.Cast(from, &schema.Field{Type: *to})
			allFit := true
			for _, text := range texts {
				value, err := scalar.Parse(nil, from, []byte(text))
				if err != nil {
					t.Fatalf("%s as %s: %v", text, from, err)
				}
				result := value
				if cast != nil {
					result, err = cast(nil, value)
				}
				allFit = allFit && err == nil && exactly(from, value).Cmp(exactly(to, result)) == 0
			}
			if Widens(from, to) != allFit {
				t.Errorf("from %s to %s, Widens is %t, but that all values fit is %t", from, to, !allFit, allFit)
			}
		}
	}
}

func TestCommonType(t *testing.T) {
	for _, c := range [][3]string{
		{"int32", "int8", "int32"}, {"int32", "uint32", "int64"}, {"int64", "uint64", "int64"},
		{"int32", "float32", "float64"}, {"int64", "float64", "int64"}, {"decimal(10,2)", "decimal(8,4)", "decimal(12,4)"},
		{"decimal(38,0)", "decimal(3,2)", "decimal(38,0)"}, {"binary(4)", "binary(5)", "binary"}, {"string", "binary", "string"},
		{"time(ms)", "time(ns)", "time(ns)"}, {"timestamp(us)", "timestamp(ns)", "timestamp(us)"}, {"date", "timestamp", "date"},
		{"timestamp(us, UTC)", "timestamp(us, +01:00)", "timestamp(us, UTC)"}, {"int8", "string", "int8"}, {"int8", "list<int16>", "int8"},
	} {
		if got := CommonType(*typeOf(t, c[0]), *typeOf(t, c[1])); got.String() != c[2] {
			t.Errorf("%s and %s give %s; want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestConversions(t *testing.T) {
	const id, idBytes = "00000000-0000-0000-0000-0000000000ff", `\x000000000000000000000000000000ff`
	for _, c := range []struct{ from, text, to, want string }{ // want is empty if the value does not fit
		{"bool", "true", "decimal(3,1)", "1.0"}, {"float64", "0", "bool", "false"}, {"uint8", "2", "bool", ""}, {"int64", "-1", "bool", ""},
		{"uuid", id, "binary", idBytes}, {"binary", idBytes, "uuid", id}, {"binary", "short", "uuid", ""}, {"binary", `\xff`, "string", ""},
		{"string", "7.0", "int8", "7"}, {"string", "", "int8", ""}, {"float64", "0.1", "float32", ""}, {"int64", "9007199254740993", "float64", ""},
		{"timestamp(us)", "9999-01-01T00:00:00", "timestamp(ns)", ""}, {"timestamp(us)", "2026-03-01T00:00:01", "date", ""},
		{"date", "2026-03-01", "timestamp(ms)", "2026-03-01T00:00:00"}, {"decimal(5,2)", "2.50", "int8", ""},
	} {
		from, to := typeOf(t, c.from), typeOf(t, c.to)
		value, err := scalar.Parse(nil, from, []byte(c.text))
		cast, possible := History{}.Cast(from, &schema.Field{Type: *to})
		if err != nil || !possible || Widens(from, to) {
			t.Fatalf("%+v is no conversion: %v", c, err)
		}
		if value, err = cast(nil, value); (err != nil) != (c.want == "") || err == nil && string(scalar.Format(nil, to, value)) != c.want {
			t.Errorf("%+v gives %x, %v", c, value, err)
		}
	}
}
