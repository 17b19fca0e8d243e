package iceberg

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/schema"
)

func TestEqualityDeletesApplyToOlderRowsOfTheirPartition(t *testing.T) {
	f := newFixture(t)
	f.commit(f.in("1", f.data("1 1 1 a", "2 1 - b", "- 1 3 c")), f.in("2", f.data("1 2 1 d", "2 2 2 e", "3 2 - f")))
	f.commit(f.in("1", f.equalityDeletes([]int32{1}, "1", "-")), f.in("1", f.data("1 1 1 new")))
	f.wantRows("2 1 - b, 1 2 1 d, 2 2 2 e, 3 2 - f, 1 1 1 new")
	f.commit(f.equalityDeletes([]int32{4, 1}, "2 -", "1 2"))
	f.wantRows("1 2 1 d, 2 2 2 e, 3 2 - f, 1 1 1 new")
	f.commit(f.equalityDeletes([]int32{5}, "e"))

	// The deletes outlast a dropped column, and reach files from before a promotion.
	f.alter(func(fields []spec.Field) []spec.Field {
		fields[0].Type.Kind, fields[1].Type.Kind = spec.Long, spec.Long
		return fields[:3]
	})
	f.commit(f.in("2", f.equalityDeletes([]int32{1}, "3")))
	f.wantRows("1 2 1, 1 1 1")
}

func TestEqualityDeletesOutlastThePromotionOfAMember(t *testing.T) {
	f := newFixture(t)
	f.commit(f.data("1 1 1 a", "2 1 2 b"))
	f.commit(f.equalityDeletes([]int32{4}, "1"))
	f.wantRows("2 1 2 b")
	f.alter(func(fields []spec.Field) []spec.Field {
		fields[2].Type.Fields = []spec.Field{{ID: 4, Name: "x", Type: spec.Type{Kind: spec.Long}}}
		return fields
	})
	f.commit(f.equalityDeletes([]int32{4}, "3"))
	f.wantRows("2 1 2 b")
}

func TestBoundsRuleOutEqualityDeletesButNotThoseOfNulls(t *testing.T) {
	f := newFixture(t)
	bounded := func(file spec.DataFile, id, nulls int64) spec.DataFile {
		bound := map[int32][]byte{1: batch.AppendInt(nil, id, 4)}
		file.LowerBounds, file.UpperBounds, file.NullCounts = bound, bound, map[int32]int64{1: nulls}
		return file
	}
	f.commit(bounded(f.data("1 1 1 a", "- 1 1 b"), 1, 1), bounded(f.data("2 1 1 c"), 2, 0), bounded(f.data("7 1 1 d"), 7, 0))
	f.commit(bounded(f.equalityDeletes([]int32{1}, "7", "-"), 7, 1))
	f.wantRows("1 1 1 a, 2 1 1 c")
	if diff := must(must(f.table.Reader.Log(t.Context())).Diff(t.Context(), 1)); len(diff.Removed) != 2 {
		t.Errorf("the delete touches %d files, want 2", len(diff.Removed))
	}
}

func TestEqualityDeletesBeyondTheBudgetAllApply(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("x", keyBudget/2)
	f.commit(f.data("1 1 1 a", "2 1 1 b", "3 1 1 c"))
	f.commit(f.equalityDeletes([]int32{5}, "a", long, long, "c"))
	f.wantRows("2 1 1 b")
}

func TestPositionDeletesApplyToTheirOwnCommitButNoLaterOne(t *testing.T) {
	f := newFixture(t)
	a, b, later := f.data("1 1 1 a", "2 1 1 b"), f.data("3 1 1 c", "4 1 1 d"), f.data("5 1 1 e")
	f.commit(a)
	f.commit(b, f.parquet(spec.PositionDeleteSchema(), spec.PositionDeletes, a.Path+" 0", b.Path+" 1", later.Path+" 0"))
	f.commit(later)
	f.wantRows("2 1 1 b, 3 1 1 c, 5 1 1 e")
}

