package iceberg

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture writes a table as a Hadoop catalog does, but with a recorded location that is not its folder, and follows it.
type fixture struct {
	*testing.T
	spec.Metadata
	dir       string
	manifests []spec.ManifestFile
	serial    int
	table     *attached.Table
}

const recordedLocation = "s3a://elsewhere/t"

// newFixture returns a table with the columns id, part, s.x and v. Spec 0 is unpartitioned, and spec 1 is by part.
func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, dir: t.TempDir()}
	must(0, json.Unmarshal([]byte(`{"format-version":2,"table-uuid":"u","location":"`+recordedLocation+`","schemas":[{"fields":[
		{"id":1,"name":"id","type":"int"},{"id":2,"name":"part","type":"int"},
		{"id":3,"name":"s","type":{"type":"struct","fields":[{"id":4,"name":"x","type":"int"}]}},{"id":5,"name":"v","type":"string"}]}],
		"partition-specs":[{"spec-id":0},{"spec-id":1,"fields":[{"name":"part","transform":"identity","source-id":2}]}]}`), &f.Metadata))
	must(0, os.Mkdir(filepath.Join(f.dir, MetadataDir), 0o777))
	folder := tablefolder.Local(f.dir)
	f.table = &attached.Table{Source: folder, Reader: NewReader(folder, tablelog.Options{InstantIndex: new(tablelog.MemoryInstantIndex)})}
	return f
}

// put writes a file, and returns its recorded path.
func (f *fixture) put(name string, data []byte) string {
	must(0, os.WriteFile(filepath.Join(f.dir, name), data, 0o666))
	return recordedLocation + "/" + name
}

func (f *fixture) newName(format string) string {
	f.serial++
	return fmt.Sprintf(format, f.serial)
}

// parquet writes rows that have a word for each leaf, or - for null.
func (f *fixture) parquet(columns schema.Schema, content spec.Content, rows ...string) spec.DataFile {
	layout := batch.NewLayout(columns)
	b := layout.NewBatch()
	for _, row := range rows {
		for leaf, word := range strings.Fields(row) {
			if c := &b.Columns[leaf]; word == "-" {
				c.AppendEntry(0, 0)
			} else {
				c.AppendEntry(0, c.MaxDef)
				c.AppendValue(must(scalar.Parse(nil, &layout.Leaves[leaf].Field.Type, []byte(word))))
			}
		}
		b.Rows++
	}
	var out bytes.Buffer
	w := parquetio.NewWriter(&out)
	must(0, w.WriteBatch(layout, b))
	must(w.Close(columns))
	return spec.DataFile{Content: content, Path: f.put(f.newName("%03d.parquet"), out.Bytes()), RecordCount: int64(len(rows)), Size: int64(out.Len())}
}

func (f *fixture) data(rows ...string) spec.DataFile {
	return f.parquet(must(f.CurrentSchema().Own()), spec.Data, rows...)
}

func (f *fixture) equalityDeletes(ids []int32, rows ...string) spec.DataFile {
	file := f.parquet(must((&spec.Schema{Fields: keepFields(f.CurrentSchema().Fields, ids)}).Own()), spec.EqualityDeletes, rows...)
	file.EqualityIDs = ids
	return file
}

// in puts a file into a partition of spec 1.
func (f *fixture) in(part string, file spec.DataFile) spec.DataFile {
	t := f.CurrentSchema().Field(2).Type
	file.Partition = [][]byte{t.Encode(must(scalar.Parse(nil, new(must(t.Own())), []byte(part))))}
	return file
}

// alter makes a changed copy of the schema the current one.
func (f *fixture) alter(change func(fields []spec.Field) []spec.Field) {
	f.Schemas = append(f.Schemas, spec.Schema{ID: int32(len(f.Schemas)), Fields: change(slices.Clone(f.CurrentSchema().Fields))})
	f.CurrentSchemaID = int32(len(f.Schemas) - 1)
	f.save()
}

// commit adds a snapshot with a manifest for each new file. Snapshot N has the time N seconds.
func (f *fixture) commit(files ...spec.DataFile) {
	f.LastSequenceNumber++
	n := f.LastSequenceNumber
	s := spec.Snapshot{ID: n, SequenceNumber: n, TimestampMS: n * 1000, SchemaID: new(f.CurrentSchemaID), Summary: map[string]string{"operation": "overwrite"}}
	if f.CurrentSnapshotID != spec.NoSnapshot {
		s.ParentID = new(f.CurrentSnapshotID)
	}
	for _, file := range files {
		data, listed, err := spec.WriteManifest(&spec.Manifest{
			Schema: f.CurrentSchema(), Spec: f.Spec(int32(len(file.Partition))), Content: min(file.Content, spec.Deletes), SnapshotID: n, SequenceNumber: n,
			Entries: []spec.Entry{{Status: spec.Added, SnapshotID: spec.Inherited, SequenceNumber: spec.Inherited, FileSequenceNumber: spec.Inherited, File: file}},
		})
		listed.Path = f.put(f.newName("metadata/%03d-m.avro"), must(data, err))
		f.manifests = append(f.manifests, listed)
	}
	s.ManifestList = f.put(f.newName("metadata/snap-%03d.avro"), must(spec.WriteManifestList(&s, f.manifests)))
	f.Snapshots, f.CurrentSnapshotID, f.LastUpdatedMS = append(f.Snapshots, s), n, s.TimestampMS
	f.save()
}

func (f *fixture) save() {
	saved := must(filepath.Glob(filepath.Join(f.dir, "metadata/v*.json")))
	f.put(fmt.Sprintf("metadata/v%d.metadata.json", len(saved)+1), must(json.Marshal(f.Metadata)))
}

// rows returns the newest rows, in the words of parquet.
func (f *fixture) rows() (string, error) {
	h, err := f.table.Current(f.Context())
	if err != nil {
		return "", err
	}
	folder, err := h.Version(f.Context(), h.Head())
	if err != nil {
		return "", err
	}
	all, err := folder.Rows(f.Context(), folder.Files)
	if err != nil {
		return "", err
	}
	var rows []string
	err = all.ScanAll(f.Context()).Each(func(b *batch.Batch) error {
		var picker batch.Picker
		picker.Index(b)
		for row := range b.Rows {
			words := slices.Repeat([]string{"-"}, len(b.Columns))
			for leaf := range words {
				if value, ok := picker.Scalar(leaf, row); ok {
					words[leaf] = string(scalar.Format(nil, &folder.Projection.Layout.Leaves[leaf].Field.Type, value))
				}
			}
			rows = append(rows, strings.Join(words, " "))
		}
		return nil
	})
	return strings.Join(rows, ", "), err
}

func (f *fixture) wantRows(want string) {
	f.Helper()
	if got, err := f.rows(); got != want || err != nil {
		f.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func (f *fixture) wantError(want string) {
	f.Helper()
	if got, err := f.rows(); err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got %q, %v; want an error with %q", got, err, want)
	}
}
