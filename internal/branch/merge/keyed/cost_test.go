package keyed_test

import (
	"path/filepath"
	"testing"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

func (w *world) dataFiles() []string {
	return must(filepath.Glob(filepath.Join(w.lake.Dir, "_data", "*", "*.parquet")))
}

// meteredMerge merges b into main, and returns the bytes that it reads of data files and of key indexes.
func (w *world) meteredMerge() (data, index int64) {
	ofData, ofIndex := writetest.Meter(w.lake, ".parquet"), writetest.Meter(w.lake, ".index")
	if conflicts := w.tryMerge("b", "main", threeway.Neither); conflicts != nil {
		w.Fatal(conflicts)
	}
	return ofData.Load(), ofIndex.Load()
}

func TestAMergeCostsWhatTheSourceChanged(t *testing.T) {
	const rows, step = 50_000, 5000
	w := newWorld(t, "", write.Create{Inputs: writetest.CSV(0, rows, 1, 0), Key: []string{"id"}})
	w.lake.Inlining.CommitBytes = 0
	w.lake.Sizes.FileBytes = 100_000 // so that the first file is not small, and compaction keeps its positions
	w.branch("b")
	compact := []writetest.Operation{maintain.Compact{}}
	const fewBlocks = 100 << 10 // the whole index has 600 kB
	for i, c := range []struct {
		name               string
		onSource, onTarget []writetest.Operation
		mostIndex          int64
	}{
		{name: "an unchanged target", mostIndex: fewBlocks},
		{name: "deletes", onSource: []writetest.Operation{write.Delete{Inputs: writetest.CSV(100, rows, step, 0)}}, mostIndex: fewBlocks},
		{name: "a changed target", onTarget: []writetest.Operation{write.Upsert{Inputs: writetest.CSV(99, rows, 100, 1)}}, mostIndex: fewBlocks},
		{name: "a compacted target", onTarget: compact, mostIndex: fewBlocks},
		{name: "a sorted target", onTarget: []writetest.Operation{maintain.Compact{SortBy: []string{"v"}}}, mostIndex: 2 * fewBlocks},
	} {
		w.do("b", write.Upsert{Inputs: writetest.CSV(i, rows, step, 1)})
		w.do("b", c.onSource...)
		w.do("main", c.onTarget...)
		files := len(w.dataFiles())
		data, index := w.meteredMerge()
		if _, commit := w.head("main"); commit.Updated != rows/step || data > 0 || index == 0 || index > c.mostIndex || len(w.dataFiles()) > files {
			t.Errorf("with %s, a merge of %d updates reads %d bytes of rows and %d of the index, and adds %d files",
				c.name, commit.Updated, data, index, len(w.dataFiles())-files)
		}
	}

	w.do("b", write.Upsert{Inputs: writetest.CSV(50, rows, step, 1)}, maintain.Compact{})
	if data, index := w.meteredMerge(); data > 10_000 || index > 2*fewBlocks {
		t.Errorf("with a compacted source, the merge reads %d bytes of rows and %d of the index", data, index)
	}
	w.do("b", write.Upsert{Inputs: writetest.CSV(60, rows, step, 1)}, maintain.Compact{SortBy: []string{"v"}})
	if _, index := w.meteredMerge(); index > 3*fewBlocks {
		t.Errorf("with a sorted source, the merge reads %d bytes of the index", index)
	}
	w.check()
}
