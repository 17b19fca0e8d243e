package scalar

import (
	"bytes"
	"testing"
	"time"

	"lakefs-mount/schema"
)

func FuzzParse(f *testing.F) {
	types, err := schema.Parse("a bool, b int8, c int32, d int64, e uint64, f float16, g float32, h float64, i decimal(9,2), j decimal(38,10), " +
		"k binary, l uuid, m date, n time(ns), o timestamp(ms), p timestamp(ns, UTC), q duration(us), r string")
	if err != nil {
		f.Fatal(err)
	}
	for _, text := range []string{
		"true", "-0", "-2147483648", "0.30", "123456789012.345", "18446744073709551615", "1.5e-7", "NaN", `\x00ff`, "2024-02-29",
		"0001-01-01 00:00:00", "2026-03-01T12:30:00.5+01:00", "12:30:00.000000001", "-1.5s", "123e4567-e89b-12d3-a456-426614174000",
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, field := range types.Fields {
			value, err := Parse(nil, &field.Type, text)
			if quick, ok := NewParser(&field.Type, false)(nil, text); ok != (err == nil && CheckNumeral(&field.Type, text) == nil) || ok && !bytes.Equal(quick, value) {
				t.Fatalf("as %s, %q is quickly %x, %v, and else %x, %v", field.Type, text, quick, ok, value, err)
			}
			if err != nil {
				continue
			}
			printed := Format(nil, &field.Type, value)
			if again, err := Parse(nil, &field.Type, printed); err != nil || !bytes.Equal(again, value) {
				t.Fatalf("as %s, %q prints as %q, which is %x, %v; want %x", field.Type, text, printed, again, err, value)
			}
		}
		var g, quick Inferrer
		if family, _ := quick.AddCommon(text); family != Text && (g.Add(text) != family || g != quick) {
			t.Fatalf("%q is quickly guessed as %+v, and else as %+v", text, quick, g)
		}
		if g.Add(text) != Text {
			g.ConfirmAmbiguous()
			guessed := g.Type()
			if _, err := Parse(nil, &guessed, text); err != nil {
				t.Fatalf("%q is guessed to be %s: %v", text, guessed, err)
			}
		}
	})
}

func TestCivilDaysAgreeWithPackageTime(t *testing.T) {
	for _, year := range []int64{-999_999_999, -400, -1, 0, 1, 1900, 1969, 1970, 2000, 2024, 2026, 9999, 999_999_999} {
		for month := range int64(14) {
			for day := range int64(33) {
				want := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
				exists := int64(want.Month()) == month && int64(want.Day()) == day
				if days, ok := civilDays(year, month, day); ok != exists || ok && days*SecondsPerDay != want.Unix() {
					t.Fatalf("%d-%d-%d is day %d, %v", year, month, day, days, ok)
				}
			}
		}
	}
}
