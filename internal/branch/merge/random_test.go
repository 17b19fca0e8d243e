package merge_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lakefs-mount/schema"
	"lakefs-mount/versions"
)

var seeds = flag.Int("merge.seeds", 4, "how many random histories to merge")

// content returns a table's columns and rows in a form that ignores their order.
func (s *script) content(branch string) string {
	var lines []string
	for _, f := range must(must(s.on(branch).Table(s.t.Context(), "t")).Info(s.t.Context())).Schema.Fields {
		lines = append(lines, f.String())
	}
	for _, row := range s.rows(branch, "t/latest") {
		lines = append(lines, strings.Join(slices.Sorted(strings.SplitSeq(strings.Trim(row, "{}"), ",")), ","))
	}
	return strings.Join(slices.Sorted(slices.Values(lines)), " ")
}

// randomStep returns a line of a script, which may well be refused.
func (s *script) randomStep(r *rand.Rand, branch string, isKeyed bool) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	info := must(must(s.on(branch).Table(s.t.Context(), "t")).Info(s.t.Context()))
	fields, id := info.Schema.Fields, r.IntN(6)
	column, name := fields[r.IntN(len(fields))].Name, pick("a", "b", "c", "d", "e")
	switch r.IntN(16) {
	case 0:
		return "alter t add " + name + " " + pick("int32", "int32", "int64", "string")
	case 1:
		return "alter t " + pick("drop "+column, "rename "+column+"="+name)
	case 2, 3:
		return "alter t type " + column + "=" + pick("int64", "int64", "string", "decimal(20,1)", "not null", "null")
	case 4:
		return pick("compact t", "alter t set merge=on-write", fmt.Sprint("restore t v", r.Int64N(info.Version+1)))
	case 7:
		return fmt.Sprintf("append t schema=merge {%s:%d,%s:null}", fields[0].Name, id+6, name)
	case 5, 6:
		return fmt.Sprintf("remove t %q:%d", fields[0].Name, id)
	}
	var cells []string
	for i, f := range fields {
		value := map[bool]string{true: strconv.Itoa(id), false: pick("1", "2", "null")}[i == 0]
		if f.Type.Kind == schema.String && !f.Untyped && value != "null" {
			value = strconv.Quote(value)
		}
		if i == 0 || r.IntN(2) == 0 {
			cells = append(cells, f.Name+":"+value)
		}
	}
	return map[bool]string{true: "upsert", false: "append"}[isKeyed] + " t {" + strings.Join(cells, ",") + "}"
}

// Whatever has happened to the columns, a merge conflicts in both directions or in neither, and both give the same table.
func TestRandomHistoriesMergeAlikeInBothDirections(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			s, r, isKeyed := newScript(t), rand.New(rand.NewPCG(uint64(seed), 0)), seed%3 != 0
			do := func(line string) error {
				t.Log(line)
				return s.do(line)
			}
			s.run("main create t " + map[bool]string{true: "key=id"}[isKeyed] + " [id int32, a int32, b string] {id:1,a:1,b:\"1\"} {id:2,a:2}\nmain branch x\nmain branch y")
			branches := []string{"main", "x", "y"}
			for round := range 8 {
				for range 3 {
					branch := branches[r.IntN(3)]
					if err := do(branch + " " + s.randomStep(r, branch, isKeyed)); err != nil {
						t.Log("# refused")
					}
				}
				r.Shuffle(3, reflect.Swapper(branches))
				a, b, copied := branches[0], branches[1], fmt.Sprint("copy", round)
				s.run(a + " branch " + copied)
				there, back := do(copied+" merge "+b), do(b+" merge "+a)
				switch {
				case errors.Is(there, versions.ErrConflict) && errors.Is(back, versions.ErrConflict):
					if err := do(b + " merge " + a + " prefer=source"); err != nil && !errors.Is(err, versions.ErrConflict) {
						t.Fatal(err)
					}
				case there != nil || back != nil:
					t.Fatalf("one way: %v; the other: %v", there, back)
				case s.content(copied) != s.content(b):
					t.Fatalf("one way: %s\nthe other: %s", s.content(copied), s.content(b))
				}
				s.run("main unbranch " + copied)
			}
		})
	}
}
