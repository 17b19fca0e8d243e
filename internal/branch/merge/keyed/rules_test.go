package keyed_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

// A scenario is the life of one key. A row is written as its members in JSON, and a side's writes are joined by semicolons.
type scenario struct {
	name, base, source, target string
	want                       string // with no conflict, or if the target is preferred
	conflict                   string // its columns, or "row"
	wantSource                 string // if the source is preferred
}

const (
	del   = `"op":"D"`
	force = `"_change_type":"update_postimage",` // wins whatever its precombine value
	ab    = `"a":"a","b":"b"`
)

var withoutPrecombine = []scenario{
	{name: "untouched", base: ab, want: ab},
	{name: "source updates", base: ab, source: `"a":"s"`, want: `"a":"s","b":"b"`},
	{name: "target updates", base: ab, target: `"a":"t"`, want: `"a":"t","b":"b"`},
	{name: "source inserts", source: ab, want: ab},
	{name: "target inserts", target: ab, want: ab},
	{name: "source deletes", base: ab, source: del},
	{name: "target deletes", base: ab, target: del},
	{name: "both delete", base: ab, source: del, target: del},
	{name: "different columns", base: ab, source: `"a":"s"`, target: `"b":"t"`, want: `"a":"s","b":"t"`},
	{name: "a null and a value", base: ab, source: `"a":null`, target: `"b":"t"`, want: `"b":"t"`},
	{name: "equal updates", base: ab, source: `"a":"x"`, target: `"a":"x"`, want: `"a":"x","b":"b"`},
	{name: "the source's change has the target's", base: ab, source: `"a":"x","b":"s"`, target: `"a":"x"`, want: `"a":"x","b":"s"`},
	{name: "the target's change has the source's", base: ab, source: `"a":"x"`, target: `"a":"x","b":"t"`, want: `"a":"x","b":"t"`},
	{name: "equal inserts", source: ab, target: ab, want: ab},
	{name: "source changes back", base: ab, source: `"a":"s";"a":"a"`, want: ab},
	{name: "source changes back, target updates", base: ab, source: `"a":"s";"a":"a"`, target: `"a":"t"`, want: `"a":"t","b":"b"`},
	{name: "source changes back, target deletes", base: ab, source: del + ";" + ab, target: del},
	{name: "target changes back, source deletes", base: ab, source: del, target: `"a":"t";"a":"a"`},
	{name: "source inserts and deletes", source: `"a":"s";` + del, target: ab, want: ab},
	{name: "target inserts and deletes", source: ab, target: `"a":"t";` + del, want: ab},
	{name: "source moves the row", base: `"p":"x"`, source: `"p":"y"`, target: `"a":"t"`, want: `"p":"y","a":"t"`},
	{name: "target moves the row", base: `"p":"x"`, source: `"a":"s"`, target: `"p":null`, want: `"a":"s"`},
	{name: "NaN stays", base: `"f":"NaN"`, source: `"a":"s"`, target: `"b":"t"`, want: `"a":"s","b":"t","f":"NaN"`},
	{name: "both write NaN", base: `"f":1`, source: `"f":"NaN"`, target: `"f":"NaN"`, want: `"f":"NaN"`},
	{name: "zero gets a sign", base: `"f":0`, source: `"f":-0`, target: `"b":"t"`, want: `"b":"t","f":-0`},
	{name: "nested values", base: `"l":[1],"s":{"x":1,"y":[]}`, source: `"l":[null,2]`, target: `"s":null`, want: `"l":[null,2]`},

	{"one cell", ab, `"a":"s","b":"s"`, `"a":"t","f":1.5`, `"a":"t","b":"s","f":1.5`, "a", `"a":"s","b":"s","f":1.5`},
	{"two cells", ab, `"a":"s","b":null`, `"a":"t","b":"t"`, `"a":"t","b":"t"`, "a b", `"a":"s"`},
	{"two inserts", "", ab, `"a":"a"`, `"a":"a"`, "b", ab},
	{"update and delete", ab, `"a":"s"`, del, "", "row", `"a":"s","b":"b"`},
	{"delete and update", ab, del, `"a":"t"`, `"a":"t","b":"b"`, "row", ""},
	{"two zeros", `"f":1`, `"f":-0`, `"f":0`, `"f":0`, "f", `"f":-0`},
	{"an empty list and a null", `"l":[1]`, `"l":[]`, `"l":null,"a":"t"`, `"a":"t"`, "l", `"a":"t","l":[]`},
	{"two fields of a struct", `"s":{"x":1,"y":[]}`, `"s":{"x":2,"y":[]}`, `"s":{"x":1,"y":["t"]}`, `"s":{"x":1,"y":["t"]}`, "s", `"s":{"x":2,"y":[]}`},
}

const at5 = `"ts":5,` + ab

