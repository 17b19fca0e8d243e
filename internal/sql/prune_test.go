//go:build cgo

package sql

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

// ladders has four ascending literals for each type, and the types that a column of that type is then altered to.
var ladders = []struct{ types, values string }{
	{"bool; int8; string", "false; false; true; true"},
	{"int8; int64; decimal(25,2); string", "-128; -9; 10; 127"},
	{"int16; float32; float64", "-300; 0; 9; 300"},
	{"uint32; uint64; decimal(30,0)", "0; 1; 2147483648; 4294967295"},
	{"uint64; string", "0; 9; 9223372036854775808; 18446744073709551615"},
	{"float16; float32; float64", "-1.5; 0; 0.25; 2048"},
	{"float64; float32", "-1.5; 0; 0.25; 1000"},
	{"decimal(4,2); decimal(12,3); decimal(38,10)", "-99.99; -0.01; 0; 99.99"},
	{"string; int32", "'-1'; '10'; '100'; '9'"},
	{"string; binary", "''; 'a'; '" + strings.Repeat("z", 40) + "a'; '" + strings.Repeat("z", 40) + "b'"},
	{"string", "'a'; 'é" + strings.Repeat("日", 60) + "'; 'ê'; '" + strings.Repeat("\U0010ffff", 30) + "'"},
	{"binary", `''; '\x00\x22''\x5C'; '\x80'; '\xff'`},
	{"uuid; string", "'00000000-0000-0000-0000-000000000001'; '70000000-0000-0000-0000-000000000000'; '80000000-0000-0000-0000-000000000000'; 'ffffffff-0000-0000-0000-000000000000'"},
	{"date; timestamp(ms); timestamp(ns)", "'1969-12-31'; '1970-01-01'; '2026-03-01'; '2200-01-01'"},
	{"time(ms); time(us); time(ns)", "'00:00:00'; '00:00:00.001'; '12:00:00'; '23:59:59'"},
	{"timestamp(ms, Asia/Tokyo); timestamp(us, UTC); timestamp(ns, America/New_York)", "'1969-12-31 23:59:59.999Z'; '2026-03-01 12:00:00+05'; '2026-03-01 12:00:00Z'; '2026-03-01 12:00:00-05'"},
	{"duration(s); duration(ns)", "'-2 days'; '-1 second'; '25 hours'; '40 days'"},
}

const manualCompaction = " TBLPROPERTIES ('auto-compact' = 'false')"

// countOpens returns a function that tells how many different data files have been opened since its last call.
func (c console) countOpens() func() int64 {
	var opened sync.Map
	writetest.Watch(c.lake.Lake, func(name string) {
		if path.Ext(name) == ".parquet" {
			opened.Store(name, true)
		}
	})
	return func() (count int64) {
		for range opened.Range {
			count++
		}
		opened.Clear()
		return count
	}
}

func TestAFilterOpensOnlyTheFilesThatMayPass(t *testing.T) {
	c := newConsole(t)
	opened := c.countOpens()
	for n, ladder := range ladders[1:] {
		types, values, table := strings.Split(ladder.types, "; "), strings.Split(ladder.values, "; "), fmt.Sprint("t", n)
		c.must(fmt.Sprintf("CREATE TABLE %s (p int64, v %s) PARTITIONED BY (p)", table, types[0]))
		c.must(fmt.Sprintf("INSERT INTO %s VALUES (0, %s), (1, %s), (2, %s), (3, NULL)", table, values[0], values[1], values[2]))
		for _, next := range types {
			if next == "string" && types[0] != next || next == "int32" { // this conversion changes the order
				break
			}
			c.must(fmt.Sprintf("ALTER TABLE %s ALTER COLUMN v TYPE %s", table, next))
			opened()
			for condition, want := range map[string]int64{"v = " + values[1]: 1, "v IS NULL": 1, "v <= " + values[0]: 1, "v <> " + values[0]: 2, "v >= " + values[3]: 0} {
				c.expect(fmt.Sprintf("SELECT count(*) FROM %s WHERE %s", table, condition), fmt.Sprint(want))
				if got := opened(); got != want {
					t.Errorf("%s in %s, once %s, opens %d files, want %d", condition, next, types[0], got, want)
				}
			}
		}
	}
}

func TestEveryStatementPrunesByBounds(t *testing.T) {
	c := newConsole(t)
	opened := c.countOpens()
	c.must("CREATE TABLE t PARTITIONED BY (p)" + manualCompaction + " AS SELECT range // 10 AS p, range AS id, 'n' || (100 + range) AS name, range < 10 AS early FROM range(200)")
	c.must("ALTER TABLE t RENAME COLUMN id TO n, ADD COLUMN late int64")
	for _, step := range []struct {
		statement, want string
		mostOpens       int64
	}{
		{"SELECT sum(n) FROM t WHERE n IN (5, 195, 500, NULL)", "200", 2},
		{"SELECT sum(n) FROM t WHERE name LIKE 'n12%'", "245", 1},
		{"SELECT sum(n) FROM t WHERE early", "45", 1},
		{"SELECT count(*) FROM t WHERE late = 1", "0", 0},
		{"SELECT count(*) FROM t VERSION AS OF 0 WHERE id BETWEEN 15 AND 24", "10", 2},
		{"DELETE FROM t WHERE n = 33", "v2 +0 ~0 -1", 1},
		{"UPDATE t SET late = 1 WHERE n = 44", "v3 +0 ~1 -0", 1},
		{"SELECT n FROM t WHERE late = 1", "44", 1},
		{"MERGE INTO t USING (VALUES (55)) s(n) ON t.n = s.n AND t.n BETWEEN 50 AND 59 WHEN MATCHED THEN DELETE", "v4 +0 ~0 -1", 1},
		{"RESTORE t TO VERSION AS OF 2", "v5 +2 ~0 -1", 200},
		{"OPTIMIZE t", "v6 +0 ~0 -0", 200},
		{"SELECT count(*) FROM t WHERE n BETWEEN 30 AND 49", "19", 2},
	} {
		opened()
		c.expect(step.statement, step.want)
		if got := opened(); got > step.mostOpens {
			t.Errorf("%s opens %d files, want at most %d", step.statement, got, step.mostOpens)
		}
	}
	c.purge("n = 77")
	if got := opened(); got != 2 {
		t.Errorf("a purge opens %d files, want the one with the row, and its compacted copy", got)
	}
}

