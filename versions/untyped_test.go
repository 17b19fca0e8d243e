package versions

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

func TestWritersRaceToTypeAColumn(t *testing.T) {
	lake := newLake(t)
	must(lake.Create(t.Context(), "t", jsonInputs(`{"id":0,"n":null}`), CreateOptions{Key: []string{"id"}}))
	want := []string{`{"id":0,"n":null}`}
	var writers sync.WaitGroup
	for id := 1; id < 7; id++ {
		row := fmt.Sprintf(`{"id":%d,"n":%s}`, id, []string{"null", "9"}[id%2])
		want = append(want, row)
		writers.Go(func() {
			if _, err := must(lake.Table(t.Context(), "t")).Append(t.Context(), jsonInputs(row), WriteOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if got := sorted(readFolder(t, lake, "t/latest")); !slices.Equal(got, want) {
		t.Errorf("the table holds %s", got)
	}
	if changes := readFolder(t, lake, "t/changes/..6"); len(changes) != len(want) {
		t.Errorf("its changes are %s", changes)
	}
	expectSound(t, lake)
}

func TestAPrecombineStringOfAnOlderReleaseRefusesTheWrongOrder(t *testing.T) {
	lake, ctx := newLake(t), t.Context()
	options := CreateOptions{Key: []string{"id"}, Precombine: []string{"seq"}, Schema: must(schema.Parse("seq string"))}
	must(lake.Create(ctx, "t", jsonInputs(`{"id":1,"seq":"8"}`), options))
	table := must(lake.Table(ctx, "t"))
	err := lake.engine().Update(ctx, func(tx *meta.Tx) error {
		d := must(tx.Definition(meta.Table{ID: table.ID()}, 0))
		d.Schema.Fields[1].Declared = false
		return tx.PutDefinition(table.ID(), d)
	})
	if err != nil {
		t.Fatal(err)
	}
	upsert := func(seq string) (Result, error) {
		return table.Upsert(ctx, jsonInputs(fmt.Sprintf(`{"id":1,"seq":%q}`, seq)), UpsertOptions{})
	}
	if result := must(upsert("9")); result.Updated != 1 {
		t.Errorf("9 after 8 gives %+v", result)
	}
	if _, err := upsert("10"); err == nil || !strings.Contains(err.Error(), "alter --type 'seq=int64'") {
		t.Errorf("10 after 9 gives %v", err)
	}
	must(table.Alter(ctx, []Alteration{must(ParseAlteration(AlterType, "seq=string"))}, WriteOptions{}))
	if result := must(upsert("10")); result.Stale != 1 {
		t.Errorf("as declared text, 10 after 9 gives %+v", result)
	}
}

func TestALakeOnServersKeepsAnUntypedColumnThroughASecondInit(t *testing.T) {
	for name, options := range map[string]InitOptions{"postgres": {Meta: testutil.Postgres(t)}, "s3": {Data: testutil.S3(t)}} {
		lake := joinLake(t, options)
		must(lake.Create(t.Context(), "typed", jsonInputs(`{"id":0}`), CreateOptions{}))
		must(lake.Create(t.Context(), "t", jsonInputs(`{"id":0,"n":null}`), CreateOptions{}))
		must(Init(t.Context(), lake.Dir(), options))
		again := must(Open(lake.Dir()))
		if rows := readRows(t, again, "t"); len(rows) != 1 {
			t.Errorf("on %s, the table has %s", name, rows)
		}
		endListings(again)
	}
}
