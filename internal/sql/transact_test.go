//go:build cgo

package sql

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/write"
)

// beside returns a session on the same lake, as another process would have.
func (c console) beside() console { return consoleIn(c.TB, c.dir) }

func (c console) run(script string) {
	c.Helper()
	for statement := range strings.SplitSeq(script, ";") {
		c.must(statement)
	}
}

func (c console) failsWith(statement string, kind error, want string) {
	c.Helper()
	if got, err := c.try(statement); !errors.Is(err, kind) || !strings.Contains(err.Error(), want) {
		c.Errorf("%s gives %q, %v; want %q with %q", statement, got, err, kind, want)
	}
}

// files lists the lake's stored files.
func (c console) files() []string {
	names, _ := filepath.Glob(filepath.Join(c.dir, lake.DataFolder, "*", "*"))
	return names
}

func (c console) expectSound() {
	c.Helper()
	if result, err := check.Run(c.Context(), c.lake, check.Options{}); err != nil || len(result.Faults) > 0 {
		c.Errorf("check gives %+v, %v", result, err)
	}
}

func (c console) vacuumAll() {
	c.Helper()
	if _, err := maintain.Vacuum(c.Context(), c.lake.Lake, maintain.VacuumOptions{Retain: new(time.Duration), Grace: new(time.Duration)}); err != nil {
		c.Fatal(err)
	}
}

var bank = []string{
	"CREATE TABLE a KEY (id) AS SELECT range AS id, 100 AS n FROM range(1, 4)",
	"CREATE TABLE b AS SELECT range AS id, 100 AS n FROM range(1, 4)",
}

func TestATransactionCommitsItsNetChangesAtOneTime(t *testing.T) {
	c := newConsole(t, bank...)
	other := c.beside()
	c.run("BEGIN")
	for _, table := range []string{"a", "b"} {
		c.run(strings.ReplaceAll("INSERT INTO @ VALUES (4, 0), (5, 0); UPDATE @ SET n = n + 1 WHERE id IN (1, 4); UPDATE @ SET n = n + 1 WHERE id = 1;"+
			"DELETE FROM @ WHERE id IN (2, 5)", "@", table))
		c.expect("FROM "+table+" ORDER BY id", "1,102 3,100 4,1")
		other.expect("FROM "+table+" ORDER BY id", "1,100 2,100 3,100")
	}
	c.expect("COMMIT", "a v1 +1 ~1 -1, b v1 +1 ~1 -1")
	for _, table := range []string{"a", "b"} {
		other.expect("SELECT id, n, _change_type FROM changes('"+table+"', 0) ORDER BY ALL", "1,100,update_preimage 1,102,update_postimage 2,100,delete 4,1,insert")
	}
	other.expect("SELECT count(DISTINCT _commit_timestamp) FROM (FROM changes('a', 0) UNION ALL FROM changes('b', 0))", "1")
	c.expectSound()

	stored := c.files()
	c.run("START TRANSACTION; INSERT INTO a VALUES (9, 9); INSERT INTO b VALUES (9, 9); DELETE FROM a WHERE id = 9; DELETE FROM b WHERE id = 9")
	c.expect("END", "")
	c.run("BEGIN WORK; TRUNCATE a; DROP TABLE b; CREATE TABLE c AS SELECT 1 AS n; ABORT")
	c.expect("SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b)", "3,3")
	if left := c.files(); !slices.Equal(left, stored) {
		t.Errorf("transactions that changed nothing have left %v in place of %v", left, stored)
	}
}

