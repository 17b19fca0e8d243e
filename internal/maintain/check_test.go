package maintain_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
)

func TestCheckRepairsAnIndexButNotADataFile(t *testing.T) {
	t.Parallel()
	for extension, isRepairable := range map[string]bool{".index": true, ".parquet": false} {
		table := writetest.Keyed(t, 10)
		name := storedFiles(table, extension)[0]
		flipByte(name)
		faults := must(check.Run(t.Context(), table.Tree, check.Options{Repair: true})).Faults
		if len(faults) != 1 || filepath.Base(faults[0].File) != filepath.Base(name) || faults[0].Repaired != isRepairable {
			t.Fatalf("with a damaged %s, check finds %+v", extension, faults)
		}
		if isRepairable {
			if result := table.Do(write.Upsert{Inputs: csvRows(5, 15, 1, 1)}); result.Updated != 5 || result.Inserted != 5 {
				t.Errorf("after the repair, an upsert gives %+v", result)
			}
			expectSound(t, table)
		}
	}
}

func flipByte(name string) {
	damaged := must(os.ReadFile(name))
	damaged[10] ^= 1
	must(0, os.WriteFile(name, damaged, 0o666))
}

// sharing returns a lake whose table t shares its objects with a branch, a deleted branch and a clone.
func sharing(t *testing.T) (l tables, object func(extension string) string) {
	table := writetest.Keyed(t, 10)
	l = tables{table.Lake, t}
	l.branch("b", "")
	l.branch("gone", "")
	l.deleteBranch("gone")
	l.clone("t", "u")
	return l, func(extension string) string { return storedFiles(table, extension)[0] }
}

func placesOf(faults []check.Fault) (places []string) {
	for _, fault := range faults {
		place, _, _ := strings.Cut(fault.String(), ":")
		places = append(places, place)
	}
	return slices.Sorted(slices.Values(places))
}

func TestCheckReadsASharedFileOnceAndNamesEachTableThatItHarms(t *testing.T) {
	t.Parallel()
	l, object := sharing(t)
	flipByte(object(".parquet"))
	var opens atomic.Int32
	writetest.Watch(l.Lake, func(string) { opens.Add(1) })
	r := l.check("", check.Options{})
	if want := []string{"@b/t", "@gone/t (deleted branch)", "t", "u"}; !slices.Equal(placesOf(r.Faults), want) || r.Branches != 3 || r.Tables != 4 || r.Files != 2 {
		t.Errorf("check gives %+v", r)
	}
	if opens.Load() != 2 {
		t.Errorf("the data file and the index were opened %d times", opens.Load())
	}
	if r := l.check("b", check.Options{}); !slices.Equal(placesOf(r.Faults), []string{"@b/t"}) || r.Tables != 1 {
		t.Errorf("on the branch, check gives %+v", r)
	}
}

func TestARepairLeavesEveryRelativeWithAWholeIndex(t *testing.T) {
	t.Parallel()
	for _, on := range []string{"", "b"} {
		l, object := sharing(t)
		flipByte(object(".index"))
		if faults := l.check(on, check.Options{Table: "t", Repair: true}).Faults; len(faults) != 1 || !faults[0].Repaired {
			t.Fatalf("check finds %+v", faults)
		}
		if faults := l.check("", check.Options{Repair: true}).Faults; !slices.Equal(placesOf(faults), []string{"u"}) || !faults[0].Repaired {
			t.Fatalf("only the clone has its own entry for the run, but check finds %+v", faults)
		}
		must(branch.Undelete{Name: "gone"}.Run(t.Context(), l.Lake))
		for _, address := range []string{"t", "u", "b:t", "gone:t"} {
			if result := l.do(address, write.Upsert{Inputs: csvRows(5, 15, 1, 1)}); result.Updated != 5 {
				t.Errorf("after the repair, an upsert to %s gives %+v", address, result)
			}
		}
		l.expectSound()
	}
}

func TestAForkOfAVersionWithASalvagedIndexTakesNoWriteUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 10)
	l, run := tables{table.Lake, t}, storedFiles(table, ".index")[0]
	then := table.Do(writetest.Alteration("set merge=on-write")).Time
	table.Do(write.Overwrite{Inputs: csvRows(0, 1, 1, 0)})
	flipByte(run)
	l.check("", check.Options{Repair: true})
	l.branch("old", then.String())
	if _, err := (write.Upsert{Inputs: csvRows(5, 15, 1, 1)}).Run(t.Context(), l.table("old:t"), write.Options{}); !errors.Is(err, lake.ErrDamaged) {
		t.Fatalf("the upsert gives %v", err)
	}
	l.check("old", check.Options{Repair: true})
	if result := l.do("old:t", write.Upsert{Inputs: csvRows(5, 15, 1, 1)}); result.Updated != 5 {
		t.Errorf("after the repair, an upsert gives %+v", result)
	}
}

func TestCheckFindsTheLostEntriesOfBranches(t *testing.T) {
	t.Parallel()
	for kind, problem := range map[string]string{
		"e": "do not hold the number of rows", "j": "link", "k": "merge base with main is missing",
		"m": "entry of its branch", "g": "from which it has its versions", "T": `lake tag "v"`, "c": "is missing",
	} {
		table := writetest.Keyed(t, 2)
		l := tables{table.Lake, t}
		l.branch("b", "")
		l.branch("freed", "")
		l.do("b:t", write.Upsert{Inputs: csvRows(0, 1, 1, 1)})
		l.do("freed:t", write.Append{Inputs: csvRows(5, 6, 1, 1)})
		l.branch("heir", "freed")
		l.deleteBranch("freed")
		l.vacuum()
		l.expectSound()
		must(0, l.Update(t.Context(), func(tx *meta.Tx) error {
			if kind == "T" { // a lake tag whose point is lost
				return tx.PutLakeTag(meta.Branch{}, meta.LakeTag{Name: "v", Point: meta.Moment{Time: 1}})
			}
			var keys [][]byte
			must(0, tx.KV().Scan([]byte(kind), []byte{kind[0] + 1}, func(key, _ []byte) error {
				keys = append(keys, slices.Clone(key))
				return nil
			}))
			for _, key := range keys {
				must(0, tx.KV().Delete(key))
			}
			return nil
		}))
		if faults := l.check("", check.Options{}).Faults; !strings.Contains(fmt.Sprint(faults), problem) {
			t.Errorf("without the entries %q, check finds %v", kind, faults)
		}
	}
}
