package versions

import (
	"slices"
	"testing"

	"lakefs-mount/internal/write"
	"lakefs-mount/schema"
)

func TestAMergeWithoutAKeyOnServers(t *testing.T) {
	t.Parallel()
	ctx, lake := t.Context(), newSharedLake(t)
	must(lake.Create(ctx, "t", rowsOfIDs(1, 1, 1, 2, 3), CreateOptions{Schema: must(schema.Parse("id int, p int, ts int"))}))
	must(lake.CreateBranch(ctx, "b", BranchOptions{}))
	source, target := must(must(lake.Branch(ctx, "b")).Table(ctx, "t")), must(lake.Table(ctx, "t"))
	must(updateWhere(hasID(2)).Run(ctx, source.engine(), write.Options{}))
	must(source.Compact(ctx, CompactOptions{SortBy: []string{"ts"}}))
	must(source.Append(ctx, rowsOfIDs(1, 1), WriteOptions{}))
	must(deleteWhere(ctx, target, hasID(1)))
	must(lake.Merge(ctx, "b", MergeOptions{}))
	must(lake.DeleteBranch(ctx, "b", false))
	must(lake.Vacuum(ctx, atOnce()))
	want := []string{`{"id":3,"p":1,"ts":1}`, `{"id":2,"p":0,"ts":7}`, `{"id":1,"p":1,"ts":1}`}
	if got := readRows(t, lake, "t"); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	expectSound(t, lake)
}
