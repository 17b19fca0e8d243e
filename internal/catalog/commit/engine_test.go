package commit_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lakefs-mount/internal/catalog/commit"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode[T any](text string) (value T) {
	must(0, json.Unmarshal([]byte(text), &value))
	return value
}

func row(id, v int) string { return fmt.Sprintf(`{"id":%d,"v":%d}`, id, v) }

// fixture is a lake with the table t, and its catalog.
type fixture struct {
	*writetest.Table
	t      testing.TB
	mirror *mirror.Mirror
}

func newFixture(t testing.TB, table *writetest.Table) *fixture {
	return &fixture{table, t, mirror.New(table.Tree)}
}

// plain has no key, and one file with the ids 0 to 3.
func plain(t testing.TB) *fixture {
	return newFixture(t, writetest.New(t, write.Create{Inputs: writetest.CSV(0, 4, 1, 0)}))
}

func keyed(t testing.TB) *fixture { return newFixture(t, writetest.Keyed(t, 4)) }

func (f *fixture) load(name string) *mirror.Table {
	return must(f.mirror.Load(f.t.Context(), must(f.Lake.Table(f.t.Context(), name))))
}

func (f *fixture) create(request string) (*mirror.Table, error) {
	return commit.Create(f.t.Context(), f.mirror, f.Lake, decode[commit.CreateRequest](request), write.Options{})
}

