package keyed

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A row that is loaded in a group and upserted in a batch must not seem to have changed.
func TestARowHasOneDigestHoweverItArrives(t *testing.T) {
	var text strings.Builder
	for i := range 40_000 { // in several pages
		late := `"x"`
		if i > 35_000 && i%2 == 0 {
			late = "null"
		}
		fmt.Fprintf(&text, `{"id":%d,"few":"v%d","late":%s,"real":%d.5,"list":[%s]}`+"\n", i, i%7, late, i%9, "1,2,3"[:max(0, 2*(i%4)-1)])
	}
	columns := must(schema.Parse("id int64 not null, few string, late string, real float64, list list<int32>"))
	for i := range columns.Fields {
		columns.Fields[i].ID = int32(i + 1)
	}
	layout := batch.NewLayout(columns)
	rows, source := layout.NewBatch(), io.NewSectionReader(strings.NewReader(text.String()), 0, int64(text.Len()))
	file := must(textio.Open(textio.Input{Bytes: source, Format: textio.JSONLines, Options: new(textio.Options)}))
	must(0, file.Read(textio.Destination{Layout: layout}, func(b *batch.Batch) error { rows.Append(b); return nil }))

	want := digestRows(nil, layout, layout.Columns, rows)
	group := must(parquetio.RowGroupOf(layout, int64(rows.Rows), must(parquetio.EncodeBatch(layout, rows))))
	for way, watch := range map[string]func(*groupDigests){
		"read":   func(*groupDigests) {},
		"copied": func(d *groupDigests) { must(group.CopyWatched(1, d.watch(1))); must(group.CopyWatched(4, d.watch(4))) },
		"copied in part": func(d *groupDigests) {
			must(group.CopyWatched(0, d.watch(0)))
			first, _ := rows.Columns[2].Cut(10)
			d.watch(2).See(&first, nil, nil)
		},
	} {
		digests := newGroupDigests(layout, group.Rows())
		if watch(digests); !slices.Equal(must(digests.finish(group, 0, len(layout.Leaves))), want) {
			t.Errorf("the digests of a row group that is %s differ from those of the batch", way)
		}
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(want)))); distinct < rows.Rows-10 {
		t.Errorf("%d different rows have only %d digests", rows.Rows, distinct)
	}
}
