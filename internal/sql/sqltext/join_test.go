package sqltext

import (
	"fmt"
	"strings"
	"testing"
)

// Only a conjunct that is nothing but an equality of two columns may lead to the key index.
func TestEqualColumnsOfConjuncts(t *testing.T) {
	for condition, want := range map[string]string{
		`t.a = s.a`: "t.a=s.a",
		`((t.a == (s.a)) AND ("b" IS NOT DISTINCT FROM s.b AND c > 1))`: "t.a=s.a .b=s.b",
		`x BETWEEN 1 AND a = b`:                      "",
		`a = b AND c = d OR e`:                       "",
		`(a = b OR e) AND c = d`:                     ".c=.d",
		`NOT a = b AND a <= b AND a != b`:            "",
		`a = b COLLATE nocase AND a = b IS NULL`:     "",
		`CASE WHEN x AND a = b AND y THEN 1 END = 1`: "",
		`a = NULL AND a = (SELECT b) AND a = s.b.c`:  "",
	} {
		span, err := ParseExpression(&Fragment{Text: condition})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, conjunct := range span.AllConjuncts() {
			if a, b, isEquality := conjunct.EqualColumns(); isEquality {
				got = append(got, fmt.Sprintf("%s.%s=%s.%s", a.Table, a.Column, b.Table, b.Column))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has the equalities %q, want %q", condition, got, want)
		}
	}
}