// changes returns the changes of a version of t, such as "insert 1 0".
func (f *fixture) changes(version int) string {
	var all []string
	for _, line := range writetest.Rows(f.t, f.Tree, fmt.Sprint("t/changes/", version)) {
		r := decode[map[string]any](line)
		all = append(all, fmt.Sprint(r["_change_type"], " ", r["id"], " ", r["v"]))
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

// engineFiles lists the files under all locations.
func (f *fixture) engineFiles() (names []string) {
	_ = filepath.WalkDir(f.Lake.Store.Locate(lake.LocationsFolder), func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	return names
}

func expect[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v; want %v", got, want)
	}
}

// expectRefusal wants an error that no engine retries.
func expectRefusal(t testing.TB, err error, words string) {
	t.Helper()
	for _, kind := range []error{lake.ErrNotNewest, lake.ErrExists, lake.ErrNotFound, lake.ErrOutcomeUnknown, fs.ErrNotExist} {
		if errors.Is(err, kind) {
			t.Errorf("%v is of the kind %q", err, kind)
		}
	}
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want an error with %q", err, words)
	}
}

func expectStale(t testing.TB, err error) {
	t.Helper()
	if !errors.Is(err, lake.ErrNotNewest) {
		t.Errorf("got %v; want a conflict", err)
	}
}

// An engine builds one request as Iceberg's clients do.
type engine struct {
	*fixture
	name      string
	base      *spec.Metadata
	schema    spec.Schema
	parent    *int64
	manifests []spec.ManifestFile
	sequence  int64
	partition [][]byte // of the next files
	request   commit.UpdateRequest
}

func (f *fixture) begin() *engine { return f.beginOn("t", f.load("t").Metadata) }

func (f *fixture) beginOn(name string, base *spec.Metadata) *engine {
	e := &engine{fixture: f, name: name, base: base, sequence: base.LastSequenceNumber}
	e.schema = decode[spec.Schema](string(must(json.Marshal(base.CurrentSchema()))))
	e.request.Identifier = commit.Identifier{Namespace: []string{"main"}, Name: name}
	if s := base.CurrentSnapshot(); s != nil {
		e.parent, e.manifests = &s.ID, must(spec.ReadManifestList(readURL(s.ManifestList)))
		e.request.Requirements = []commit.Requirement{{Type: "assert-table-uuid", UUID: base.TableUUID}, {Type: "assert-ref-snapshot-id", Ref: "main", SnapshotID: &s.ID}}
	}
	return e
}

func pathOf(url string) string  { return strings.TrimPrefix(url, "file://") }
func readURL(url string) []byte { return must(os.ReadFile(pathOf(url))) }

func (e *engine) url(folder, extension string) string {
	return e.base.Location + "/" + folder + "/" + lake.RandomID() + extension
}

func put(url string, data []byte) string {
	must(0, os.MkdirAll(filepath.Dir(pathOf(url)), 0o777))
	must(0, os.WriteFile(pathOf(url), data, 0o666))
	return url
}

func (e *engine) file(content spec.Content, s schema.Schema, rows []string) spec.DataFile {
	data := writetest.Encode(s, rows)
	url := put(e.url("data/p=1", ".parquet"), data)
	put(filepath.Join(filepath.Dir(pathOf(url)), "."+filepath.Base(url)+".crc"), nil)
	return spec.DataFile{Content: content, Path: url, Format: spec.Parquet, RecordCount: int64(len(rows)), Size: int64(len(data)), Partition: e.partition}
}

func (e *engine) data(rows ...string) spec.DataFile {
	return e.file(spec.Data, must(e.schema.Own()), rows)
}

func (e *engine) positions(of spec.DataFile, positions ...int) spec.DataFile {
	var rows []string
	for _, p := range positions {
		rows = append(rows, fmt.Sprintf(`{"file_path":%q,"pos":%d}`, of.Path, p))
	}
	return e.file(spec.PositionDeletes, spec.PositionDeleteSchema(), rows)
}

// equalities deletes by the first column.
func (e *engine) equalities(rows ...string) spec.DataFile {
	f := e.file(spec.EqualityDeletes, must(e.schema.Own()), rows)
	f.EqualityIDs = []int32{e.schema.Fields[0].ID}
	return f
}

// live returns the files that the engine sees.
func (e *engine) live(content spec.Content) (files []spec.DataFile) {
	for _, m := range e.manifests {
		for _, entry := range must(spec.ReadManifest(readURL(m.Path), &m)) {
			if entry.Status != spec.Deleted && entry.File.Content == content {
				files = append(files, entry.File)
			}
		}
	}
	return files
}

func (e *engine) manifest(id int64, entries []spec.Entry) spec.ManifestFile {
	m := &spec.Manifest{
		Path: e.url("metadata", ".avro"), Schema: &e.schema, Spec: e.base.Spec(e.base.DefaultSpecID), Content: min(entries[0].File.Content, spec.Deletes),
		SnapshotID: id, SequenceNumber: e.sequence, Entries: entries,
	}
	data, listed, err := spec.WriteManifest(m)
	put(m.Path, must(data, err))
	return listed
}

// snapshot adds a snapshot to main. It rewrites the manifests that have a removed file.
func (e *engine) snapshot(operation string, removed []spec.DataFile, added ...spec.DataFile) *spec.Snapshot {
	e.sequence++
	s := &spec.Snapshot{ID: rand.Int64N(math.MaxInt64) + 1, ParentID: e.parent, SequenceNumber: e.sequence, Summary: map[string]string{"operation": operation}}
	e.manifests = slices.Clone(e.manifests)
	for i, m := range e.manifests {
		entries := slices.DeleteFunc(must(spec.ReadManifest(readURL(m.Path), &m)), func(e spec.Entry) bool { return e.Status == spec.Deleted })
		isHit := false
		for j := range entries {
			if entries[j].Status = spec.Existing; slices.ContainsFunc(removed, func(f spec.DataFile) bool { return f.Path == entries[j].File.Path }) {
				entries[j].Status, isHit = spec.Deleted, true
			}
		}
		if isHit {
			e.manifests[i] = e.manifest(s.ID, entries)
		}
	}
	for _, f := range added {
		entry := spec.Entry{Status: spec.Added, SnapshotID: s.ID, SequenceNumber: spec.Inherited, FileSequenceNumber: spec.Inherited, File: f}
		e.manifests = append(e.manifests, e.manifest(s.ID, []spec.Entry{entry}))
	}
	s.ManifestList, e.parent = put(e.url("metadata", ".avro"), must(spec.WriteManifestList(s, e.manifests))), &s.ID
	e.request.Updates = append(e.request.Updates, commit.TableUpdate{Action: "add-snapshot", Snapshot: s})
	e.setRef("main", spec.Branch, s.ID)
	return s
}

func (e *engine) append(rows ...string) *spec.Snapshot {
	return e.snapshot(spec.Append, nil, e.data(rows...))
}

func (e *engine) setRef(name, kind string, id int64) *engine {
	return e.update(fmt.Sprintf(`{"action":"set-snapshot-ref","ref-name":%q,"type":%q,"snapshot-id":%d}`, name, kind, id))
}

func (e *engine) update(texts ...string) *engine {
	for _, text := range texts {
		e.request.Updates = append(e.request.Updates, decode[commit.TableUpdate](text))
	}
	return e
}

// setSchema sets the current schema from the JSON of its fields.
func (e *engine) setSchema(fields ...string) *engine {
	e.schema.Fields = decode[[]spec.Field]("[" + strings.Join(fields, ",") + "]")
	return e.update(`{"action":"add-schema","schema":`+string(must(json.Marshal(e.schema)))+`}`, `{"action":"set-current-schema","schema-id":-1}`)
}

func field(id int, name, kind string, more ...string) string {
	if kind[0] != '{' {
		kind = strconv.Quote(kind)
	}
	return fmt.Sprintf(`{"id":%d,"name":%q,"type":%s%s}`, id, name, kind, strings.Join(more, ""))
}

const required = `,"required":true`

// replace starts REPLACE TABLE, which asserts no snapshot.
func (e *engine) replace() *engine {
	e.parent, e.manifests, e.request.Requirements, e.schema.IdentifierFieldIDs = nil, nil, e.request.Requirements[:1], nil
	return e.update(`{"action":"remove-snapshot-ref","ref-name":"main"}`)
}

func (e *engine) commit() error {
	_, err := commit.Update(e.t.Context(), e.mirror, e.Lake, e.name, e.request, write.Options{})
	return err
}

// mustCommit also expects the engine's files to be gone.
func (e *engine) mustCommit() *mirror.Table {
	e.t.Helper()
	if err := e.commit(); err != nil {
		e.t.Fatal(err)
	} else if left := e.engineFiles(); left != nil {
		e.t.Errorf("the commit has left %s", left)
	}
	return e.load(e.name)
}
