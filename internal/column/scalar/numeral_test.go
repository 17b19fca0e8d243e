package scalar

import (
	"errors"
	"strings"
	"testing"

	"lakefs-mount/schema"
)

func TestCheckNumeral(t *testing.T) {
	const whole, fractional = "a int8, b int64, c uint64, d decimal(20,0)", "a float32, b float64, c decimal(20,2)"
	for _, c := range []struct {
		columns, texts string
		want           error
	}{
		{whole + ", e float64, f decimal(9,2)", "007 02134 00 -07 +4915 +0 003.1 +07.5 01e3", ErrCode},
		{whole + ", e float64, f decimal(9,2)", "0 -0 0.5 -0.5 .5 10 2.0 1e3 0e0 07x +", nil},
		{whole, "+5.0 +1e3", ErrCode},
		{fractional, "+5.2 +0.5 +.5 +1e3 +Inf 1.23457E+14", nil},
		{whole, "1.23457E+14 -1.23457e+14 1.23457E14 1E+15 1.2E+11 1.23E+08 1.23457e+06 1.23456789012346E+017", ErrRounded},
		{whole, "1e+05 1.5e+07 1e12 1.234567E7 1.00E+03 1.23457E+05 1.23456789012345E+14 1.2340E+04 1.5E-3 0E+15", nil},
		{"a string, b date", "007 +4915 1.23457E+14", nil},
	} {
		s, err := schema.Parse(c.columns)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range s.Fields {
			for text := range strings.FieldsSeq(c.texts) {
				if err := CheckNumeral(&f.Type, []byte(text)); !errors.Is(err, c.want) {
					t.Errorf("%s as %s: %v; want %v", text, f.Type, err, c.want)
				}
			}
		}
	}
}
