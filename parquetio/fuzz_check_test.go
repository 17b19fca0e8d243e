package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

func withFooter(body, footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(slices.Concat(body, footer), uint32(len(footer))), magic...)
}

// entry has a digest for its value, as a dictionary can repeat a large one.
type entry struct {
	rep, def uint8
	value    uint64
}

func appendEntries(entries []entry, c *batch.Column) []entry {
	value := 0
	for i, def := range c.Def {
		e := entry{def: def}
		if c.Repeated {
			e.rep = c.Rep[i]
		}
		if def == c.MaxDef {
			e.value, value = xxh3.Hash(c.Value(value)), value+1
		}
		entries = append(entries, e)
	}
	return entries
}

func entriesByPages(g *RowGroup) (leaves [][]entry, err error) {
	leaves = make([][]entry, len(g.checkers))
	for i := 0; i < len(leaves) && err == nil; i++ {
		err = g.Pages(i, func(c *batch.Column) error { leaves[i] = appendEntries(leaves[i], c); return nil })
	}
	return leaves, err
}

func checkEntries(t *testing.T, how string, got, want [][]entry) {
	t.Helper()
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("%s gives %v; want %v", how, got, want)
	}
}

// checkFile expects every way of reading a file to give the same rows, or every way to refuse them.
// It returns the refusal. A bit of keeps says whether keepRows keeps a row.
func checkFile(t *testing.T, data []byte, allowance int, keeps uint8) (err error) {
	t.Helper()
	var f *File
	testutil.LimitAllocation(t, allowance, func() { f, err = Open(bytes.NewReader(data), int64(len(data))) })
	if err != nil {
		return err
	}
	// No table has a column of this type, so nothing writes one.
	isNull := func(l batch.Leaf) bool { return l.Field.Type.Kind == schema.Null }
	isWritable := !slices.ContainsFunc(f.layout.Leaves, isNull)
	if isWritable {
		store(t, f.Schema(), 0, nil)
	}
	testutil.LimitAllocation(t, allowance+maxPageBytes, func() { mergeUnchecked(data) })
	for i := range f.NumRowGroups() {
		var want [][]entry
		testutil.LimitAllocation(t, allowance, func() { want, err = entriesByPages(f.RowGroup(i)) })
		rows := checkScan(t, f.RowGroup(i), want, err)
		if isWritable && f.RowGroup(i).Rows() > 0 {
			if stored := checkCopy(t, f.RowGroup(i), rows, want); stored != nil {
				checkKept(t, stored, want, keeps)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkScan returns the rows, or nil if they are refused.
func checkScan(t *testing.T, g *RowGroup, want [][]entry, wantErr error) *batch.Batch {
	t.Helper()
	rows := g.file.layout.NewBatch()
	err := g.Scan("", func(b *batch.Batch) error { rows.Append(b); return nil })
	if (err == nil) != (wantErr == nil) || errors.Is(err, errChunkEnd) {
		t.Fatalf("Scan ends with %v, and Pages with %v", err, wantErr)
	}
	if err != nil {
		return nil
	}
	got := make([][]entry, len(want))
	for i := range got {
		if got[i] = appendEntries(nil, &rows.Columns[i]); int64(rows.Columns[i].Rows()) != g.Rows() {
			t.Fatalf("leaf %d has %d rows of %d", i, rows.Columns[i].Rows(), g.Rows())
		}
	}
	checkEntries(t, "Scan", got, want)
	return rows
}

// checkCopy stores a group as a write would, and returns it, or nil if it is refused.
func checkCopy(t *testing.T, g *RowGroup, rows *batch.Batch, want [][]entry) *RowGroup {
	t.Helper()
	chunks, err := make([]*Chunk, len(want)), g.Load()
	for i := 0; i < len(chunks) && err == nil; i++ {
		chunks[i], err = g.CopyChunk(i)
	}
	if rows == nil {
		if err == nil && !slices.Contains(chunks, nil) {
			t.Fatal("CopyChunk takes what Scan refuses")
		}
		return nil
	}
	if err != nil {
		t.Fatalf("CopyChunk refuses what Scan takes: %v", err)
	}
	for i, fresh := range encodeAll(g.file.layout, rows) {
		if chunks[i] == nil {
			chunks[i] = fresh
		} else if got, want := chunks[i].meta.Statistics, fresh.meta.Statistics; !reflect.DeepEqual(got, want) {
			t.Fatalf("leaf %d is copied with the statistics %+v; want %+v", i, got, want)
		}
	}
	stored := store(t, g.file.Schema(), g.Rows(), chunks).RowGroup(0)
	checkEntries(t, "the stored file", must(entriesByPages(stored)), want)
	return stored
}

func checkKept(t *testing.T, g *RowGroup, all [][]entry, keeps uint8) {
	t.Helper()
	isKept := func(row int) bool { return row == 0 || keeps>>(row%8)&1 == 1 }
	var keep []batch.Span
	for row := range uint32(g.Rows()) {
		if isKept(int(row)) {
			keep = append(keep, batch.Span{Start: row, End: row + 1})
		}
	}
	want := make([][]entry, len(all))
	for i := range all {
		row := -1
		for _, e := range all[i] {
			if e.rep == 0 {
				row++
			}
			if isKept(row) {
				want[i] = append(want[i], e)
			}
		}
	}
	selected := store(t, g.file.Schema(), int64(len(keep)), must(keepRows(g, keep)))
	checkEntries(t, "keepRows", must(entriesByPages(selected.RowGroup(0))), want)
	if g.file.stored = true; countIn(keep) < int(g.Rows()) {
		for _, file := range []*File{g.file, withoutShapes(g.file)} {
			merged, _ := mergeFile(t, file, [][]batch.Span{keep})
			checkEntries(t, "Merge", must(entriesByPages(merged.RowGroup(0))), want)
		}
	}
}

// store writes a file, which must have the given schema when it is opened as an input.
func store(t *testing.T, s schema.Schema, rows int64, chunks []*Chunk) *File {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
	if rows > 0 {
		if err := w.WriteRowGroup(rows, chunks); err != nil {
			t.Fatal(err)
		}
	}
	must(w.Close(s))
	f, err := Open(bytes.NewReader(out.Bytes()), int64(out.Len()))
	if err != nil {
		t.Fatalf("a file of (%s) does not open: %v", s, err)
	}
	if f.Schema().String() != s.String() {
		t.Fatalf("(%s) reads back as (%s)", s, f.Schema())
	}
	return f
}