var withPrecombine = []scenario{
	{name: "source is newer", base: at5, source: `"ts":7,"a":"s"`, target: `"ts":6,"a":"t","b":"t"`, want: `"ts":7,"a":"s","b":"b"`},
	{name: "target is newer", base: at5, source: `"ts":6,"a":"s"`, target: `"ts":7,"b":"t"`, want: `"ts":7,"a":"a","b":"t"`},
	{name: "a tie", base: at5, source: `"ts":6,"a":"s"`, target: `"ts":6,"b":"t"`, want: `"ts":6,"a":"s","b":"t"`},
	{name: "the source alone goes back in time", base: at5, source: force + `"ts":1`, want: `"ts":1,` + ab},
	{name: "the target alone goes back in time", base: at5, source: `"a":"s";"a":"a"`, target: force + `"ts":1`, want: `"ts":1,` + ab},
	{name: "a newer insert", source: `"ts":2,"a":"s"`, target: `"ts":1,"b":"t"`, want: `"ts":2,"a":"s"`},
	{name: "an older insert", source: `"a":"s"`, target: `"ts":1,"b":"t"`, want: `"ts":1,"b":"t"`},
	{name: "the source alone deletes", base: at5, source: del},
	{name: "a newer delete", base: at5, source: `"ts":7,` + del, target: `"ts":6`},
	{name: "an older delete", base: at5, source: `"ts":6,` + del, target: `"ts":7`, want: `"ts":7,` + ab},
	{name: "an update after the target's delete", base: at5, source: `"ts":7`, target: `"ts":6,` + del, want: `"ts":7,` + ab},
	{name: "an update before the target's delete", base: at5, source: `"ts":6`, target: `"ts":7,` + del},
	{name: "two deletes", base: at5, source: `"ts":7,` + del, target: `"ts":6,` + del},
	{name: "a tombstone alone", source: `"ts":7,` + del},
	{name: "a tombstone after an insert", source: `"ts":7,` + del, target: at5},
	{name: "a tombstone with an insert", source: `"ts":5,` + del, target: at5, want: at5},
	{name: "a tombstone before an insert", source: `"ts":4,` + del, target: at5, want: at5},
	{name: "an insert before the target's tombstone", source: at5, target: `"ts":7,` + del},
	{name: "an insert after the target's tombstone", source: at5, target: `"ts":4,` + del, want: at5},
	{name: "the source overrides an old tombstone", base: `"ts":7,` + del, source: force + at5, want: at5},
	{name: "the target overrides an old tombstone", base: `"ts":7,` + del, target: force + at5, want: at5},

	{"a tie in one cell", at5, `"ts":6,"a":"s"`, `"ts":6,"a":"t"`, `"ts":6,"a":"t","b":"b"`, "a", `"ts":6,"a":"s","b":"b"`},
	{"a tie with a delete", at5, `"ts":6,` + del, `"ts":6`, `"ts":6,` + ab, "row", ""},
	{"a delete with no time", at5, del, `"ts":6`, `"ts":6,` + ab, "row", ""},
	{"the target's delete with no time", at5, `"ts":6`, del, "", "row", `"ts":6,` + ab},
}

// write commits one side's writes of all scenarios. A scenario's key is its index.
func (w *world) write(on string, scenarios []scenario, side func(scenario) string) {
	for step := range 2 {
		var lines []string
		for id, s := range scenarios {
			if writes := strings.Split(side(s), ";"); step < len(writes) && writes[step] != "" {
				lines = append(lines, fmt.Sprintf(`{"id":%d,%s}`, id, writes[step]))
			}
		}
		if lines != nil {
			w.do(on, upsert(lines...))
		}
	}
}

// A disguise changes how the sides store their rows, and so must not change the result.
type disguise struct {
	name               string
	merge              lake.Merge
	onSource, onTarget []writetest.Operation
	prefer             threeway.Preference
	spills             bool
}

var sorting = []writetest.Operation{maintain.Compact{SortBy: []string{"b", "a"}}}

var disguises = []disguise{
	{name: "as written", prefer: threeway.Source},
	{name: "source sorted", onSource: sorting, prefer: threeway.Target},
	{name: "target sorted", onTarget: sorting, prefer: threeway.Source},
	{name: "both sorted, with little memory", onSource: sorting, onTarget: sorting, spills: true, prefer: threeway.Target},
	{name: "copy-on-write", merge: lake.MergeOnWrite, prefer: threeway.Source},
	{name: "no digests", onSource: []writetest.Operation{writetest.Alteration("drop spare")}, prefer: threeway.Source},
	{name: "a new column", onTarget: []writetest.Operation{writetest.Alteration("add more string")}, prefer: threeway.Target},
}

