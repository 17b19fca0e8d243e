package sqltext

import (
	"slices"
	"strings"
	"testing"
)

// statementsOf adds a script in pieces of some size.
func statementsOf(text string, size int) (statements []Fragment) {
	var script Script
	drain := func() {
		for next, _ := script.Next(); next != nil; next, _ = script.Next() {
			statements = append(statements, *next)
		}
	}
	for piece := range slices.Chunk([]byte(text), size) {
		script.Add(string(piece))
		drain()
	}
	script.End()
	drain()
	return statements
}

const script = "-- a;\n;; SELECT ';''', \";\"; /* ; /* ; */ ; */\r\n  FROM é;FROM $x$ $; $$ $x$, E'\\';' -- ;"

func TestAScriptIsCutAtTheSemicolonsOutsideText(t *testing.T) {
	want := []Fragment{
		{Text: `SELECT ';''', ";"`, Lines: 1, Columns: 3},
		{Text: "FROM é", Lines: 2, Columns: 2},
		{Text: `FROM $x$ $; $$ $x$, E'\';' -- ;`, Lines: 2, Columns: 9},
	}
	for size := 1; size <= len(script); size++ {
		if got := statementsOf(script, size); !slices.Equal(got, want) {
			t.Fatalf("in pieces of %d bytes, it gives %+v", size, got)
		}
	}
}

func TestOnlyRealTimeTravelIsReplaced(t *testing.T) {
	for given, want := range map[string]string{
		"FROM t VERSION AS OF 3 x, `a b` for timestamp as of (now())": "FROM <t> x, <a b>",
		"FROM table_changes('t', 1) c":                                "FROM <> c",
		"SELECT 't VERSION AS OF 3' /* t VERSION AS OF 3 */, `x`":     `SELECT 't VERSION AS OF 3' , "x"`,
		"SELECT version AS of FROM t":                                 "SELECT version AS of FROM t",
		`FROM "t VERSION AS OF 3"`:                                    `FROM "t VERSION AS OF 3"`,
	} {
		_, all, err := Parse(&Fragment{Text: given})
		if err != nil {
			t.Fatal(err)
		}
		text, err := Build(func(ref TableRef) (string, error) { return "<" + ref.Table.Text + ">", nil }, all)
		if err != nil || text.String() != want {
			t.Errorf("%s gives %s, %v", given, text, err)
		}
	}
}

// FuzzScript expects the same statements however the text arrives, and the same tokens after Build.
func FuzzScript(f *testing.F) {
	f.Add(script)
	f.Add("WITH w AS (FROM t) MERGE INTO t USING w ON CASE WHEN a THEN b END WHEN MATCHED AND c THEN UPDATE SET (a, b) = (1, 2) WHEN NOT MATCHED THEN INSERT *")
	f.Add("CREATE TABLE t (a map<int, text> not null, PRIMARY KEY (a)) WITH ('merge' = 'on-read') AS FROM u VERSION AS OF 1; ALTER TABLE t ADD (b int), DROP c.d")
	f.Add("INSERT OVERWRITE t PARTITION (p) (a) VALUES (DEFAULT), (1); UPDATE t SET a.b = 1 FROM u WHERE x; DESCRIBE HISTORY t LIMIT 1")
	f.Add("BEGIN TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY; SET VARIABLE \"a b\" = 1; ROLLBACK WORK TO x; END")
	f.Add("CREATE TABLE u SHALLOW CLONE t TIMESTAMP AS OF '2h ago'; FROM diff('t', 1, 'latest')")
	f.Fuzz(func(t *testing.T, text string) {
		statements := statementsOf(text, len(text)+1)
		if byByte := statementsOf(text, 1); !slices.Equal(byByte, statements) {
			t.Fatalf("whole, it gives %+v, and by the byte %+v", statements, byByte)
		}
		for _, fragment := range statements {
			statement, all, err := Parse(&fragment)
			if err != nil {
				if !strings.HasSuffix(err.Error(), "^") {
					t.Fatalf("this error points nowhere: %v", err)
				}
				continue
			}
			if edit, isEdit := statement.(*Edit); isEdit {
				edit.SingleSource()
				edit.SourceFile()
				for _, conjunct := range edit.Predicate.AllConjuncts() {
					conjunct.EqualColumns()
					conjunct.InSubquery()
				}
			}
			hasRef := false
			built, err := Build(func(TableRef) (string, error) { hasRef = true; return "t", nil }, all)
			if err != nil || hasRef || strings.Contains(fragment.Text, "`") {
				continue
			}
			again, err := (&Fragment{Text: built.String()}).tokens()
			if err != nil || !slices.Equal(textsOf(again), textsOf(all)) {
				t.Fatalf("%q is built as %q: %v", fragment.Text, built, err)
			}
		}
	})
}

func textsOf(s Span) (texts []string) {
	for i := range s.tokens {
		texts = append(texts, s.text(i))
	}
	return texts
}

func TestAKeywordBeforeATableIsNoTable(t *testing.T) {
	for _, given := range []string{"DESCRIBE TABLE t VERSION AS OF 1", "FROM (FROM t VERSION AS OF 1)", "FROM (SELECT version AS of FROM t)"} {
		_, all, err := Parse(&Fragment{Text: given})
		if err == nil {
			_, err = Build(func(TableRef) (string, error) { return "t", nil }, all)
		}
		if err != nil {
			t.Errorf("%s: %v", given, err)
		}
	}
}

func BenchmarkTokens(b *testing.B) {
	statement := Fragment{Text: "INSERT INTO t VALUES " + strings.Repeat("(12345, 'it''s text', -1.5, NULL), /* next */ ", 10_000) + "(1, '', 0, 0)"}
	b.SetBytes(int64(len(statement.Text)))
	for b.Loop() {
		if _, err := statement.tokens(); err != nil {
			b.Fatal(err)
		}
	}
}
