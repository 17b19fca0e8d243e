package write_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

// adoption ends the table's only file, and adopts it again without its third row, and with its fourth as an update.
type adoption struct{ onWrite bool }

func (op adoption) Run(ctx context.Context, table *lake.Table, options write.Options) (write.Result, error) {
	txn := write.NewTxn(table, lake.OpAppend, options)
	return txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		return txn.Commit(ctx, write.AllFiles, func(h write.Head) (write.Effect, error) {
			e, stored := h.NoEffect(), h.Files[0]
			adopted, err := h.Revision.Adopt(ctx, stored.File)
			if err != nil {
				return e, err
			}
			adopted.Unused.Add(2)
			adopted.Updates.Add(3)
			h.Revision.Clear(stored)
			old, err := h.Revision.FileOf(ctx, stored.File.Seq, 3)
			if err != nil {
				return e, err
			}
			old.Replace(3)
			projection, err := txn.Projection(h.Definition)
			if err != nil {
				return e, err
			}
			e.Inserted, e.Updated, e.Deleted = h.Revision.Counts()
			if e.Files, err = h.Revision.Write(ctx, projection, op.onWrite); err != nil {
				return e, err
			}
			if shares := e.Added[0].Object == stored.File.Object; shares == op.onWrite {
				return e, fmt.Errorf("the version has the object %s for %s", e.Added[0].Object, stored.File.Object)
			}
			e.Touches, e.LastSeq = true, h.Revision.LastSeq
			return e, txn.Persist(ctx, h, &e, nil)
		})
	})
}

func TestAnAdoptedFileKeepsItsDeletesAndCountsAsNew(t *testing.T) {
	for _, onWrite := range []bool{false, true} {
		table := writetest.New(t, write.Create{Inputs: writetest.CSV(0, 3, 1, 0)})
		table.Do(write.Append{Inputs: writetest.CSV(3, 6, 1, 0)})
		table.Do(maintain.Compact{})
		table.Do(writetest.DeleteWhere(func(row string) bool { return strings.Contains(row, `"id":0`) }))
		result := table.Do(adoption{onWrite})
		if result.Inserted != 3 || result.Updated != 1 || result.Deleted != 4 {
			t.Errorf("got %+v", result)
		}
		want := append(writetest.Lines(1, 2, 0), writetest.Lines(3, 6, 0)...)
		table.Expect("t/latest", want...)
		if rows := writetest.ReadFolder(t, table.Tree, "t/incremental/v3..v4"); len(rows) != len(want) {
			t.Errorf("the version wrote %s", rows)
		}
		changes := strings.Join(writetest.ReadFolder(t, table.Tree, "t/changes/v3..v4"), "\n")
		for text, times := range map[string]int{`"insert"`: 3, `{"id":3,"v":0,"_change_type":"update_postimage"`: 1, `"id":0`: 0, `"id":2`: 1} {
			if strings.Count(changes, text) != times {
				t.Errorf("want %d of %s in\n%s", times, text, changes)
			}
		}
	}
}
