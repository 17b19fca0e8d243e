package parquetio

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
)

func keptRowsOf(keeps [][]batch.Span) (kept []KeptRows) {
	for _, keep := range keeps {
		kept = append(kept, KeptRows{int64(countIn(keep)), func(row int64) bool {
			return slices.ContainsFunc(keep, func(s batch.Span) bool { return int64(s.Start) <= row && row < int64(s.End) })
		}})
	}
	return kept
}

// mergeFile lays out a stored file with slots, as a served file is. keeps has the kept rows of each row group.
func mergeFile(t testing.TB, f *File, keeps [][]batch.Span) (*File, []byte) {
	t.Helper()
	var out bytes.Buffer
	w, kept := NewWriter(&out), keptRowsOf(keeps)
	for group, keep := range keeps {
		if len(keep) > 0 {
			must(0, w.WriteRowGroup(kept[group].Count, nil))
		}
		for leaf := 0; leaf < f.NumLeaves() && len(keep) > 0; leaf++ {
			outline, _ := f.Outline(group, leaf)
			data := must(f.RowGroup(group).read(leaf))
			if slot := f.Slots(leaf, kept)[group]; slot != nil {
				if slot.NeedsCount() {
					must(0, slot.Count(f.reader, keep))
				}
				outline, data = slot.Outline, must(slot.Merge(f.reader, keep))
			}
			if int64(len(data)) != outline.Size() {
				t.Fatalf("a slot of %d bytes was filled with %d", outline.Size(), len(data))
			}
			must(0, w.Link(outline, func() { out.Write(data) }))
		}
	}
	w.DropEntries()
	must(w.Close(f.Schema()))
	return must(Open(bytes.NewReader(out.Bytes()), int64(out.Len()))), out.Bytes()
}

// withoutShapes returns a stored file as an older release would have written it.
func withoutShapes(f *File) *File {
	older := f.On(f.reader)
	older.footer.RowGroups = slices.Clone(f.footer.RowGroups)
	for group := range older.footer.RowGroups {
		older.footer.RowGroups[group].Columns = slices.Clone(f.footer.RowGroups[group].Columns)
		for leaf := range f.NumLeaves() {
			m := older.chunk(group, leaf)
			m.KeyValueMetadata = m.KeyValueMetadata[:1]
		}
	}
	return older
}

// mergeUnchecked drops the second row of any bytes, as of an external file. That may fail, but must not panic.
func mergeUnchecked(data []byte) {
	f, _, err := OpenExternal(bytes.NewReader(data), int64(len(data)))
	if err != nil || f.NumRowGroups() != 1 || f.NumRows() < 3 || f.NumRows() > 1<<20 {
		return
	}
	keep := []batch.Span{{End: 1}, {Start: 2, End: uint32(f.NumRows())}}
	if slot := f.Slots(0, keptRowsOf([][]batch.Span{keep}))[0]; slot != nil {
		_, _ = slot.Merge(f.reader, keep)
	}
}

// storeGroups stores some row groups, and returns the file with its growth.
func storeGroups(layout *batch.Layout, groups []*RowGroup) (*File, int64, Growth) {
	var out bytes.Buffer
	w := NewWriter(&out)
	for _, g := range groups {
		must(0, g.Load())
		var chunks []*Chunk
		for leaf := range layout.Leaves {
			chunks = append(chunks, must(g.CopyChunk(leaf)))
		}
		must(0, w.WriteRowGroup(g.Rows(), chunks))
	}
	growth, _ := w.Growth(layout.Schema)
	checksum := must(w.Close(layout.Schema))
	return must(OpenStored(bytes.NewReader(out.Bytes()), w.Size(), checksum)), w.Size(), growth
}

type flatRow struct {
	Number  int64   `parquet:"number"`
	Small   int32   `parquet:"small,dict"`
	Runs    string  `parquet:"runs,dict"`
	Text    string  `parquet:"text,plain"`
	Code    string  `parquet:"code,plain"`
	Rare    string  `parquet:"rare,dict"`
	Maybe   *string `parquet:"maybe,optional,dict"`
	Never   *int64  `parquet:"never,optional"`
	Real    float64 `parquet:"real"`
	Flag    bool    `parquet:"flag"`
	Vector  []int32 `parquet:"vector,list"`
	Numbers []int64 `parquet:"numbers,list"`
}

