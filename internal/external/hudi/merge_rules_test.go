package hudi

import (
	"fmt"
	"strings"
	"testing"
)

// Each case has a base row with the ordering value 5, and log records in turn: an update "u",
// an entry of a delete block "d" or a row marked deleted "m", each with its ordering value.
func TestEachReleaseLineHasItsOwnOrdering(t *testing.T) {
	for _, c := range []struct{ payload, logs, inHudi0, inHudi1 string }{
		{overwritePayload, "u3", "3", "3"},
		{overwritePayload, "u7 u3", "7", "3"},
		{overwritePayload, "u7 d3", "7", ""},
		{overwritePayload, "u7 d7", "", ""},
		{overwritePayload, "d9 u3", "3", "3"},
		{"", "u3", "3", "5"},
		{defaultPayload, "u3", "5", "5"},
		{defaultPayload, "u7 u6", "7", "7"},
		{defaultPayload, "d3", "", "5"},
		{defaultPayload, "u4 d3", "5", "5"},
		{defaultPayload, "u2 d3", "", "5"},
		{defaultPayload, "d9 u7", "7", ""},
		{defaultPayload, "d9 u3", "5", ""},
		{defaultPayload, "m3", "5", "5"},
		{defaultPayload, "m9 u7", "", ""},
		{eventTimePayload, "m3", "", "5"},
	} {
		for version, want := range map[int]string{5: c.inHudi0, 6: c.inHudi0, 8: c.inHudi1} {
			t.Run(fmt.Sprint(version, c.payload[strings.LastIndex(c.payload, ".")+1:], c.logs), func(t *testing.T) {
				tb := newTable(t, version, "compaction.payload.class="+c.payload)
				tb.fields = "id:string ts:long " + deletedColumn + ":boolean"
				var blocks [][]byte
				for record := range strings.FieldsSeq(c.logs) {
					if ts := int64(record[1] - '0'); record[0] == 'd' {
						blocks = append(blocks, deletion(2, "a", orderedAt(ts)))
					} else {
						blocks = append(blocks, tb.avro(2, row{"id": "a", "ts": ts, deletedColumn: record[0] == 'm'}))
					}
				}
				tb.commit(upsert, 1, tb.base("g", 1, 0, row{"id": "a", "ts": 5}))
				tb.commit(upsert, 2, tb.log("g", 1, 2, blocks...))
				if want == "" {
					tb.wantRows(1)
				} else {
					tb.wantRows(1, "a "+want)
				}
				checkDiffs(t, tb.reader)
			})
		}
	}
}

func TestHudi0ComparesADeleteOnlyInTheClassOfItsField(t *testing.T) {
	tb := newTable(t, 6)
	tb.commit(upsert, 1, tb.log("g", 1, 1, tb.avro(1, item("a", 5, "x"), item("b", 5, "y")), deletion(1, "a", numbers(2, 3)), deletion(1, "b", orderedAt(3))))
	tb.wantRows(0, "b 5 y")
}
