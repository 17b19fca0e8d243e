package hudi

import (
	"slices"
	"testing"
	"time"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
)

var overwrite = change{action: "replacecommit", operation: "INSERT_OVERWRITE", replaces: []string{"g"}}

func TestNumbersKeepTheirMeaning(t *testing.T) {
	inEachLayout(t, func(tb *table) {
		tb.wantRows(0)
		tb.mark(1, "deltacommit.inflight")
		late := tb.base("late", 1, 0, item("z", 1, "late"))
		tb.commit(upsert, 2, tb.base("g", 2, 0, item("a", 1, "x")))
		tb.wantRows(1, "a 1 x")
		tb.commit(change{action: "deltacommit", completed: 3}, 1, late)
		tb.commit(upsert, 4, tb.log("g", 2, 4, tb.avro(4, item("a", 2, "undone"))))
		tb.wantRows(3, "a 2 undone", "z 1 late")
		checkDiffs(tb, tb.reader)

		tb.drop(4)
		tb.mark(5, "rollback.inflight")
		tb.wantVersions("v0-v2, v4")
		tb.wantError(3, "v3 is gone")
		tb.commit(upsert, 6, tb.log("g", 2, 6, tb.avro(6, item("b", 1, "y"))))
		tb.reader = NewReader(tablefolder.Local(tb.dir), tb.options)
		tb.wantRows(0)
		tb.wantRows(1, "a 1 x")
		tb.wantRows(4, "a 1 x", "z 1 late")
		tb.wantRows(5, "a 1 x", "b 1 y", "z 1 late")
		log := must(tb.reader.Log(tb.Context()))
		want := tablelog.Commit{Time: time.Date(2025, 1, 1, 0, 0, 6, 0, time.UTC).UnixMicro(), Operation: "upsert", Instant: at(6)}
		if got := must(log.Commit(tb.Context(), 5)); got != want || must(log.Commit(tb.Context(), 4)).Operation != "rollback" {
			tb.Errorf("v5 is %+v, and v4 %+v", got, must(log.Commit(tb.Context(), 4)))
		}
		if must(tb.reader.Log(tb.Context())) != log {
			tb.Error("the log is another, though nothing has changed")
		}
	})
}

func TestArchivedWritesStillCount(t *testing.T) {
	inEachLayout(t, func(tb *table) {
		tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")), tb.base("h", 1, 0, item("b", 1, "y")))
		tb.wantVersions("v0")
		tb.commit(upsert, 2, tb.log("g", 1, 2, tb.avro(2, item("a", 2, "unseen"))))
		if tb.version == 6 { // later versions delete the files of a write that failed
			tb.log("g", 1, 3, tb.avro(3, item("a", 3, "failed")), rollback(4, 3))
		}
		tb.commit(upsert, 5, tb.base("i", 5, 0, item("c", 1, "z")))
		tb.commit(compaction, 6, tb.base("g", 6, 1, item("a", 2, "unseen")))
		tb.base("h", 7, 1, item("b", 1, "never committed"))
		tb.drop(1, 2)
		tb.wantVersions("v1-v2")
		tb.wantRows(1, "a 2 unseen", "b 1 y", "c 1 z")
		if step := must(must(tb.reader.Log(tb.Context())).Diff(tb.Context(), 2)); tb.version >= 8 && len(step.Added)+len(step.Removed) > 0 {
			tb.Errorf("a compaction is the step %+v", step)
		} else if left, came := must(rowsOf(tb, step.After, step.Removed)), must(rowsOf(tb, step.After, step.Added)); !slices.Equal(left, came) {
			tb.Errorf("a compaction turns %q into %q", left, came)
		}

		tb.mark(8, "clean.inflight")
		tb.wantError(1, "v1 is gone", "being cleaned")
		tb.remove("g_*" + at(1) + "*")
		tb.remove(".g_*")
		tb.mark(8, "clean")
		tb.wantError(1, "v1 is gone", tb.dir+"/g")
		tb.commit(change{action: "replacecommit", replaces: []string{"h"}}, 9)
		tb.wantRows(2, "a 2 unseen", "b 1 y", "c 1 z")
		tb.remove("h_*")
		tb.mark(10, "clean")
		tb.wantError(2, "v2 is gone", tb.dir+"/h")
		tb.wantRows(3, "a 2 unseen", "c 1 z")
	})
}

func TestOrderingFieldsAreNoPrecombineUnderCommitTime(t *testing.T) {
	for mode, want := range map[string]int{byEventTime: 1, byCommitTime: 0} {
		tb := newTable(t, 8, "record.merge.mode="+mode)
		tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")))
		if got := must(must(tb.reader.Log(t.Context())).Version(t.Context(), 0)).Precombine; len(got) != want {
			t.Errorf("under %s, the precombine columns are %v", mode, got)
		}
	}
}

func TestLogsGoToTheSliceInWhichTheyComplete(t *testing.T) {
	tb, slow := newTable(t, 8), change{action: "deltacommit", completed: 4}
	tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")))
	tb.commit(slow, 2, tb.log("g", 1, 2, tb.avro(2, item("b", 1, "slow"))))
	tb.commit(compaction, 3, tb.base("g", 3, 1, item("a", 1, "x")))
	tb.wantRows(1, "a 1 x")
	tb.wantRows(2, "a 1 x", "b 1 slow")
	tb.drop(1)
	tb.archive(2)
	tb.reader = NewReader(tablefolder.Local(tb.dir), newOptions(t))
	tb.wantRows(newest, "a 1 x", "b 1 slow")
}

func TestWritesDuringACompactionCount(t *testing.T) {
	inEachLayout(t, func(tb *table) {
		tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x"), item("b", 1, "y")))
		tb.commit(upsert, 2, tb.log("g", 1, 2, deletion(2, "a", orderedAt(9))))
		tb.mark(3, "compaction.inflight")
		compacted := tb.base("g", 3, 1, item("b", 1, "y"))
		tb.commit(upsert, 4, tb.log("g", 3, 4, tb.avro(4, item("a", 2, "back"), item("c", 1, "z"))))
		during := []string{"b 1 y", "c 1 z"}
		if tb.version < 8 { // in Hudi 0, a delete holds nothing back
			during = []string{"a 2 back", "b 1 y", "c 1 z"}
		}
		tb.wantRows(2, during...)
		tb.commit(change{action: "commit", operation: "COMPACT", completed: 5}, 3, compacted)
		tb.wantRows(2, during...)
		tb.wantRows(3, "a 2 back", "b 1 y", "c 1 z")
		checkDiffs(tb, tb.reader)
	})
}

func TestDroppedPartitionColumnsComeFromFolders(t *testing.T) {
	tb := newTable(t, 9, "table.partition.fields=day,city", "datasource.write.drop.partition.columns=true",
		"datasource.write.hive_style_partitioning=true", "datasource.write.partitionpath.urlencode=true",
		"table.create.schema="+recordSchema(usualFields+` day:{"type":"int","logicalType":"date"}`))
	tb.partition = "day=2025-03-01/city=a%2Fb"
	tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")))
	tb.partition = "day=" + manifest.NullPartition + "/city=c"
	tb.commit(upsert, 2, tb.log("h", 2, 2, tb.avro(2, item("b", 1, "y"))))
	tb.wantRows(1, "a 1 x 2025-03-01 a/b", "b 1 y - c")
	tb.partition = "day=soon/city=c"
	tb.commit(upsert, 3, tb.base("i", 3, 0, item("c", 1, "z")))
	tb.wantError(2, "day=soon", "is no date")
}
