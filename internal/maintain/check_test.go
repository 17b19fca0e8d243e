package maintain_test

import (
	"os"
	"path/filepath"
	"testing"

	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

func TestCheckRepairsAnIndexButNotADataFile(t *testing.T) {
	t.Parallel()
	for extension, isRepairable := range map[string]bool{".index": true, ".parquet": false} {
		table := writetest.Keyed(t, 10)
		name := storedFiles(table, extension)[0]
		damaged := must(os.ReadFile(name))
		damaged[10] ^= 1
		must(0, os.WriteFile(name, damaged, 0o666))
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