func TestATransactionChangesNamesAndColumns(t *testing.T) {
	c := newConsole(t, append(bank, "CREATE TABLE c (n INT)")...)
	c.run(`BEGIN; ALTER TABLE a RENAME TO swap; ALTER TABLE b RENAME TO a; ALTER TABLE swap RENAME TO b;
		ALTER TABLE b ADD COLUMN note TEXT, RENAME COLUMN n TO total, ALTER COLUMN id TYPE TEXT; UPDATE b SET note = 'x' WHERE id = '1';
		DROP TABLE c; CREATE TABLE c (k INT PRIMARY KEY); INSERT INTO c VALUES (1), (2); DELETE FROM c WHERE k = 1;
		CREATE TABLE scratch AS FROM a; DROP TABLE scratch`)
	if shown := c.must("SHOW TABLES"); !regexp.MustCompile(`^a,0,3,\S+ b,0,3,\S+ c,,1,$`).MatchString(shown) {
		t.Errorf("SHOW TABLES gives %q, with versions that do not exist", shown)
	}
	c.expect("SELECT n FROM b VERSION AS OF 0 WHERE id = 1", "100")
	c.expect("SELECT count(*) FROM changes('b', 0)", "0")
	if history := c.must("DESCRIBE HISTORY b"); !strings.HasPrefix(history, "0,") {
		t.Errorf("the history is %q", history)
	}
	c.must("COMMIT")
	c.expect("FROM b WHERE id = '1'", `"1",100,x`)
	c.expect("SELECT sum(n) FROM a", "300")
	c.expect("FROM c VERSION AS OF 0", "2")
	c.refuses("INSERT INTO c VALUES (2)", "has the key")
	c.refuses("FROM scratch", "not found")
	c.vacuumAll()
	c.expectSound()
}

func TestCommitFailsOnlyIfWhatItDependsOnHasChanged(t *testing.T) {
	c := newConsole(t)
	other := c.beside()
	c.ShowsUncommitted = true // so that nothing is run again
	for i, test := range []struct{ inside, meanwhile, conflict string }{
		{"UPDATE a@ SET n = n + 1 WHERE id = 1", "UPDATE a@ SET n = 0 WHERE id = 2", "has changed, in v1 (update)"},
		{"SELECT count(*) FROM a@", "INSERT INTO a@ VALUES (7, 7)", "has changed"},
		{"SELECT * FROM (SUMMARIZE a@) LIMIT 0", "TRUNCATE a@", "has changed"},
		{"SET VARIABLE v = (SELECT max(n) FROM a@)", "TRUNCATE a@", "has changed"},
		{"FROM changes('a@', 0)", "TRUNCATE a@", "has changed"},
		{"INSERT INTO b@ SELECT count(*), 0 FROM b@", "INSERT INTO b@ VALUES (7, 7)", "has changed"},
		{"INSERT OVERWRITE a@ VALUES (1, 1)", "INSERT INTO a@ VALUES (7, 7)", "has changed"},
		{"DESCRIBE a@", "ALTER TABLE a@ ADD x INT", "has changed"},
		{"DROP TABLE a@", "INSERT INTO a@ VALUES (7, 7)", "has changed"},
		{"SHOW TABLES", "CREATE TABLE c@ (n INT)", "has been created"},
		{"DROP TABLE IF EXISTS c@", "CREATE TABLE c@ (n INT)", "has been created"},
		{"CREATE TABLE c@ (n INT)", "CREATE TABLE C@ (n INT)", "has been created"},
		{"FROM a@", "DROP TABLE a@; CREATE TABLE a@ (n INT)", "dropped or renamed"},
		{"INSERT INTO a@ VALUES (7, 7)", "ALTER TABLE a@ RENAME TO c@", "dropped or renamed"},
		{"INSERT INTO a@ VALUES (7, 7)", "ALTER TABLE a@ RENAME n TO m", "the columns"},
		{"INSERT INTO a@ VALUES (7, 7)", "INSERT INTO a@ VALUES (7, 7)", "a key that was inserted"},
		{"INSERT INTO a@ VALUES (7, 7)", "INSERT INTO a@ VALUES (7, 8)", "a key that was inserted"},

		{"INSERT INTO a@ VALUES (7, 7)", "INSERT INTO a@ VALUES (8, NULL); DELETE FROM a@ WHERE id = 1; TRUNCATE b@", ""},
		{"INSERT INTO b@ VALUES (7, NULL)", "INSERT OVERWRITE b@ VALUES (7, 7); INSERT INTO b@ REPLACE WHERE id = 7 VALUES (7, 8)", ""},
		{"SELECT 1 AS a@", "TRUNCATE a@", ""},
		{"SELECT 1 AS c@", "CREATE TABLE c@ (n INT)", ""},
		{"UPDATE a@ SET n = 1; DELETE FROM b@ WHERE id = 1", "OPTIMIZE a@ SORT BY (n); OPTIMIZE b@ SORT BY (n)", ""},
	} {
		number := strings.NewReplacer("@", strconv.Itoa(i)).Replace
		other.run(number("CREATE TABLE a@ KEY (id) AS SELECT range AS id, 9 - range AS n FROM range(3); CREATE TABLE b@ AS FROM a@"))
		c.run("BEGIN")
		other.run(number(test.meanwhile)) // before the first statement, which must see the tables of BEGIN all the same
		c.run(number(test.inside + "; INSERT INTO b@ VALUES (99, 99)"))
		want := "1"
		if test.conflict == "" {
			c.must("COMMIT")
		} else {
			c.failsWith("COMMIT", lake.ErrConflict, test.conflict)
			want = "0"
		}
		other.expect(number("SELECT count(*) FROM b@ WHERE id = 99"), want)
	}
	c.run("BEGIN; FROM a1; DELETE FROM a1 WHERE id < 0")
	other.run("TRUNCATE a1")
	c.expect("SELECT count(*) FROM a1", "4")
	c.must("COMMIT")
	c.expectSound()
}