func randomFlatRows(rng *rand.Rand, count int) []flatRow {
	rows, run := make([]flatRow, count), 0
	for i := range rows {
		if rng.IntN(12) == 0 {
			run = rng.IntN(300)
		}
		rows[i] = flatRow{
			Number: int64(i - 9), Small: rng.Int32N(7) - 3, Runs: fmt.Sprint(run), Text: strings.Repeat("x", rng.IntN(140)) + fmt.Sprint(i),
			Code: fmt.Sprintf("code-%06d", i), Rare: fmt.Sprintf("<%d>", i/2), Real: float64(rng.IntN(9) - 4), Flag: rng.IntN(3) == 0,
			Vector: []int32{int32(i), 1, 2}, Numbers: make([]int64, run%4),
		}
		if run%3 == 0 {
			rows[i].Maybe = new(fmt.Sprint(rng.IntN(40)))
		}
	}
	return rows
}

func TestSlotsHoldTheKeptRowsWithTrueStatistics(t *testing.T) {
	rounds := 48
	if testing.Short() { // the rest run without the race detector
		rounds = 4
	}
	for seed := range uint64(rounds) {
		rng := rand.New(rand.NewPCG(seed, 7))
		all, groupRows := randomFlatRows(rng, 4+rng.IntN(1500)), 2+rng.Int64N(900)
		var out bytes.Buffer
		w := parquet.NewGenericWriter[flatRow](&out, parquet.Compression(parquet.LookupCompressionCodec([]format.CompressionCodec{format.Snappy, format.Zstd}[seed%2])),
			parquet.DataPageVersion(1+int(seed/2%2)), parquet.MaxRowsPerRowGroup(max(groupRows, int64(len(all)/6))),
			parquet.PageBufferSize([]int{1, 300, 1 << 20}[seed%3]), parquet.DictionaryMaxBytes([]int64{200, 1 << 20}[rng.IntN(2)]))
		for rows := range slices.Chunk(all, 1+rng.IntN(9)) {
			must(w.Write(rows))
		}
		must(0, w.Close())
		input := must(Open(bytes.NewReader(out.Bytes()), int64(out.Len())))
		var groups []*RowGroup
		for group := range input.NumRowGroups() {
			groups = append(groups, input.RowGroup(group))
		}
		stored, size, growth := storeGroups(input.layout, groups)

		var want []flatRow
		var keeps [][]batch.Span
		touched, first := int64(0), 0
		for _, g := range groups {
			var keep []batch.Span
			for row, share := 0, []int{0, 2, 50, 97, 97, 100}[rng.IntN(6)]; row < int(g.Rows()); row++ {
				if rng.IntN(100) < share {
					keep, want = extend(keep, row, row+1), append(want, all[first+row])
				}
			}
			if keeps, first = append(keeps, keep), first+int(g.Rows()); countIn(keep) < int(g.Rows()) {
				touched++
			}
		}
		for _, file := range []*File{stored, withoutShapes(stored)} {
			merged, data := mergeFile(t, file, keeps)
			if got := must(parquet.Read[flatRow](bytes.NewReader(data), int64(len(data)))); len(got) != len(want) || !slices.EqualFunc(got, want, isSameRow) {
				t.Fatalf("seed %d: another reader finds %d rows, or other rows than the %d kept", seed, len(got), len(want))
			}
			checkStatistics(t, merged, data)
			checkNoTrace(t, data, all, want)
			promised := size + min(growth.File, touched*growth.Group) - int64(len(all)-len(want))*growth.Row
			if file == stored && int64(len(data)) > promised {
				t.Fatalf("seed %d: %d bytes were promised, and there are %d", seed, promised, len(data))
			}
		}
	}
}

func isSameRow(a, b flatRow) bool {
	isSame := (a.Maybe == nil) == (b.Maybe == nil) && (a.Maybe == nil || *a.Maybe == *b.Maybe)
	a.Maybe, b.Maybe = nil, nil
	return isSame && fmt.Sprint(a) == fmt.Sprint(b)
}

