package sqltext

import (
	"slices"
	"strings"
	"testing"
)

var fileQueries = map[string]string{
	"FROM 'a.csv' x, \"d/b.json\" JOIN read_csv(['c'], header) ON x.a IN ('d', 'e')": "FROM <a> x, <b> JOIN <read_csv> ON x.a IN ('d', 'e')",
	"SELECT 'a.csv', trim('b' FROM 'c'), d IS DISTINCT FROM 'e' FROM t WHERE 'f'":    "",
	"FROM (VALUES ('a'), ('b')), f('c', 'd') ORDER BY 'e', 'f'":                      "",
	"FROM system.read_csv('a.csv'), \"t\"":                                           "",
	"MERGE INTO t USING 'a.csv' USING (id) WHEN NOT MATCHED THEN INSERT VALUES ('b', 'c')": "MERGE INTO t USING <a> USING (id) " +
		"WHEN NOT MATCHED THEN INSERT VALUES ('b', 'c')",
	"DELETE FROM t WHERE id IN (SELECT * FROM 'a.csv')": "DELETE FROM t WHERE id IN (SELECT <a> FROM <a>)",
}

func TestOnlyAStringInTheTablesPlaceIsAFile(t *testing.T) {
	for given, want := range fileQueries {
		_, all, err := Parse(&Fragment{Text: given})
		if err != nil {
			t.Fatal(err)
		}
		if want == "" {
			want = given
		}
		text, err := Build(func(ref TableRef) (string, error) { return "<" + ref.Name() + ">", nil }, all)
		if err != nil || text.String() != want {
			t.Errorf("%s gives %s, %v", given, text, err)
		}
	}
}

func firstByte(text string) string { return text[:min(1, len(text))] }

func TestShortenListsKeepsOneItemOfEachSignature(t *testing.T) {
	for given, want := range map[string]string{
		"a IN (" + strings.Repeat("12, 'ab', ", 60) + "34, 'ac', 1.5, 'b') OR c":  "a IN (12, 'ab' , 1.5, 'b') OR c",
		"FROM (VALUES " + strings.Repeat("(1, [2]), ", 110) + "('x', [])) AS v":   "FROM (VALUES (1, [2]) , ('x', [])) AS v",
		"a IN (SELECT " + strings.Repeat("1, ", 110) + "1) AND b IN (1, 2, 3, 4)": "",
	} {
		shortened := ShortenLists(given, firstByte)
		if want == "" {
			want = given
		}
		if got := strings.Join(strings.Fields(shortened), " "); got != want || len(shortened) != len(given) {
			t.Errorf("%s gives %s", given, got)
		}
	}
}

// FuzzFiles checks that the files and columns found in a query come from its own tokens, and that ShortenLists only blanks text out.
func FuzzFiles(f *testing.F) {
	for query := range fileQueries {
		f.Add(query)
	}
	f.Add("SELECT DISTINCT a.*, b AS c, d + 1 FROM read_json('a', x := 1) a WHERE e NOT IN (FROM 'b.csv') AND f = a.g")
	f.Fuzz(func(t *testing.T, text string) {
		all, err := (&Fragment{Text: text}).tokens()
		if err != nil {
			return
		}
		usage := Usage{Lists: map[string]string{}}
		all.AddUsage(&usage)
		names := all.Names(Name{})
		for _, name := range slices.Concat(usage.Computed, all.Selected(), []string{all.Column()}) {
			if name != "" && name != "*" && !slices.Contains(names, name) {
				t.Fatalf("%q has no column %q", text, name)
			}
		}
		for _, file := range []*File{all.FirstFile(), all.WholeFile()} {
			if file != nil && file.At.IsEmpty() {
				t.Fatalf("a file of %q is nowhere", text)
			}
		}
		for offset := range text {
			for _, at := range Extents(text, []Operand{{offset, -1}, {offset, 0}, {offset, 1}}) {
				if _, err := (&Fragment{Text: text[at[0]:at[1]]}).split(); err != nil && !strings.Contains(strings.ToUpper(text), "CASE") && !strings.Contains(strings.ToUpper(text), "END") {
					t.Fatalf("%q has the operand %q: %v", text, text[at[0]:at[1]], err)
				}
			}
		}
		if all.IsRowsOfFile() && all.FirstFile() == nil {
			t.Fatalf("%q has the rows of no file", text)
		}
		long := "[" + strings.Repeat(text+"\n,", 101) + "1]"
		if _, err := (&Fragment{Text: long}).split(); err == nil {
			shortened := ShortenLists(long, firstByte)
			if _, err := (&Fragment{Text: shortened}).split(); err != nil || len(shortened) != len(long) {
				t.Fatalf("a list of %q is shortened to %q: %v", text, shortened, err)
			}
		}
	})
}
