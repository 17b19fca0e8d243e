package threeway

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

func TestAConflictHasTheKeyAndTheThreeValues(t *testing.T) {
	s, err := schema.Parse("name string, id int64")
	if err != nil {
		t.Fatal(err)
	}
	d := meta.Definition{Schema: schema.Schema{Fields: evolve.Numbered(s.Fields, new(int32))}, Key: []int32{2}}
	projection, err := view.NewProjection(view.Table{Schema: d.Schema}, view.VersionFolder)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	table := Table{Definition: d, Target: Side{Entry: meta.Table{Name: "t"}, Projection: projection}}
	table.Conflicts = func(c Conflict) error { return json.NewEncoder(&got).Encode(c) }
	row := func(name string) []byte {
		return batch.AppendInt(append(batch.AppendSized([]byte{0}, []byte(name)), 0), 7, 8)
	}
	err = errors.Join(table.CellConflict(Rows{row("a"), row("b"), row("c")}, 0), table.RowConflict(Rows{Base: row("a"), Source: row("b")}, "why"))
	want := `{"table":"t","kind":"cell","key":{"id":7},"column":"name","base":"a","source":"b","target":"c","reason":"both sides changed the value"}
{"table":"t","kind":"row","key":{"id":7},"base":{"name":"a","id":7},"source":{"name":"b","id":7},"target":null,"reason":"why"}
`
	if err != nil || got.String() != want {
		t.Errorf("got %s, %v; want %s", &got, err, want)
	}
}
