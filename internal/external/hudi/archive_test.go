package hudi

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/external/tablefolder"
)

const historySchema = "instantTime:string completionTime:string action:string metadata:bytes"

// oldArchiveEntry has a field that is not read, as Hudi's has many.
type oldArchiveEntry struct {
	Begun       string            `avro:"commitTime"`
	Version     int32             `avro:"version"`
	Action      string            `avro:"actionType"`
	State       string            `avro:"actionState"`
	Commit      *archivedMetadata `avro:"hoodieCommitMetadata"`
	Replacement *archivedMetadata `avro:"hoodieReplaceCommitMetadata"`
}

var oldArchiveType = must(avro.SchemaFor[oldArchiveEntry]())

func (tb *table) glob(pattern string) []string {
	return must(filepath.Glob(filepath.Join(tb.dir, pattern)))
}

// archive moves some writes out of the timeline, into a new file of the archive.
func (tb *table) archive(seconds ...int) (file string) {
	writes := must(readTimeline(tb.Context(), tablefolder.Local(tb.dir), tb.timelineDir())).writes
	defer tb.drop(seconds...)
	if tb.version >= 8 {
		var rows []row
		for _, second := range seconds {
			w := writes[at(second)]
			rows = append(rows, row{"instantTime": w.begun, "completionTime": w.completed, "action": w.action, "metadata": tb.content(w.file)})
		}
		return tb.addHistory(rows...)
	}
	records := [][]byte{must(oldArchiveType.Encode(&oldArchiveEntry{Begun: at(99), Action: "clean", State: "COMPLETED"}))}
	for _, second := range seconds {
		w := writes[at(second)]
		e := oldArchiveEntry{Begun: w.begun, Action: w.action, State: "INFLIGHT", Commit: new(archivedMetadata)}
		records = append(records, must(oldArchiveType.Encode(&e)))
		if must(0, decodeCommit(tb.content(w.file), e.Commit)); w.action == "replacecommit" {
			e.Commit, e.Replacement = nil, e.Commit
		}
		e.State = "COMPLETED"
		records = append(records, must(oldArchiveType.Encode(&e)))
	}
	file = fmt.Sprintf("%s/archived/.commits_.archive.%d_1-0-1", MetaDir, 1+len(tb.glob(MetaDir+"/archived/*")))
	tb.write(file, blockOf(avroBlock, 0, avroContent(records), header{schemaKey: oldArchiveType.String()}))
	return file
}

// addHistory adds a file to the archive of table version 8 and later.
func (tb *table) addHistory(rows ...row) (file string) {
	var records [][]byte
	for _, r := range rows {
		records = append(records, must(avro.MustParse(recordSchema(historySchema)).Encode(r)))
	}
	dir := tb.timelineDir() + "/history"
	file = fmt.Sprintf("%s/%s_%s_0.parquet", dir, rows[0]["instantTime"], rows[len(rows)-1]["instantTime"])
	tb.write(file, parquetOf(recordSchema(historySchema), records))
	var files []row
	for _, name := range tb.glob(dir + "/*.parquet") {
		files = append(files, row{"fileName": path.Base(name)})
	}
	tb.write(path.Join(dir, "manifest_1"), must(json.Marshal(row{"files": files})))
	tb.write(path.Join(dir, "_version_"), []byte("1"))
	return file
}

// attachAgain starts over with an empty instant index and cache.
func (tb *table) attachAgain() {
	tb.options = newOptions(tb)
	tb.reader = NewReader(tablefolder.Local(tb.dir), tb.options)
}

// wantNewest checks the reader that has followed the table, and one that sees it for the first time.
func (tb *table) wantNewest(want ...string) {
	tb.Helper()
	tb.wantRows(newest, want...)
	fresh := *tb
	fresh.attachAgain()
	fresh.wantRows(newest, want...)
}

// orphan writes the base file of a task's second attempt in the first write, which no commit names.
func (tb *table) orphan(group string, rows ...row) {
	tb.write(group+"_0-1-3_"+at(1)+".parquet", parquetOf(tb.fileSchema(), tb.encode(rows)))
}

func TestAFailedTasksFilesNeverShow(t *testing.T) {
	inEachLayout(t, func(tb *table) {
		tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")), tb.base("h", 1, 0, item("b", 1, "y")))
		tb.orphan("twin", item("a", 1, "x"))
		tb.orphan("h", item("b", 1, "half written"))
		tb.commit(upsert, 2, tb.log("logs", 2, 2, tb.avro(2, item("c", 1, "z"))))
		tb.log("twin-logs", 2, 2, tb.avro(2, item("c", 1, "z")))
		tb.commit(upsert, 3)
		want := []string{"a 1 x", "b 1 y", "c 1 z"}
		tb.wantNewest(want...)
		tb.archive(1)
		tb.wantNewest(want...)
		tb.archive(2)
		tb.wantNewest(want...)
		tb.commit(upsert, 4)
		tb.wantNewest(want...)
		if step := must(must(tb.reader.Log(tb.Context())).Diff(tb.Context(), 3)); len(step.Added)+len(step.Removed) > 0 {
			tb.Errorf("an empty commit is the step %+v", step)
		}
	})
}

