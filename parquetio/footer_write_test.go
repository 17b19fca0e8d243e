package parquetio

import (
	"bytes"
	"fmt"
	"testing"
)

func TestOnlyAFileWithDatesNamesItsCalendarForHive(t *testing.T) {
	for _, c := range []struct {
		columns, row string
		isNamed      bool
	}{
		{"day date", `{"day":"0001-01-01"}`, true},
		{"days list<date>", `{"days":["0001-01-01"]}`, true},
		{"day string", `{"day":"0001-01-01"}`, false},
	} {
		layout, rows := parseRows(c.columns, c.row)
		data, _ := writeFile(t, layout.Schema, 1, encodeAll(layout, rows))
		if isNamed := bytes.Contains(data, []byte("writer.date.proleptic")); isNamed != c.isNamed {
			t.Errorf("the footer of %s names its calendar: %t", c.columns, isNamed)
		}
		// Its fingerprint, which hashes a footer with no rows, must stay that of older files.
		if empty := must(encodeFooter(layout.Schema, nil)); bytes.Contains(empty, []byte("proleptic")) {
			t.Errorf("the fingerprint of %s depends on its calendar", c.columns)
		}
	}
}

func TestAFooterCountsThePagesOfAChunkWithADictionary(t *testing.T) {
	var text []byte
	for i := range pageRows + 1 {
		text = fmt.Appendf(text, `{"few":%d,"many":%d}`+"\n", i%3, i)
	}
	layout, rows := parseRows("few int64, many int64", string(text))
	data, _ := writeFile(t, layout.Schema, rows.Rows, encodeAll(layout, rows))
	f := must(Open(bytes.NewReader(data), int64(len(data))))
	g := f.RowGroup(0)
	if err := g.Load(); err != nil {
		t.Fatal(err)
	}
	want := []string{"[{DICTIONARY_PAGE PLAIN 1} {DATA_PAGE RLE_DICTIONARY 2}]", "[]"}
	for leaf := range want {
		written, copied := fmt.Sprint(f.chunk(0, leaf).EncodingStats), fmt.Sprint(must(g.CopyChunk(leaf)).meta.EncodingStats)
		if written != want[leaf] || copied != want[leaf] {
			t.Errorf("leaf %d has the counts %s, and its copy %s", leaf, written, copied)
		}
	}
}
