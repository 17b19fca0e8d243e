package migrate_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/postgres"
	"lakefs-mount/versions"
)

// testdata/make-fixtures made these archives, with the last commit of each old format. The folders beside
// them hold lakes from earlier commits of the same formats, which the tests of package versions read.
var (
	localFixtures  = []string{"27c9bef", "807182b", "d17c7da", "5ef98a8", "23e7b1f", "80dba8b"} // formats 1 to 5, and 7
	serverFixtures = []string{"5b7100e-postgres", "5b7100e-s3", "5b7100e-postgres-s3"}          // format 6
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is an old lake that has been unpacked, and loaded into the test servers if it needs them.
type fixture struct {
	*testing.T
	dir      string
	archive  fs.FS
	settings lake.Settings
	store    kv.Store  // the metadata as it is stored, with no translation
	sql      *pgx.Conn // nil unless the metadata is in PostgreSQL
}

// eachFixture runs a test on a lake of every old format.
func eachFixture(t *testing.T, test func(*fixture)) {
	for _, name := range slices.Concat(localFixtures, serverFixtures) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(unpack(t, name))
		})
	}
}

func unpack(t *testing.T, name string) *fixture {
	ctx, archive := t.Context(), must(zip.OpenReader("testdata/"+name+".zip"))
	t.Cleanup(func() { _ = archive.Close() })
	f := &fixture{T: t, dir: filepath.Join(t.TempDir(), "lake"), archive: archive}
	check(t, os.CopyFS(f.dir, must(fs.Sub(archive, "lake"))))
	check(t, json.Unmarshal(f.read("lake.json"), &f.settings))
	if f.settings.HasRemoteData() {
		f.settings.Data = testutil.S3(t)
	}
	if f.settings.IsShared() {
		f.loadPostgres()
	} else {
		f.store = must(meta.OpenBolt(filepath.Join(f.dir, "_meta")))
	}
	t.Cleanup(f.store.Close)
	if f.settings.HasServers() {
		f.write("lake.json", string(must(json.Marshal(f.settings))))
	}
	if !f.settings.HasRemoteData() {
		return f
	}
	objects := must(lake.Open(f.dir)) // its objects are missing, so it is not migrated
	defer objects.Close()
	check(t, fs.WalkDir(archive, ".", func(name string, entry fs.DirEntry, err error) error {
		if object, is := strings.CutPrefix(name, "objects/"); is && !entry.IsDir() {
			w := must(objects.Store.Create(ctx, object, storage.WriteOptions{}))
			must(w.Write(must(fs.ReadFile(archive, name))))
			return w.Commit()
		}
		return err
	}))
	return f
}

func (f *fixture) loadPostgres() {
	ctx, url := f.Context(), testutil.Postgres(f)
	address := must(postgres.Parse(url))
	f.settings.Meta = address.URL
	must(postgres.Establish(ctx, address, postgres.Lake{ID: f.settings.ID, Format: f.settings.Format, Data: f.settings.Data}, func() error { return nil }))
	f.sql = must(pgx.Connect(ctx, strings.Replace(url, "?schema=", "?search_path=", 1)))
	f.Cleanup(func() { _ = f.sql.Close(context.Background()) })
	must(f.sql.Exec(ctx, "TRUNCATE updates"))
	for _, table := range []string{"entries", "updates"} {
		must(f.sql.PgConn().CopyFrom(ctx, bytes.NewReader(must(fs.ReadFile(f.archive, table+".tsv"))), "COPY "+table+" FROM STDIN"))
	}
	f.store = must(postgres.Open(address, f.settings.ID, kv.Format))
}

func (f *fixture) read(name string) []byte { return must(os.ReadFile(filepath.Join(f.dir, name))) }

func (f *fixture) write(name, text string) {
	path := filepath.Join(f.dir, name)
	check(f.T, os.MkdirAll(filepath.Dir(path), 0o755))
	check(f.T, os.WriteFile(path, []byte(text), 0o644))
}

func (f *fixture) open() *versions.Lake {
	opened := must(versions.Open(f.dir))
	f.Cleanup(func() { _ = opened.Close() })
	return opened
}

