package versions

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"lakefs-mount/internal/lake"
	core "lakefs-mount/internal/lake"
	"lakefs-mount/schema"
)

func changeTypes(t *testing.T, lake *Lake, folder string) (changes []string) {
	for _, line := range readFolder(t, lake, folder) {
		change, _, _ := strings.Cut(line, `,"_commit_version"`)
		changes = append(changes, strings.NewReplacer(`"`, "", "_change_type", "").Replace(change[1:]))
	}
	return sorted(changes)
}

func TestPurgingHalfOfAnUpdateLeavesTheOtherAlone(t *testing.T) {
	table := newKeyedTable(t, 2)
	must(table.Upsert(t.Context(), jsonInputs(`{"id":0,"v":7}`, `{"id":1,"v":1}`), UpsertOptions{}))
	must(table.Upsert(t.Context(), csvOf(0, 2, 1, 2), UpsertOptions{}))
	var notices []string
	options := WriteOptions{Notice: func(text string) { notices = append(notices, text) }}
	must(purgeWhere(t.Context(), table, where(func(row string) bool { return strings.Contains(row, `"v":7`) }), options))
	for folder, want := range map[string][]string{
		"t/changes/1": {"id:0,v:0,:delete", "id:1,v:0,:update_preimage", "id:1,v:1,:update_postimage"},
		"t/changes/2": {"id:0,v:2,:insert", "id:1,v:1,:update_preimage", "id:1,v:2,:update_postimage"},
	} {
		if got := changeTypes(t, table.Lake(), folder); !slices.Equal(got, want) {
			t.Errorf("%s has %s", folder, got)
		}
	}
	if !strings.Contains(notices[0], "have 2 other rows") {
		t.Errorf("the notices are %q", notices)
	}
	expectSound(t, table.Lake())
}

func TestAPredicateSelectsMarkersThatHaveNoRow(t *testing.T) {
	table, _ := tendedTable(t)
	must(table.DeleteKeys(t.Context(), rowsOfIDs(5, 8, 9), DeleteOptions{}))
	must(purgeWhere(t.Context(), table, where(func(row string) bool { return row == `{"id":8,"p":null,"ts":5}` }), WriteOptions{}))
	if result := must(table.Upsert(t.Context(), rowsOfIDs(1, 8, 9), UpsertOptions{})); result.Inserted != 1 || result.Stale != 1 {
		t.Errorf("late rows give %+v", result)
	}
}

// textKeys has the rows "1" and "row", and the marker "mark". v2 has deleted the second row, and v3 has made the key a number.
func textKeys(t *testing.T) *Table {
	lake := newLake(t)
	options := CreateOptions{Schema: must(schema.Parse("id string, ts int")), Key: []string{"id"}, Precombine: []string{"ts"}}
	must(lake.Create(t.Context(), "t", jsonInputs(`{"id":"1","ts":1}`, `{"id":"row","ts":1}`), options))
	table := must(lake.Table(t.Context(), "t"))
	must(table.DeleteKeys(t.Context(), jsonInputs(`{"id":"mark","ts":5}`), DeleteOptions{}))
	must(table.DeleteKeys(t.Context(), jsonInputs(`{"id":"row"}`), DeleteOptions{}))
	alter(t, table, "type id=int64")
	return table
}

func TestAPurgeReachesWhatARestoreHasUnconverted(t *testing.T) {
	table := textKeys(t)
	keys := func() []Input { return jsonInputs(`{"id":"mark"}`, `{"id":"row"}`) }
	if _, err := table.PurgeKeys(t.Context(), jsonInputs(`{"id":1}`), WriteOptions{}); err == nil || !strings.Contains(err.Error(), "vacuum the versions") {
		t.Errorf("with an old key that is no number, a purge gives %v", err)
	}
	must(table.Restore(t.Context(), "1", WriteOptions{}))
	must(table.PurgeKeys(t.Context(), keys(), WriteOptions{}))
	expectRows(t, table.Lake(), "t/v0", `{"id":"1","ts":1}`)
	if result := must(table.Upsert(t.Context(), keys(), UpsertOptions{})); result.Inserted != 2 {
		t.Errorf("late rows give %+v", result)
	}
}

func TestADryRunOfAPurgeThatIsOvertaken(t *testing.T) {
	lake := newLake(t)
	must(lake.Create(t.Context(), "t", rowsOfIDs(1, 1, 2), CreateOptions{Key: []string{"id"}, Precombine: []string{"ts"}}))
	table, other := must(lake.Table(t.Context(), "t")), must(must(Open(lake.Dir())).Table(t.Context(), "t"))
	must(table.DeleteKeys(t.Context(), rowsOfIDs(2, 2), DeleteOptions{}))
	alter(t, table, "type id=string")
	lake.engine().Store = watchedStore{lake.engine().Store, func(string) { must(other.DeleteKeys(t.Context(), jsonInputs(`{"id":"a","ts":1}`), DeleteOptions{})) }}
	isFirst := func(row string) bool { return strings.HasPrefix(row, `{"id":"1"`) }
	if result := must(purgeWhere(t.Context(), table, where(isFirst), WriteOptions{DryRun: true})); result.Purged != 1 {
		t.Errorf("it gives %+v", result)
	}
}

