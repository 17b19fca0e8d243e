package mirror_test

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

// traffic counts the requests to a store, by their kind and by the last two extensions of the name, as in "read .list.avro".
type traffic struct {
	storage.Store
	mutex    sync.Mutex
	requests map[string]int
	written  int64 // the bytes of manifests and derived files
}

func watch(l *lake.Lake) *traffic {
	s := &traffic{Store: l.Store, requests: map[string]int{}}
	l.Store = s
	return s
}

func (s *traffic) note(request, name string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	fields := strings.Split(path.Base(name), ".")
	s.requests[request+" ."+strings.Join(fields[max(len(fields)-2, 1):], ".")]++
}

// take returns the requests since the last call.
func (s *traffic) take() string {
	defer clear(s.requests)
	return strings.TrimPrefix(fmt.Sprint(s.requests), "map")
}

func (s *traffic) Unwrap() storage.Backend { return s.Store }

func (s *traffic) Stat(ctx context.Context, name string) (storage.Info, error) {
	s.note("stat", name)
	return s.Store.Stat(ctx, name)
}

func (s *traffic) List(ctx context.Context, folder string) ([]storage.Entry, error) {
	s.note("list", folder)
	return s.Store.List(ctx, folder)
}

func (s *traffic) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	s.note("read", name)
	return s.Store.ReadFile(ctx, name, limit)
}

func (s *traffic) Open(ctx context.Context, name string) (storage.Object, error) {
	s.note("open", name)
	return s.Store.Open(ctx, name)
}

func (s *traffic) Rename(ctx context.Context, from, to string) error {
	s.note("write", to)
	if size := must(s.Store.Stat(ctx, from)).Size; path.Ext(to) != ".json" && !strings.HasSuffix(to, ".list.avro") {
		s.mutex.Lock()
		s.written += size
		s.mutex.Unlock()
	}
	renamer, _ := storage.As[storage.Renamer](s.Store)
	return renamer.Rename(ctx, from, to)
}

func TestALoadCostsOnlyTheNewCommit(t *testing.T) {
	mirror.Shrink(t, 16, 1<<20)
	table := writetest.New(t, write.Create{
		Inputs: writetest.CSV(0, 1, 1, 0), Key: []string{"id"}, PartitionBy: []string{"v"}, Options: map[string]string{"inline": "false"},
	})
	var rows []byte
	for id := 1; id < 192; id++ { // three to a file
		rows = fmt.Appendf(rows, `{"id":%d,"v":%d}`+"\n", id, id/3)
	}
	table.Do(write.Append{Inputs: writetest.JSON(string(rows))})
	for id := 1000; id < 1004; id++ {
		table.Do(write.Append{Inputs: writetest.CSV(id, id+1, 1, id)})
	}
	store, m := watch(table.Lake), mirror.New(table.Tree)
	expect := func(after, want string) {
		t.Helper()
		store.take()
		store.written = 0
		must(m.Load(t.Context(), table.Table))
		if got := store.take(); got != want || store.written > 8<<10 {
			t.Errorf("after %s, a load writes %d bytes of manifests and deletes, with\n%s; want\n%s", after, store.written, got, want)
		}
	}
	must(m.Load(t.Context(), table.Table))
	expect("nothing", "[stat .index.json:1 stat .metadata.json:1]")
	m = mirror.New(table.Tree)
	expect("a restart", "[read .index.json:1 read .metadata.json:1]")

	const first, last = "read .index.json:2 read .list.avro:1", "write .index.json:1 write .list.avro:1"
	table.Do(write.Append{Inputs: writetest.CSV(2000, 2001, 1, 2000)})
	m = mirror.New(table.Tree)
	expect("an append and a restart", "["+first+" read .metadata.json:1 stat .metadata.json:1 "+last+" write .manifest.avro:1 write .metadata.json:1]")
	table.Do(writetest.DeleteWhere(func(row string) bool { return strings.HasPrefix(row, `{"id":100,`) }))
	expect("a delete", "[open .bitmaps:1 "+first+" read .manifest.avro:1 stat .deletes.parquet:2 stat .metadata.json:2 "+
		"write .deletes.parquet:1 "+last+" write .manifest.avro:1 write .metadata.json:1]")
	table.Alter("add w uint64", "rename v=part")
	expect("an alter", "["+first+" stat .metadata.json:2 "+last+" write .metadata.json:1]")
	table.Do(write.Tag{Name: "a", Version: "2"})
	expect("a tag", "[read .index.json:2 stat .metadata.json:2 write .index.json:1 write .metadata.json:1]")
}

func TestManifestsAndMetadataFilesStayFew(t *testing.T) {
	mirror.Shrink(t, 16, 1<<20)
	table := writetest.New(t, write.Create{Inputs: writetest.CSV(0, 1, 1, 0), Options: map[string]string{"auto-compact": "false"}})
	m := mirror.New(table.Tree)
	for id := 1; id < 50; id++ {
		if table.Do(write.Append{Inputs: writetest.CSV(id, id+1, 1, 0)}); id > 30 {
			must(m.Load(t.Context(), table.Table))
		}
	}
	e := load(t, table)
	list := must(spec.ReadManifestList(e.read(e.CurrentSnapshot().ManifestList)))
	isLarge := func(m spec.ManifestFile) bool { return m.AddedFiles+m.ExistingFiles > 16 }
	if files := generated(table, ".metadata.json"); len(list) > 14 || slices.ContainsFunc(list, isLarge) || len(files) != 16 {
		t.Errorf("there are %d metadata files, and the manifests %+v", len(files), list)
	}
	e.checkSnapshot(table.Tree, "t", e.CurrentSnapshot())
}

func TestASmallDeleteKeepsTheLargeDeleteFile(t *testing.T) {
	table := writetest.Keyed(t, 9000)
	table.Do(write.Delete{Inputs: writetest.CSV(0, 9000, 3, 0)})
	table.Do(write.Delete{Inputs: writetest.CSV(1, 2, 1, 0)})
	e := load(t, table)
	if s := e.CurrentSnapshot().Summary; s["added-position-deletes"] != "1" || s["total-delete-files"] != "2" || s["operation"] != spec.Delete {
		t.Errorf("the summary is %v", s)
	}
	e.checkSnapshot(table.Tree, "t", e.CurrentSnapshot())
}

func TestOnlyWhatEnginesWouldMisreadIsCopied(t *testing.T) {
	table := writetest.New(t, write.Create{
		Schema: must(schema.Parse("a int8, b int32, c float32, d decimal(5,2), e uuid, s struct<x int16>")),
		Inputs: writetest.JSON(`{"a":1,"b":2,"c":3,"d":4,"e":"00000000-0000-0000-0000-000000000001","s":{"x":5}}`),
	})
	for _, step := range []struct {
		alterations []string
		copies      int
	}{
		{[]string{"type a=int64", "type c=float64", "type d=decimal(30,2)", "type s.x=int32", "add s.y uint8", "add u uint64", "drop e"}, 0},
		{[]string{"type d=decimal(32,4)"}, 2}, // one is for v0, which has e
		{[]string{"rename a=z", "add w float16", "type b=int64"}, 2},
	} {
		table.Alter(step.alterations...)
		e := load(t, table)
		if e.checkSnapshot(table.Tree, "t", e.CurrentSnapshot()); len(generated(table, ".parquet")) != step.copies {
			t.Errorf("after %q there are the copies %s", step.alterations, generated(table, ".parquet"))
		}
	}
}