// purge erases the rows of t that meet a condition, and returns how many stored rows those were.
func (c console) purge(condition string) int64 {
	c.Helper()
	change, err := ParseChange(nil, []string{condition})
	if err != nil {
		c.Fatal(err)
	}
	table, err := c.lake.Table(c.Context(), "t")
	if err != nil {
		c.Fatal(err)
	}
	result, err := change.Purge(c.Context(), table, write.Options{})
	if err != nil {
		c.Fatal(err)
	}
	return result.Purged
}

// The deleted '300' is no int8, so the purge casts its file straight to int32. As numbers, the file's bounds are then 10 and 9.
func TestAPurgeFindsADeletedRowThatMissedAConversion(t *testing.T) {
	c := newConsole(t, "CREATE TABLE t (id int64, n string)", "INSERT INTO t VALUES (1, '10'), (2, '300'), (3, '9')", "DELETE FROM t WHERE id = 2",
		"ALTER TABLE t ALTER COLUMN n TYPE int8", "ALTER TABLE t ALTER COLUMN n TYPE int32")
	if purged := c.purge("n = 300"); purged != 1 {
		t.Errorf("%d stored rows are purged, want 1", purged)
	}
	c.expect("SELECT id FROM t VERSION AS OF 1", "1 3")
}

// To the microsecond, both values equal the constants. A statement that skipped them would miss a row, and not be refused.
func TestPruningHidesNoCutNanoseconds(t *testing.T) {
	c := newConsole(t, "CREATE TABLE t (d string, z string)", "INSERT INTO t VALUES ('1500ns', '2026-01-01T00:00:00.0000015Z')",
		"ALTER TABLE t ALTER COLUMN d TYPE duration(ns), ALTER COLUMN z TYPE timestamp(ns, UTC)")
	for _, operator := range []string{">", "<>"} {
		c.refuses("DELETE FROM t WHERE d "+operator+" INTERVAL 1 MICROSECOND", `"d" holds nanoseconds`)
		c.refuses("SELECT year(z) FROM t WHERE z "+operator+" '2026-01-01 00:00:00.000001Z'", `"z" holds nanoseconds`)
	}
}

// A condition in a FILTER clause prunes nothing, so it gives the rows that the same condition in a WHERE must give.
func TestPruningMissesNoRow(t *testing.T) {
	usual := view.LeavesPerTest
	view.LeavesPerTest = 3 // so that a scan that reads s also tests each row
	t.Cleanup(func() { view.LeavesPerTest = usual })
	for seed, ladder := range ladders {
		t.Run(ladder.types, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
			types, values := strings.Split(ladder.types, "; "), strings.Split(ladder.values, "; ")
			for i, value := range values {
				values[i] = "'" + strings.TrimSuffix(strings.TrimPrefix(value, "'"), "'") + "'"
			}
			stored := append(slices.Clone(values), "NULL")
			if strings.HasPrefix(types[0], "float") {
				stored = append(stored, "'nan'", "'-0.0'", "'-inf'")
			}
			test := func() string {
				a, b := pick(values...), pick(values...)
				return pick("v "+pick("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM")+" "+a, a+pick(" < v", " >= v"), "v IS "+pick("NULL", "NOT NULL"),
					"v BETWEEN "+a+" AND "+b, fmt.Sprintf("v %s (%s, %s)", pick("IN", "NOT IN"), a, pick(b, "NULL")))
			}
			c := newConsole(t, "CREATE TABLE t (id int64, s struct<a int8, b int8, c int8, d int8>, v "+types[0]+")"+manualCompaction)
			for round, next := range append(types[1:], types[len(types)-1]) {
				for i := range 3 {
					c.must(fmt.Sprintf("INSERT INTO t (id, v) VALUES (%d, %s), (%d, %s)", 10*round+i, pick(stored...), 10*round+i+5, pick(stored...)))
				}
				c.must(pick("DELETE FROM t WHERE id % 7 = 1", "UPDATE t SET v = "+pick(stored...)+" WHERE id % 5 = 2", "OPTIMIZE t"))
				for range 5 {
					from, condition := pick("t", "t", "changes('t', 1)"), pick(test(), test()+pick(" AND ", " OR ")+test(), "NOT ("+test()+")")
					want := c.must(fmt.Sprintf("SELECT count(*) FILTER (%[2]s), sum(id) FILTER (%[2]s) FROM %[1]s", from, condition))
					c.expect(fmt.Sprintf("SELECT count(*)%s, sum(id) FROM %s WHERE %s", pick("", " + count(s)"), from, condition), want)
				}
				if types[0] == "bool" && round == 0 {
					values, stored = []string{"'0'", "'1'"}, []string{"'0'", "'1'", "NULL"}
				}
				c.must("ALTER TABLE t ALTER COLUMN v TYPE " + next)
			}
			if result, err := check.Run(t.Context(), c.lake, check.Options{}); err != nil || len(result.Faults) > 0 {
				t.Errorf("check finds %v, %v", result.Faults, err)
			}
		})
	}
}
