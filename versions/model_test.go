package versions

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// modelRow is a row's JSON, which starts with its partition.
type modelRow = string

func partitionOf(row modelRow) string { return strings.Split(row, `,"id"`)[0] }

func randomRows(rng *rand.Rand, nextID *int) (rows []modelRow) {
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	for range rng.IntN(25) {
		*nextID++
		n := "1"
		if rng.IntN(100) == 0 {
			n = "null" // the first one changes the definition
		}
		rows = append(rows, fmt.Sprintf(`{"p":%s,"q":%s,"id":%d,"n":%s,"l":%s}`,
			pick(`"a"`, `""`, `"-"`, "null"), pick("true", "null"), *nextID, n, pick("null", "[]", `["x",null]`)))
	}
	return rows
}

func TestRandomWritesAgainstAModel(t *testing.T) {
	t.Parallel()
	eachSeed(t, inFullOrShort[uint64](4, 1), func(t *testing.T, seed uint64, lake *Lake) {
		rng := rand.New(rand.NewPCG(seed, 0))
		if seed%2 == 0 {
			lake.engine().Sizes = tinySizes
		}
		table := newTable(t, lake, "p string, q bool, id int64, n int64, l list<string>", "p", "q")
		model, listed, nextID := [][]modelRow{nil}, listings{}, 0
		for range 25 {
			old, rows := model[len(model)-1], randomRows(rng, &nextID)
			var result Result
			kept := slices.Clone(old)
			switch rng.IntN(4) {
			case 0:
				result, kept = must(table.Overwrite(t.Context(), jsonInputs(rows...), OverwriteOptions{AllowEmpty: true})), nil
			case 1:
				result = must(table.Overwrite(t.Context(), jsonInputs(rows...), OverwriteOptions{AllowEmpty: true, Partitions: true}))
				kept = slices.DeleteFunc(kept, func(row modelRow) bool {
					return slices.ContainsFunc(rows, func(r modelRow) bool { return partitionOf(r) == partitionOf(row) })
				})
			default:
				result = must(table.Append(t.Context(), jsonInputs(rows...), WriteOptions{}))
			}
			if !result.Unchanged {
				model = append(model, append(kept, rows...))
			}
			got := []int64{result.Version, result.Inserted, result.Deleted, result.Rows}
			want := []int64{int64(len(model) - 1), int64(len(rows)), int64(len(old) - len(kept)), int64(len(kept) + len(rows))}
			if !slices.Equal(got, want) || result.Unchanged != (len(rows) == 0 && len(kept) == len(old)) {
				t.Fatalf("the result is %+v; want version, inserted, deleted and rows %v", result, want)
			}
			listed.add(t, lake, "t/latest")
		}
		checkVersions(t, lake, model)
		listed.check(t, lake)
	})
}

// checkVersions expects each partition's rows in the order they were written.
func checkVersions(t *testing.T, lake *Lake, model [][]modelRow) {
	byPartition := func(a, b modelRow) int { return strings.Compare(partitionOf(a), partitionOf(b)) }
	for commit, err := range must(lake.Table(t.Context(), "t")).History(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		want := slices.SortedStableFunc(slices.Values(model[commit.Version]), byPartition)
		folder := fmt.Sprint("t/v", commit.Version)
		var fileByFile []modelRow
		for _, entry := range must(fs.ReadDir(lake.FS(t.Context()), folder)) {
			fileByFile = append(fileByFile, readRows(t, lake, path.Join(folder, entry.Name()))...)
		}
		if changes := readFolder(t, lake, fmt.Sprint("t/changes/", commit.Version)); int64(len(changes)) != commit.Inserted+commit.Deleted {
			t.Fatalf("%+v has the changes %s", commit, changes)
		}
		for _, got := range [][]modelRow{fileByFile, readRows(t, lake, "t/at/"+commit.Time.String())} {
			if slices.SortStableFunc(got, byPartition); !slices.Equal(got, want) {
				t.Fatalf("v%d has\n%s\nwant\n%s", commit.Version, got, want)
			}
		}
	}
}

func TestFSBehavesAsAFilesystem(t *testing.T) {
	lake := newLake(t)
	table := newTable(t, lake, "id int, p string", "p")
	must(table.Append(t.Context(), jsonInputs(`{"id":1,"p":"a"}`, `{"id":2}`), WriteOptions{}))
	must(table.Append(t.Context(), jsonInputs(`{"p":"a"}`), WriteOptions{}))
	if err := fstest.TestFS(lake.FS(t.Context()), "t/version", "t/table.json", "t/commits/2.json", "t/v0", "t/latest", "t/changes/2"); err != nil {
		t.Error(err)
	}
}
