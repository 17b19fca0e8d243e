//go:build cgo

package sql

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
)

// console runs statements on a new lake.
type console struct {
	testing.TB
	*Session
	dir     string
	options write.Options
}

func newConsole(t testing.TB, setup ...string) console {
	c := consoleIn(t, t.TempDir())
	for _, statement := range setup {
		c.must(statement)
	}
	return c
}

func consoleIn(t testing.TB, dir string) console {
	opened, err := lake.OpenOrNew(dir)
	if err != nil {
		t.Fatal(err)
	}
	session, err := Open(read.NewTree(opened, new(external.Attachments)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	return console{TB: t, Session: session, dir: dir}
}

// try returns a query's rows as CSV with a space after each row and no header, or the counts of a write.
func (c console) try(statement string) (string, error) {
	var out strings.Builder
	outcome, err := c.Run(c.Context(), &sqltext.Fragment{Text: statement}, c.options, func(layout *batch.Layout) Printer {
		return textio.NewWriter(&out, layout, textio.CSV)
	})
	counts := func(r write.Result) string {
		return fmt.Sprintf("v%d +%d ~%d -%d", r.Version, r.Inserted, r.Updated, r.Deleted)
	}
	if outcome.Table != "" {
		return counts(outcome.Result), err
	} else if outcome.Committed != nil {
		var tables []string
		for _, table := range outcome.Committed.Tables {
			tables = append(tables, table.Table+" "+counts(table.Result))
		}
		return strings.Join(tables, ", "), err
	}
	_, rows, _ := strings.Cut(out.String(), "\n")
	return strings.Join(strings.Fields(rows), " "), err
}

func (c console) must(statement string) string {
	c.Helper()
	got, err := c.try(statement)
	if err != nil {
		c.Fatalf("%s: %v", statement, err)
	}
	return got
}

func (c console) expect(statement, want string) {
	c.Helper()
	if got := c.must(statement); got != want {
		c.Errorf("%s gives %q, want %q", statement, got, want)
	}
}

func (c console) refuses(statement, want string) {
	c.Helper()
	if got, err := c.try(statement); err == nil || !strings.Contains(err.Error(), want) {
		c.Errorf("%s gives %q, %v; want an error with %q", statement, got, err, want)
	}
}

var people = []string{
	"CREATE TABLE t (id int64 PRIMARY KEY, name string)",
	"INSERT INTO t VALUES (1, 'ann'), (2, 'bob'), (3, NULL)",
}

func TestQueries(t *testing.T) {
	c := newConsole(t, people...)
	c.expect("SELECT count(*), count(name), sum(id) FROM t", "3,2,6")
	c.expect("SELECT a.name, b.name FROM t a JOIN t b ON a.id + 1 = b.id ORDER BY a.id", "ann,bob bob,")
	c.expect("DESCRIBE t", "id,int64,false,true,false,false name,string,true,false,false,false")
	c.refuses("SELECT 1,\n  nme FROM t", "line 2, column 3")
	c.refuses("FROM u", "SHOW TABLES lists them")
}

func TestEditsCommitOnceOrNotAtAll(t *testing.T) {
	c := newConsole(t, people...)
	c.expect("UPDATE t SET name = upper(name) WHERE id < 3", "v2 +0 ~2 -0")
	c.expect("DELETE FROM t WHERE name IS NULL", "v3 +0 ~0 -1")
	c.expect(`MERGE INTO t USING (VALUES (2, 'bea'), (4, 'dan')) s(id, name) ON t.id = s.id
		WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE`, "v4 +1 ~1 -1")
	c.refuses("INSERT INTO t VALUES (5, 'eve'), (2, 'again')", "has the key")
	c.refuses("UPDATE t SET id = id + 0.5", `column "id"`)
	c.expect("FROM t ORDER BY id", "2,bea 4,dan")
	if history := c.must("DESCRIBE HISTORY t LIMIT 2"); strings.Count(history, ",merge,")+strings.Count(history, ",delete,") != 2 || strings.Contains(history, ",update,") {
		t.Errorf("the last two commits are %s", history)
	}
}

func TestTimeTravel(t *testing.T) {
	c := newConsole(t, append(people, "DELETE FROM t WHERE id = 1")...)
	c.expect("SELECT id FROM t VERSION AS OF 1 EXCEPT SELECT id FROM t", "1")
	c.expect("SELECT count(*) FROM (FROM t VERSION AS OF 0)", "0")
	c.expect("SELECT id FROM changes('t', 1)", "1")
	c.refuses("FROM t a, t b VERSION AS OF 1", "the alias goes last")
	c.refuses("FROM t VERSION AS OF 9", "line 1, column 22")
	c.must("RESTORE t TO VERSION AS OF 1")
	c.expect("SELECT id FROM t ORDER BY id", "1 2 3")
}

func TestImplicitCastsNeverChangeAValue(t *testing.T) {
	c := newConsole(t, "CREATE TABLE t (n int64, code string, day date)", "INSERT INTO t VALUES (9007199254740993, '007', '2026-03-01')")
	c.refuses("FROM t WHERE code = 7", `holds the text "007"`)
	c.refuses("FROM t WHERE n = 9007199254740992::DOUBLE", "would be rounded")
	c.refuses("FROM t WHERE day = '2026-03-01 12:00'", "its time of day would be lost")
	c.expect("SELECT count(*) FROM t WHERE n > 9007199254740992::DOUBLE", "1")
	c.expect("SELECT count(*) FROM t WHERE code::INT = 7", "1")
}

func TestAFileTakesTheTypesOfItsTable(t *testing.T) {
	c, file := newConsole(t, people...), filepath.Join(t.TempDir(), "new.csv")
	if err := os.WriteFile(file, []byte("name,id\n1.50,4\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c.expect("INSERT INTO t FROM "+sqltext.Literal(file)+" WHERE id > 3", "v2 +1 ~0 -0")
	c.expect("SELECT name FROM t WHERE id = 4", `"1.50"`)
}

// keepRowsInFiles makes _data more private than the metadata, so that small commits write files too.
func (c console) keepRowsInFiles() {
	if err := errors.Join(os.Chmod(filepath.Join(c.dir, lake.MetaFile), 0o644), os.Chmod(filepath.Join(c.dir, lake.DataFolder), 0o700)); err != nil {
		panic(err)
	}
}

// The first partition's file is removed, so only a statement that prunes it can succeed.
func TestFiltersPrunePartitions(t *testing.T) {
	c := newConsole(t, "CREATE TABLE t (p int64, n int64) PARTITIONED BY (p)")
	c.keepRowsInFiles()
	c.must("INSERT INTO t VALUES (1, 10)")
	first, err := fs.Glob(os.DirFS(c.dir), "_data/*/*.parquet")
	if err != nil || len(first) != 1 {
		t.Fatalf("the data files are %q, %v", first, err)
	}
	c.must("INSERT INTO t VALUES (2, 20), (3, 30)")
	if err := os.Remove(filepath.Join(c.dir, first[0])); err != nil {
		t.Fatal(err)
	}
	c.refuses("SELECT sum(n) FROM t", filepath.Base(first[0]))
	c.expect("SELECT sum(n) FROM t WHERE p IN (2, 3)", "50")
	c.expect("UPDATE t SET n = 0 WHERE p > 2", "v3 +0 ~1 -0")
	tooLongToDescribe := "n IN (" + strings.Repeat("1000000, ", 15_000) + "20)"
	c.expect("DELETE FROM t WHERE p = 2 AND "+tooLongToDescribe, "v4 +0 ~0 -1")
}

func BenchmarkScan(b *testing.B) {
	c := newConsole(b, "CREATE TABLE t AS SELECT range AS id, 'the name of number ' || range AS name FROM range(500_000)")
	for b.Loop() {
		c.expect("SELECT max(id % 10), max(length(name)) FROM t", "9,25")
	}
}
