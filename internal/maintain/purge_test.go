package maintain_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

func changeTypes(t *testing.T, table *writetest.Table, folder string) (changes []string) {
	for _, line := range writetest.ReadFolder(t, table.Tree, folder) {
		change, _, _ := strings.Cut(line, `,"_commit_version"`)
		changes = append(changes, strings.NewReplacer(`"`, "", "_change_type", "").Replace(change[1:]))
	}
	return slices.Sorted(slices.Values(changes))
}

func TestPurgingHalfOfAnUpdateLeavesTheOtherAlone(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 2)
	table.Do(write.Upsert{Inputs: jsonRows(`{"id":0,"v":7}`, `{"id":1,"v":1}`)})
	table.Do(write.Upsert{Inputs: csvRows(0, 2, 1, 2)})
	var notices []string
	options := write.Options{Notice: func(text string) { notices = append(notices, text) }}
	must(purgeWhere(t.Context(), table, writetest.Where(func(row string) bool { return strings.Contains(row, `"v":7`) }), options))
	for folder, want := range map[string][]string{
		"t/changes/1": {"id:0,v:0,:delete", "id:1,v:0,:update_preimage", "id:1,v:1,:update_postimage"},
		"t/changes/2": {"id:0,v:2,:insert", "id:1,v:1,:update_preimage", "id:1,v:2,:update_postimage"},
	} {
		if got := changeTypes(t, table, folder); !slices.Equal(got, want) {
			t.Errorf("%s has %s", folder, got)
		}
	}
	if !strings.Contains(notices[0], "have 2 other rows") {
		t.Errorf("the notices are %q", notices)
	}
	expectSound(t, table)
}

// textKeys has the rows "1" and "row", and a tombstone for "mark". v2 has deleted the second row, and v3 has made the key a number.
func textKeys(t *testing.T) *writetest.Table {
	table := writetest.New(t, write.Create{
		Inputs: jsonRows(`{"id":"1","ts":1}`, `{"id":"row","ts":1}`),
		Schema: must(schema.Parse("id string, ts int")), Key: []string{"id"}, Precombine: []string{"ts"},
	})
	table.Do(write.Delete{Inputs: jsonRows(`{"id":"mark","ts":5}`)})
	table.Do(write.Delete{Inputs: jsonRows(`{"id":"row"}`)})
	table.Alter("type id=int64")
	return table
}

func TestAPurgeReachesWhatARestoreHasUnconverted(t *testing.T) {
	t.Parallel()
	table := textKeys(t)
	keys := func() []input.Input { return jsonRows(`{"id":"mark"}`, `{"id":"row"}`) }
	if _, err := (purge.Purge{Keys: jsonRows(`{"id":1}`)}).Run(t.Context(), table.Table, write.Options{}); err == nil || !strings.Contains(err.Error(), "vacuum the versions") {
		t.Errorf("with an old key that is no number, a purge gives %v", err)
	}
	table.Do(restore.Restore{Version: "1"})
	table.Do(purge.Purge{Keys: keys()})
	table.Expect("t/v0", `{"id":"1","ts":1}`)
	if result := table.Do(write.Upsert{Inputs: keys()}); result.Inserted != 2 {
		t.Errorf("late rows give %+v", result)
	}
}

func TestADryRunOfAPurgeThatIsOvertaken(t *testing.T) {
	t.Parallel()
	table := writetest.New(t, write.Create{Inputs: jsonRows(`{"id":1,"ts":1}`, `{"id":2,"ts":1}`), Key: []string{"id"}, Precombine: []string{"ts"}})
	other := writetest.Open(t, table.Lake.Dir)
	table.Do(write.Delete{Inputs: jsonRows(`{"id":2,"ts":2}`)})
	table.Alter("type id=string")
	writetest.Watch(table.Lake, func(string) { other.Do(write.Delete{Inputs: jsonRows(`{"id":"a","ts":1}`)}) })
	isFirst := func(row string) bool { return strings.HasPrefix(row, `{"id":"1"`) }
	if result := must(purgeWhere(t.Context(), table, writetest.Where(isFirst), write.Options{DryRun: true})); result.Purged != 1 {
		t.Errorf("it gives %+v", result)
	}
}

