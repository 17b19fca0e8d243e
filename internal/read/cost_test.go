package read_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/parquetio"
)

// costs is what a new process reads of the data files, in each step of reading the first file of a folder.
type costs struct {
	stat, footer, firstColumn, size int64
	served                          []byte
}

func costsOf(t *testing.T, table *writetest.Table, folder string) (c costs) {
	t.Helper()
	l := must(lake.Open(table.Lake.Dir))
	metered := writetest.Meter(l, ".parquet")
	tree := read.NewTree(l, nil).FS(t.Context())
	name := must(fs.Glob(tree, folder+"/*"))[0]
	c.size, c.stat = must(fs.Stat(tree, name)).Size(), metered.Swap(0)
	opened := must(tree.Open(name))
	defer func() { must(0, opened.Close()) }()
	file := must(parquetio.Open(opened.(io.ReaderAt), c.size))
	c.footer = metered.Swap(0)
	for group := range file.NumRowGroups() {
		must(0, file.RowGroup(group).Pages(0, func(*batch.Column) error { return nil }))
	}
	c.firstColumn, c.served = metered.Swap(0), must(io.ReadAll(opened))
	if cached := must(filepath.Glob(filepath.Join(l.Dir, lake.CacheName, "*"))); len(cached) > 0 {
		t.Errorf("reading %s leaves %s", folder, cached)
	}
	return c
}

const costRows, costBytes = 4000, 4000 * 200

// costTable has one file, most of which is its last column. text gives that column's values.
func costTable(t *testing.T, columns string, text func(row int) string) *writetest.Table {
	table := newTable(t, columns)
	var lines strings.Builder
	for i := range costRows {
		fmt.Fprintf(&lines, `{"n":%d,"secret":"hunter2","text":%s}`+"\n", i%100, text(i))
	}
	table.Do(write.Append{Inputs: writetest.JSON(lines.String())})
	return table
}

func noise(int) string {
	data := make([]byte, 150)
	_, _ = rand.Read(data)
	return strconv.Quote(base64.StdEncoding.EncodeToString(data))
}

func deleteEveryHundredth(table *writetest.Table) {
	table.Do(writetest.DeleteWhere(func(row string) bool { return strings.HasPrefix(row, `{"n":7,`) }))
}

func TestAFileThatLostRowsCostsWhatIsRead(t *testing.T) {
	table := costTable(t, "n int8, secret string, text string", noise)
	deleteEveryHundredth(table)
	if c := costsOf(t, table, "t/latest"); c.stat > 0 || c.footer > 2<<10 || c.firstColumn > 8<<10 || c.size > costBytes*11/10 {
		t.Errorf("a version of %d bytes reads %d for its size, %d for its footer and %d for a column", c.size, c.stat, c.footer, c.firstColumn)
	}
	table.Alter("rename text=words", "add more int64")
	for _, folder := range []string{"t/latest", "t/incremental/0..3", "t/changes/2"} {
		if c := costsOf(t, table, folder); c.stat > 2<<10 {
			t.Errorf("the size of %s takes %d bytes", folder, c.stat)
		}
	}
	if c := costsOf(t, table, "t/changes/2"); c.size > costBytes/50 {
		t.Errorf("a hundredth of the rows takes %d bytes", c.size)
	}
}

func TestOnlyListsOfDifferentLengthsAreCounted(t *testing.T) {
	for lengths := 1; lengths <= 2; lengths++ {
		table := costTable(t, "n int8, secret string, text list<string>", func(row int) string {
			return "[" + noise(row) + strings.Repeat(`,"more"`, 1+row%lengths) + "]"
		})
		deleteEveryHundredth(table)
		if c := costsOf(t, table, "t/latest"); c.stat > 0 || (c.footer > 2<<10) != (lengths > 1) {
			t.Errorf("with %d lengths, the size takes %d bytes and the footer %d", lengths, c.stat, c.footer)
		}
		writetest.ReadFolder(t, table.Tree, "t/latest")
	}
}

func TestWellCompressedColumnsAreCompressedAgain(t *testing.T) {
	table := costTable(t, "n int8, secret string, text string", func(row int) string { return fmt.Sprintf(`"%d%s"`, row, strings.Repeat("same ", 100)) })
	before := costsOf(t, table, "t/latest")
	deleteEveryHundredth(table)
	if after := costsOf(t, table, "t/latest"); after.size > before.size*11/10 {
		t.Errorf("a file of %d bytes grows to %d", before.size, after.size)
	}
	writetest.ReadFolder(t, table.Tree, "t/latest")
}

func TestOnlyAWidenedColumnIsEncodedAgain(t *testing.T) {
	table := costTable(t, "n int8, secret string, text string", noise)
	if !bytes.Contains(costsOf(t, table, "t/latest").served, []byte("hunter2")) {
		t.Fatal("the value does not show in the stored file")
	}
	table.Alter("drop secret", "add secret string", "rename text=words", "type n=int32")
	spliced := costsOf(t, table, "t/latest")
	if bytes.Contains(spliced.served, []byte("hunter2")) || spliced.stat > 2<<10 {
		t.Errorf("the dropped column is served, or splicing read %d bytes", spliced.stat)
	}
	table.Alter("type n=int64")
	if c := costsOf(t, table, "t/latest"); c.stat <= spliced.stat || c.stat > c.size/10 {
		t.Errorf("widening reads %d bytes for a file of %d", c.stat, c.size)
	}
}
