package parquetio

import (
	"bytes"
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
