package versions

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	core "lakefs-mount/internal/lake"
)

func TestOnlyAWidenedColumnIsEncodedAgain(t *testing.T) {
	lake := newLake(t)
	table := newTable(t, lake, "n int8, secret string, text string")
	var lines strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&lines, `{"n":%d,"secret":"hunter2","text":%q}`+"\n", i%100, core.RandomID())
	}
	must(table.Append(t.Context(), jsonInputs(lines.String()), WriteOptions{}))
	serve := func() (served []byte, cached int64) {
		served = must(fs.ReadFile(lake.FS(t.Context()), must(fs.Glob(lake.FS(t.Context()), "t/latest/*"))[0]))
		for _, name := range must(filepath.Glob(filepath.Join(lake.Dir(), core.CacheName, "*"))) {
			cached += must(os.Stat(name)).Size()
		}
		return served, cached
	}
	if served, _ := serve(); !bytes.Contains(served, []byte("hunter2")) {
		t.Fatal("the value does not show in the stored file")
	}
	alter(t, table, "drop secret", "add secret string", "rename text=words", "type n=int32")
	if served, cached := serve(); bytes.Contains(served, []byte("hunter2")) || cached > 0 {
		t.Errorf("the dropped column is served, or splicing cached %d bytes", cached)
	}
	alter(t, table, "type n=int64")
	if served, cached := serve(); cached == 0 || cached > int64(len(served))/10 {
		t.Errorf("widening caches %d bytes for a file of %d", cached, len(served))
	}
}

// The changes of two partitions share a file once those are one.
func TestNamesOfChangesOutlastAConversionThatJoinsPartitions(t *testing.T) {
	lake, listed := newLake(t), listings{}
	table := newTable(t, lake, "p string", "p")
	must(table.Append(t.Context(), jsonInputs(`{"p":"7.0"}`, `{"p":"7"}`), WriteOptions{}))
	for _, flag := range []string{"type p=int8", "type p=string"} {
		listed.add(t, lake, "t/latest", "t/changes/0..")
		alter(t, table, flag)
	}
	listed.check(t, lake)
	if changes := strings.Join(readFolder(t, lake, "t/changes/0.."), ""); strings.Count(changes, `"p":"7"`) != 2 {
		t.Errorf("the changes are %s", changes)
	}
	must(table.Overwrite(t.Context(), jsonInputs(`{"p":"7"}`), OverwriteOptions{Partitions: true}))
	expectRows(t, lake, "t/latest", `{"p":"7"}`)
}
