package spec

import (
	"bytes"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/go-json-experiment/json"
	"github.com/twmb/avro/ocf"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/parquetio"
)

const everyType = `{"type":"struct","schema-id":3,"identifier-field-ids":[1],"fields":[` +
	`{"id":1,"name":"id","required":true,"type":"long","doc":"the key"},` +
	`{"id":2,"name":"1 é_x","required":false,"type":"decimal(20, 2)"},` +
	`{"id":3,"name":"s","required":false,"type":"string","initial-default":"a"},` +
	`{"id":4,"name":"f","required":false,"type":"double"},` +
	`{"id":5,"name":"b","required":false,"type":"fixed[2]"},` +
	`{"id":6,"name":"at","required":false,"type":"timestamptz"},` +
	`{"id":7,"name":"m","required":false,"type":{"type":"map","key-id":8,"key":"uuid","value-id":9,"value":` +
	`{"type":"list","element-id":10,"element":{"type":"struct","fields":[{"id":11,"name":"d","required":true,"type":"date"}]},` +
	`"element-required":false},"value-required":true}}]}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sampleSchema() (s *Schema) {
	return must(func() (*Schema, error) { err := json.Unmarshal([]byte(everyType), &s); return s, err }())
}

func TestSchemaRoundTrips(t *testing.T) {
	s := sampleSchema()
	var again Schema
	if text := must(stdjson.Marshal(s)); string(text) != everyType || stdjson.Unmarshal(text, &again) != nil || !reflect.DeepEqual(&again, s) {
		t.Errorf("got %s", text)
	}
	const want = `id int64 not null, "1 é_x" decimal(20,2), s string, f float64, b binary(2), at timestamp(us, UTC), ` +
		`m map<uuid, list<struct<d date not null>> not null>`
	if own, err := s.Own(); err != nil || own.String() != want || own.Fields[6].Type.Fields[1].ID != 9 {
		t.Errorf("got %s, %v", own, err)
	}
}

func TestBadSchemasAreRefused(t *testing.T) {
	deep := strings.Repeat(`{"type":"list","element-id":1,"element-required":true,"element":`, 200) + `"int"` + strings.Repeat("}", 200)
	for text, want := range map[string]string{
		`"geometry(srid:4326)"`: `the type "geometry(srid:4326)" (in "c")`,
		`"decimal(40,2)"`:       `the type "decimal(40, 2)"`,
		`"fixed[x]"`:            "not valid",
		`"list"`:                "not valid",
		`{"type":"list"}`:       "no complete",
		`{"type":"list","element-id":1,"element-required":true,"element":"int"}`: "field id 1 twice",
		deep: "limit",
	} {
		var s Schema
		err := json.Unmarshal([]byte(`{"fields":[{"id":1,"name":"c","type":`+text+`}]}`), &s)
		if err == nil {
			_, err = s.Own()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gives %v, want %q", text, err, want)
		}
	}
}

const firstFormat = `{"format-version":1,"location":"/t","schema":` + everyType + `,"partition-spec":[{"name":"s","transform":"identity","source-id":3}],` +
	`"current-snapshot-id":9007199254740993,"snapshots":[{"snapshot-id":9007199254740993,"timestamp-ms":1,"manifests":["/t/m.avro"]}]}`

func TestMetadataOfEachFormatVersion(t *testing.T) {
	var m, again Metadata
	if err := stdjson.Unmarshal([]byte(firstFormat), &m); err != nil {
		t.Fatal(err)
	}
	if m.CurrentSchema().ID != 3 || m.Spec(0).Fields[0].FieldID != 1000 || m.CurrentSnapshot().ID != 1<<53+1 {
		t.Errorf("got %+v", m)
	}
	text := must(stdjson.Marshal(m))
	if err := json.Unmarshal(text, &again); err != nil || again.CurrentSnapshotID != m.CurrentSnapshotID || bytes.Contains(text, []byte("null")) {
		t.Errorf("got %s, %v", text, err)
	}
	err := json.Unmarshal([]byte(strings.Replace(firstFormat, ":1,", ":4,", 1)), &m)
	if !errors.As(err, new(tablelog.FeatureError)) {
		t.Errorf("format version 4 gives %v", err)
	}
}

func TestSingleValues(t *testing.T) {
	for _, c := range []struct {
		of           Type
		text, single string
	}{
		{Type{Kind: Decimal, Precision: 9, Scale: 2}, "-1.29", "ff7f"},
		{Type{Kind: Decimal, Precision: 18}, "128", "0080"},
		{Type{Kind: Decimal, Precision: 38}, "0", "00"},
		{Type{Kind: Long}, "-2", "feffffffffffffff"},
		{Type{Kind: Long}, "-2", "feffffff"},
		{Type{Kind: Double}, "1.5", "0000c03f"},
		{Type{Kind: Timestamp}, "1970-01-02T00:00:00", "01000000"},
	} {
		own, single := must(c.of.Own()), must(hex.DecodeString(c.single))
		value := must(c.of.Decode(single))
		isPromoted := len(single) == 4
		if got := string(scalar.Format(nil, &own, value)); got != c.text || !isPromoted && !bytes.Equal(c.of.Encode(value), single) {
			t.Errorf("%s %s is %s, and then %x", c.of, c.single, got, c.of.Encode(value))
		}
	}
}

func sampleManifest() *Manifest {
	m := &Manifest{Path: "m.avro", Schema: sampleSchema(), Spec: &PartitionSpec{ID: 1}, SnapshotID: 1<<62 + 1, SequenceNumber: 7}
	for i, f := range m.Schema.Fields[1:6] {
		m.Spec.Fields = append(m.Spec.Fields, PartitionField{f.Name, Identity, f.ID, FirstPartitionFieldID + int32(i)})
	}
	double := func(f float64) []byte { return scalar.AppendFloat(nil, f, 8) }
	m.Entries = []Entry{
		{Added, Inherited, Inherited, Inherited, DataFile{
			Path: "a", Format: Parquet, RecordCount: 5, Size: 100, SplitOffsets: []int64{4, 50},
			Partition:   [][]byte{{0xff, 0x7f}, {}, double(0), {1, 2}, nil},
			ColumnSizes: map[int32]int64{1: 9}, ValueCounts: map[int32]int64{1: 5, 2: 5}, NullCounts: map[int32]int64{2: 0},
			NaNCounts: map[int32]int64{4: 1}, LowerBounds: map[int32][]byte{3: {}}, UpperBounds: map[int32][]byte{3: {'z'}},
		}},
		{Existing, 11, 3, 4, DataFile{
			Path: "b", Format: Parquet, RecordCount: 2, EqualityIDs: []int32{1}, ReferencedDataFile: "a",
			Partition: [][]byte{{5}, {'x'}, double(math.Copysign(0, -1)), nil, batch.AppendInt(nil, -1, 8)},
		}},
		{Deleted, 12, 1, 1, DataFile{Path: "c", Format: Parquet, Partition: [][]byte{nil, nil, double(math.NaN()), nil, nil}}},
	}
	return m
}

func TestManifestsRoundTrip(t *testing.T) {
	m := sampleManifest()
	data, listed, err := WriteManifest(m)
	if err != nil {
		t.Fatal(err)
	}
	const want = "{m.avro 0 1 0 7 3 4611686018427387905 1 1 1 5 2 0 [{true false [255 127] [5]} {true false [] [120]} " +
		"{false true [0 0 0 0 0 0 0 128] [0 0 0 0 0 0 0 0]} {true false [1 2] [1 2]} " +
		"{true false [255 255 255 255 255 255 255 255] [255 255 255 255 255 255 255 255]}] false}"
	if got := strings.Replace(fmt.Sprint(listed), fmt.Sprint(len(data)), "0", 1); got != want {
		t.Errorf("got %s", got)
	}
	listData := must(WriteManifestList(&Snapshot{ID: m.SnapshotID}, []ManifestFile{listed, {Path: "n", Content: Deletes}}))
	if list, err := ReadManifestList(listData); err != nil || len(list) != 2 || !reflect.DeepEqual(list[0], listed) {
		t.Errorf("got %+v, %v", list, err)
	}
	first := &m.Entries[0]
	first.SnapshotID, first.SequenceNumber, first.FileSequenceNumber = m.SnapshotID, 7, 7
	if entries, err := ReadManifest(data, &listed); err != nil || !reflect.DeepEqual(entries, m.Entries) {
		t.Errorf("got %+v, %v", entries, err)
	}
	for size := len(data) - 400; size < len(data); size++ {
		if _, err := ReadManifest(data[:size], &listed); err == nil {
			t.Errorf("a manifest that is cut to %d of %d bytes is read", size, len(data))
		}
	}
	if _, err := ReadManifest(listData, &listed); err == nil {
		t.Error("a manifest list is read as a manifest")
	}
}

// recode has the Avro library decode a file, and encode it again with a codec.
func recode(t testing.TB, data []byte, codec ocf.Codec) []byte {
	var out bytes.Buffer
	from := must(ocf.NewReader(bytes.NewReader(data)))
	to := must(ocf.NewWriter(&out, from.Schema(), ocf.WithCodec(codec)))
	for {
		var record any
		if err := from.Decode(&record); errors.Is(err, io.EOF) {
			break
		} else if err = errors.Join(err, to.Encode(record)); err != nil {
			t.Fatal(err)
		}
	}
	return must(func() ([]byte, error) { err := to.Close(); return out.Bytes(), err }())
}

func TestEveryCodecIsRead(t *testing.T) {
	data, listed, _ := WriteManifest(sampleManifest())
	for _, codec := range []ocf.Codec{nil, ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil)} {
		if got, err := ReadManifest(recode(t, data, codec), &listed); err != nil || !reflect.DeepEqual(got, must(ReadManifest(data, &listed))) {
			t.Errorf("%T gives %+v, %v", codec, got, err)
		}
	}
}

func TestPositionDeletes(t *testing.T) {
	read := func(paths string, positions ...int64) (map[string]*roaring.Bitmap, error) {
		layout := batch.NewLayout(PositionDeleteSchema())
		rows := layout.NewBatch()
		for i, position := range positions {
			for leaf, value := range [][]byte{{paths[i]}, batch.AppendInt(nil, position, 8)} {
				rows.Columns[leaf].AppendEntry(0, 0)
				rows.Columns[leaf].AppendValue(value)
			}
			rows.Rows++
		}
		var out bytes.Buffer
		w := parquetio.NewWriter(&out)
		must(0, w.WriteBatch(layout, rows))
		must(w.Close(layout.Schema))
		return ReadPositionDeletes(bytes.NewReader(out.Bytes()), int64(out.Len()), t.TempDir())
	}
	if got, err := read("aaba", 7, 9, 0, 1); err != nil || fmt.Sprint(got) != "map[a:{1,7,9} b:{0}]" {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := read("a", 1<<32); err == nil {
		t.Errorf("got %v", got)
	}
}

func FuzzManifest(f *testing.F) {
	data, listed, _ := WriteManifest(sampleManifest())
	f.Add(recode(f, data, nil))
	f.Add(recode(f, must(WriteManifestList(&Snapshot{}, []ManifestFile{listed})), nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		testutil.LimitAllocation(t, 512<<20, func() {
			_, _ = ReadManifestList(data)
			entries, _ := ReadManifest(data, &listed)
			for _, e := range entries {
				if e.File.Path == "" || e.File.RecordCount < 0 || e.SequenceNumber == Inherited {
					t.Errorf("got %+v", e)
				}
			}
		})
	})
}

func FuzzMetadata(f *testing.F) {
	f.Add([]byte(firstFormat))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m, again Metadata
		if m.UnmarshalJSON(data) != nil {
			return
		}
		_, _ = m.CurrentSchema().Own()
		if text, err := m.MarshalJSON(); err != nil || again.UnmarshalJSON(text) != nil {
			t.Errorf("it is written as %s, %v", text, err)
		}
	})
}
