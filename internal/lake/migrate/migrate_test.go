package migrate_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/lake/migrate"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/versions"
)

func TestOpeningMigratesAndLosesNothing(t *testing.T) {
	eachFixture(t, func(f *fixture) {
		ctx, l := f.Context(), f.open()
		f.expectMigrated(true)
		f.expectAsBefore(l)
		_, entries := f.entries()
		for key := range entries {
			if key[0] == 'e' || key[0] == 'u' {
				f.Errorf("the key %q is left", key)
			}
		}

		events := f.table(l, "events")
		if result := must(events.Append(ctx, rows(`{"day":"z"}`), versions.WriteOptions{TxnID: "first"})); !result.Repeated || result.Version != 1 {
			f.Errorf("a repeated transaction gives %+v", result)
		}
		if result := must(events.Append(ctx, rows(`{"day":"z"}`), versions.WriteOptions{})); result.Inserted != 1 {
			f.Errorf("an append gives %+v", result)
		}
		if f.settings.Format >= 2 { // the key 3 has a tombstone at ts 9
			result := must(f.table(l, "users").Upsert(ctx, rows(`{"id":3,"ts":8,"day":"b"}`+"\n"+`{"id":2,"ts":7,"day":"b"}`), versions.UpsertOptions{}))
			if result.Stale != 1 || result.Updated != 1 || result.Inserted != 0 {
				f.Errorf("an upsert gives %+v", result)
			}
		}
		must(l.Vacuum(ctx, versions.VacuumOptions{}))
		if f.settings.Format >= 4 {
			must(l.Undrop(ctx, "dropped", versions.UndropOptions{}))
			if count := must(l.Rows(ctx, "dropped/latest")).Count(); count != 1 {
				f.Errorf("the dropped table has %d rows", count)
			}
		}
		f.expectSound(l)
	})
}

func TestABranchOfAnOldLakeHasItsHistoryAndMergesBack(t *testing.T) {
	eachFixture(t, func(f *fixture) {
		ctx, l := f.Context(), f.open()
		must(l.CreateBranch(ctx, "b", versions.BranchOptions{}))
		on := must(l.Branch(ctx, "b"))
		f.expectAsBefore(on)

		before := must(l.Rows(ctx, "events/latest")).Count()
		must(l.Clone(ctx, "copy", f.table(l, "events"), "latest", versions.WriteOptions{}))
		for _, side := range []*versions.Lake{l, on} {
			must(f.table(side, "events").Append(ctx, rows(`{"day":"z"}`), versions.WriteOptions{}))
			must(f.table(side, "events").Compact(ctx, versions.CompactOptions{SortBy: []string{"day"}}))
		}
		must(l.Vacuum(ctx, versions.VacuumOptions{Retain: new(time.Duration(0))}))
		must(l.Merge(ctx, "b", versions.MergeOptions{}))
		if merged, copied := must(l.Rows(ctx, "events/latest")).Count(), must(l.Rows(ctx, "copy/latest")).Count(); merged != before+2 || copied != before {
			f.Errorf("of %d rows, the merge leaves %d, and the clone has %d", before, merged, copied)
		}
		f.expectSound(l)
	})
}

func TestAReaderChangesNothingAndFollowsAnothersMigration(t *testing.T) {
	eachFixture(t, func(f *fixture) {
		_, before := f.entries()
		reader := f.openAsReader()
		f.expectAsBefore(reader)
		backup := filepath.Join(f.TempDir(), "backup")
		must(reader.Backup(f.Context(), backup, versions.BackupOptions{}))
		f.expectAsBefore(must(versions.Open(backup)))
		f.expectMigrated(false)
		if _, after := f.entries(); !maps.Equal(before, after) {
			f.Error("the entries have changed")
		}

		written := must(f.table(f.open(), "events").Append(f.Context(), rows(`{"day":"z"}`), versions.WriteOptions{}))
		f.expectMigrated(true)
		if info := must(f.table(reader, "events").Info(f.Context())); info.Version != written.Version || info.Rows != written.Rows {
			f.Errorf("after another's write, the reader sees %+v", info)
		}
	})
}