// checkStatistics expects every count to be right, and every bound to be true and to come from a row of the file.
func checkStatistics(t *testing.T, f *File, data []byte) {
	t.Helper()
	counted, _, err := OpenExternal(bytes.NewReader(data), int64(len(data))) // it tells a missing count from 0
	must(0, err)
	for leaf := range f.layout.Leaves {
		compare, name := Order(&f.layout.Leaves[leaf].Field.Type), f.layout.Leaves[leaf].Name()
		var fresh, stated []format.Statistics
		for group := range f.NumRowGroups() {
			stats := newStatistics(&f.layout.Leaves[leaf].Field.Type)
			must(0, f.RowGroup(group).Pages(leaf, func(c *batch.Column) error { stats.add(c); return nil }))
			if nulls := counted.chunk(group, leaf).Statistics.NullCount; nulls != stats.nulls && nulls != unknownNulls || f.chunk(group, leaf).NumValues != stats.entries {
				t.Fatalf("%s has %d nulls in %d entries, and its footer says %+v", name, stats.nulls, stats.entries, f.chunk(group, leaf))
			}
			fresh, stated = append(fresh, stats.footer()), append(stated, f.chunk(group, leaf).Statistics)
		}
		isOfARow := func(bound []byte) bool {
			return slices.ContainsFunc(fresh, func(s format.Statistics) bool {
				return s.MinValue != nil && (compare(s.MinValue, bound) == 0 || compare(s.MaxValue, bound) == 0)
			})
		}
		for group, got := range stated {
			if want := fresh[group]; got.MinValue != nil && (compare(got.MinValue, want.MinValue) > 0 || compare(got.MaxValue, want.MaxValue) < 0 ||
				got.IsMinValueExact.V && !bytes.Equal(got.MinValue, want.MinValue) || got.IsMaxValueExact.V && !bytes.Equal(got.MaxValue, want.MaxValue) ||
				!isOfARow(got.MinValue) || !isOfARow(got.MaxValue)) {
				t.Fatalf("%s has the statistics %+v, and its values have %+v", name, got, want)
			}
		}
	}
}

// checkNoTrace searches for the values of deleted rows. Slots are not compressed, and a whole row group has none of these values.
func checkNoTrace(t *testing.T, data []byte, all, kept []flatRow) {
	t.Helper()
	isKept := map[string]bool{}
	for _, row := range kept {
		isKept[row.Code], isKept[row.Rare] = true, true
	}
	for i := 0; i < len(all); i += 1 + len(all)/40 {
		for _, value := range []string{all[i].Code, all[i].Rare} {
			if !isKept[value] && bytes.Contains(data, []byte(value)) {
				t.Fatalf("%s was deleted, and is still in the file", value)
			}
		}
	}
}

