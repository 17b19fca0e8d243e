package fusefs

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"lakefs-mount/versions"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mountTable mounts a new lake with one table, and returns the lake and the table's folder in the mount.
func mountTable(t testing.TB, csv string) (*versions.Lake, string) {
	lake, err := versions.OpenOrNew(t.TempDir())
	check(t, err)
	_, err = lake.Create(t.Context(), "t", []versions.Input{{Path: "rows.csv", Reader: strings.NewReader(csv)}}, versions.CreateOptions{})
	check(t, err)
	return lake, filepath.Join(mountLake(t, lake), "t")
}

func mountLake(t testing.TB, lake *versions.Lake) (point string) {
	point = t.TempDir()
	server, err := Mount(lake, point, Options{NoPassthrough: true, Log: log.New(t.Output(), "", 0)})
	check(t, err)
	t.Cleanup(func() {
		check(t, server.Shutdown())
		server.Wait()
	})
	return point
}

func onlyFile(t testing.TB, folder string) string {
	t.Helper()
	entries, err := os.ReadDir(folder)
	if err != nil || len(entries) != 1 {
		t.Fatalf("%s has %v, %v", folder, entries, err)
	}
	return filepath.Join(folder, entries[0].Name())
}

func expectText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !strings.Contains(string(got), want) {
		t.Errorf("%s has %q, %v; want %q", path, got, err, want)
	}
}

func TestAMountServesTheLakesFilesReadOnly(t *testing.T) {
	lake, table := mountTable(t, "id\n1\n")
	file := onlyFile(t, table+"/latest")
	stored, err := fs.ReadFile(lake.FS(t.Context()), "t/latest/"+filepath.Base(file))
	check(t, err)
	expectText(t, file, string(stored))
	expectText(t, onlyFile(t, table+"/at"), guardText)
	if err := os.Remove(file); !errors.Is(err, syscall.EROFS) {
		t.Errorf("removing a row file gives %v", err)
	}
	if _, err := os.Stat(table + "/v1"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a version to come gives %v", err)
	}
	if _, err := os.ReadFile(table + "/v1/" + filepath.Base(file)); err == nil {
		t.Error("a file of a version to come can be read")
	}
	if dir, inMount, ok := Locate(table); !ok || dir != lake.Dir() || inMount != "t" {
		t.Errorf("Locate gives %q, %q, %t", dir, inMount, ok)
	}
}

// The kernel has the old path cached, and an open does not say by which path it came.
func TestARenamedTablesFileOpensOnlyByItsNewPath(t *testing.T) {
	lake, table := mountTable(t, "id\n1\n")
	old := onlyFile(t, table+"/latest")
	expectText(t, old, "PAR1")
	_, err := lake.Rename(t.Context(), "t", "u", versions.WriteOptions{})
	check(t, err)
	expectText(t, filepath.Join(table, "../u/latest", filepath.Base(old)), "PAR1")
	if _, err := os.ReadFile(old); !errors.Is(err, syscall.ESTALE) {
		t.Errorf("the old path gives %v", err)
	}
}

func TestAFileInWriteIsCommittedOrRejected(t *testing.T) {
	lake, table := mountTable(t, "id\n1\n")
	check(t, os.WriteFile(table+"/write/append/a.csv", []byte("id\n2\n"), 0o600))
	expectText(t, table+"/version", "1\n")

	if err := os.WriteFile(table+"/write/append/b.csv", []byte("id\nthree\n"), 0o600); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("a wrong value gives %v", err)
	}
	expectText(t, table+"/write/rejected/b.csv.error", "three")

	job := table + "/write/staging/job"
	check(t, os.Mkdir(job, 0o700))
	check(t, os.WriteFile(job+"/c.csv", []byte("a title\nid\n3\n4\n"), 0o600))
	check(t, os.WriteFile(job+"/_commit.json", []byte(`{"message": "from a job", "header": 2}`), 0o600))
	check(t, os.Rename(job, table+"/write/append/job"))
	opened, err := lake.Table(t.Context(), "t")
	check(t, err)
	for newest, err := range opened.History(t.Context()) {
		if err != nil || newest.Version != 2 || newest.Rows != 4 || newest.Message != "from a job" {
			t.Errorf("the newest commit is %+v, %v", newest, err)
		}
		break
	}
}

// BenchmarkRead drops the file from the kernel's cache each time, so that the mount serves every byte.
func BenchmarkRead(b *testing.B) {
	csv, random := []byte("noise\n"), rand.New(rand.NewPCG(1, 2))
	for range 500_000 {
		csv = fmt.Appendln(csv, random.Int64())
	}
	_, table := mountTable(b, string(csv))
	file, err := os.Open(onlyFile(b, table+"/latest"))
	check(b, err)
	defer func() { check(b, file.Close()) }()
	info, err := file.Stat()
	check(b, err)
	buffer := make([]byte, info.Size())
	b.SetBytes(info.Size())
	for b.Loop() {
		check(b, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
		_, err := file.ReadAt(buffer, 0)
		check(b, err)
	}
}
