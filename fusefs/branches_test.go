package fusefs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"lakefs-mount/versions"
)

func makeBranchB(t *testing.T, lake *versions.Lake) {
	t.Helper()
	_, err := lake.CreateBranch(t.Context(), "b", versions.BranchOptions{})
	check(t, err)
}

func expectNames(t *testing.T, folder string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s lists %v, %v; want %v", folder, got, err, want)
	}
}

func TestABranchsFolderHasTheRulesOfTheTop(t *testing.T) {
	lake, table := mountTable(t, "id\n1\n")
	branches := filepath.Join(table, "../.branches")
	expectNames(t, branches, "main")
	makeBranchB(t, lake)
	expectNames(t, branches, "b", "main")
	expectNames(t, filepath.Dir(table), "t")
	expectNames(t, branches+"/b", "t")

	forked := branches + "/b/t"
	check(t, os.WriteFile(forked+"/write/append/a.csv", []byte("id\n2\n"), 0o600))
	expectText(t, forked+"/version", "1\n")
	expectText(t, table+"/version", "0\n")
	expectText(t, onlyFile(t, forked+"/at"), guardText)
	expectText(t, onlyFile(t, forked+"/v0"), "PAR1")

	if err := os.WriteFile(forked+"/write/append/b.csv", []byte("id\nthree\n"), 0o600); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("a wrong value gives %v", err)
	}
	expectText(t, forked+"/write/rejected/b.csv.error", "three")
	expectNames(t, table+"/write/rejected")

	// An input that was staged on one branch commits on the branch that it is moved to.
	job := forked + "/write/staging/job"
	check(t, os.Mkdir(job, 0o700))
	check(t, os.WriteFile(job+"/c.csv", []byte("id\n3\n"), 0o600))
	check(t, os.WriteFile(job+"/_commit.json", []byte(`{"author": "Ada"}`), 0o600))
	check(t, os.Rename(job, branches+"/main/t/write/append/job"))
	expectText(t, table+"/commits/1.json", `"user": "Ada"`)
	expectText(t, forked+"/version", "1\n")

	for _, name := range []string{"/none", "/write", "/b/write", "/b/.branches", "/b/.branches/main/t", "/b/part-0.parquet"} {
		if _, err := os.Stat(branches + name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestABranchThatIsDeletedOrMadeAgainShowsAtOnce(t *testing.T) {
	lake, table := mountTable(t, "id\n1\n")
	makeBranchB(t, lake)
	forked := filepath.Join(table, "../.branches/b/t")
	check(t, os.WriteFile(forked+"/write/overwrite/a.tmp", []byte("id\n2\n"), 0o600))
	check(t, os.Rename(forked+"/write/overwrite/a.tmp", forked+"/write/overwrite/a.csv"))
	old := onlyFile(t, forked+"/latest")
	expectText(t, old, "PAR1")
	upload, err := os.Create(forked + "/write/append/late.csv")
	check(t, err)
	_, err = upload.WriteString("id\n9\n")
	check(t, err)

	_, err = lake.DeleteBranch(t.Context(), "b", true)
	check(t, err)
	for _, name := range []string{filepath.Dir(forked), forked, forked + "/version", forked + "/write"} {
		if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	if _, err := os.ReadFile(old); !errors.Is(err, syscall.ESTALE) {
		t.Errorf("a file of the deleted branch gives %v", err)
	}

	makeBranchB(t, lake)
	if err := upload.Close(); err == nil {
		t.Error("a file that was begun on the deleted branch has committed")
	}
	expectText(t, forked+"/version", "0\n")
	expectText(t, onlyFile(t, forked+"/latest"), "PAR1")
	if _, err := os.ReadFile(old); !errors.Is(err, syscall.ESTALE) {
		t.Errorf("a file of the earlier branch gives %v", err)
	}
}

func TestAMountOfABranchShowsItAtTheTop(t *testing.T) {
	lake, table := mountTable(t, "id\n1\n")
	makeBranchB(t, lake)
	branch, err := lake.Branch(t.Context(), "b")
	check(t, err)
	point := mountLake(t, branch)
	check(t, os.WriteFile(point+"/t/write/append/a.csv", []byte("id\n2\n"), 0o600))
	expectText(t, point+"/t/version", "1\n")
	expectText(t, point+"/.branches/main/t/version", "0\n")
	expectText(t, table+"/../.branches/b/t/version", "1\n")
	expectText(t, onlyFile(t, point+"/.branches/main/t/latest"), "PAR1")
	for path, want := range map[string]string{"": ".branches/b", "/t": ".branches/b/t", "/.branches/main/t": ".branches/main/t"} {
		if dir, inMount, ok := Locate(point + path); !ok || dir != lake.Dir() || inMount != want {
			t.Errorf("Locate of %q gives %q, %q, %t", path, dir, inMount, ok)
		}
	}

	_, err = lake.DeleteBranch(t.Context(), "b", true)
	check(t, err)
	if _, err := os.ReadDir(point); !errors.Is(err, syscall.ESTALE) {
		t.Errorf("the top of a deleted branch gives %v", err)
	}
	expectNames(t, point+"/.branches", "main")
}