func diverged(t *testing.T, scenarios []scenario, precombine []string, d disguise) *world {
	create := write.Create{Key: []string{"id"}, Precombine: precombine, PartitionBy: []string{"p"}}
	if d.merge != "" {
		create.Options = map[string]string{lake.MergeOption: string(d.merge)}
	}
	w := newWorld(t, "spare int32, a string, id int64, b string, ts int64, p string, f float64, l list<int64>, s struct<x int64, y list<string>>", create)
	if d.spills {
		w.lake.SortSizes = spill.Sizes{RunBytes: 256, HeldBytes: 256, FanIn: 2}
	}
	w.write("main", scenarios, func(s scenario) string { return s.base })
	w.branch("b")
	w.write("b", scenarios, func(s scenario) string { return s.source })
	w.write("main", scenarios, func(s scenario) string { return s.target })
	w.do("b", d.onSource...)
	w.do("main", d.onTarget...)
	return w
}

func testScenarios(t *testing.T, scenarios []scenario, precombine ...string) {
	for _, d := range disguises {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			w := diverged(t, scenarios, precombine, d)
			disputed := map[string]string{}
			for _, c := range w.merge("b", "main", threeway.Neither) {
				id := parseRow(string(c.Key))["id"]
				disputed[id] = strings.TrimSpace(disputed[id] + " " + cmp.Or(c.Column, c.Kind))
			}
			w.merge("b", "main", d.prefer)
			rows := w.rows("main")
			for i, s := range scenarios {
				id, want := fmt.Sprint(i), row(nil)
				if s.conflict != "" && d.prefer == threeway.Source {
					s.want = s.wantSource
				}
				if s.want != "" {
					want = parseRow(`{"id":` + id + "," + s.want + "}")
				}
				if !maps.Equal(rows[id], want) || disputed[id] != s.conflict {
					t.Errorf("%s: got %v and the conflicts %q; want %v and %q", s.name, rows[id], disputed[id], want, s.conflict)
				}
			}
			w.check()
		})
	}
}

func TestRowsMergeCellByCell(t *testing.T) { testScenarios(t, withoutPrecombine) }

func TestTheNewerOfTwoChangesWins(t *testing.T) { testScenarios(t, withPrecombine, "ts") }