func TestVacuumSparesWhatAReaderOfAnOldLakeReads(t *testing.T) {
	eachFixture(t, func(f *fixture) {
		ctx, done := versions.Reading(f.Context())
		defer done()
		held, count := must(f.openAsReader().Rows(ctx, "events/v1")), int64(0)
		if result := must(f.table(f.open(), "events").Vacuum(f.Context(), versions.VacuumOptions{Retain: new(time.Duration(0))})); result.InUse != 1 {
			f.Errorf("vacuum gives %+v", result)
		}
		for row, err := range held.JSON(ctx) {
			must(row, err)
			count++
		}
		if count == 0 || count != held.Count() {
			f.Errorf("the reader gets %d of %d rows", count, held.Count())
		}
	})
}

// Walks and PostgreSQL read in pages, so a scan can start after any key.
func TestATranslatedScanCanResumeAnywhere(t *testing.T) {
	for _, name := range []string{"27c9bef", "80dba8b"} {
		f := unpack(t, name)
		check(t, (&migrate.Store{Store: f.store}).View(t.Context(), func(tx kv.Tx) error {
			keysFrom := func(from string) (keys []string) {
				check(t, tx.Scan([]byte(from), nil, func(key, _ []byte) error {
					keys = append(keys, string(key))
					return nil
				}))
				return keys
			}
			all := keysFrom("")
			for i, key := range all {
				if !slices.IsSorted(all) || !slices.Equal(keysFrom(key+"\x00"), all[i+1:]) {
					t.Fatalf("%s: the scan after %q differs", name, key)
				}
			}
			return nil
		}))
	}
}

func TestOpenersMayRace(t *testing.T) {
	eachFixture(t, func(f *fixture) {
		var group sync.WaitGroup
		for i := range 4 {
			group.Go(func() {
				must(f.table(f.open(), "events").Tag(f.Context(), fmt.Sprint("tag", i), "v1", versions.TagOptions{}))
			})
		}
		group.Wait()
		f.expectMigrated(true)
		l := f.open()
		if f.expectSound(l); len(must(f.table(l, "events").Tags(f.Context()))) != 4 {
			f.Error("a tag is lost")
		}
	})
}

func TestAFailedStepLeavesTheLakeReadableAndIsTriedAgain(t *testing.T) {
	block := func(name, obstacle string) func(*fixture) func() {
		return func(f *fixture) func() {
			path := filepath.Join(f.dir, name)
			check(f.T, os.RemoveAll(path))
			if obstacle == "link" {
				check(f.T, os.Symlink(path, path))
			} else {
				f.write(name, "")
			}
			return func() { check(f.T, os.Remove(path)) }
		}
	}
	for name, c := range map[string]struct {
		fixture string
		fail    func(*fixture) (undo func())
	}{
		"the old lock":    {"27c9bef", block("_meta/upkeep.turn", "link")},
		"the submissions": {"80dba8b", block("_write/_submissions", "file")},
		"the entries":     {"5b7100e-postgres", func(f *fixture) func() { return f.failWrites("entries", "disk_full") }},
		"the commit":      {"5b7100e-postgres", func(f *fixture) func() { return f.failWrites("updates", "disk_full") }},
		"the new bolt file": {"5ef98a8", func(f *fixture) func() {
			var limit unix.Rlimit
			check(f.T, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
			check(f.T, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 20 << 10, Max: limit.Max}))
			return func() { check(f.T, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit)) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "the new bolt file" && !isOwnProcess(t) { // the limit would also hit the log that go test keeps
				return
			}
			f := unpack(t, c.fixture)
			f.write("_write/_claims/1/note", "")
			undo := c.fail(f)
			l := f.open()
			_, err := f.table(l, "events").Append(t.Context(), rows(`{"day":"z"}`), versions.WriteOptions{})
			if undo(); err == nil || !strings.Contains(err.Error(), "must first migrate") {
				t.Fatalf("a write gives %v", err)
			}
			f.expectAsBefore(l)
			must(f.table(l, "events").Append(t.Context(), rows(`{"day":"z"}`), versions.WriteOptions{}))
			f.expectMigrated(true)
			f.read("_write/_submissions/1/note")
		})
	}
}