func TestAStatementAndATransactionHaveNoWriteSkew(t *testing.T) {
	for _, statement := range []string{
		"INSERT INTO a SELECT 1 WHERE (SELECT max(n) FROM b) = 0",
		"UPDATE a SET n = 1 WHERE (SELECT max(n) FROM b) = 0",
	} {
		c := newConsole(t, "CREATE TABLE a AS SELECT 0 AS n", "CREATE TABLE b AS FROM a")
		other, committed := c.beside(), make(chan struct{})
		other.run("BEGIN; UPDATE b SET n = 1 WHERE (SELECT max(n) FROM a) = 0")
		commit := sync.OnceFunc(func() {
			go func() {
				defer close(committed)
				if _, err := other.try("COMMIT"); err != nil {
					t.Error(err)
				}
			}()
			select {
			case <-committed:
			case <-time.After(300 * time.Millisecond): // it is waiting for the statement; either order must be right
			}
		})
		c.options.Progress = func(int64, int64) { commit() } // the statement has its snapshot
		c.must(statement)
		<-committed
		c.expect("SELECT max(a.n) + max(b.n) FROM a, b", "1")
	}
}

func TestATransactionThatHasPrintedNothingIsRunAgain(t *testing.T) {
	c := newConsole(t, append(bank, "SET VARIABLE my.step = 1")...)
	other := c.beside()
	c.run("BEGIN; SET VARIABLE my.step = getvariable('my.step') + (SELECT n FROM b WHERE id = 1); UPDATE a SET n = n + getvariable('my.step') WHERE id = 1")
	other.run("UPDATE a SET n = 1000; UPDATE b SET n = 10; DROP TABLE b; CREATE TABLE b AS SELECT 1 AS id, 20 AS n")
	c.expect("COMMIT", "a v2 +0 ~1 -0")
	c.expect("SELECT n FROM a WHERE id = 1", "1021")

	c.run("BEGIN; INSERT INTO b VALUES (7, 7); INSERT INTO a VALUES (7, 7)")
	other.run("INSERT INTO a VALUES (7, 7)")
	c.refuses("COMMIT", "has the key")
	c.run("BEGIN; FROM b; UPDATE a SET n = 0")
	other.run("TRUNCATE b")
	c.failsWith("COMMIT", lake.ErrConflict, "b has changed, in v1")
	c.expect("SELECT min(n) FROM a", "7")
}

