package versions

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/inline"
	"lakefs-mount/meta"
)

func inlineNames(t *testing.T, table *Table) []string {
	return must(table.Lake().engine().InlineNames(t.Context(), table.ID()))
}

func fileNames(t *testing.T, table *Table) []string {
	return must(storage.Names(t.Context(), table.Lake().engine().Store, table.ID()))
}

func TestASmallCommitSyncsOnlyOneTransaction(t *testing.T) {
	t.Parallel()
	d := faultsBase(t, CreateOptions{Key: []string{"id"}}, must(OpenOrNew(t.TempDir())).engine().Inlining)
	table := must(lakeOn(t, t.TempDir(), d).Table(t.Context(), "t"))
	for id := 7; id < 30; id++ { // these also auto-compact, and merge the key index
		d.syncs = syncs{}
		must(table.Upsert(t.Context(), rowsOfIDs(id, 1, id), UpsertOptions{}))
		if d.syncs != (syncs{transactions: 1}) {
			t.Fatalf("upsert %d syncs %+v", id, d.syncs)
		}
	}
	d.syncs = syncs{}
	must(table.Append(t.Context(), jsonInputs(strings.Join(manyRows(100, 20_000), "\n")), WriteOptions{}))
	if d.syncs.files < 2 || d.syncs.folders != 1 || d.syncs.transactions != 1 {
		t.Errorf("a large append syncs %+v", d.syncs)
	}
	expectSound(t, lakeOn(t, t.TempDir(), d.crash(false)))
}

