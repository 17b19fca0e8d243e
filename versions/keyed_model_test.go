package versions

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/schema"
)

const keyedColumns = "a string, b int64, ts int64, rev string, p string, n int64, r list<string> not null, s struct<x bool, y list<int32>>"

var keyedNames = []string{"a", "b", "ts", "rev", "p", "n", "r", "s"}

// cells is a row as the JSON of each column that it has.
type cells map[string]string

func (c cells) key() string { return c["a"] + c["b"] }

func (c cells) String() string {
	var fields []string
	for _, name := range append(slices.Clip(keyedNames), "op", "_change_type", "_commit_version", "_commit_timestamp") {
		if value, has := c[name]; has {
			fields = append(fields, fmt.Sprintf("%q:%s", name, value))
		}
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func (c cells) with(other cells) cells {
	merged := maps.Clone(c)
	maps.Copy(merged, other)
	return merged
}

func nullRow() cells {
	row := cells{}
	for _, name := range keyedNames {
		row[name] = "null"
	}
	return row
}

// keyedModel is the rules of docs/guides/keys.md over plain maps.
type keyedModel struct {
	precombine []string
	rows       map[string]cells
	tombstones map[string]cells
}

func (m keyedModel) clone() keyedModel {
	return keyedModel{m.precombine, maps.Clone(m.rows), maps.Clone(m.tombstones)}
}

// loses relies on precombine values that are null or of one length.
func (m keyedModel) loses(row, to cells) bool {
	for _, name := range m.precombine {
		if order := cmp.Compare(strings.TrimPrefix(row[name], "null"), strings.TrimPrefix(to[name], "null")); order != 0 {
			return order < 0
		}
	}
	return false
}

func (m keyedModel) rival(key string) cells {
	if row := m.rows[key]; row != nil {
		return row
	}
	return m.tombstones[key]
}

func (m keyedModel) put(row cells) {
	m.rows[row.key()] = row
	delete(m.tombstones, row.key())
}

func (m keyedModel) upsert(given cells) {
	if row := nullRow().with(m.rows[given.key()]).with(given); !m.loses(row, m.rival(given.key())) {
		m.put(row)
	}
}

func (m keyedModel) remove(given cells, soft bool) {
	key := given.key()
	tombstone := nullRow().with(m.rival(key))
	for _, name := range m.precombine {
		if value := given[name]; value != "" && value != "null" {
			tombstone[name] = value
		}
	}
	switch {
	case m.loses(tombstone, m.rival(key)):
	case soft && m.rows[key] != nil:
		row := nullRow()
		for _, name := range append([]string{"a", "b", "p"}, m.precombine...) {
			row[name] = tombstone[name]
		}
		m.put(row)
	default:
		if delete(m.rows, key); m.loses(nullRow(), tombstone) {
			m.tombstones[key] = tombstone
		}
	}
}

func (m keyedModel) overwrite(rows []cells, onlyPartitions bool) {
	for _, old := range m.rows {
		if !onlyPartitions || slices.ContainsFunc(rows, func(row cells) bool { return row["p"] == old["p"] }) {
			m.remove(old, false)
		}
	}
	winners := keyedModel{m.precombine, map[string]cells{}, nil}
	for _, row := range rows {
		winners.upsert(row)
	}
	for _, row := range winners.rows {
		m.put(row)
	}
}

// keyedRun is random writes to a table and to its model.
type keyedRun struct {
	*testing.T
	rng        *rand.Rand
	table      *Table
	allowsSoft bool
	versions   []keyedModel
	changes    [][]cells // by version
	times      []string
}

func (r *keyedRun) pick(choices ...string) string { return choices[r.rng.IntN(len(choices))] }

func (r *keyedRun) randomRows(stored map[string]cells) (rows []cells) {
	for range r.rng.IntN(2 + 30*r.rng.IntN(2)) {
		row := cells{
			"a": r.pick(`""`, `"x"`, `"x\u0000"`, `"y"`), "b": r.pick("-300", "-1", "0", "1", "256", "9007199254740993"),
			"ts": r.pick("null", "1", "2", "3", "4", "5", "6"), "rev": r.pick("null", `"a"`, `"b"`), "p": r.pick(`"a"`, `""`, "null"),
			"n": r.pick("1", "2"), "r": r.pick("[]", `[null,""]`, `["x"]`),
			"s": r.pick("null", `{"x":null,"y":null}`, `{"x":true,"y":[]}`, `{"x":false,"y":[1,null]}`),
		}
		if r.rng.IntN(150) == 0 {
			row["n"] = "null" // the first one changes the definition
		}
		if old := stored[row.key()]; old != nil && old["r"] != "null" && r.rng.IntN(3) == 0 {
			row = maps.Clone(old)
		}
		rows = append(rows, row)
	}
	return rows
}

func (r *keyedRun) dropSome(row cells, names ...string) {
	for _, name := range names {
		if r.rng.IntN(2) == 0 {
			delete(row, name)
		}
	}
}

// inputsOf cuts rows into files at random.
func (r *keyedRun) inputsOf(rows []cells) []Input {
	files := []string{""}
	for _, row := range rows {
		if r.rng.IntN(4) == 0 {
			files = append(files, "")
		}
		files[len(files)-1] += row.String() + "\n"
	}
	return jsonInputs(files...)
}

func (r *keyedRun) write(m keyedModel) Result {
	rows := r.randomRows(m.rows)
	switch r.rng.IntN(10) {
	case 0:
		options := OverwriteOptions{AllowEmpty: true, Partitions: r.rng.IntN(2) == 0}
		m.overwrite(rows, options.Partitions)
		return must(r.table.Overwrite(r.Context(), r.inputsOf(rows), options))
	case 1:
		var fresh []cells
		for _, row := range rows {
			if m.rows[row.key()] == nil {
				fresh = append(fresh, row)
				m.put(row)
			}
		}
		if len(fresh) < len(rows) {
			if _, err := r.table.Append(r.Context(), r.inputsOf(rows), WriteOptions{}); err == nil || !strings.Contains(err.Error(), "use upsert") {
				r.Fatalf("appending a key that is taken gives %v", err)
			}
		}
		return must(r.table.Append(r.Context(), r.inputsOf(fresh), WriteOptions{}))
	case 2, 3:
		options := DeleteOptions{Soft: r.allowsSoft && r.rng.IntN(2) == 0}
		rows = rows[:len(rows)/2]
		for _, row := range rows {
			r.dropSome(row, "ts", "rev", "p", "n", "r", "s")
			m.remove(row, options.Soft)
		}
		return must(r.table.DeleteKeys(r.Context(), r.inputsOf(rows), options))
	}
	for _, row := range rows {
		if r.rng.IntN(3) == 0 {
			r.dropSome(row, "ts", "rev", "p", "n", "s")
		}
		if r.rng.IntN(6) == 0 {
			r.dropSome(row, "r")
			m.remove(row, false)
			row["op"] = r.pick(`"D"`, `"delete"`)
			continue
		}
		if m.rows[row.key()] != nil {
			r.dropSome(row, "r")
		}
		m.upsert(row)
		row["op"] = r.pick(`"U"`, "null")
	}
	return must(r.table.Upsert(r.Context(), r.inputsOf(rows), UpsertOptions{OpColumn: "op"}))
}

// step makes a write, and checks its result against the difference that it makes to the model.
func (r *keyedRun) step() {
	before := r.versions[len(r.versions)-1]
	after := before.clone()
	result := r.write(after)

	var changes []cells
	counts := map[string]int64{}
	note := func(row cells, change string) {
		counts[change]++
		changes = append(changes, row.with(cells{"_change_type": fmt.Sprintf("%q", change)}))
	}
	for key, old := range before.rows {
		if row := after.rows[key]; row == nil {
			note(old, "delete")
		} else if !maps.Equal(old, row) {
			note(old, "update_preimage")
			note(row, "update_postimage")
		}
	}
	for key, row := range after.rows {
		if before.rows[key] == nil {
			note(row, "insert")
		}
	}
	sameTombstones := maps.EqualFunc(before.tombstones, after.tombstones, func(a, b cells) bool { return !after.loses(a, b) && !after.loses(b, a) })
	if len(changes) > 0 || !sameTombstones {
		r.versions, r.changes, r.times = append(r.versions, after), append(r.changes, changes), append(r.times, result.Time.String())
	}
	got := []int64{result.Version, result.Inserted, result.Updated, result.Deleted, result.Rows}
	want := []int64{int64(len(r.versions) - 1), counts["insert"], counts["update_preimage"], counts["delete"], int64(len(after.rows))}
	if !slices.Equal(got, want) {
		r.Fatalf("the result is %+v; want version, inserted, updated, deleted and rows %v", result, want)
	}
}

func (r *keyedRun) expect(folder string, rows []cells) {
	r.Helper()
	var want []string
	for _, row := range rows {
		want = append(want, row.String())
	}
	if got := sorted(readFolder(r.T, r.table.Lake(), folder)); !slices.Equal(got, sorted(want)) {
		r.Fatalf("%s has\n%s\nwant\n%s", folder, strings.Join(got, "\n"), strings.Join(sorted(want), "\n"))
	}
}

func (r *keyedRun) checkRange(a, b int) {
	var changes []cells
	written := map[string]cells{}
	for version := a + 1; version <= b; version++ {
		commit := cells{"_commit_version": fmt.Sprint(version), "_commit_timestamp": fmt.Sprintf("%q", shortTime(r.times[version]))}
		for _, change := range r.changes[version] {
			changes, written[change.key()] = append(changes, change.with(commit)), commit
		}
	}
	var incremental []cells
	for key, row := range r.versions[b].rows {
		if written[key] != nil {
			incremental = append(incremental, row.with(written[key]))
		}
	}
	ends := r.pick(fmt.Sprint(a), fmt.Sprint("v", a), r.times[a]) + ".." + r.pick(fmt.Sprint(b), r.times[b])
	r.expect("t/changes/"+ends, changes)
	r.expect("t/incremental/"+ends, incremental)

	// The folders alone must agree: version A plus the changes is version B.
	rows := map[string]int{}
	for _, row := range readRows(r.T, r.table.Lake(), fmt.Sprint("t/v", a)) {
		rows[row]++
	}
	for _, line := range readRows(r.T, r.table.Lake(), "t/changes/"+ends) {
		row, change, _ := strings.Cut(line, `,"_change_type":"`)
		if strings.HasPrefix(change, "insert") || strings.HasPrefix(change, "update_postimage") {
			rows[row+"}"]++
		} else {
			rows[row+"}"]--
		}
	}
	for _, row := range readRows(r.T, r.table.Lake(), fmt.Sprint("t/v", b)) {
		rows[row]--
	}
	if maps.DeleteFunc(rows, func(_ string, n int) bool { return n == 0 }); len(rows) > 0 {
		r.Fatalf("v%d and changes/%s differ from v%d by %v", a, ends, b, rows)
	}
}

// shortTime writes a commit's time as a timestamp column shows it.
func shortTime(commit string) string {
	var at Timestamp
	if err := json.Unmarshal([]byte(`"`+commit+`"`), &at); err != nil {
		panic(err)
	}
	return at.Format("2006-01-02T15:04:05.999999Z")
}

// checkReplica follows the table in steps of any length, whatever the precombine values.
func (r *keyedRun) checkReplica(options CreateOptions) {
	lake := r.table.Lake()
	must(lake.Create(r.Context(), "copy", nil, options))
	replica := must(lake.Table(r.Context(), "copy"))
	for a, b, head := 0, 0, len(r.versions)-1; a < head; a = b {
		b = min(head, a+1+r.rng.IntN(12))
		folder := filepath.Join(r.TempDir(), "changes")
		if err := lake.Export(r.Context(), fmt.Sprintf("t/changes/%d..%d", a, b), folder, ExportOptions{}); err != nil {
			r.Fatal(err)
		}
		must(replica.Upsert(r.Context(), []Input{{Path: folder}}, UpsertOptions{}))
		r.expect("copy/latest", slices.Collect(maps.Values(r.versions[b].rows)))
	}

	// A net diff leads from the newest version to any other, and on from there.
	for a, round := len(r.versions)-1, 0; round < 3; round++ {
		b, folder := r.rng.IntN(len(r.versions)), filepath.Join(r.TempDir(), "diff")
		if err := lake.Export(r.Context(), fmt.Sprintf("t/diff/%d..%d", a, b), folder, ExportOptions{}); err != nil {
			r.Fatal(err)
		}
		must(replica.Upsert(r.Context(), []Input{{Path: folder}}, UpsertOptions{}))
		r.expect("copy/latest", slices.Collect(maps.Values(r.versions[b].rows)))
		a = b
	}
}

var (
	modelSeeds  = flag.Uint64("model.seeds", 6, "how many seeds each model test tries")
	modelShared = flag.Bool("model.shared", false, "try every seed on a shared lake too")
	modelSteps  = flag.Int("model.steps", 14, "how many writes each makes with each")
)

// inFullOrShort takes the second for the race detector's run, which a full one follows.
func inFullOrShort[T any](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}

func TestRandomKeyedWritesAgainstAModel(t *testing.T) {
	eachSeed(t, inFullOrShort(*modelSeeds, 2), func(t *testing.T, seed uint64, lake *Lake) {
		lake.engine().Sizes, lake.engine().SortSizes = tinySizes, tinySortSizes
		r := keyedRun{T: t, rng: rand.New(rand.NewPCG(seed, 1)), allowsSoft: seed%4 < 2, changes: [][]cells{nil}}
		options := CreateOptions{
			Schema: must(schema.Parse(keyedColumns)), Key: []string{"a", "b"}, PartitionBy: []string{"p"},
			Precombine: []string{"ts", "rev"}[:seed%3], Merge: []Merge{MergeOnRead, MergeOnWrite}[seed%2],
		}
		if r.allowsSoft {
			options.Schema.Fields[options.Schema.Find("r")].Required = false
		}
		if err := lake.SetCache("", int64(16<<10)<<(seed%6)); err != nil {
			t.Fatal(err)
		}
		r.times = []string{must(lake.Create(t.Context(), "t", nil, options)).Time.String()}
		r.table, r.versions = must(lake.Table(t.Context(), "t")), []keyedModel{{options.Precombine, map[string]cells{}, map[string]cells{}}}

		listed, steps := listings{}, inFullOrShort(*modelSteps, 5)
		if lake.engine().Settings.IsShared() && !*modelShared { // each pair of versions is read from S3
			steps = 5
		}
		for range steps {
			r.step()
			listed.add(t, lake, "t/latest", "t/changes/0..", "t/incremental/0..")
		}
		listed.check(t, lake)
		for b, version := range r.versions {
			r.expect(fmt.Sprint("t/v", b), slices.Collect(maps.Values(version.rows)))
			for a := range b + 1 {
				r.checkRange(a, b)
			}
		}
		r.checkReplica(options)
	})
}
