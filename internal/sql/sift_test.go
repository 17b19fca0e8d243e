package sql

import (
	"fmt"
	"testing"
)

func TestAWideScanEditsTheRowsThatPassItsFilter(t *testing.T) {
	columns := "i AS id, i % 10 AS digit"
	sum := "0"
	for i := range 60 {
		sum += fmt.Sprintf(" + c%d - id", i)
		columns += fmt.Sprintf(", i + %d AS c%d", i, i)
	}
	c := newConsole(t, "CREATE TABLE t AS SELECT "+columns+" FROM range(20000) r(i)", "DELETE FROM t WHERE id % 3 = 0")
	c.expect("SELECT id, "+sum+" FROM t WHERE c7 IN (8, 10, 19007, 30000) ORDER BY id", "1,1770 19000,1770")
	c.expect("DELETE FROM t WHERE digit = 5 AND "+sum+" = 1770", "v2 +0 ~0 -1333")
	c.expect("SELECT count(*), count(*) FILTER (digit = 5) FROM t", "12000,0")
}