func manyRows(first, count int) (rows []string) {
	for id := first; id < first+count; id++ {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"p":0,"ts":1}`, id))
	}
	return rows
}

func TestInlineObjectsAreBoundedAndEndAsFiles(t *testing.T) {
	t.Parallel()
	table := newKeyedTable(t, 10)
	lake, limits := table.Lake(), inlining{CommitBytes: 4000, LakeBytes: 6000, Batch: 2}
	lake.engine().Inlining = limits
	for id := range 20 {
		must(table.Upsert(t.Context(), csvOf(id, id+2, id+1), UpsertOptions{}))
		var size int64
		for _, name := range inlineNames(t, table) {
			size += must(storage.SizeOf(t.Context(), lake.engine().Store, name))
		}
		if counted := must(meta.Query(t.Context(), lake.engine(), (*meta.Tx).InlineBytes)); size == 0 || size != counted || size > limits.LakeBytes+2*int64(limits.CommitBytes) {
			t.Fatalf("after commit %d, the inline objects have %d bytes, and %d are counted", id, size, counted)
		}
	}
	objects := must(lake.engine().ObjectNames(t.Context(), table.ID()))
	must(table.Alter(t.Context(), alterations("set inline=false"), WriteOptions{}))
	if files := fileNames(t, table); !slices.Equal(files, objects) {
		t.Errorf("with inline=false, the objects %s leave the files %s", objects, files)
	}
	must(table.Upsert(t.Context(), csvOf(0, 1, 0), UpsertOptions{}))
	if names := inlineNames(t, table); len(names) > 0 {
		t.Errorf("with inline=false, %s are inline", names)
	}
	expectSound(t, lake)
}

func TestRowsAreInlineOnlyWhereTheSameUsersCanReadThem(t *testing.T) {
	t.Parallel()
	chmod := func(name string, mode os.FileMode) func(*Table) error {
		return func(table *Table) error {
			return os.Chmod(filepath.Join(table.Lake().Dir(), strings.Replace(name, "ID", table.ID(), 1)), mode)
		}
	}
	for name, restrict := range map[string]func(*Table) error{
		"a private _data":     chmod(dataFolder, 0o700),
		"_data for the group": chmod(dataFolder, 0o750),
		"a private table":     chmod(dataFolder+"/ID", 0o700),
		"a private lake.json": chmod("lake.json", 0o600),
		"a default ACL": func(table *Table) error {
			return unix.Setxattr(filepath.Join(table.Lake().Dir(), dataFolder), "system.posix_acl_default", aclWithoutNobody(), 0)
		},
		"_data as a link": func(table *Table) error {
			data, elsewhere := filepath.Join(table.Lake().Dir(), dataFolder), filepath.Join(t.TempDir(), "data")
			return errors.Join(os.Rename(data, elsewhere), os.Symlink(elsewhere, data))
		},
	} {
		table := newKeyedTable(t, 2)
		for name, mode := range map[string]os.FileMode{".": 0o755, dataFolder: 0o755, dataFolder + "/ID": 0o755, "lake.json": 0o644, metaFile: 0o644} {
			must(0, chmod(name, mode)(table))
		}
		if must(table.Append(t.Context(), csvOf(2, 3, 0), WriteOptions{})); len(inlineNames(t, table)) == 0 {
			t.Fatal("a small commit is not inline")
		}
		must(0, restrict(table))
		if must(table.Append(t.Context(), csvOf(3, 4, 0), WriteOptions{})); len(inlineNames(t, table)) > 0 {
			t.Errorf("with %s, rows are in the metadata", name)
		}
		expectSound(t, table.Lake())
	}
}

// aclWithoutNobody returns the ACL u::rw,u:65534:-,g::r,m::r,o::r as the kernel stores it.
func aclWithoutNobody() []byte {
	const version, noID = 2, math.MaxUint32
	type entry struct {
		Tag, Permissions uint16
		ID               uint32
	}
	entries := []entry{{0x01, 6, noID}, {0x02, 0, 65534}, {0x04, 4, noID}, {0x10, 4, noID}, {0x20, 4, noID}}
	return must(binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, entries))
}

func TestAVacuumKeepsTheACLOfTheMetadata(t *testing.T) {
	t.Parallel()
	table := newKeyedTable(t, 2)
	dir := table.Lake().Dir()
	file, acl := filepath.Join(dir, metaFile), aclWithoutNobody()
	must(0, errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Join(dir, "lake.json"), 0o644)))
	for range 2 {
		must(table.Overwrite(t.Context(), csvOf(2, 3, 0), OverwriteOptions{}))
		must(table.Upsert(t.Context(), csvOf(2, 3, 1), UpsertOptions{}))
	}
	must(0, unix.Setxattr(file, "system.posix_acl_access", acl, 0))
	before := must(os.Stat(file))
	must(table.Vacuum(t.Context(), atOnce()))
	kept := make([]byte, len(acl))
	if _, err := unix.Getxattr(file, "system.posix_acl_access", kept); err != nil || !bytes.Equal(kept, acl) {
		t.Errorf("the ACL is %x: %v", kept, err)
	}
	if os.SameFile(before, must(os.Stat(file))) {
		t.Error("the vacuum has not rewritten the metadata")
	}
}

func TestInlineObjectsAreBoundedAcrossTables(t *testing.T) {
	t.Parallel()
	lake, limits := newLake(t), inlining{CommitBytes: 1000, LakeBytes: 500, Batch: 64}
	lake.engine().Inlining = limits
	for i := range 10 {
		table := fmt.Sprint("t", i)
		must(lake.Create(t.Context(), table, jsonInputs(`{"id":1}`), CreateOptions{}))
		must(must(lake.Table(t.Context(), table)).Append(t.Context(), jsonInputs(`{"id":2}`), WriteOptions{}))
	}
	if size := must(meta.Query(t.Context(), lake.engine(), (*meta.Tx).InlineBytes)); size == 0 || size > 2*limits.LakeBytes+int64(limits.CommitBytes) {
		t.Errorf("the inline objects have %d bytes", size)
	}
	expectSound(t, lake)
}

func TestNoRowReachesTheMetadataOfALakeOnServers(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs servers")
	}
	t.Parallel()
	local := newKeyedTable(t, 2)
	must(local.Append(t.Context(), csvOf(2, 3, 0), WriteOptions{}))
	for _, options := range []InitOptions{{Meta: testutil.Postgres(t)}, {Data: testutil.S3(t)}} {
		lake := joinLake(t, options)
		must(local.Lake().Backup(t.Context(), lake.Dir(), BackupOptions{}))
		table := must(lake.Table(t.Context(), "t"))
		must(table.Append(t.Context(), csvOf(3, 4, 0), WriteOptions{}))
		names := must(meta.Query(t.Context(), lake.engine(), func(tx *meta.Tx) ([]string, error) { return tx.InlineNames(table.ID()) }))
		if len(names) > 0 || expectSound(t, lake).Files != len(fileNames(t, table)) {
			t.Errorf("with %+v, %s are inline", options, names)
		}
	}
}

func TestVacuumAndPurgeLeaveNoInlineRowInTheMetadata(t *testing.T) {
	t.Parallel()
	const secret = "zq7-forget-me"
	for name, erase := range map[string]func(*Table){
		"vacuum": func(table *Table) {
			must(table.Overwrite(t.Context(), jsonInputs(`{"id":1,"v":"b"}`), OverwriteOptions{}))
			must(table.Vacuum(t.Context(), atOnce()))
		},
		"vacuum after a drop": func(table *Table) {
			must(table.Lake().Drop(t.Context(), "t", DropOptions{}))
			must(table.Lake().Vacuum(t.Context(), atOnce()))
		},
		"vacuum after a write-out": func(table *Table) {
			table.Lake().engine().Inlining = inlining{Batch: 1}
			must(table.Overwrite(t.Context(), jsonInputs(`{"id":1,"v":"b"}`), OverwriteOptions{}))
			must(table.Vacuum(t.Context(), atOnce()))
		},
		"change to inline=false": func(table *Table) { must(table.Alter(t.Context(), alterations("set inline=false"), WriteOptions{})) },
		"purge":                  func(table *Table) { must(purgeWhere(t.Context(), table, where(hasID(7)), WriteOptions{})) },
	} {
		table := newTable(t, newLake(t), "id int, v string")
		// A value between two others is in no bounds, so only the inline object has it. The noise before it takes
		// more pages than the later transactions reuse.
		rows := []string{`{"id":8,"v":"a"}`, `{"id":9,"v":"zz"}`}
		for range 1500 {
			rows = append(rows, `{"id":10,"v":"m`+rand.Text()+`"}`)
		}
		must(table.Append(t.Context(), jsonInputs(strings.Join(append(rows, `{"id":7,"v":"`+secret+`"}`), "\n")), WriteOptions{}))
		hasSecret := func() bool {
			return bytes.Contains(must(os.ReadFile(filepath.Join(table.Lake().Dir(), metaFile))), []byte(secret))
		}
		if !hasSecret() {
			t.Fatal("the value is not in the metadata")
		}
		if erase(table); hasSecret() {
			t.Errorf("after a %s, the value is in the metadata", name)
		}
		if must(meta.Query(t.Context(), table.Lake().engine(), (*meta.Tx).HasFreedInline)) {
			t.Errorf("after a %s, the next vacuum would rewrite the metadata again", name)
		}
	}
}

func TestAReaderFindsAnObjectThatIsWrittenOutMeanwhile(t *testing.T) {
	t.Parallel()
	table := newKeyedTable(t, 2)
	must(table.Append(t.Context(), csvOf(2, 3, 0), WriteOptions{}))
	name, store := inlineNames(t, table)[0], table.Lake().engine().Store.(inline.Store)
	find := store.Find
	store.Find = func(ctx context.Context, name string) ([]byte, error) {
		must(table.Alter(ctx, alterations("set inline=false"), WriteOptions{}))
		return find(ctx, name)
	}
	if size, err := storage.SizeOf(t.Context(), store, name); size == 0 || err != nil {
		t.Errorf("it has %d bytes: %v", size, err)
	}
}

func TestAWriteHeedsAnAlterThatTurnsInliningOffMeanwhile(t *testing.T) {
	t.Parallel()
	table := newTable(t, newLake(t), "id int")
	var alter sync.Once
	must(table.Append(t.Context(), jsonInputs(`{"id":1}`), WriteOptions{Progress: func(_, _ int64) {
		alter.Do(func() { must(table.Alter(t.Context(), alterations("set inline=false"), WriteOptions{})) })
	}}))
	if names := inlineNames(t, table); len(names) > 0 {
		t.Errorf("%s are inline", names)
	}
	expectSound(t, table.Lake())
}