func TestASlotKeepsItsBoundsOrBorrowsThem(t *testing.T) {
	var groups []*RowGroup
	var layout *batch.Layout
	for first := 10; first <= 30; first += 10 {
		var rows *batch.Batch
		layout, rows = parseRows("n int64", fmt.Sprintf("{\"n\":%d}\n{\"n\":%d}\n{\"n\":%d}\n", first, first+1, first+2))
		groups = append(groups, must(RowGroupOf(layout, 3, encodeAll(layout, rows))))
	}
	stored, _, _ := storeGroups(layout, groups)
	first, middle, last := []batch.Span{{Start: 1, End: 3}}, []batch.Span{{End: 1}, {Start: 2, End: 3}}, []batch.Span{{End: 2}}
	for want, keeps := range map[string][][]batch.Span{
		"[10 12] [20 22] [30 32]": {middle, middle, middle},
		"[10 12] (12 22] [30 32]": {middle, first, middle},
		"[10 20) [20 30) [30 32]": {last, last, middle},
		"none [20 22] none":       {first, middle, last},
	} {
		var got []string
		for _, slot := range stored.Slots(0, keptRowsOf(keeps)) {
			text := "none"
			if s := slot.meta.Statistics; s.MinValue != nil {
				text = fmt.Sprint(map[bool]string{true: "[", false: "("}[s.IsMinValueExact.V], batch.Int(s.MinValue), batch.Int(s.MaxValue),
					map[bool]string{true: "]", false: ")"}[s.IsMaxValueExact.V])
			}
			got = append(got, text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("the bounds are %s; want %s", got, want)
		}
	}
}

func TestOnlyValuesAreExactBounds(t *testing.T) {
	long := strings.Repeat("a", maxBoundBytes)
	for _, c := range []struct {
		column, least, greatest string
		want                    [2]bool
	}{
		{"int32", "-1", "1", [2]bool{true, true}},
		{"string", `""`, `"` + long + `"`, [2]bool{true, true}},
		{"string", `"` + long + `a"`, `"b"`, [2]bool{false, true}},
		{"string", `"a"`, `"` + long + `a"`, [2]bool{true, false}},
		{"float64", "0.0", "1.5", [2]bool{false, true}},
		{"float64", "-1.5", "-0.0", [2]bool{true, false}},
		{"float64", "-0.0", "1.5", [2]bool{true, true}},
	} {
		layout, rows := parseRows("v "+c.column, fmt.Sprintf("{\"v\":%s}\n{\"v\":%s}\n", c.greatest, c.least))
		s := store(t, layout.Schema, 2, encodeAll(layout, rows)).chunk(0, 0).Statistics
		if got := [2]bool{s.IsMinValueExact.V, s.IsMaxValueExact.V}; got != c.want || s.MinValue == nil {
			t.Errorf("from %.20s to %.20s, the bounds are exact: %v", c.least, c.greatest, got)
		}
	}
}

// The sizes straddle each point at which the length of the padding takes another byte.
func TestAPageFillsASlotOfAnySize(t *testing.T) {
	for _, codec := range []format.CompressionCodec{format.Uncompressed, format.Snappy, format.Zstd} {
		for _, around := range []int{120, 16 << 10} {
			for size := around - 60; size < around+60; size++ {
				w := slotWriter{codec: codec, size: size, out: make([]byte, 0, size)}
				must(0, w.writePage(dataPageHeader(format.Plain, 1), [][]byte{{1, 2}, {3, 4}}, true))
				var header format.PageHeader
				body := w.out[must(decodeThrift(w.out, &header)):]
				plain := make([]byte, header.UncompressedPageSize)
				if err := decompress(codec, plain, body); err != nil || len(w.out) != size || len(body) != int(header.CompressedPageSize) ||
					string(plain) != "\x01\x02\x03\x04" {
					t.Fatalf("a %s slot of %d bytes got %d: %v", codec, size, len(w.out), err)
				}
			}
		}
	}
}

func TestMuchPaddingStaysWithinTheLimitsOfReaders(t *testing.T) {
	const size, width = 9<<20 + 1, 4
	for _, codec := range []format.CompressionCodec{format.Uncompressed, format.Snappy, format.Zstd} {
		w := slotWriter{codec: codec, size: size, width: width, out: make([]byte, 0, size)}
		must(0, w.writePage(dataPageHeader(format.Plain, 1), [][]byte{{1, 2}, {3, 4}}, true))
		var header format.PageHeader
		length := must(decodeThrift(w.out, &header))
		plain := make([]byte, header.UncompressedPageSize)
		if err := decompress(codec, plain, w.out[length:]); err != nil || len(w.out) != size || length >= 8<<20 || string(bytes.TrimRight(plain, "\x00")) != "\x01\x02\x03\x04" {
			t.Errorf("a %s slot has a header of %d bytes: %v", codec, length, err)
		} else if len(plain)%width != 0 {
			t.Errorf("a %s page of %d bytes ends inside a value", codec, len(plain))
		}
	}
}

// fileOfPages returns a file of one row group and one leaf. Its footer counts no nulls.
func fileOfPages(node parquet.Node, parts pageParts, form pageForm) []byte {
	var out bytes.Buffer
	must(0, parquet.NewWriter(&out, parquet.NewSchema("s", parquet.Group{"v": node})).Close())
	empty := must(Open(bytes.NewReader(out.Bytes()), int64(out.Len())))
	chunk, rows := form.chunk(&empty.layout.Leaves[0], parts)
	plain, _ := (form&^7 | uncompressedForm).chunk(&empty.layout.Leaves[0], parts)
	meta := format.ColumnMetaData{
		Type: empty.physical[0].kind, Codec: form.codec(), Encoding: []format.Encoding{parts.encoding, format.RLE}, NumValues: int64(rows),
		DataPageOffset: int64(len(magic)), TotalCompressedSize: int64(len(chunk)), TotalUncompressedSize: int64(len(plain)), Statistics: format.Statistics{DistinctCount: 1},
	}
	footer := format.FileMetaData{Schema: empty.footer.Schema, RowGroups: []format.RowGroup{{NumRows: int64(rows), Columns: []format.ColumnChunk{{MetaData: meta}}}}}
	return withFooter(append([]byte(magic), chunk...), must(encodeThrift(&footer)))
}

const snappyForm, uncompressedForm, version2Form, legacyLevelsForm pageForm = 0, 2, 8, 32

// mergeExternal returns the slot of a file from fileOfPages that has lost its first rows.
func mergeExternal(data []byte, lost uint32) ([]byte, error) {
	f, _, err := OpenExternal(bytes.NewReader(data), int64(len(data)))
	must(0, err)
	keep := []batch.Span{{Start: lost, End: uint32(f.NumRows())}}
	return f.Slots(0, keptRowsOf([][]batch.Span{keep}))[0].Merge(f.reader, keep)
}

func TestRunsOfBoolsAreServedPlain(t *testing.T) {
	const rows = 8001
	parts := pageParts{encoding: format.RLE, entries: rows, values: appendSameLevels(nil, 1, 1, rows)}
	merged := must(mergeExternal(fileOfPages(parquet.Leaf(parquet.BooleanType), parts, uncompressedForm|version2Form), 1))
	var header format.PageHeader
	body := merged[must(decodeThrift(merged, &header)):]
	if encoding := header.DataPageHeader.V.Encoding; encoding != format.Plain || !bytes.Equal(body, bytes.Repeat([]byte{0xff}, rows/8)) {
		t.Errorf("the page has the encoding %s and %d bytes", encoding, len(body))
	}
}

func TestASlotHasRoomIfNullStructsAreNotCounted(t *testing.T) {
	const nulls, values = 1000, 1000
	parts := pageParts{
		encoding: format.Plain, entries: nulls + values, def: appendRun(appendRun(nil, 0, nulls), 1, values),
		values: bytes.Repeat([]byte("\x04\x00\x00\x00text"), values),
	}
	data := fileOfPages(parquet.Optional(parquet.Group{"text": parquet.String()}), parts, uncompressedForm)
	if _, err := mergeExternal(data, nulls); err != nil {
		t.Error(err)
	}
}

func TestLegacyLevelsAreNotTakenForRuns(t *testing.T) {
	// As runs, these levels would say that all rows are null.
	parts := pageParts{encoding: format.Plain, entries: 48, def: []byte{2, 0, 0, 0, 2 * 48, 0}, values: make([]byte, 3*4)}
	data := fileOfPages(parquet.Optional(parquet.Group{"n": parquet.Int(32)}), parts, uncompressedForm|legacyLevelsForm)
	if _, err := mergeExternal(data, 1); !errors.Is(err, ErrInvalid) {
		t.Errorf("the merge ends with %v", err)
	}
}

func TestACopyPadsItsLastRun(t *testing.T) {
	for _, indexes := range []string{"\x00\x01\x00", "\x00\x01\x00\x00\x00\x00\x00\x00"} {
		parts := pageParts{encoding: format.RLEDictionary, entries: 3, distinct: 2, dictionary: []byte("12345678"), values: []byte("\x08\x03" + indexes)}
		data := fileOfPages(parquet.Int(32), parts, snappyForm)
		g := must(Open(bytes.NewReader(data), int64(len(data)))).RowGroup(0)
		must(0, g.Load())
		if isCopied := bytes.Contains(data, must(g.CopyChunk(0)).Bytes()); isCopied != (len(indexes) == 8) {
			t.Errorf("a group of %d indexes is copied: %t", len(indexes), isCopied)
		}
	}
}
