package commit_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakefs-mount/internal/catalog/commit"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

func TestAnAppendIsAVersionWithTheEnginesIDAndKeys(t *testing.T) {
	f := plain(t)
	e := f.begin()
	s := e.append(row(4, 0))
	maps.Copy(s.Summary, map[string]string{"flink.job-id": "j", "total-cost": "3", "added-records": "99", "total-delete-files": "9", "partitions.p=secret": "x"})
	after := e.mustCommit()
	f.Expect("t/latest", writetest.Lines(0, 5, 0)...)
	expect(t, f.changes(1), "insert 4 0")
	expect(t, after.Metadata.CurrentSnapshotID, s.ID)
	expect(t, after.Head.Operation, lake.OpAppend)
	expect(t, fmt.Sprint(after.Head.Snapshot.Summary), "map[flink.job-id:j total-cost:3]")

	e = f.begin()
	s = e.snapshot(spec.Append, nil)
	expect(t, e.mustCommit().Metadata.CurrentSnapshotID, s.ID)
	expect(t, f.changes(2), "")
}

func TestHadoopsSpellingOfAPathIsTheSameFile(t *testing.T) {
	f := plain(t)
	e := f.begin()
	added, stored := e.data(row(4, 0)), e.live(spec.Data)[0]
	added.Path, stored.Path = "file:"+pathOf(added.Path), "file:"+pathOf(stored.Path)
	e.snapshot(spec.Overwrite, nil, added, e.positions(stored, 0))
	e.mustCommit()
	f.Expect("t/latest", writetest.Lines(1, 5, 0)...)
}

func TestPositionDeletes(t *testing.T) {
	f := keyed(t)
	e := f.begin()
	stored, added := e.live(spec.Data)[0], e.data(row(1, 7), row(1, 8))
	e.snapshot(spec.Overwrite, nil, added, e.positions(added, 0), e.positions(stored, 1), e.positions(stored, 0))
	e.mustCommit()
	expect(t, f.changes(1), "delete 0 0, update_postimage 1 8, update_preimage 1 0")

	e = f.begin()
	e.snapshot(spec.Delete, e.live(spec.PositionDeletes), e.positions(stored, 0, 3))
	expectRefusal(t, e.commit(), "would come back")

	e = f.begin() // Spark merges the old positions into its new delete file
	e.snapshot(spec.Delete, e.live(spec.PositionDeletes), e.positions(stored, 0, 1, 3))
	must(0, e.commit())
	expect(t, f.changes(2), "delete 3 0")
	expect(t, f.load("t").Head.Operation, lake.OpDelete)
	f.Expect("t/latest", row(1, 8), row(2, 0))
}

func TestPositionsInAFileThatWasRewrittenMeanwhileAreAConflict(t *testing.T) {
	f := plain(t)
	f.Alter("set merge=on-write")
	read := f.begin().live(spec.Data)[0]
	f.Do(writetest.DeleteWhere(func(r string) bool { return r == row(0, 0) }))
	e := f.begin() // as an engine does before it commits
	e.snapshot(spec.Delete, nil, e.positions(read, 1))
	expect(t, errors.Is(e.commit(), lake.ErrNotNewest), true)
	f.Expect("t/latest", writetest.Lines(1, 4, 0)...)
}

func TestPositionsCountTheRowsOfARewrittenFile(t *testing.T) {
	f := plain(t)
	f.Alter("set merge=on-write")
	f.Do(writetest.DeleteWhere(func(r string) bool { return r == row(0, 0) }))
	e := f.begin()
	e.snapshot(spec.Delete, nil, e.positions(e.live(spec.Data)[0], 1))
	e.mustCommit()
	f.Expect("t/latest", row(1, 0), row(3, 0))
}

func TestEqualityDeletes(t *testing.T) {
	f := keyed(t)
	e := f.begin()
	e.snapshot(spec.Overwrite, nil, e.equalities(row(1, 5), row(2, 5), row(9, 5)), e.data(row(1, 5), row(9, 5)))
	expect(t, e.mustCommit().Head.Operation, lake.OpUpsert)
	expect(t, f.changes(1), "delete 2 0, insert 9 5, update_postimage 1 5, update_preimage 1 0")

	e = f.begin()
	e.append(row(10, 0))
	e.snapshot(spec.Delete, nil, e.equalities(row(10, 0)))
	expectRefusal(t, e.commit(), "each snapshot on its own")
}

func TestAnEqualityDeleteStaysInItsPartition(t *testing.T) {
	f := newFixture(t, writetest.New(t, write.Create{Inputs: writetest.JSON(row(1, 1), row(1, 2)), PartitionBy: []string{"v"}}))
	e := f.begin()
	e.partition = [][]byte{{2, 0, 0, 0, 0, 0, 0, 0}}
	e.snapshot(spec.Delete, nil, e.equalities(row(1, 2)))
	e.mustCommit()
	f.Expect("t/latest", row(1, 1))
}

