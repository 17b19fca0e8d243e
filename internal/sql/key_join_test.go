//go:build cgo

package sql

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lakefs-mount/internal/sql/sqltext"
)

// keyType is a type of key, and the SQL for its nth value in the table and in a source.
type keyType struct{ column, stored, given string }

var keyTypes = []keyType{
	{"int64", "n - 9", "n - 9"},
	{"int32", "n * 300", "(n * 300)::UBIGINT"},
	{"int16", "n", "if(n = 3, 65539, n)::HUGEINT"},
	{"int64", "n", "if(n = 0, -0.0::DOUBLE, n)"},
	{"int64", "n", "n::VARCHAR"},
	{"string", "md5(n::VARCHAR)", "md5(n::VARCHAR)"},
	{"string", "'k' || chr((n % 2)::INT) || n", "'k' || chr((n % 2)::INT) || n"},
	{"string", "'k' || n", "('K' || n) COLLATE nocase"},
	{"decimal(20,2)", "(n * 1.25 - 9)::DECIMAL(20,2)", "(n * 1.25 - 9)::DECIMAL(9,2)"},
	{"decimal(9,2)", "n", "n::DECIMAL(9,1)"},
	{"date", "DATE '1969-12-25' + n::INT", "DATE '1969-12-25' + n::INT"},
	{"timestamp", "make_timestamp(n * 1000)", "make_timestamp(n * 1000)"},
	{"binary", "unhex(md5(n::VARCHAR))", "unhex(md5(n::VARCHAR))"},
	{"uuid", "md5(n::VARCHAR)::UUID", "md5(n::VARCHAR)::UUID"},
}

// These are edits of the table t. $on is the equality of the keys, and $source has the table's columns.
var keyedEdits = []string{
	"MERGE INTO t USING $source s ON $on WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
	"MERGE INTO t USING $source s ON $on WHEN NOT MATCHED THEN INSERT VALUES (k, s.part, v, \"at\") WHEN MATCHED THEN UPDATE SET part = s.part, t.v = s.v, \"at\" = s.at",
	"MERGE INTO t USING $source s ON $on WHEN MATCHED THEN UPDATE SET part = s.part, v = s.v, \"at\" = s.at",
	"MERGE INTO t USING $source s ON ($on AND t.at < s.at) WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED AND s.v = 'never' THEN INSERT *",
	"MERGE INTO t USING $source s ON $on AND t.v = s.v WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
	"MERGE INTO t USING $source s ON $on WHEN MATCHED AND s.at = 0 THEN DELETE WHEN MATCHED AND s.at >= t.at THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
	"MERGE INTO t USING $source s ON $on WHEN MATCHED THEN UPDATE SET v = t.v || s.v || t.k::VARCHAR WHEN NOT MATCHED THEN INSERT (k, part) VALUES (s.k, s.part)",
	"MERGE INTO t USING $source s ON $on WHEN MATCHED THEN UPDATE SET \"at\" = count(*) OVER ()",
	"MERGE INTO t USING $source s ON $on WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE AND t.at = 1 THEN DELETE",
	"MERGE INTO t USING $source s ON $on AND s.at > 0 WHEN NOT MATCHED BY SOURCE THEN UPDATE SET v = 'left'",
	"MERGE INTO t USING $source s ON $on WHEN NOT MATCHED THEN INSERT *",
	"UPDATE t SET v = s.v, part = t.part FROM $source s WHERE $on AND s.at <> t.at",
	"DELETE FROM t USING $source s WHERE s.at = 1 AND $on",
}

// outcomeOf returns all that an edit of t shows. It leaves out the row that an error names, as any faulty row may come first.
func (c console) outcomeOf(statement string) string {
	result, err := c.try(statement)
	if err != nil {
		return regexp.MustCompile(`(?s)(matches the row|have the key|the value ["\d]|\n).*`).ReplaceAllString(err.Error(), "$1")
	}
	version, _, _ := strings.Cut(result[1:], " ")
	return result + "\n" + c.must("FROM t ORDER BY ALL") + "\n" +
		c.must("SELECT * EXCLUDE (_commit_timestamp) FROM changes('t', 0) WHERE _commit_version = "+version+" ORDER BY ALL")
}