// isOwnProcess reports whether the test has a process to itself. If not, it runs the test in a new process.
func isOwnProcess(t *testing.T) bool {
	const variable = "LAKEFS_MOUNT_TEST_ALONE"
	if os.Getenv(variable) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	if output, _ := cmd.CombinedOutput(); !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("%s", output)
	}
	return false
}

// Each state is what a kill leaves after one more step.
func TestAKilledMigrationIsFinished(t *testing.T) {
	steps := []func(*fixture){
		func(f *fixture) { f.write("_meta/meta.db.new", "half a file") },
		func(f *fixture) {
			old := f.read("lake.json")
			f.open()
			f.write("lake.json", string(old))
			f.write("_meta/upkeep.turn", "")
		},
		func(f *fixture) { f.write("_write/_submissions/0/note", "") },
	}
	for _, name := range []string{"27c9bef", "80dba8b", "5b7100e-postgres"} {
		for done := 1; done <= len(steps); done++ {
			t.Run(fmt.Sprint(name, "/", done), func(t *testing.T) {
				f := unpack(t, name)
				for _, step := range steps[:done] {
					step(f)
				}
				f.write("_write/_claims/1/note", "")
				f.write("mount.log", "")
				f.expectAsBefore(f.open())
				f.expectMigrated(true)
				f.read("_write/_submissions/1/note")
				for _, pattern := range []string{"_write/_claims", "_meta/*.turn", "_meta/meta.db.*"} {
					if left := must(filepath.Glob(filepath.Join(f.dir, pattern))); len(left) > 0 && (f.sql == nil || pattern != "_meta/meta.db.*") {
						t.Errorf("%s is left", left)
					}
				}
				for _, name := range []string{"_write", "mount.log"} {
					if mode := must(os.Stat(filepath.Join(f.dir, name))).Mode(); mode&0o077 != 0 {
						t.Errorf("%s has the mode %v", name, mode)
					}
				}
			})
		}
	}
}