func TestSavepointKeepsReplacedFilesButNotTheirRows(t *testing.T) {
	inEachLayout(t, func(tb *table) {
		tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "saved")))
		tb.mark(1, "savepoint")
		tb.commit(overwrite, 2, tb.base("h", 2, 0, item("b", 1, "y")))
		tb.commit(upsert, 3, tb.base("i", 3, 0, item("c", 1, "z")))
		want := []string{"b 1 y", "c 1 z"}
		tb.wantNewest(want...)
		tb.archive(2)
		tb.wantNewest(want...)
		tb.wantRows(0, "a 1 saved")
		late := *tb
		late.attachAgain()
		late.wantRows(0, "a 1 saved")
		checkDiffs(tb, late.reader)

		tb.remove(tb.timelineDir() + "/*.savepoint")
		tb.wantNewest(want...)
		late.wantVersions("v1") // a clean may now take files of v0 that nothing names
		tb.archive(1)
		tb.wantNewest(want...)
		late.wantRows(newest, want...)
	})
}

func TestWritesThatAreArchivedLateHideNoEarlierFile(t *testing.T) {
	inEachLayout(t, func(tb *table) {
		tb.commit(upsert, 1)
		tb.commit(upsert, 2, tb.base("g", 2, 0, item("a", 1, "saved")))
		tb.commit(overwrite, 3, tb.base("h", 3, 0, item("b", 1, "y")))
		tb.commit(upsert, 4)
		tb.archive(3)
		tb.archive(1)
		tb.wantNewest("b 1 y")
	})
}

func TestADamagedArchiveMattersOnlyWhereFilesMayBeDead(t *testing.T) {
	inEachLayout(t, func(tb *table) {
		tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")))
		tb.commit(upsert, 2)
		file := tb.archive(1)
		tb.write(file, blockOf(avroBlock, 0, []byte("damaged"), header{schemaKey: oldArchiveType.String()}))
		tb.wantNewest("a 1 x")
		tb.orphan("twin", item("a", 1, "x"))
		tb.attachAgain()
		tb.wantError(newest, file)
	})
}

func TestAnUpgradedTableFallsBackOnItsOldArchive(t *testing.T) {
	tb := newTable(t, 6)
	tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")))
	tb.orphan("twin", item("a", 1, "x"))
	old := tb.archive(1)
	tb.version = 8
	tb.write(propertiesFile, append(tb.content(propertiesFile), "\nhoodie.table.version=8\nhoodie.archivelog.folder=history"...))
	copied := tb.addHistory(row{"instantTime": at(1), "completionTime": at(1), "action": "commit", "metadata": []byte{2, 2, 0}})
	tb.commit(upsert, 2)
	tb.wantNewest("a 1 x")
	tb.remove(old)
	tb.attachAgain()
	tb.wantError(newest, copied, at(1))
}

func TestAnArchiveIsParsedOnceForEachCache(t *testing.T) {
	inEachLayout(t, func(tb *table) {
		tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")))
		tb.orphan("twin", item("a", 1, "x"))
		tb.commit(upsert, 2)
		file := tb.archive(1)
		restart := func() {
			tb.reader = NewReader(tablefolder.Local(tb.dir), tb.options)
			tb.wantRows(newest, "a 1 x")
		}
		restart()
		entry := must(filepath.Glob(filepath.Join(must(tb.options.Cache.Files.Load().Dir()), "*")))[0]
		must(0, os.WriteFile(entry, []byte("damaged []"), 0o600))
		restart()
		info := must(os.Stat(filepath.Join(tb.dir, file)))
		tb.write(file, make([]byte, info.Size()))
		must(0, os.Chtimes(filepath.Join(tb.dir, file), info.ModTime(), info.ModTime()))
		restart()
	})
}

func FuzzArchive(f *testing.F) {
	tb := &table{version: 9, fields: usualFields}
	metadata := tb.metadata(overwrite, writeStat{Path: "p/g_0-1-2_5.parquet"}, writeStat{Path: "s3://b/.g_5.log.1_0-1-2"})
	e := oldArchiveEntry{Begun: "5", Action: "replacecommit", State: "COMPLETED", Replacement: new(archivedMetadata)}
	must(0, decodeCommit(metadata, e.Replacement))
	f.Add(oldArchiveType.String(), metadata)
	f.Add(oldArchiveType.String(), must(oldArchiveType.Encode(&e)))
	f.Fuzz(func(t *testing.T, avroSchema string, data []byte) {
		tb := &table{TB: t, dir: t.TempDir(), version: 9}
		h := &history{reader: &reader{folder: tablefolder.Local(tb.dir)}}
		tb.write("old", blockOf(avroBlock, 0, avroContent([][]byte{data}), header{schemaKey: avroSchema}))
		file := tb.addHistory(row{"instantTime": "5", "action": "commit", "metadata": data})
		testutil.LimitAllocation(t, 512<<20, func() {
			if _, err := h.summarizeOldArchive(t.Context(), "old"); err != nil && !strings.Contains(err.Error(), tb.dir) {
				t.Errorf("the error does not say where it is: %v", err)
			}
			if s, err := h.summarizeHistory(t.Context(), file); err != nil || len(s) != 1 || s[0].Begun != "5" {
				t.Errorf("one commit is summarized as %v (%v)", s, err)
			}
		})
	})
}