// The same edits go to two lakes. In one, IS TRUE hides the equality of the keys, so that the table is scanned.
func TestEditsThroughTheIndexEqualScans(t *testing.T) {
	defer func(rows int64) { leastSliceRows = rows }(leastSliceRows)
	leastSliceRows = 1
	indexed, scanned, committed := newConsole(t), newConsole(t), 0
	both := func(statement string) {
		indexed.must(statement)
		scanned.must(statement)
	}
	for seed, key := range keyTypes {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		columns, on, part := "k", "s.k = t.k", "hash(n, salt) % 2"
		if seed%3 == 1 {
			columns, on, part = "part, k", "t.k = s.k AND t.part = s.part", "n % 2"
		}
		both(fmt.Sprintf(`CREATE TABLE t (k %s, part int64, v string, "at" int64) KEY (%s) %s %s`,
			key.column, columns, pick("", `PRECOMBINE ("at")`), pick("", "PARTITIONED BY (part)")))
		rows := func(k, numbers string) string {
			return fmt.Sprintf(`(SELECT %s AS k, (%s)::BIGINT AS part, 'v' || hash(n, salt, 1) %% 2 AS v, (hash(n, salt, 2) %% 3)::BIGINT AS "at" FROM (%s), (SELECT %d AS salt))`,
				k, part, numbers, random.IntN(3))
		}
		both("INSERT INTO t FROM " + rows(key.stored, "FROM range(16) r(n)"))
		edits := random.Perm(len(keyedEdits))
		if seed > 1 {
			edits = []int{0, 5}
		}
		for _, edit := range edits {
			// Each branch of the union is a batch, and so a slice.
			numbers := fmt.Sprintf("FROM range(0, 12, %d) r(n) UNION ALL FROM range(12, 24, %d) r(n)", 1+random.IntN(3), 1+random.IntN(3))
			source := rows(key.given, numbers+pick("", "", "", "", "", " UNION ALL SELECT 0", " UNION ALL FROM range(30, 31) UNION ALL SELECT 30", " UNION ALL SELECT NULL"))
			spell := func(on string) string {
				return strings.NewReplacer("$source", source, "$on", on).Replace(keyedEdits[edit])
			}
			statement := spell("(" + on + ")        ") // as long as the other, for the place of an error
			got, want := indexed.outcomeOf(statement), scanned.outcomeOf(spell("("+on+") IS TRUE"))
			if got != want {
				t.Fatalf("%s\nthrough the index gives\n%s\nand by a scan\n%s", statement, got, want)
			} else if strings.HasPrefix(got, "v") {
				committed++
			}
		}
		both("DROP TABLE t")
	}
	if committed < 2*len(keyTypes) {
		t.Errorf("only %d edits have succeeded", committed)
	}
}

// A copy of the source could change or refuse these values and types.
func TestASourceKeepsItsTypes(t *testing.T) {
	c := newConsole(t, people...)
	for value, test := range map[string]struct{ expression, want string }{
		"7::HUGEINT":                     {"typeof(s.v)", "HUGEINT"},
		"[7::HUGEINT]":                   {"typeof(s.v)", "HUGEINT[]"},
		"NULL":                           {"coalesce(s.v, 'none')", "none"},
		"INTERVAL 24 HOUR":               {"s.v::VARCHAR", "24:00:00"},
		"'infinity'::DATE":               {"s.v::VARCHAR", "infinity"},
		"'A' COLLATE nocase":             {"(s.v = 'a')::VARCHAR", "true"},
		"'b'::ENUM ('b', 'a')":           {"enum_first(s.v)", "b"},
		"{'n': [1, NULL], 'text': 'ab'}": {"s.v.text || len(s.v.n)", "ab2"},
	} {
		c.must("MERGE INTO t USING (SELECT 1 AS id, " + value + " AS v) s USING (id) WHEN MATCHED THEN UPDATE SET name = " + test.expression)
		c.expect("SELECT 'is:' || name FROM t WHERE id = 1", "is:"+test.want)
	}
	c.must("UPDATE t SET name = s.name FROM (SELECT t.id, 'lateral' AS name) s WHERE t.id = s.id")
	c.expect("SELECT DISTINCT name FROM t", "lateral")
}

func TestMergeOfAParquetFile(t *testing.T) {
	c := newConsole(t, people...)
	merge := func(rows string) string {
		file := sqltext.Literal(filepath.Join(t.TempDir(), "rows.parquet"))
		if err := c.engine.Exec(t.Context(), "COPY (SELECT id::BIGINT AS id, name FROM (VALUES "+rows+") v(id, name)) TO "+file); err != nil {
			t.Fatal(err)
		}
		return "MERGE INTO t USING " + file + " s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
	}
	c.refuses(merge("(1, 'x'), (1, 'y')"), `more than one source row matches the row {"id":1,"name":"ann"}`)
	c.refuses(merge("(7, 'x'), (7, 'y')"), "two rows would have the key")
	c.refuses(merge("(1, 'x'), (NULL, 'y')"), `column "id": the value is null`)
	c.expect(merge("(1, 'ann'), (2, NULL), (4, 'dan')"), "v2 +1 ~1 -0")
	c.expect("FROM t ORDER BY id", "1,ann 2, 3, 4,dan")
}