func TestAnErrorCommitsNothingOfATransaction(t *testing.T) {
	c := newConsole(t, bank...)
	stored := c.files()
	for statement, want := range map[string]string{
		"INSERT INTO a VALUES (1, 1)": "has the key", "SELEC 1": "expected SELECT", "BEGIN": "cannot be nested", "ROLLBACK TO x": "savepoints",
		"VACUUM": "VACUUM cannot", "OPTIMIZE a": "OPTIMIZE cannot", "UNDROP TABLE a": "UNDROP TABLE cannot", "RESTORE a VERSION AS OF 0": "RESTORE cannot",
		"FROM b VERSION AS OF 1": "no version 1",
	} {
		c.run("BEGIN ISOLATION LEVEL SERIALIZABLE, READ WRITE; UPDATE b SET n = 0")
		c.refuses(statement, want)
		c.refuses("TRUNCATE a", "the transaction has failed")
		c.refuses("COMMIT", "nothing committed")
		c.refuses("ROLLBACK", "no transaction is open")
	}
	c.run("BEGIN READ ONLY")
	c.refuses("TRUNCATE a", "READ ONLY")
	c.run("ROLLBACK")
	c.expect("SELECT sum(n) FROM (FROM a UNION ALL FROM b)", "600")
	if left := c.files(); !slices.Equal(left, stored) {
		t.Errorf("the lake has %v in place of %v", left, stored)
	}
}

func TestVacuumSparesAnOpenTransaction(t *testing.T) {
	c := newConsole(t, append(bank, "CREATE TABLE c AS FROM b", "UPDATE a SET n = 50 WHERE id = 3", "DELETE FROM a WHERE id = 3")...)
	other := c.beside()
	c.run("BEGIN; UPDATE a SET n = 0 WHERE id = 1; CREATE TABLE d AS FROM a")
	other.run("INSERT OVERWRITE b VALUES (7, 7); DROP TABLE c; OPTIMIZE a SORT BY (n)")
	other.vacuumAll()
	c.run("INSERT INTO a VALUES (3, 3); INSERT INTO b VALUES (8, 8)")
	c.must("COMMIT")
	other.vacuumAll()
	other.expect("SELECT (SELECT sum(n) FROM a), (SELECT sum(n) FROM b), (SELECT sum(n) FROM d)", "103,15,100")
	c.expectSound()

	c.run("BEGIN; FROM a")
	other.run("TRUNCATE a; DROP TABLE b")
	other.vacuumAll()
	c.expect("SELECT (SELECT sum(n) FROM a), (SELECT sum(n) FROM b)", "103,15")
	c.must("COMMIT")
}

func TestAPurgeReachesOpenTransactions(t *testing.T) {
	c := newConsole(t, "CREATE TABLE t KEY (id) AS FROM (VALUES (1, 'secret', 0), (2, 'plain', 0)) v(id, name, n)")
	reader, rerun, other := c.beside(), c.beside(), c.beside()
	purgeSecret := func() error {
		table, err := other.lake.Table(t.Context(), "t")
		if err == nil {
			_, err = purge.Purge{Keys: []input.Input{{Path: "keys.csv", Reader: strings.NewReader("id\n1\n")}}}.Run(t.Context(), table.Table, write.Options{})
		}
		return err
	}
	reader.run("BEGIN; FROM t")
	c.run("BEGIN; UPDATE t SET n = 1; FROM t")
	rerun.run("BEGIN; UPDATE t SET n = n + 5")
	if err := purgeSecret(); !errors.Is(err, purge.ErrNotAllPurged) {
		t.Errorf("a purge beside uncommitted copies of the row gives %v", err)
	}
	reader.expect("FROM t", "2,plain,0")
	reader.must("COMMIT")
	c.failsWith("FROM t", lake.ErrConflict, "a purge has erased rows of t")
	rerun.expect("COMMIT", "t v2 +0 ~1 -0")
	if err := purgeSecret(); err != nil {
		t.Error(err)
	}
	other.expect("FROM t", "2,plain,5")
	for _, name := range c.files() {
		if data, err := os.ReadFile(name); err != nil || bytes.Contains(data, []byte("secret")) {
			t.Errorf("%s has the purged row: %v", name, err)
		}
	}
	c.expectSound()
}