func TestAPurgeErasesPathsThatHoldValues(t *testing.T) {
	table := newKeyedTable(t, 2)
	must(table.Upsert(t.Context(), []Input{{Path: "in/v=7/rows.csv", Reader: strings.NewReader("id\n5\n")}}, UpsertOptions{WriteOptions: WriteOptions{TxnID: "a"}}))
	must(table.PurgeKeys(t.Context(), csvOf(5, 6, 1, 0), WriteOptions{}))
	if stored := string(must(os.ReadFile(filepath.Join(table.Lake().Dir(), core.MetaFile)))); strings.Contains(stored, "v=7") || !strings.Contains(stored, "rows.csv") {
		t.Error("the metadata has the path with a value, or lacks the other")
	}
}

func TestOlderFormatsCanBeTended(t *testing.T) {
	t.Parallel()
	for fixture, name := range map[string]string{"format1": "people", "format2": "write", "format3": "t"} {
		lake := openFixture(t, fixture)
		expectSound(t, lake)
		table, first := must(lake.Table(t.Context(), name)), readRows(t, lake, name+"/v1")
		isChosen := func(row string) bool { return strings.Contains(row, `"id":2,`) || strings.Contains(row, `"key":2,`) }
		if result := must(purgeWhere(t.Context(), table, where(isChosen), WriteOptions{})); result.Purged == 0 {
			t.Errorf("a purge of %s gives %+v", fixture, result)
		}
		expectSound(t, lake)
		must(table.Compact(t.Context(), CompactOptions{}))
		must(table.Restore(t.Context(), "1", WriteOptions{}))
		endListings(lake)
		must(lake.Vacuum(t.Context(), atOnce()))
		expectRows(t, lake, name+"/latest", slices.DeleteFunc(first, func(row string) bool { return isChosen(row) || strings.Contains(row, `"id":"2"`) })...)
		expectSound(t, lake)
	}
}

func TestAPurgeFindsRowsByColumnsAndTypesThatAreGone(t *testing.T) {
	table := newKeyedTable(t, 1)
	lake := table.Lake()
	alter(t, table, "type id=int8", "add email string", "add phone string")
	alter(t, table, "type id=int64")
	must(table.Append(t.Context(), jsonInputs(`{"id":1,"email":"a"}`+"\n"+`{"id":2,"phone":"b"}`+"\n"+`{"id":5000000000}`+"\n"+`{"id":3}`), WriteOptions{}))
	must(table.Restore(t.Context(), "1", WriteOptions{}))
	alter(t, table, "drop email", "drop phone", "add email string")
	for _, text := range []string{`"email":"a"`, `"phone":"b"`, `"id":5000000000`} {
		if result := must(purgeWhere(t.Context(), table, where(func(row string) bool { return strings.Contains(row, text) }), WriteOptions{})); result.Purged != 1 {
			t.Errorf("purging %s gives %+v", text, result)
		}
	}
	must(table.PurgeKeys(t.Context(), csvOf(0, 1, 1, 0), WriteOptions{}))
	expectRows(t, lake, "t/v3", `{"id":3,"v":null,"email":null,"phone":null}`)
	expectSound(t, lake)
}

func TestAPurgeFreesTheFilesOfACreateThatCrashed(t *testing.T) {
	table := newKeyedTable(t, 2)
	orphans := filepath.Join(table.Lake().Dir(), core.DataFolder, core.RandomID())
	must(0, os.CopyFS(orphans, os.DirFS(filepath.Join(table.Lake().Dir(), core.DataFolder, table.ID()))))
	if must(table.PurgeKeys(t.Context(), csvOf(0, 1, 1, 0), WriteOptions{})); core.Exists(orphans) {
		t.Error("they are still there")
	}
}

func TestAPurgeErasesAClaimUnlessItsMountLives(t *testing.T) {
	table := newKeyedTable(t, 2)
	claim := filepath.Join(table.Lake().Dir(), lake.SubmissionsFolder, "claim")
	input := filepath.Join(claim, "input", "rows.csv")
	must(0, errors.Join(os.MkdirAll(filepath.Dir(input), 0o777), os.WriteFile(input, []byte("id\n0\n7\n"), 0o666)))
	mount := must(os.Open(claim))
	must(0, syscall.Flock(int(mount.Fd()), syscall.LOCK_EX))
	result, err := table.PurgeKeys(t.Context(), csvOf(0, 1, 1, 0), WriteOptions{})
	if !errors.Is(err, ErrNotAllPurged) || !errors.Is(err, ErrOutcomeUnknown) || !strings.Contains(err.Error(), input) || result.Purged != 1 {
		t.Errorf("while the mount lives, a purge gives %+v, %v", result, err)
	}
	must(0, errors.Join(syscall.Flock(int(mount.Fd()), syscall.LOCK_UN), mount.Close()))
	if must(table.PurgeKeys(t.Context(), csvOf(0, 1, 1, 0), WriteOptions{})); string(must(os.ReadFile(input))) != "id\n7\n" {
		t.Errorf("the input is %q", must(os.ReadFile(input)))
	}
}
