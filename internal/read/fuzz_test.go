package read_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"testing"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

// fuzzedTree has a table whose versions differ in files, revisions and definition.
func fuzzedTree(f *testing.F) *read.Tree {
	table := writetest.New(f, write.Create{Schema: must(schema.Parse("id int, p string, n int")), Key: []string{"id"}, PartitionBy: []string{"p"}})
	for _, rows := range [][]string{
		{`{"id":1,"p":"a.b","n":1}`, `{"id":2,"p":"a.b","n":1}`, `{"id":3,"n":1}`},
		{`{"id":1,"n":2}`}, {`{"id":4,"p":"é"}`}, {`{"id":3,"p":""}`},
	} {
		table.Do(write.Upsert{Inputs: writetest.JSON(rows...)})
	}
	return table.Tree
}

// listedFiles returns the content of each name that any folder of rows lists.
func listedFiles(tree fs.FS) map[string][]byte {
	files, versions := map[string][]byte{}, []string{"0", "1", "2", "3", "4"}
	for _, end := range versions {
		folders := []string{"v" + end}
		for _, start := range append(versions, "") {
			folders = append(folders, "changes/"+start+".."+end, "incremental/"+start+".."+end)
		}
		for _, folder := range folders {
			for _, name := range must(fs.Glob(tree, "t/"+folder+"/*")) {
				files[path.Base(name)] = must(fs.ReadFile(tree, name))
			}
		}
	}
	return files
}

// FuzzPaths expects a path to be absent or to work, in one way for the mount and for Rows, and a data file to have no name but its own.
func FuzzPaths(f *testing.F) {
	paths := fuzzedTree(f)
	tree := paths.FS(context.WithoutCancel(f.Context()))
	listed := listedFiles(tree)
	for _, folder := range []string{
		".", "t", "t/latest", "t/v0", "t/v3", "t/commits", "t/at/2999-03-01T12:00:00.5+01:00", "t/changes/2",
		"t/changes/v1..4", "t/changes/0..", "t/incremental/1..2999-01-01", "t/incremental/..latest",
	} {
		f.Add(folder)
		for _, entry := range must(fs.ReadDir(tree, folder)) {
			f.Add(path.Join(folder, entry.Name()))
		}
	}
	f.Fuzz(func(t *testing.T, name string) {
		var info fs.FileInfo
		var err error
		testutil.LimitAllocation(t, 32<<20+100*len(name), func() { info, err = fs.Stat(tree, name) })
		_, rowsErr := paths.Rows(t.Context(), name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			if !errors.Is(rowsErr, lake.ErrNotFound) {
				t.Fatalf("%q is absent, but Rows gives %v", name, rowsErr)
			}
		case err != nil:
			t.Fatal(err)
		case info.IsDir():
			for _, entry := range must(fs.ReadDir(tree, name)) {
				if child, err := fs.Stat(tree, path.Join(name, entry.Name())); err != nil || child.IsDir() != entry.IsDir() {
					t.Fatalf("%q lists %q, which gives %v", name, entry.Name(), err)
				}
			}
			if rowsErr == nil && strings.Contains(name, "/") {
				writetest.ReadFolder(t, paths, name)
			}
		case rowsErr == nil:
			if data := must(fs.ReadFile(tree, name)); !bytes.Equal(data, listed[path.Base(name)]) {
				t.Fatalf("%q opens, but no folder lists that name with that content", name)
			}
		case !errors.Is(rowsErr, lake.ErrNotRows) || int64(len(must(fs.ReadFile(tree, name)))) != info.Size():
			t.Fatalf("%q is neither rows nor a document of %d bytes: %v", name, info.Size(), rowsErr)
		}
	})
}
