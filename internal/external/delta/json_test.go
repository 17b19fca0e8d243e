package delta

import (
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
)

func TestBrokenStatisticsRefuseNoTable(t *testing.T) {
	for stats, rows := range map[string]int64{
		`"{\"numRecords\":3,\"minValues\":{\"s\":\"a\ud83d\"}}"`:             3,
		`"{\"maxValues\":{\"s\":\"a\\ud83d\"},\"numRecords\":3}"`:            3,
		`"{\"numRecords\":3,\"minValues\":{\"s\":\"a` + "\xf0\x9f" + `\"}}"`: 3,
		`"{\"numRecords\":3,\"minValues\":{\"id\":NaN"`:                      3,
		`"{\"numRecords\":3"`:          manifest.Uncounted,
		`"{\"numRecords\":\"three\"}"`: manifest.Uncounted,
		`{"numRecords":3}`:             manifest.Uncounted,
		`null`:                         manifest.Uncounted,
	} {
		commit := `{"commitInfo":{"operation":"DELETE","userMetadata":"a\ud83d"}}` + "\n" + start +
			`{"add":{"path":"a","size":1,"dataChange":true,"tags":{"MAX":"\ud83d"},"stats":` + stats + "}}\n"
		l, err := NewReader(newLog(t, commit), tablelog.Options{}).Log(t.Context())
		if err != nil {
			t.Fatalf("%s: %v", stats, err)
		}
		if v, err := l.Version(t.Context(), 0); err != nil || len(v.Files) != 1 || v.Files[0].Rows != rows {
			t.Errorf("%s: got %+v, %v; want a file of %d rows", stats, v, err, rows)
		}
		if c, err := l.Commit(t.Context(), 0); err != nil || c.Operation != "delete" || c.Message != "a\ufffd" {
			t.Errorf("%s: the commit is %+v, %v", stats, c, err)
		}
	}
}

func TestBrokenTextThatDecidesRowsIsCorrupt(t *testing.T) {
	for _, line := range []string{
		`{"add":{"path":"a\ud83d"}}`,
		`{"add":{"path":7}}`,
		`{"add":{"path":"a","partitionValues":{"p":"a\ud83d"}}}`,
		`{"add":{"path":"a","partitionValues":{"p\ud83d":"a"}}}`,
		`{"metaData":{"schemaString":"` + "\xff" + `"}}`,
	} {
		if err := readActions(strings.NewReader(line), func(*Action) error { return nil }); err == nil || !strings.Contains(err.Error(), "corrupt") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestAPartitionLosesItsNanosecondsAsAColumnDoes(t *testing.T) {
	for text, at := range map[string]time.Time{
		"2020-01-01 00:00:00.123456789":     time.Date(2020, 1, 1, 0, 0, 0, 123456789, time.UTC),
		"2020-01-01T01:00:00.1234567+01:00": time.Date(2020, 1, 1, 0, 0, 0, 123456700, time.UTC),
		"1969-12-31T23:59:59.999999999Z":    time.Unix(0, -1),
		"1969-12-31 23:59:59.999999000":     time.Unix(0, -1000),
	} {
		for _, name := range []string{"timestamp", "timestamp_ntz"} {
			value, err := parsePartition(new(Primitives[name]), text)
			stored, _ := dropNanos.Cast(nil, batch.AppendInt(nil, at.UnixNano(), 8))
			if err != nil || batch.Int(value) != at.UnixMicro() || batch.Int(stored) != at.UnixMicro() {
				t.Errorf("%s as %s: the partition has %v (%v) and the column %v, want %d", text, name, value, err, stored, at.UnixMicro())
			}
		}
	}
}
