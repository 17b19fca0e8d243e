package versions

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDamageIsNotMergedOrTakenForAMissingKey(t *testing.T) {
	for _, extension := range []string{".parquet", ".bitmaps", ".index"} {
		lake := newLake(t)
		must(lake.Create(t.Context(), "t", jsonInputs(newRows()...), CreateOptions{Key: []string{"id"}, Merge: MergeOnWrite}))
		table := must(lake.Table(t.Context(), "t"))
		must(table.DeleteKeys(t.Context(), jsonInputs(`{"id":0}`), DeleteOptions{}))
		for _, name := range must(filepath.Glob(filepath.Join(lake.dir, dataFolder, "*", "*"+extension))) {
			data := must(os.ReadFile(name))
			for i := 10; i < min(len(data), 60); i++ {
				data[i] ^= 1
			}
			if err := os.WriteFile(name, data, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := table.Upsert(t.Context(), jsonInputs(`{"id":1,"p":7}`), UpsertOptions{}); err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Errorf("with damaged %s, an upsert gives %v", extension, err)
		}
		name := must(fs.Glob(lake.FS(t.Context()), "t/changes/1/*"))[0]
		if _, err := fs.ReadFile(lake.FS(t.Context()), name); extension != ".index" && (err == nil || !strings.Contains(err.Error(), "checksum")) {
			t.Errorf("with damaged %s, reading changes gives %v", extension, err)
		}
	}
}
