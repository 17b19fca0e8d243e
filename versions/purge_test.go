package versions

import (
	"slices"
	"strings"
	"testing"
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
	must(table.PurgeWhere(t.Context(), where(func(row string) bool { return strings.Contains(row, `"v":7`) }), options))
	for folder, want := range map[string][]string{
		"t/changes/1": {"id:0,v:0,:delete", "id:1,v:0,:update_preimage", "id:1,v:1,:update_postimage"},
		"t/changes/2": {"id:0,v:2,:insert", "id:1,v:1,:update_preimage", "id:1,v:2,:update_postimage"},
	} {
		if got := changeTypes(t, table.lake, folder); !slices.Equal(got, want) {
			t.Errorf("%s has %s", folder, got)
		}
	}
	if !strings.Contains(notices[0], "have 2 other rows") {
		t.Errorf("the notices are %q", notices)
	}
	expectSound(t, table.lake)
}

func TestAPredicateSelectsAMarkerOnlyByWhatItHolds(t *testing.T) {
	table, _ := tendedTable(t)
	must(table.DeleteKeys(t.Context(), rowsOfIDs(5, 8, 9), DeleteOptions{}))
	must(table.PurgeWhere(t.Context(), where(func(row string) bool { return strings.Contains(row, `"p":null`) }), WriteOptions{}))
	must(table.PurgeWhere(t.Context(), where(hasID(8)), WriteOptions{}))
	if result := must(table.Upsert(t.Context(), rowsOfIDs(1, 8, 9), UpsertOptions{})); result.Inserted != 1 || result.Stale != 1 {
		t.Errorf("late rows give %+v", result)
	}
}

func TestOlderFormatsCanBeTended(t *testing.T) {
	t.Parallel()
	for fixture, name := range map[string]string{"format1": "people", "format2": "write", "format3": "t"} {
		lake := openFixture(t, fixture)
		expectSound(t, lake)
		table, first := must(lake.Table(t.Context(), name)), readRows(t, lake, name+"/v1")
		isChosen := func(row string) bool { return strings.Contains(row, `"id":2,`) || strings.Contains(row, `"key":2,`) }
		if result := must(table.PurgeWhere(t.Context(), where(isChosen), WriteOptions{})); result.Purged == 0 || must(lake.readFormat()) != formatTended {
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
