package hudi

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

func TestPropertiesAreReadAsInJava(t *testing.T) {
	got := must(parseProperties([]byte("# a=1\\\n! b\r\n  c = x\\:y\\\n   z\nd:\\u00e9\\t\re f\ng\\=h=\xe9\ni")))
	if want := (properties{"c": "x:yz", "d": "é\t", "e": "f", "g=h": "é", "i": ""}); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzProperties(f *testing.F) {
	f.Add("hoodie.table.version=6\nhoodie.table.partition.fields=a:SIMPLE,b\\\n c\n\\u12")
	f.Add("😀 \\")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := parseProperties([]byte(text)); err == nil {
			configOf(p)
		}
		escaped := []byte("key=")
		for _, unit := range utf16.Encode([]rune(text)) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
		if p, err := parseProperties(escaped); err != nil || utf8.ValidString(text) && p["key"] != text {
			t.Errorf("%s is read as %q (%v)", escaped, p, err)
		}
	})
}

// The input is the states of a timeline. Whatever they are, the instant index catches up at once, and its newest version holds every completed write.
func FuzzTimeline(f *testing.F) {
	f.Add("1.commit 2.inflight|1.commit 2_4.commit 3.deltacommit 1.savepoint|3.deltacommit 5.rollback|6.replacecommit 7.clean.requested|")
	f.Fuzz(func(t *testing.T, states string) {
		var lines []string
		for names := range strings.SplitSeq(states[:min(len(states), 2000)], "|") {
			now := parseTimeline(MetaDir, strings.Fields(names))
			added, err := new(config).newEntries(tablefolder.Local("/"), must(parseEntries(lines)), now, time.Now())
			if err != nil {
				continue
			}
			for _, e := range added {
				lines = append(lines, e.String())
			}
			h := &history{timeline: now, entries: must(parseEntries(lines))}
			if again, err := new(config).newEntries(tablefolder.Local("/"), h.entries, now, time.Now()); len(again) > 0 || err != nil {
				t.Fatalf("%q is followed by %v (%v)", lines, again, err)
			}
			h.numbered = liveWrites(h.entries)
			h.versions = h.readableVersions()
			last := h.writesAt(newestOf(h))
			for begun := range now.writes {
				if !last.includes(begun) || new(writerZone).candidateTimes(begun)[0] <= 0 {
					t.Fatalf("%q lacks %s", lines, begun)
				}
			}
			for begun := range now.pending {
				if _, wasNumbered := h.numbered[begun]; wasNumbered {
					t.Fatalf("%q has %s, which is pending", lines, begun)
				}
			}
		}
	})
}

func FuzzCommit(f *testing.F) {
	for _, version := range []int{6, 9} {
		tb := &table{version: version, fields: usualFields}
		f.Add(tb.metadata(overwrite, writeStat{Path: "p/g_0-1-2_5.parquet", PrevCommit: "4"}, writeStat{Path: ".g_5.log.1_0-1-2", BaseFile: "g_1_4.parquet"}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		testutil.LimitAllocation(t, 64<<20+1000*len(data), func() {
			c, err := parseCommit(instant{}, data)
			if err == nil && slices.ContainsFunc(c.writes, func(w write) bool { return !strings.HasPrefix(tablefolder.Local("/t").Path(w.path), "/t/") }) {
				t.Errorf("it leads out of the table: %v", c.writes)
			}
		})
	})
}

func FuzzLogFile(f *testing.F) {
	tb := &table{fields: usualFields}
	whole := tb.avro(1, item("a", 1, "x"), row{"id": "b"})
	f.Add(slices.Concat(whole, whole[:40], rollback(2, 1), deletion(3, "a", orderedAt(7)), deletion(3, "b", numbers(12, 1, 2, 3, 5, 12, 1, 0))))
	f.Fuzz(func(t *testing.T, data []byte) {
		testutil.LimitAllocation(t, 512<<20, func() {
			// A mutation seldom leaves the lengths of a block right, so the bytes are also tried as the content of one.
			data = slices.Concat(data, blockOf(avroBlock, 1, data, header{schemaKey: tb.fileSchema()}), blockOf(deleteBlock, 1, appendSized([]byte{0, 0, 0, 3}, data)))
			file, err := scanLogFile("log", bytes.NewReader(data), int64(len(data)))
			if err != nil {
				return
			}
			var end int64
			for _, b := range file.blocks {
				if b.start < end || b.end <= b.start || b.end > int64(len(data)) {
					t.Fatalf("the block at %d follows one that ends at %d", b.extent, end)
				}
				end = b.end
				readContent(t, bytes.NewReader(data), &b)
			}
		})
	})
}

func readContent(t *testing.T, file *bytes.Reader, b *block) {
	layout := batch.NewLayout(must(new(history{reader: new(reader), config: new(config)}).defineByAvro(recordSchema(usualFields), writtenNames{})).Schema)
	switch b.kind {
	case avroBlock:
		_ = new(reader).scanAvro(file, b, writtenNames{}, view.Table{Schema: layout.Schema, Naming: new(manifest.Naming)}, func(rows *batch.Batch) error {
			if rows.Columns[0].Rows() != rows.Rows {
				t.Errorf("%d rows have %d ids", rows.Rows, rows.Columns[0].Rows())
			}
			return nil
		})
	case deleteBlock:
		r := mergeFields{Layout: layout, ordering: []int{1}}
		_ = b.eachDelete(file, func(_ []byte, ordering []deleteOrdering) error { return r.fillDelete(new(record), ordering) })
	}
}

func TestPropertiesAreNotExpanded(t *testing.T) {
	got := must(parseProperties([]byte(`a=${a}` + "\n" + `b=\\uD83D\\\uD83D\uDE00` + "\nc=x\\\r\n y")))
	if want := (properties{"a": "${a}", "b": `\uD83D\😀`, "c": "xy"}); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPropertiesMayHaveEmptyKeysAndContinueAnywhere(t *testing.T) {
	for text, want := range map[string]properties{
		"=x\n  : y\\\n b=2\na=1":       {"a": "1"},
		"a=1\\":                        {"a": "1"},
		"a=1\\\\":                      {"a": `1\`},
		"a=1\n\\":                      {"a": "1"},
		"a.\\\n  b=1\nc \\\r = 2":      {"a.b": "1", "c": "2"},
		"a=1\\\n=2\\\n#3\n# \\\nb=4\n": {"a": "1=2#3", "b": "4"},
		"a=1\\\n\nb=2":                 {"a": "1", "b": "2"},
	} {
		if got, err := parseProperties([]byte(text)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q is read as %q (%v), want %q", text, got, err, want)
		}
	}
}