func TestAConflictHasTheThreeValues(t *testing.T) {
	w := newWorld(t, "", write.Create{Inputs: writetest.JSON(`{"id":1,"v":"a"}`, `{"id":2,"v":null}`), Key: []string{"id"}})
	w.branch("b")
	w.do("b", upsert(`{"id":3,"v":"s"}`, `{"id":2,"v":"s"}`, `{"id":1,"v":null}`))
	w.do("main", upsert(`{"id":1,"v":"t"}`, `{"id":2,"op":"D"}`, `{"id":3,"v":"t"}`))
	var got []string
	for _, c := range w.merge("b", "main", threeway.Neither) {
		got = append(got, fmt.Sprintf("%s %s|%s|%s|%s", c.Key, c.Column, c.Base, c.Source, c.Target))
	}
	want := []string{`{"id":1} v|"a"|null|"t"`, `{"id":2} |{"id":2,"v":null}|{"id":2,"v":"s"}|`, `{"id":3} v||"s"|"t"`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestMergedTombstonesKeepLateRowsStale(t *testing.T) {
	w := newWorld(t, "id int64, ts int64", write.Create{Key: []string{"id"}, Precombine: []string{"ts"}})
	w.do("main", upsert(`{"id":1,"ts":5}`, `{"id":2,"ts":5}`, `{"id":3,"ts":5}`))
	w.branch("b")
	w.do("b", upsert(`{"id":1,"op":"D"}`, `{"id":2,"ts":6,"op":"D"}`, `{"id":3,"ts":9,"op":"D"}`))
	w.do("main", upsert(`{"id":2,"ts":9,"op":"D"}`, `{"id":3,"ts":6,"op":"D"}`))
	w.merge("b", "main", threeway.Neither)
	w.do("b", upsert(`{"id":4,"ts":9,"op":"D"}`)) // this merge changes no row
	w.merge("b", "main", threeway.Neither)
	if late := w.do("main", upsert(`{"id":1,"ts":4}`, `{"id":2,"ts":8}`, `{"id":3,"ts":8}`, `{"id":4,"ts":8}`)); late.Stale != 4 {
		t.Errorf("the late rows give %+v", late)
	}
}

func TestPrecombineStringsCompareAsInAnUpsert(t *testing.T) {
	first := writetest.JSON(`{"id":1,"rev":"v1"}`, `{"id":2,"rev":"v1"}`)
	w := newWorld(t, "", write.Create{Inputs: first, Key: []string{"id"}, Precombine: []string{"rev"}})
	w.branch("b")
	w.do("b", upsert(`{"id":1,"rev":"v10"}`, `{"id":2,"rev":"v9"}`))
	w.do("main", upsert(`{"id":1,"rev":"v9"}`, `{"id":2,"rev":"v10"}`))
	w.merge("b", "main", threeway.Neither)
	w.expect("main", map[string]row{"1": parseRow(`{"id":1,"rev":"v10"}`), "2": parseRow(`{"id":2,"rev":"v10"}`)})
	if _, commit := w.head("main"); commit.Stale != 1 {
		t.Errorf("%d changes count as stale", commit.Stale)
	}
}

func TestAKeyMayBeCompositeAndWidened(t *testing.T) {
	for _, widened := range []string{"b", "main"} {
		w := newWorld(t, "v int64, n int32, name string, ts int32", write.Create{Key: []string{"name", "n"}, Precombine: []string{"ts"}})
		w.do("main", upsert(`{"name":"a","n":1,"ts":1,"v":0}`, `{"name":"a","n":2,"ts":1,"v":0}`, `{"name":"","n":1,"ts":1,"v":0}`))
		w.branch("b")
		w.do("b", upsert(`{"name":"a","n":1,"ts":3,"v":1}`, `{"name":"","n":1,"ts":2,"op":"D"}`))
		w.do("main", upsert(`{"name":"a","n":1,"ts":2,"v":2}`))
		w.do(widened, writetest.Alteration("type n=decimal(12,2)", "type ts=decimal(12,1)"), upsert(`{"name":"a","n":1.5,"ts":0.5,"v":3}`))
		if conflicts := w.tryMerge("b", "main", threeway.Neither); conflicts != nil {
			t.Fatal(conflicts)
		}
		late := w.do("main", upsert(`{"name":"","n":1,"ts":1.5}`, `{"name":"a","n":1,"ts":2.5}`))
		var got []string
		for key, r := range w.rows("main") {
			got = append(got, key+"="+r["v"])
		}
		if slices.Sort(got); late.Stale != 2 || !slices.Equal(got, []string{`"a",1.00=1`, `"a",1.50=3`, `"a",2.00=0`}) {
			t.Errorf("widened on %s: got %s, and %d stale rows", widened, got, late.Stale)
		}
		w.check()
	}
}

// collidingValues returns two values of the second column that give a row the same digest.
func collidingValues() (a, b int64) {
	seen := map[uint32]int64{}
	for b = 1; ; b++ {
		digest := uint32(xxh3.HashSeed(batch.AppendInt(nil, b, 8), 2<<40))
		if a = seen[digest]; a > 0 {
			return a, b
		}
		seen[digest] = b
	}
}

func TestEqualDigestsProveNothing(t *testing.T) {
	a, b := collidingValues()
	line := func(id int, v int64) string { return fmt.Sprintf(`{"id":%d,"v":%d}`, id, v) }
	w := newWorld(t, "id int64, v int64", write.Create{Key: []string{"id"}})
	w.do("main", upsert(line(1, a), line(2, a), line(3, 0)))
	w.branch("b")
	w.do("b", upsert(line(1, b), line(2, 0), line(3, a)))
	w.do("main", upsert(line(2, b), line(3, b)))
	if was, is := w.index("main")["1"], w.index("b")["1"]; was.Digest != is.Digest {
		t.Fatalf("%d and %d no longer collide", a, b)
	}
	if conflicts := w.merge("b", "main", threeway.Neither); len(conflicts) != 2 {
		t.Errorf("got the conflicts %s", must(json.Marshal(conflicts)))
	}
	w.merge("b", "main", threeway.Target)
	w.expect("main", map[string]row{"1": parseRow(line(1, b)), "2": parseRow(line(2, b)), "3": parseRow(line(3, b))})
}

func TestAnExpiredTombstoneDoesNotComeBack(t *testing.T) {
	w := newWorld(t, "id int64, ts int64", write.Create{Key: []string{"id"}, Precombine: []string{"ts"}})
	w.do("main", upsert(`{"id":1,"ts":9,"op":"D"}`))
	w.branch("b")
	w.do("main", upsert(`{"id":2,"ts":9,"op":"D"}`))
	w.merge("main", "b", threeway.Neither)
	w.do("main", writetest.Alteration("set tombstone-retain=0"), upsert(`{"id":3,"ts":1}`))
	must(maintain.Vacuum(t.Context(), w.lake, maintain.VacuumOptions{}))
	if late := w.do("main", upsert(`{"id":1,"ts":1}`, `{"id":2,"ts":1}`)); late.Inserted != 2 {
		t.Fatalf("the tombstones have not expired: %+v", late)
	}
	for id := range 4 { // enough for a merge of all runs
		w.do("b", upsert(fmt.Sprintf(`{"id":%d,"ts":1}`, 4+id)))
	}
	if w.merge("b", "main", threeway.Neither); len(w.rows("main")) != 7 {
		t.Errorf("the rows are %v", w.rows("main"))
	}
}
