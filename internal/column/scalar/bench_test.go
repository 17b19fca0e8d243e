package scalar

import (
	"testing"

	"lakefs-mount/schema"
)

var benchmarkValues = []struct{ typeName, text string }{
	{"int64", "123456789"}, {"float64", "12345.678"}, {"decimal(18,2)", "12345.67"}, {"decimal(38,2)", "12345.67"},
	{"date", "2026-03-01"}, {"timestamp", "2026-03-01T12:30:00"}, {"timestamptz", "2026-03-01T12:30:00.25+01:00"},
	{"string", "customer-0123456789"},
}

// benchmarkTypes runs a benchmark for a value of each common type.
func benchmarkTypes(b *testing.B, run func(b *testing.B, t *schema.Type, text []byte)) {
	for _, v := range benchmarkValues {
		b.Run(v.typeName, func(b *testing.B) {
			b.ReportAllocs()
			run(b, typeOf(b, v.typeName), []byte(v.text))
		})
	}
}

func BenchmarkParse(b *testing.B) {
	benchmarkTypes(b, func(b *testing.B, t *schema.Type, text []byte) {
		parse, dst := NewParser(t, false), make([]byte, 0, 32)
		for b.Loop() {
			if _, ok := parse(dst, text); !ok {
				b.Fatalf("%s does not parse", text)
			}
		}
	})
}

func BenchmarkInfer(b *testing.B) {
	benchmarkTypes(b, func(b *testing.B, _ *schema.Type, text []byte) {
		var in Inferrer
		for b.Loop() {
			if family, _ := in.AddCommon(text); family == Text {
				in.AddOrString(text)
			}
		}
	})
}

func BenchmarkEncodeKey(b *testing.B) {
	benchmarkTypes(b, func(b *testing.B, t *schema.Type, text []byte) {
		value, err := Parse(nil, t, text)
		if err != nil {
			b.Fatal(err)
		}
		encode, dst := NewKeyEncoder(t), make([]byte, 0, 32)
		for b.Loop() {
			encode(dst, value)
		}
	})
}