func TestAPurgeErasesPathsThatHoldValues(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 2)
	must(write.Upsert{Inputs: []input.Input{{Path: "in/v=7/rows.csv", Reader: strings.NewReader("id\n5\n")}}}.Run(t.Context(), table.Table, write.Options{TxnID: "a"}))
	table.Do(purge.Purge{Keys: csvRows(5, 6, 1, 0)})
	if stored := string(must(os.ReadFile(filepath.Join(table.Lake.Dir, lake.MetaFile)))); strings.Contains(stored, "v=7") || !strings.Contains(stored, "rows.csv") {
		t.Error("the metadata has the path with a value, or lacks the other")
	}
}

func TestAPurgeFindsRowsByColumnsAndTypesThatAreGone(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 1)
	table.Alter("type id=int8", "add email string", "add phone string")
	table.Alter("type id=int64")
	table.Do(write.Append{Inputs: jsonRows(`{"id":1,"email":"a"}` + "\n" + `{"id":2,"phone":"b"}` + "\n" + `{"id":5000000000}` + "\n" + `{"id":3}`)})
	table.Do(restore.Restore{Version: "1"})
	table.Alter("drop email", "drop phone", "add email string")
	for _, text := range []string{`"email":"a"`, `"phone":"b"`, `"id":5000000000`} {
		if result := must(purgeWhere(t.Context(), table, writetest.Where(func(row string) bool { return strings.Contains(row, text) }), write.Options{})); result.Purged != 1 {
			t.Errorf("purging %s gives %+v", text, result)
		}
	}
	table.Do(purge.Purge{Keys: csvRows(0, 1, 1, 0)})
	table.Expect("t/v3", `{"id":3,"v":null,"email":null,"phone":null}`)
	expectSound(t, table)
}

func TestAPurgeFreesTheFilesOfACreateThatCrashed(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 2)
	orphans := filepath.Join(table.Lake.Dir, lake.DataFolder, lake.RandomID())
	must(0, os.CopyFS(orphans, os.DirFS(filepath.Join(table.Lake.Dir, lake.DataFolder, table.ID))))
	if table.Do(purge.Purge{Keys: csvRows(0, 1, 1, 0)}); lake.Exists(orphans) {
		t.Error("they are still there")
	}
}

func TestAPurgeErasesASubmissionUnlessItsMountLives(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 2)
	submission := filepath.Join(table.Lake.Dir, lake.SubmissionsFolder, "submission")
	input := filepath.Join(submission, "input", "rows.csv")
	must(0, errors.Join(os.MkdirAll(filepath.Dir(input), 0o777), os.WriteFile(input, []byte("id\n0\n7\n"), 0o666)))
	mount := must(os.Open(submission))
	must(0, syscall.Flock(int(mount.Fd()), syscall.LOCK_EX))
	result, err := (purge.Purge{Keys: csvRows(0, 1, 1, 0)}).Run(t.Context(), table.Table, write.Options{})
	if !errors.Is(err, purge.ErrNotAllPurged) || !errors.Is(err, lake.ErrOutcomeUnknown) || !strings.Contains(err.Error(), input) || result.Purged != 1 {
		t.Errorf("while the mount lives, a purge gives %+v, %v", result, err)
	}
	must(0, errors.Join(syscall.Flock(int(mount.Fd()), syscall.LOCK_UN), mount.Close()))
	if table.Do(purge.Purge{Keys: csvRows(0, 1, 1, 0)}); string(must(os.ReadFile(input))) != "id\n7\n" {
		t.Errorf("the input is %q", must(os.ReadFile(input)))
	}
}