func TestSeveralSnapshotsAreOneVersion(t *testing.T) {
	f := plain(t)
	e := f.begin()
	passing := e.data(row(7, 7))
	e.snapshot(spec.Overwrite, e.live(spec.Data), e.data(row(0, 0), row(1, 0), row(2, 0)), passing)
	e.snapshot(spec.Delete, []spec.DataFile{passing})
	last := e.append(row(8, 0))
	after := e.setRef("done", spec.Tag, last.ID).mustCommit()
	expect(t, after.Entry.Head, 1)
	expect(t, after.Metadata.Refs["done"].SnapshotID, last.ID)
	expect(t, f.changes(1), "delete 3 0, insert 8 0")
}

func TestTheSummaryIsNotTrusted(t *testing.T) {
	f := plain(t)
	e := f.begin()
	s := e.snapshot(spec.Replace, e.live(spec.Data), e.data(row(9, 9)))
	after := e.mustCommit()
	expect(t, after.Head.Operation, lake.OpCompact)
	expect(t, after.Metadata.CurrentSnapshotID, s.ID)
	e = f.begin()
	s = e.snapshot(spec.Replace, nil, e.positions(e.live(spec.Data)[0], 0))
	expect(t, e.mustCommit().Metadata.CurrentSnapshotID, s.ID)
	f.Expect("t/latest", writetest.Lines(0, 4, 0)...)

	e = f.begin()
	e.manifests = nil // no entry says that a file is deleted
	e.append(row(9, 9))
	expect(t, e.mustCommit().Head.Operation, lake.OpOverwrite)
	f.Expect("t/latest", row(9, 9))
}

func TestABrokenRuleIsNoConflict(t *testing.T) {
	e := keyed(t).begin()
	e.append(row(1, 1))
	expectRefusal(t, e.commit(), "key")
}

func TestAStaleCommitKeepsItsFilesForTheRetry(t *testing.T) {
	f := plain(t)
	e := f.begin()
	file := e.data(row(5, 0))
	e.snapshot(spec.Append, nil, file)
	f.Do(write.Append{Inputs: writetest.CSV(4, 5, 1, 0)})
	expectStale(t, e.commit())
	e.request.Requirements = nil // the parent alone shows it
	expectStale(t, e.commit())

	e = f.begin()
	e.snapshot(spec.Append, nil, file)
	must(0, e.commit())
	expectStale(t, e.commit())
	f.Expect("t/latest", writetest.Lines(0, 6, 0)...)
}

func TestEachRequirementIsChecked(t *testing.T) {
	f := plain(t)
	for _, text := range []string{
		`"assert-table-uuid","uuid":"other"`, `"assert-ref-snapshot-id","ref":"main","snapshot-id":null`, `"assert-ref-snapshot-id","ref":"t","snapshot-id":1`,
		`"assert-last-assigned-field-id","last-assigned-field-id":1`, `"assert-current-schema-id","current-schema-id":7`,
		`"assert-last-assigned-partition-id","last-assigned-partition-id":1000`, `"assert-default-spec-id","default-spec-id":7`,
		`"assert-default-sort-order-id","default-sort-order-id":7`,
	} {
		e := f.begin()
		e.request.Requirements = append(e.request.Requirements, decode[commit.Requirement](`{"type":`+text+`}`))
		expectStale(t, e.commit())
	}
	e := f.begin()
	e.request.Requirements[0].Type = "assert-future"
	expectRefusal(t, e.commit(), "assert-future")
}

// meanwhile has another process act when the catalog reads a manifest list of an engine, which is after it has checked the requirements.
type meanwhile struct {
	storage.Store
	list string
	act  func()
}

func (s meanwhile) Unwrap() storage.Backend { return s.Store }

func (s meanwhile) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	if strings.HasSuffix(s.list, name) {
		s.act()
	}
	return s.Store.ReadFile(ctx, name, limit)
}

func TestOnlyAnAppendGoesOnTopOfAWriterThatOvertakesIt(t *testing.T) {
	f := plain(t)
	other, store := writetest.Open(t, f.Lake.Dir), f.Lake.Store
	overtaken := func(op writetest.Operation, build func(*engine) *spec.Snapshot) error {
		e := f.begin()
		f.Lake.Store = meanwhile{store, build(e).ManifestList, func() { other.Do(op) }}
		return e.commit()
	}
	appends := func(id int) write.Append { return write.Append{Inputs: writetest.CSV(id, id+1, 1, 0)} }
	must(0, overtaken(appends(4), func(e *engine) *spec.Snapshot { return e.append(row(5, 0)) }))
	expectStale(t, overtaken(appends(6), func(e *engine) *spec.Snapshot { return e.snapshot(spec.Overwrite, nil, e.data(row(9, 0))) }))
	expectStale(t, overtaken(appends(7), func(e *engine) *spec.Snapshot { return e.snapshot(spec.Append, e.live(spec.Data)) }))
	f.Expect("t/latest", writetest.Lines(0, 8, 0)...)
	expectStale(t, overtaken(writetest.Alteration("drop v"), func(e *engine) *spec.Snapshot { return e.append(row(9, 0)) }))
}

