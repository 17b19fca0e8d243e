package scalar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

func typeOf(t testing.TB, text string) *schema.Type {
	t.Helper()
	s, err := schema.Parse("v " + text)
	if err != nil {
		t.Fatal(err)
	}
	return &s.Fields[0].Type
}

func TestParseIsExactOrFails(t *testing.T) {
	for _, c := range []struct {
		kind, text string
		want       any // the value's text, or the error
	}{
		{"int32", "2.0", "2"},
		{"int32", "1.5e3", "1500"},
		{"int32", "2.75", ErrDigits},
		{"int32", "3000000000", ErrRange},
		{"int32", "1e999999999", ErrRange},
		{"int32", "0x10", errNotNumber},
		{"int32", "-", errNotNumber},
		{"int8", "-128", "-128"},
		{"int8", "128", ErrRange},
		{"uint64", "18446744073709551615", "18446744073709551615"},
		{"uint64", "18446744073709551616", ErrRange},
		{"uint64", "-1", ErrRange},
		{"float64", "0.10000000000000001", "0.1"},
		{"float64", "9007199254740993", ErrDigits},
		{"float64", "1700000000123456800", ErrDigits},
		{"float64", "4611686018427387904", "4.611686018427388e+18"},
		{"float32", "123456790", ErrDigits},
		{"float64", "1e-400", ErrDigits},
		{"float64", "1e400", ErrRange},
		{"float64", "0x1p3", errNotNumber},
		{"float64", "-inf", "-Inf"},
		{"float32", "0.1", "0.1"},
		{"float32", "16777217", ErrDigits},
		{"float16", "65504", "65504"},
		{"float16", "70000", ErrDigits},
		{"decimal(4,2)", "-.5", "-0.50"},
		{"decimal(4,2)", "1.005", ErrDigits},
		{"decimal(4,2)", "100", ErrRange},
		{"decimal(38,1)", "-" + strings.Repeat("9", 37), "-" + strings.Repeat("9", 37) + ".0"},
		{"bool", "TRUE", "true"},
		{"bool", "1", errNotBool},
		{"string", "\xff", ErrUTF8},
		{"binary", "hi", `\x6869`},
		{"date", "2024-02-29", "2024-02-29"},
		{"date", "2026-02-29", errNotDate},
		{"date", "2026-00-10", errNotDate},
		{"date", "2026-03-01 00:00:01", ErrDigits},
		{"time(ms)", "12:30", "12:30:00"},
		{"time(ms)", "24:00:00", errNotTime},
		{"timestamp", "2026-03-01 12:00:00.000000001", ErrDigits},
		{"timestamp", "2026-03-01T12:00:00Z", errHasZone},
		{"timestamptz", "2026-03-01T12:00:00", errNoZone},
		{"timestamptz", "2026-03-01T00:00:00.5+0530", "2026-02-28T18:30:00.5Z"},
		{"timestamp(ns)", "1677-09-21T00:12:43.145224192", "1677-09-21T00:12:43.145224192"},
		{"timestamp(ns)", "1677-09-21T00:12:43.145224191", ErrRange},
		{"timestamp(ns)", "2262-04-11T23:47:16.854775808", ErrRange},
		{"duration(ms)", "-1.5s", "-1500ms"},
		{"duration(ms)", "1us", ErrDigits},
		{"duration(ns)", "9223372036854775808ns", ErrRange},
		{"duration(ms)", "90", errNotDuration},
	} {
		kind := typeOf(t, c.kind)
		value, err := Parse(nil, kind, []byte(c.text))
		if wantErr, fails := c.want.(error); fails {
			if !errors.Is(err, wantErr) {
				t.Errorf("%q as %s fails with %v; want %v", c.text, c.kind, err, wantErr)
			}
		} else if err != nil {
			t.Errorf("%q as %s: %v", c.text, c.kind, err)
		} else if got := string(Format(nil, kind, value)); got != c.want {
			t.Errorf("%q as %s is %s; want %s", c.text, c.kind, got, c.want)
		}
	}
}

func TestParseReadsWhatFormatWrites(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, text := range []string{
		"int32", "int64", "uint32", "uint64", "float16", "float32", "float64", "uuid", "binary(5)", "date",
		"timestamp(ms)", "timestamp(us, UTC)", "timestamp(ns)", "duration(s)", "duration(ns)",
	} {
		kind := typeOf(t, text)
		for range 5000 {
			value := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, rng.Uint64()), rng.Uint64())[:batch.Width(kind)]
			if kind.Kind.IsFloat() && math.IsNaN(Float(value)) {
				continue
			}
			written := Format(nil, kind, value)
			if read, err := Parse(nil, kind, written); err != nil || !bytes.Equal(read, value) {
				t.Fatalf("%s %x is written as %s, which reads as %x, %v", text, value, written, read, err)
			}
		}
	}
}

func TestInferenceLosesNothing(t *testing.T) {
	for texts, want := range map[string]string{
		"1|-2":                              "int64",
		"007|12":                            "string",
		"+491511234":                        "string",
		"1|18446744073709551615":            "uint64",
		"-1|18446744073709551615":           "decimal(38,0)",
		"99999999999999999999":              "decimal(38,0)",
		strings.Repeat("1", 39):             "string",
		"1|2.5|NaN":                         "float64",
		"NaN|inf":                           "string",
		"9007199254740993|0.5":              "decimal(38,1)",
		"1700000000123456800|1.5":           "decimal(38,1)",
		"true|False":                        "bool",
		"true|1":                            "string",
		"2026-03-01":                        "date",
		"2026-03-01|2026-03-01 10:00":       "timestamp(us)",
		"2026-03-01T10:00:00.000000001":     "timestamp(ns)",
		"2026-03-01T10:00Z":                 "timestamp(us, UTC)",
		"2026-03-01T10:00Z|2026-03-01":      "string",
		"0001-01-01|2026-03-01T10:00:00.1Z": "string",
		"123456-01-02":                      "string",
		"1|2|x":                             "string",
	} {
		var g Inferrer
		for text := range strings.SplitSeq(texts, "|") {
			g.AddOrString([]byte(text))
		}
		if got := g.Type().String(); got != want {
			t.Errorf("%s is guessed as %s; want %s", texts, got, want)
		}
	}
}
