//go:build cgo

package sql

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var transactionSeeds = flag.Int("transaction.seeds", 4, "how many random series of transactions to run")

// randomWrite returns a statement for the table @, which may be refused.
func randomWrite(rng *rand.Rand) string {
	id, other, v := rng.IntN(12), rng.IntN(12), rng.IntN(4)
	choices := []string{
		fmt.Sprintf("INSERT INTO @ (id, part, seen, v) VALUES (%d, 1, %d, %d), (%d, 2, 1, NULL)", id, v, v, other+12),
		fmt.Sprintf("INSERT INTO @ BY NAME SELECT * REPLACE (id + %d AS id) FROM @ WHERE id = %d", 20+other, id),
		fmt.Sprintf("UPDATE @ SET v = %d WHERE id %% 3 = %d", v, id%3),
		fmt.Sprintf("UPDATE @ SET part = %d, seen = %d WHERE id = %d", v, other%4, id),
		fmt.Sprintf("UPDATE @ SET id = %d WHERE id = %d", other, id),
		fmt.Sprintf("DELETE FROM @ WHERE id IN (%d, %d)", id, other),
		fmt.Sprintf("MERGE INTO @ t USING (SELECT range AS id FROM range(%d, %d)) s USING (id) WHEN MATCHED THEN UPDATE SET v = 7 "+
			"WHEN NOT MATCHED THEN INSERT (id, part, seen) VALUES (s.id, 0, %d)", id, id+3, v),
		fmt.Sprintf("INSERT INTO @ REPLACE WHERE part = %d FROM @ WHERE part = %[1]d AND id <> %d", v%3, id),
		fmt.Sprintf("INSERT OVERWRITE @ FROM @ WHERE id <> %d", id),
		fmt.Sprintf("UPDATE @ SET x = %d WHERE id < %d", v, id),
		"ALTER TABLE @ " + []string{"ADD x INT", "DROP x", "RENAME x TO y", "DROP y", "ALTER x TYPE TEXT", "ALTER v TYPE DOUBLE"}[rng.IntN(6)],
		"ALTER TABLE @ " + []string{"ADD x INT", "DROP x, ADD x INT", "ALTER id TYPE BIGINT", "ALTER v SET NOT NULL", "ALTER v DROP NOT NULL", "ALTER v TYPE INT"}[rng.IntN(6)],
		"ALTER TABLE @ " + []string{
			"RENAME v TO w, RENAME x TO v, RENAME w TO x", "ALTER x TYPE INT", "ALTER id TYPE TEXT", "ALTER id TYPE INT", "ALTER seen TYPE BIGINT", "ALTER part TYPE BIGINT",
			"ALTER v TYPE TEXT", "ADD s STRUCT(a INT, b TEXT)", "DROP s.b", "ADD s.b TEXT", "SET TBLPROPERTIES ('merge' = 'on-write')", "UNSET TBLPROPERTIES ('merge')",
		}[rng.IntN(12)],
		fmt.Sprintf("UPDATE @ SET s.%s = %d WHERE part = %d", []string{"a", "b"}[id%2], v, other%3),
		fmt.Sprintf("INSERT OVERWRITE @ PARTITION (part) FROM @ WHERE part = %d AND seen = 1", v%3),
		fmt.Sprintf("INSERT INTO @ (id, part, seen) VALUES (%d, 0, %d)", id%4, v),
		"DELETE FROM @ WHERE id::INT < 4",
		fmt.Sprintf("UPDATE @ SET seen = %d WHERE id::INT < 4", v),
	}
	return choices[rng.IntN(len(choices))]
}

func TestATransactionLeavesWhatItsStatementsWouldAlone(t *testing.T) {
	c := newConsole(t)
	other := c.beside()
	c.ShowsUncommitted = true // so that a false conflict shows
	accepted := 0
	for seed := range *transactionSeeds {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		kind := []string{"KEY (id) PRECOMBINE (seen)", "", "KEY (id) PARTITIONED BY (part)", "PARTITIONED BY (part) TBLPROPERTIES ('merge' = 'on-write')"}[seed%4]
		alone, inside := strings.NewReplacer("@", fmt.Sprint("alone", seed)).Replace, strings.NewReplacer("@", fmt.Sprint("inside", seed)).Replace
		create := "CREATE TABLE @ " + kind + " AS SELECT range::INT AS id, (range % 3)::INT AS part, 1 AS seen, 0 AS v FROM range(9)"
		other.run(alone(create) + ";" + inside(create))
		var done []string
		for range 3 {
			c.run("BEGIN")
			for range 1 + rng.IntN(10) {
				statement := randomWrite(rng)
				if _, err := other.try(alone(statement)); err == nil {
					done = append(done, statement)
					c.must(inside(statement))
				}
			}
			if rng.IntN(2) == 0 {
				other.run(inside("OPTIMIZE @ SORT BY (seen); VACUUM @ RETAIN 0 HOURS"))
			}
			done = append(done, "COMMIT")
			_, err := c.try("COMMIT")
			for _, query := range []string{"FROM @ ORDER BY ALL", "DESCRIBE @"} {
				if got, want := other.must(inside(query)), other.must(alone(query)); got != want || err != nil {
					t.Fatalf("with seed %d, %s gives %s, %v; want %s, after:\n%s", seed, query, got, err, want, strings.Join(done, ";\n"))
				}
			}
		}
		accepted += len(done) - 3
	}
	if accepted < *transactionSeeds*4 {
		t.Errorf("only %d statements were accepted", accepted)
	}
	c.expectSound()
}