// openAsReader opens the lake with no right to write, and expects a write to be refused. The rights are back when it returns.
func (f *fixture) openAsReader() (opened *versions.Lake) {
	metadata := filepath.Join(f.dir, lake.MetaFile)
	switch {
	case f.sql != nil:
		defer f.failWrites("lake", "insufficient_privilege")()
	case os.Geteuid() == 0:
		check(f.T, os.Chmod(filepath.Dir(filepath.Dir(f.dir)), 0o755))
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		const nobody = 65534
		check(f.T, unix.Setfsuid(nobody))
		defer func() { check(f.T, unix.Setfsuid(0)) }()
	default:
		check(f.T, os.Chmod(metadata, 0o444))
		defer func() { check(f.T, os.Chmod(metadata, 0o644)) }()
	}
	opened = f.open()
	if _, err := opened.Create(f.Context(), "new", rows(`{"id":1}`), versions.CreateOptions{}); !errors.Is(err, fs.ErrPermission) {
		f.Fatalf("a reader's write gives %v", err)
	}
	return opened
}

// failWrites makes PostgreSQL refuse each change of a table, until undo is called.
func (f *fixture) failWrites(table, code string) (undo func()) {
	must(f.sql.Exec(f.Context(), fmt.Sprintf(`
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE %s; END';
		CREATE TRIGGER refuse BEFORE INSERT OR UPDATE OR DELETE ON %s EXECUTE FUNCTION refuse()`, code, table)))
	return func() { must(f.sql.Exec(f.Context(), "DROP FUNCTION refuse CASCADE")) }
}

func (f *fixture) table(l *versions.Lake, name string) *versions.Table {
	return must(l.Table(f.Context(), name))
}

// entries returns the stored format and all stored entries.
func (f *fixture) entries() (format int, all map[string]string) {
	all = map[string]string{}
	check(f.T, f.store.View(f.Context(), func(tx kv.Tx) error {
		format = tx.Format()
		return tx.Scan(nil, nil, func(key, value []byte) error {
			all[string(key)] = string(value)
			return nil
		})
	}))
	return format, all
}

func (f *fixture) expectMigrated(want bool) {
	f.Helper()
	format, _ := f.entries()
	if hasNumber := bytes.Contains(f.read("lake.json"), []byte(`"format": 8`)); (format == kv.Format) != want || hasNumber != want {
		f.Fatalf("the metadata has format %d, and lake.json is %s", format, f.read("lake.json"))
	}
}

func parseAll(text []byte) (values []map[string]any) {
	if err := json.Unmarshal(text, &values); err != nil {
		panic(err)
	}
	return values
}

// expectAsBefore compares every history, version, tag and change with what the old commit read, and runs check.
func (f *fixture) expectAsBefore(l *versions.Lake) {
	f.Helper()
	ctx, expected, compared := f.Context(), must(fs.Sub(f.archive, "expected")), 0
	check(f.T, fs.WalkDir(expected, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var texts []json.RawMessage
		if table, isHistory := strings.CutSuffix(name, "/history"); isHistory {
			for commit, err := range f.table(l, table).History(ctx) {
				texts = append(texts, must(json.Marshal(must(commit, err))))
			}
		} else {
			for row, err := range must(l.Rows(ctx, name)).JSON(ctx) {
				texts = append(texts, slices.Clone(must(row, err)))
			}
		}
		got, want := parseAll(must(json.Marshal(texts))), parseAll(must(fs.ReadFile(expected, name)))
		if compared++; !slices.EqualFunc(got, want, func(a, b map[string]any) bool { return reflect.DeepEqual(a, b) }) {
			f.Errorf("%s has\n%v\nbut had\n%v", name, got, want)
		}
		return nil
	}))
	if tables := must(l.Tables(ctx)); compared < 14 || len(tables) != len(must(fs.ReadDir(expected, "."))) || !slices.Equal(tables[0].PartitionBy, []string{"day"}) {
		f.Errorf("%d paths were compared, and the tables are %+v", compared, tables)
	}
	f.expectSound(l)
}

func (f *fixture) expectSound(l *versions.Lake) {
	f.Helper()
	if faults := must(l.Check(f.Context(), versions.CheckOptions{})).Faults; len(faults) > 0 {
		f.Errorf("check finds %v", faults)
	}
}

func rows(text string) []versions.Input {
	return []versions.Input{{Path: "rows.jsonl", Reader: strings.NewReader(text)}}
}