func TestOfEnginesOnOneSnapshotOneCommits(t *testing.T) {
	f := plain(t)
	engines := []*engine{f.begin(), f.begin(), f.begin()}
	for _, e := range engines {
		e.append(row(4, 0))
	}
	var group sync.WaitGroup
	var commits atomic.Int32
	for _, e := range engines {
		group.Go(func() {
			if err := e.commit(); err == nil {
				commits.Add(1)
			} else {
				expectStale(t, err)
			}
		})
	}
	group.Wait()
	expect(t, commits.Load(), 1)
	f.Expect("t/latest", writetest.Lines(0, 5, 0)...)
}

func TestATransactionChangesAllItsTablesOrNone(t *testing.T) {
	f := keyed(t)
	must(write.Clone{From: f.Table.Table, Version: "latest"}.Run(t.Context(), f.Lake, "u", write.Options{}))
	transact := func(id int, change func(u *engine)) error {
		a, b := f.begin(), f.beginOn("u", f.load("u").Metadata)
		a.append(row(4, 0))
		b.append(row(id, 0))
		change(b)
		return commit.Transaction(t.Context(), f.mirror, f.Lake, commit.TransactionRequest{TableChanges: []commit.UpdateRequest{a.request, b.request}}, write.Options{})
	}
	expectRefusal(t, transact(1, func(*engine) {}), "key")
	expectRefusal(t, transact(4, func(u *engine) { u.setRef("v9", spec.Tag, *u.parent) }), "tag's name")
	expectRefusal(t, transact(4, func(u *engine) { u.request.Identifier.Name = "T" }), "twice")
	expectRefusal(t, transact(4, func(u *engine) { u.request.Identifier.Namespace = []string{"other"} }), "one namespace")
	expect(t, f.load("t").Entry.Head+f.load("u").Entry.Head, 0)
	must(0, transact(4, func(*engine) {}))
	f.Expect("t/latest", writetest.Lines(0, 5, 0)...)
	f.Expect("u/latest", writetest.Lines(0, 5, 0)...)
	expect(t, f.load("t").Head.Time, f.load("u").Head.Time)
}

func TestStreamingJobsFindTheirMarksAfterAVacuum(t *testing.T) {
	const flink, spark = "flink.max-committed-checkpoint-id", "spark.sql.streaming.epochId"
	f := plain(t)
	mark := func(summary map[string]string) {
		e := f.begin()
		maps.Copy(e.snapshot(spec.Append, nil).Summary, summary)
		e.mustCommit()
	}
	marksAfterVacuum := func() string {
		f.Do(write.Append{Inputs: writetest.CSV(0, 1, 1, 0)})
		must(maintain.Vacuum(t.Context(), f.Lake, maintain.VacuumOptions{Retain: new(time.Duration(0))}))
		snapshots := f.load("t").Metadata.Snapshots
		expect(t, len(snapshots), 1)
		return snapshots[0].Summary["flink.job-id"] + snapshots[0].Summary[flink] + " " + snapshots[0].Summary[spark]
	}
	mark(map[string]string{"flink.job-id": "j", flink: "1"})
	mark(map[string]string{"spark.sql.streaming.queryId": "q", spark: "7"})
	mark(map[string]string{"flink.job-id": "j", flink: "2"})
	expect(t, marksAfterVacuum(), "j2 7")
	mark(map[string]string{"flink.job-id": "k", flink: "1"})
	expect(t, marksAfterVacuum(), "k1 7")
	must(0, os.RemoveAll(f.Lake.Store.Locate(lake.DerivedFolder)))
	expect(t, marksAfterVacuum(), "k1 7")
}

func TestARollbackUndoesSparksMarks(t *testing.T) {
	const epoch = "spark.sql.streaming.epochId"
	f := plain(t)
	var ids []int64
	for i := range 2 {
		e := f.begin()
		s := e.append(row(4+i, 0))
		maps.Copy(s.Summary, map[string]string{"spark.sql.streaming.queryId": "q", epoch: fmt.Sprint(i)})
		ids = append(ids, e.mustCommit().Metadata.CurrentSnapshotID)
	}
	epochs := func() (all string) {
		for _, s := range f.load("t").Metadata.Snapshots {
			all += cmp.Or(s.Summary[epoch], "-")
		}
		return all
	}
	f.begin().setRef("main", spec.Branch, ids[0]).mustCommit()
	expect(t, epochs(), "-0--")
	f.begin().setRef("main", spec.Branch, ids[1]).mustCommit()
	expect(t, epochs(), "-01--")
	f.begin().setRef("main", spec.Branch, ids[0]).mustCommit()
	must(maintain.Vacuum(t.Context(), f.Lake, maintain.VacuumOptions{Retain: new(time.Duration(0))}))
	expect(t, epochs(), "0")
}
