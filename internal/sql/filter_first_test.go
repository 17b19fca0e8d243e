//go:build cgo

package sql

import "testing"

func TestAnUpdateIsTheSameWhenItFiltersFirst(t *testing.T) {
	defer func(rows int64) { leastRowsToFilterFirst = rows }(leastRowsToFilterFirst)
	for _, leastRowsToFilterFirst = range []int64{0, 1000} {
		for _, key := range []string{"", "PRIMARY KEY"} {
			c := newConsole(t, "CREATE TABLE t (id int64 "+key+", n int64, name string)",
				"INSERT INTO t VALUES (1, 10, 'ann'), (2, 20, 'bob'), (3, 30, NULL)", "INSERT INTO t VALUES (4, 40, '7'), (5, NULL, 'eve')",
				"DELETE FROM t WHERE id = 1")
			c.expect("UPDATE t SET name = name || '!' WHERE id % 2 = 1", "v4 +0 ~1 -0")
			c.expect("UPDATE t SET name = upper(name) WHERE n > 100", "v4 +0 ~0 -0")
			c.expect("UPDATE t SET n = name::INT WHERE id = 4", "v5 +0 ~1 -0") // the other names are no numbers
			c.expect("UPDATE t AS x SET n = x.n + (SELECT sum(n) FROM t) WHERE id < (SELECT avg(id) FROM t)", "v6 +0 ~2 -0")
			c.refuses("UPDATE t SET n = name::INT WHERE id = 2", "bob")
			c.refuses("UPDATE t SET n = n + 1 WHERE missing", "missing")
			c.refuses("UPDATE t SET n = n + 1 WHERE max(id) > 1", "aggregate")
			c.expect("SELECT * FROM t ORDER BY id", `2,77,bob 3,87, 4,7,"7" 5,,eve!`)
		}
	}
}