func TestAFileThatLacksAColumnHasItsPartitionOrDefault(t *testing.T) {
	f := newFixture(t)
	f.commit(f.in("7", f.parquet(schema.Schema{Fields: must(f.CurrentSchema().Own()).Fields[:1]}, spec.Data, "1")))
	f.alter(func(fields []spec.Field) (added []spec.Field) {
		must(0, json.Unmarshal([]byte(`[{"id":6,"name":"a","type":"decimal(4,2)","required":true,"initial-default":"1.50"},
			{"id":7,"name":"b","type":"binary","initial-default":"00ff"},{"id":8,"name":"c","type":"unknown"},
			{"id":9,"name":"d","initial-default":{},"type":{"type":"struct","fields":[
				{"id":10,"name":"at","type":"timestamptz","initial-default":"2017-11-16T22:31:08+00:00"}]}}]`), &added))
		return append(fields, added...)
	})
	f.wantRows(`1 7 - - 1.50 \x00ff - 2017-11-16T22:31:08Z`)
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	for want, spoil := range map[string]func(f *fixture){
		`uses files in the format "ORC"`:  func(f *fixture) { f.commit(spec.DataFile{Path: recordedLocation + "/a.orc", Format: "ORC"}) },
		"uses format version 4":           func(f *fixture) { f.FormatVersion = 4 },
		"uses encryption":                 func(f *fixture) { f.Snapshots[0].KeyID = "k" },
		`uses the type "geometry"`:        func(f *fixture) { f.Schemas[0].Fields[3].Type.Kind = "geometry" },
		"nor in the same kind of storage": func(f *fixture) { f.commit(spec.DataFile{Path: "s3://other/a.parquet"}) },
		`"s3://***@other/a.parquet"`:      func(f *fixture) { f.commit(spec.DataFile{Path: "s3://key:se/cret@other/a.parquet"}) },
		"001.parquet twice":               func(f *fixture) { f.commit(spec.DataFile{Path: recordedLocation + "/001.parquet"}) },
		"001.parquet is missing":          func(f *fixture) { must(0, os.Remove(filepath.Join(f.dir, "001.parquet"))) },
		"002-m.avro cannot be read":       func(f *fixture) { f.put("metadata/002-m.avro", []byte("Obj\x01")) },
		"which no schema of the table has": func(f *fixture) {
			f.commit(spec.DataFile{Path: recordedLocation + "/d", Content: spec.EqualityDeletes, EqualityIDs: []int32{9}})
		},
		"it has no manifests": func(f *fixture) {
			f.Snapshots[0].Summary["total-data-files"] = "1"
			f.put("metadata/snap-003.avro", must(spec.WriteManifestList(&f.Snapshots[0], nil)))
		},
	} {
		f := newFixture(t)
		f.commit(f.data("1 1 1 a"))
		spoil(f)
		f.save()
		f.wantError(want)
	}
}

func TestRecordedPathsLeadToTheTablesOwnFiles(t *testing.T) {
	for _, c := range []struct{ location, metadataPath, recorded, want string }{
		{"file:/old/t/", "", "file:///old/t/data/a%20b?#.parquet", "/new/t/data/a%20b?#.parquet"},
		{"file://warehouse/t", "", "file://warehouse/t/a", "/new/t/a"},
		{"warehouse/t", "", "warehouse/t/a:b", "/new/t/a:b"},
		{"hdfs://name:8020/t", "hdfs://name:8020/t/metadata/", "hdfs://name:8020/t/a", "/new/t/a"},
		{"/old/t", "", "file:/old/t2/a", "/old/t2/a"},
		{"/old/t", "/new/t/metadata", "/old/t/a", "/old/t/a"},
		{"s3://one/t", "", "s3://two/t/a", ""},
		{"/old/t", "", "a", ""},
	} {
		h := history{reader: &reader{folder: tablefolder.Local("/new/t")}, metadataFile: &metadataFile{name: "metadata/v1.metadata.json"}}
		if h.Location = c.location; c.metadataPath != "" {
			h.Properties = map[string]string{"write.metadata.path": c.metadataPath}
		}
		if got, err := h.pathOf(c.recorded); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
}

// FuzzMetadata reads a table's files by any metadata.
func FuzzMetadata(f *testing.F) {
	build := func(t *testing.T) *fixture {
		table := newFixture(t)
		table.commit(table.in("1", table.data("1 1 1 a", "2 1 - b")))
		table.commit(table.in("1", table.equalityDeletes([]int32{1, 4}, "1 1")))
		return table
	}
	f.Add([]byte(`{"format-version":3,"location":"` + recordedLocation + `","schemas":[{"fields":[{"id":1,"name":"id","type":"long"},
		{"id":2,"name":"p","type":"int"},{"id":4,"name":"x","type":"int","initial-default":1}],"identifier-field-ids":[1]}],"default-spec-id":1,
		"partition-specs":[{"spec-id":1,"fields":[{"name":"p","transform":"identity","source-id":2}]}],"current-snapshot-id":2,
		"properties":{"schema.name-mapping.default":"[{\"field-id\":1,\"names\":[\"id\"]}]"},"snapshot-log":[{"snapshot-id":2,"timestamp-ms":1}],
		"snapshots":[{"snapshot-id":2,"parent-snapshot-id":2,"manifest-list":"` + recordedLocation + `/metadata/snap-006.avro"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		table := build(t)
		table.put("metadata/v3.metadata.json", data)
		if rows, err := table.rows(); err == nil {
			table.wantRows(rows)
		}
	})
}
