//go:build cgo

package sql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"sync/atomic"
	"testing"

	"lakefs-mount/internal/storage"
)

// meteredStore counts the bytes that are read from data files, and can damage what is read from the key index.
type meteredStore struct {
	storage.Store
	dataBytes    atomic.Int64
	damagesIndex atomic.Bool
}

type meteredObject struct {
	storage.Object
	store *meteredStore
	name  string
}

func (s *meteredStore) Open(ctx context.Context, name string) (storage.Object, error) {
	object, err := s.Store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return meteredObject{object, s, name}, nil
}

func (o meteredObject) ReadAt(data []byte, offset int64) (int, error) {
	n, err := o.Object.ReadAt(data, offset)
	if path.Ext(o.name) == ".parquet" {
		o.store.dataBytes.Add(int64(n))
	} else if path.Ext(o.name) == ".index" && o.store.damagesIndex.Load() && offset+int64(n) < o.Size() { // all but the root
		data[0]++
	}
	return n, err
}

// tokens has 40 files, whose tokens all span the whole range, so that no bounds prune them.
func tokens(t *testing.T) (console, *meteredStore) {
	c, store := newConsole(t), new(meteredStore)
	c.must("CREATE TABLE t KEY (token) PARTITIONED BY (part) AS SELECT md5(n::VARCHAR) AS token, n % 40 AS part, n FROM range(40_000) r(n)")
	store.Store, c.lake.Store = c.lake.Store, store
	return c, store
}

func TestStatementsByKeyReadOnlyTheirRows(t *testing.T) {
	c, store := tokens(t)
	read := func(statement, want string) int64 {
		t.Helper()
		store.dataBytes.Store(0)
		c.expect(statement, want)
		return store.dataBytes.Load()
	}
	ofFile := read("SELECT n FROM t WHERE token || '' = md5('7')", "7") / 40
	const source = "(SELECT md5(n::VARCHAR) AS token, n % 40 AS part, -n AS n FROM (VALUES (101), (102), (50_000)) v(n)) s"
	for _, test := range []struct {
		statement, want string
		files           int64
	}{
		{"SELECT n FROM t WHERE token = md5('7')", "7", 1},
		{"SELECT n FROM t WHERE token = md5('none')", "", 0},
		{"SELECT n FROM t WHERE (token IN (md5('7'), md5('8')) OR token = md5('9')) AND n > 7 ORDER BY n", "8 9", 3},
		{"UPDATE t SET n = n + 1 WHERE token = md5('7')", "v1 +0 ~1 -0", 2},
		{"DELETE FROM t WHERE token = md5('8') AND n = 8", "v2 +0 ~0 -1", 1},
		{"SELECT n FROM t WHERE token IN (md5('7'), md5('8'))", "8", 1},
		{"SELECT n FROM t VERSION AS OF 0 WHERE token IN (md5('7'), md5('8')) ORDER BY n", "7 8", 2},
		{"MERGE INTO t USING " + source + " ON t.token = s.token WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *", "v3 +1 ~2 -0", 0},
		{"MERGE INTO t USING " + source + " USING (token) WHEN MATCHED AND s.n < -101 THEN UPDATE SET part = s.part, n = 1", "v4 +0 ~2 -0", 0},
		{"MERGE INTO t USING " + source + " ON t.token = s.token WHEN MATCHED AND t.n = 1 THEN UPDATE SET n = t.n + 1", "v5 +0 ~2 -0", 1},
		{"UPDATE t SET n = t.n + 1 FROM " + source + " WHERE t.token = s.token", "v6 +0 ~3 -0", 1},
		{"DELETE FROM t USING " + source + " WHERE t.token = s.token", "v7 +0 ~0 -3", 0},
		{"DELETE FROM t WHERE n <> 20 AND token IN (SELECT md5(range::VARCHAR) FROM range(20, 22))", "v8 +0 ~0 -1", 2},
	} {
		if got := read(test.statement, test.want); got > test.files*ofFile*3/2 {
			t.Errorf("%s reads %d bytes, and a scan reads %d of each file", test.statement, got, ofFile)
		}
	}
}

func TestADamagedIndexGivesWayToAScan(t *testing.T) {
	c, store := tokens(t)
	store.damagesIndex.Store(true)
	c.expect("SELECT n FROM t WHERE token = md5('7')", "7")
	c.expect("DELETE FROM t USING (SELECT md5('7') AS token) s WHERE t.token = s.token", "v1 +0 ~0 -1")
	c.refuses("UPDATE t SET n = 0 WHERE token = md5('8')", "a block of the index does not match its checksum")
}

// Every version is asked for random keys, once through its index, and once with a filter that nothing prunes by.
func TestLookupsEqualScans(t *testing.T) {
	c := newConsole(t, "CREATE TABLE t (a int32, b string, n int64) KEY (b, a) PRECOMBINE (n)")
	random := rand.New(rand.NewPCG(1, 0))
	var condition func(depth int) string
	condition = func(depth int) string {
		a, b := random.IntN(6), random.IntN(3)
		if depth > 0 {
			return "(" + condition(depth-1) + []string{" OR ", " OR ", " AND "}[random.IntN(3)] + condition(random.IntN(depth)) + ")"
		}
		return fmt.Sprintf([]string{
			"(a = %d AND b = '%d')", "(a IN (%d, 1, NULL) AND b IN ('%d', '2'))", "(a IN (%d, 3) AND b = '%d' AND n > 1)", "(a = %d AND b >= '%d')",
		}[random.IntN(7)%4], a, b)
	}
	for i, statement := range []string{
		"INSERT INTO t SELECT range // 3, range % 3, range % 4 FROM range(15)",
		"UPDATE t SET n = n + 1 WHERE a % 2 = 0",
		"DELETE FROM t WHERE n = 1",
		"ALTER TABLE t ALTER COLUMN a TYPE decimal(12,2)",
		"INSERT INTO t VALUES (5, '1', 9), (5, '2', 0)",
		"OPTIMIZE t",
		"UPDATE t SET a = a + 1 WHERE b = '2'",
		"RESTORE t TO VERSION AS OF 2",
	} {
		c.must(statement)
		for range 6 {
			rows, where := fmt.Sprint("t VERSION AS OF ", i+1-random.IntN(2)), condition(random.IntN(3))
			c.expect("FROM "+rows+" WHERE "+where+" ORDER BY ALL", c.must("FROM "+rows+" WHERE if("+where+", 1, 0) > random() / 2 ORDER BY ALL"))
		}
	}
}
