package maintain_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

// No other value starts like the secret, so an index block cannot keep a part of it as a shared prefix.
const secret = "zq7-forget-me"

// tables reaches the tables of a lake by addresses: "t" on main, or "b:t" on the branch b.
type tables struct {
	*lake.Lake
	t *testing.T
}

// newTables makes a lake with the table t.
func newTables(t *testing.T, columns string, key []string, rows ...string) tables {
	op := write.Create{Inputs: lines(rows...), Schema: must(schema.Parse(columns)), Key: key}
	if len(key) > 0 && strings.Contains(columns, "ts ") {
		op.Precombine = []string{"ts"}
	}
	return tables{writetest.New(t, op).Lake, t}
}

func lines(rows ...string) []input.Input { return jsonRows(strings.Join(rows, "\n")) }

func (l tables) tree(address string) (_ *read.Tree, rest string) {
	on, rest, isOfBranch := strings.Cut(address, ":")
	if !isOfBranch {
		on, rest = "", address
	}
	return read.NewTree(l.On(on), nil), rest
}

func (l tables) table(address string) *lake.Table {
	tree, name := l.tree(address)
	return must(tree.Lake.Table(l.t.Context(), name))
}

func (l tables) do(address string, ops ...writetest.Operation) (result write.Result) {
	for _, op := range ops {
		result = must(op.Run(l.t.Context(), l.table(address), write.Options{}))
	}
	return result
}

func (l tables) branch(name, from string) {
	must(branch.Create{Name: name, From: from}.Run(l.t.Context(), l.Lake))
}

func (l tables) deleteBranch(name string) {
	must(branch.Delete{Name: name, Force: true}.Run(l.t.Context(), l.Lake))
}

func (l tables) clone(from, to string) {
	tree, name := l.tree(to)
	must(write.Clone{From: l.table(from), Version: lake.Latest}.Run(l.t.Context(), tree.Lake, name, write.Options{}))
}

func (l tables) drop(address string) {
	tree, name := l.tree(address)
	must(write.Drop{}.Run(l.t.Context(), tree.Lake, name, write.Options{}))
}

func (l tables) vacuum() { must(maintain.Vacuum(l.t.Context(), l.Lake, atOnce())) }

func (l tables) rows(address string) []string {
	tree, path := l.tree(address)
	return slices.Sorted(slices.Values(writetest.Rows(l.t, tree, path)))
}

func (l tables) expect(address string, want ...string) {
	l.t.Helper()
	if got := l.rows(address); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		l.t.Errorf("%s has %s; want %s", address, got, want)
	}
}

func (l tables) check(on string, options check.Options) check.Result {
	return must(check.Run(l.t.Context(), read.NewTree(l.On(on), nil), options))
}

func (l tables) expectSound() {
	l.t.Helper()
	if faults := l.check("", check.Options{}).Faults; len(faults) > 0 {
		l.t.Fatalf("check finds %v", faults)
	}
}

// purge purges the rows in whose JSON a column has the secret, and returns the notices.
func (l tables) purge(address, column string) (result write.Result, notices string) {
	where := writetest.Where(func(row string) bool { return strings.Contains(row, fmt.Sprintf("%q:%q", column, secret)) })
	where.Literals, where.IsLookup = []string{secret}, true
	options := write.Options{Notice: func(text string) { notices += text + "\n" }}
	return must(purge.Purge{Where: &where}.Run(l.t.Context(), l.table(address), options)), notices
}

// holders returns the files in the lake's folder that have the secret, and the data files that have it once they are decoded.
func (l tables) holders() (names []string) {
	ctx := l.t.Context()
	must(0, filepath.WalkDir(l.Dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && bytes.Contains(must(os.ReadFile(name)), []byte(secret)) {
			names = append(names, name)
		}
		return err
	}))
	for _, folder := range must(storage.Names(ctx, l.Store, "")) {
		for _, name := range must(l.ObjectNames(ctx, folder)) {
			if filepath.Ext(name) != ".parquet" {
				continue
			}
			object := must(l.Store.Open(ctx, name))
			if rows, _ := writetest.Decode(must(io.ReadAll(io.NewSectionReader(object, 0, object.Size())))); strings.Contains(fmt.Sprint(rows), secret) {
				names = append(names, name)
			}
			must(0, object.Close())
		}
	}
	return names
}

func (l tables) expectErased() {
	l.t.Helper()
	if names := l.holders(); len(names) > 0 {
		l.t.Fatalf("the secret is in %s", names)
	}
	l.expectSound()
}