func TestAMigrationWaitsForTheVacuumOfAnOlderRelease(t *testing.T) {
	f := unpack(t, "5ef98a8")
	name := filepath.Join(f.dir, "_meta/upkeep")
	unlock := must(localfs.RWLock{Gate: name + ".gate", Path: name + ".turn"}.Acquire(t.Context(), true))
	events, written := f.table(f.open(), "events"), make(chan versions.Result) // a read does not wait
	go func() { written <- must(events.Append(t.Context(), rows(`{"day":"z"}`), versions.WriteOptions{})) }()
	for gate := must(os.Open(name + ".gate")); unix.Flock(int(gate.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil; time.Sleep(time.Millisecond) {
		check(t, unix.Flock(int(gate.Fd()), unix.LOCK_UN)) // the writer holds the gate while it waits
		f.expectMigrated(false)
	}
	f.expectMigrated(false)
	unlock()
	<-written
	f.expectMigrated(true)

	db := must(bbolt.Open(filepath.Join(f.dir, lake.MetaFile), 0, &bbolt.Options{ReadOnly: true}))
	defer func() { _ = db.Close() }()
	check(t, db.View(func(tx *bbolt.Tx) error {
		if tx.Bucket([]byte("lake")) != nil {
			t.Error("an older release would still find its bucket")
		}
		return nil
	}))
}

func TestACopyIsMigratedOnlyByATakeOver(t *testing.T) {
	for _, name := range serverFixtures {
		t.Run(name, func(t *testing.T) {
			f := unpack(t, name)
			owner := must(meta.EncodeEntry([]byte("o"), json.RawMessage(`{"epoch":1,"place":1,"serial":1}`))) // of another place
			check(t, f.store.Update(t.Context(), func(tx kv.Tx) error { return tx.Put([]byte("o"), owner) }))
			l := f.open()
			if _, err := f.table(l, "events").Tag(t.Context(), "new", "latest", versions.TagOptions{}); !errors.Is(err, versions.ErrCopy) {
				t.Errorf("a write gives %v", err)
			}
			f.expectMigrated(false)
			must(l.TakeOver(t.Context()))
			f.expectMigrated(true)
			must(f.table(l, "events").Tag(t.Context(), "new", "latest", versions.TagOptions{}))
		})
	}
}

func TestADamagedEntryStaysDamaged(t *testing.T) {
	for _, kind := range []byte("tgseuclrd") {
		f := unpack(t, "80dba8b")
		_, entries := f.entries()
		keys := slices.Sorted(maps.Keys(entries))
		key := keys[slices.IndexFunc(keys, func(key string) bool { return key[0] == kind })]
		damaged := strings.Replace(entries[key], `":`, `" :`, 1) // still valid JSON
		check(t, f.store.Update(t.Context(), func(tx kv.Tx) error { return tx.Put([]byte(key), []byte(damaged)) }))
		for _, open := range []func() *versions.Lake{f.openAsReader, f.open} {
			faults := must(open().Check(t.Context(), versions.CheckOptions{})).Faults
			if !slices.ContainsFunc(faults, func(fault versions.Fault) bool { return strings.Contains(fault.Problem, "checksum") }) {
				t.Errorf("with %q damaged, check finds %v", key, faults)
			}
		}
		f.expectMigrated(true)
		if _, entries = f.entries(); !slices.Contains(slices.Collect(maps.Values(entries)), damaged) {
			t.Errorf("the damaged entry %q is lost", key)
		}
	}
}

// unpackBackup returns a backup that an older release has made of the fixture 80dba8b.
func unpackBackup(t *testing.T) *fixture {
	source, backup := unpack(t, "80dba8b"), unpack(t, "80dba8b")
	check(t, backup.store.Update(t.Context(), func(tx kv.Tx) error {
		return (&migrate.Store{Store: source.store}).View(t.Context(), func(current kv.Tx) error {
			return meta.NewTx(readsFrom{tx, current}).MarkAsBackup()
		})
	}))
	return backup
}

func TestAnOldBackupIsMigratedOnlyByAWrite(t *testing.T) {
	f, restored := unpackBackup(t), filepath.Join(t.TempDir(), "restored")
	l := f.open()
	f.expectAsBefore(l)
	must(l.Backup(t.Context(), restored, versions.BackupOptions{}))
	f.expectAsBefore(must(versions.Open(restored)))

	// Check writes if it finds new instants in an attached Hudi table. A migration would wait for the check's own lock.
	engine := must(lake.Open(f.dir))
	defer engine.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := inventory.Hold(ctx, engine, true, func(ctx context.Context, _ *inventory.Session) (any, error) {
		return nil, engine.Update(ctx, func(*meta.Tx) error { return nil })
	})
	if !errors.Is(err, unix.EROFS) {
		t.Errorf("a write during a check gives %v", err)
	}
	f.expectMigrated(false)
	must(f.table(l, "events").Append(t.Context(), rows(`{"day":"z"}`), versions.WriteOptions{}))
	f.expectMigrated(true)
}

func TestAnOldBackupTakesTheNextBackup(t *testing.T) {
	source := unpack(t, "80dba8b")
	for _, hasSettings := range []bool{true, false} { // a first backup writes lake.json last
		backup := unpackBackup(t)
		if !hasSettings {
			check(t, os.Remove(filepath.Join(backup.dir, "lake.json")))
		}
		if result := must(source.open().Backup(t.Context(), backup.dir, versions.BackupOptions{})); result.Copied != 0 {
			t.Errorf("the backup gives %+v", result)
		}
		backup.expectMigrated(true)
		backup.expectAsBefore(backup.open())
	}
}

// readsFrom writes to one transaction, and scans another.
type readsFrom struct {
	kv.Tx
	other kv.Tx
}

func (r readsFrom) Scan(from, to []byte, visit func(key, value []byte) error) error {
	return r.other.Scan(from, to, visit)
}

func TestOldMetadataUnderANewLakeJSONIsStillTranslated(t *testing.T) {
	f := unpack(t, "27c9bef")
	old := f.read(lake.MetaFile)
	l := f.open()
	f.write(lake.MetaFile, string(old))
	f.expectAsBefore(l)
	must(f.table(l, "events").Append(t.Context(), rows(`{"day":"z"}`), versions.WriteOptions{}))
	f.expectMigrated(true)
}
