package read_test

import (
	"context"
	"io/fs"
	"testing"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

type readerKey struct{}

// stalling passes for a store on a server. It answers only the reader's own requests, and reports when any other begins and ends.
type stalling struct {
	storage.Store
	storage.Peeker
	began, ended chan string
}

func (s stalling) Open(ctx context.Context, name string) (storage.Object, error) {
	if ctx.Value(readerKey{}) != nil {
		return s.Store.Open(ctx, name)
	}
	s.began <- name
	<-ctx.Done()
	s.ended <- name
	return nil, ctx.Err()
}

func TestClosingTheTreeEndsThePrefetchingForAListing(t *testing.T) {
	const files = 4
	table := writetest.New(t, write.Create{Schema: must(schema.Parse("id int, v int")), PartitionBy: []string{"id"}})
	table.Do(write.Append{Inputs: writetest.CSV(0, files, 1, 0)})
	store := stalling{Store: table.Lake.Store, began: make(chan string, files), ended: make(chan string, files)}
	table.Lake.Store = store
	tree := table.Tree.FS(context.WithValue(t.Context(), readerKey{}, true))
	for _, name := range must(fs.Glob(tree, "t/latest/*"))[:2] {
		must(fs.ReadFile(tree, name))
	}
	for range files - 1 {
		<-store.began
	}
	table.Tree.Close()
	for range files - 1 {
		<-store.ended
	}
}
