package versions

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// readerAfter runs a function when a write first reads its input, and so has begun.
type readerAfter struct {
	io.Reader
	first func()
}

func (r *readerAfter) Read(p []byte) (int, error) {
	if first := r.first; first != nil {
		r.first = nil
		first()
	}
	return r.Reader.Read(p)
}

func TestAWriteFollowsItsTableThroughARename(t *testing.T) {
	table := newOrderedTable(t, `{"id":1,"ts":1}`)
	lake := table.Lake()
	input := &readerAfter{strings.NewReader(`{"id":2,"ts":1}`), func() {
		must(lake.Rename(t.Context(), "t", "old", WriteOptions{}))
		must(lake.Create(t.Context(), "t", jsonInputs(`{"id":7,"ts":7}`), CreateOptions{}))
	}}
	must(table.Append(t.Context(), []Input{{Path: "rows.jsonl", Reader: input}}, WriteOptions{}))
	// A statement could read the other table by that name.
	if _, err := deleteWhere(t.Context(), table, func(string) bool { return true }); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), `renamed to "old"`) {
		t.Errorf("a statement gives %v", err)
	}
	expectRows(t, lake, "old/latest", `{"id":1,"ts":1}`, `{"id":2,"ts":1}`)
	expectRows(t, lake, "t/latest", `{"id":7,"ts":7}`)
}

func TestRenamesBesideWritersAndUpkeep(t *testing.T) {
	const rounds = 8
	eachSeed(t, 1, func(t *testing.T, _ uint64, lake *Lake) {
		ctx := t.Context()
		must(lake.Create(ctx, "t0", jsonInputs(`{"id":-1}`), CreateOptions{Key: []string{"id"}}))
		table, backup := must(lake.Table(ctx, "t0")), t.TempDir()
		var all errgroup.Group
		for _, step := range []func(i int) (any, error){
			func(i int) (any, error) {
				return lake.Rename(ctx, fmt.Sprint("t", i), fmt.Sprint("t", i+1), WriteOptions{})
			},
			func(i int) (any, error) {
				return table.Append(ctx, jsonInputs(fmt.Sprintf(`{"id":%d}`, i)), WriteOptions{})
			},
			func(int) (any, error) { return table.Compact(ctx, CompactOptions{}) },
			func(int) (any, error) { return lake.Vacuum(ctx, atOnce()) },
			func(int) (any, error) { return lake.Backup(ctx, backup, BackupOptions{}) },
		} {
			all.Go(func() (err error) {
				for i := 0; i < rounds && err == nil; i++ {
					_, err = step(i)
				}
				return err
			})
		}
		must(table.PurgeKeys(ctx, jsonInputs(`{"id":-1}`), WriteOptions{}))
		must(0, all.Wait())
		if tables := must(lake.Tables(ctx)); len(tables) != 1 || tables[0].Name != fmt.Sprint("t", rounds) || tables[0].Rows != rounds {
			t.Errorf("the lake has %+v", tables)
		}
		expectSound(t, lake)
		expectSound(t, must(Open(backup)))
	})
}
