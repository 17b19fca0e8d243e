package hudi

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/manifest"
)

const commitTimeMode = "record.merge.mode=" + byCommitTime

// modelRecord is a delete if it has no value, and then unordered if its ts is negative.
type modelRecord struct {
	ts int64
	v  string
}

type model struct {
	byEventTime  bool
	base, logged map[string]modelRecord
}

func (m *model) put(into map[string]modelRecord, id string, r modelRecord) {
	if old, has := into[id]; !has || !m.byEventTime || r.ts < 0 || r.ts >= old.ts {
		into[id] = r
	}
}

func (m *model) merged() map[string]modelRecord {
	all := maps.Clone(m.base)
	for id, r := range m.logged {
		m.put(all, id, r)
	}
	maps.DeleteFunc(all, func(_ string, r modelRecord) bool { return r.v == "" })
	return all
}

func (m *model) randomBlock(tb *table, random *rand.Rand, second int) []byte {
	draw := func() (string, modelRecord) {
		return fmt.Sprint("k", random.IntN(6)), modelRecord{random.Int64N(5), fmt.Sprint("v", random.IntN(1000))}
	}
	if id, r := draw(); random.IntN(6) == 0 {
		m.put(m.logged, id, modelRecord{ts: -1})
		return deletion(second, id, unordered)
	} else if random.IntN(5) == 0 {
		m.put(m.logged, id, modelRecord{ts: r.ts})
		return deletion(second, id, orderedAt(r.ts))
	}
	var rows []row
	for range 1 + random.IntN(3) {
		id, r := draw()
		if rows = append(rows, item(id, r.ts, r.v)); random.IntN(8) == 0 {
			rows[len(rows)-1][deletedColumn], r.v = true, ""
		}
		m.put(m.logged, id, r)
	}
	if random.IntN(3) == 0 {
		return tb.parquet(second, rows...)
	}
	return tb.avro(second, rows...)
}

func TestRandomWritesMergeAsInAModel(t *testing.T) {
	seeds := uint64(24)
	if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			random, m := rand.New(rand.NewPCG(seed, 0)), &model{seed%4 != 1, map[string]modelRecord{}, map[string]modelRecord{}}
			tb := newTable(t, []int{6, 8, 9}[seed%3], map[bool]string{false: commitTimeMode, true: "record.merge.mode=" + byEventTime}[m.byEventTime])
			tb.fields += " " + deletedColumn + ":boolean"
			var want [][]string
			for second, slice := 1, 1; second <= 10; second++ {
				switch kind := random.IntN(7); {
				case kind == 0 && second > 1:
					var rows []row
					m.base, m.logged = m.merged(), map[string]modelRecord{}
					for _, id := range slices.Sorted(maps.Keys(m.base)) {
						rows = append(rows, item(id, m.base[id].ts, m.base[id].v))
					}
					tb.commit(compaction, second, tb.base("g", second, slice, rows...))
					slice = second
				case kind == 1 && second > 1: // a writer that dies
					lost := tb.avro(second, item("k0", 9, "lost"))
					tb.mark(second, "deltacommit.inflight")
					tb.log("g", slice, second, lost, lost[:random.IntN(len(lost))])
					continue
				default:
					tb.commit(upsert, second, tb.log("g", slice, second, m.randomBlock(tb, random, second), m.randomBlock(tb, random, second)))
				}
				var rows []string
				for id, r := range m.merged() {
					rows = append(rows, fmt.Sprint(id, " ", r.ts, " ", r.v))
				}
				want = append(want, slices.Sorted(slices.Values(rows)))
			}
			for version, rows := range want {
				tb.wantRows(int64(version), rows...)
			}
			checkDiffs(t, tb.reader)
		})
	}
}

func TestMergeRules(t *testing.T) {
	partial := func(tb *table, fields string, r row) []byte {
		defer func(whole string) { tb.fields = whole }(tb.fields)
		tb.fields = fields
		return tb.avroWith(header{partialKey: "true"}, 2, r)
	}
	const payload = "compaction.payload.class=org.apache.hudi.common.model."
	older := func(tb *table) [][]byte { return [][]byte{tb.avro(2, item("a", 1, "new"))} }
	for name, c := range map[string]struct {
		properties, fields string
		blocks             func(*table) [][]byte
		want, refusal      string
	}{
		"default payload":   {properties: payload + "DefaultHoodieRecordPayload", blocks: older, want: "a 5 x|b 5 y"},
		"overwrite payload": {properties: payload + "OverwriteWithLatestAvroPayload", blocks: older, want: "a 1 new|b 5 y"},
		"no such ordering":  {properties: "table.precombine.field=absent", blocks: older, want: "a 1 new|b 5 y"},
		"other payload":     {properties: payload + "PartialUpdateAvroPayload", blocks: older, refusal: "PartialUpdateAvroPayload"},
		"other merger":      {properties: "record.merge.strategy.id=mine", blocks: older, refusal: "record merger mine"},
		"partial mode":      {properties: "table.partial.update.mode=IGNORE_DEFAULTS", blocks: older, refusal: "IGNORE_DEFAULTS"},
		"two ordering fields": {properties: "table.ordering.fields=ts,v", want: "a 5 x|c 1 new", blocks: func(tb *table) [][]byte {
			return [][]byte{tb.avro(2, item("a", 5, "w"), item("c", 1, "new")),
				deletion(2, "b", append(numbers(12, 1, 2, 3, 5, 7, 1), 'z', 0)), deletion(2, "c", append(numbers(12, 1, 2, 3, 1, 7, 1), 'a', 0))}
		}},
		"operations": {fields: operationColumn + ":string", want: "c 1 -", blocks: func(tb *table) [][]byte {
			return [][]byte{tb.avro(2, row{"id": "a", "ts": 5, operationColumn: "D"}, row{"id": "b", "ts": 6, operationColumn: "-U"}, row{"id": "c", "ts": 1, operationColumn: "I"})}
		}},
		"delete marker": {properties: "record.merge.property.hoodie.payload.delete.field=v record.merge.property.hoodie.payload.delete.marker=y", want: "b 5 y",
			blocks: func(tb *table) [][]byte { return [][]byte{tb.avro(2, item("a", 5, "y"))} }},
		"partial updates": {fields: "w:int", want: "a 7 early 1|b 5 y -|c 1 - 3", blocks: func(tb *table) [][]byte {
			return [][]byte{
				partial(tb, "ts:long w:int", row{keyColumn: "a", "ts": 7, "w": 1}), partial(tb, "ts:long v:string w:int", row{keyColumn: "a", "ts": 6, "v": "early", "w": 9}),
				partial(tb, "ts:long w:int", row{keyColumn: "b", "ts": 4, "w": 2}), partial(tb, "id:string ts:long w:int", row{"id": "c", "ts": 1, "w": 3}),
			}
		}},
		"keys without meta fields": {properties: "populate.meta.fields=false table.recordkey.fields=id,ts", want: "a 5 new", blocks: func(tb *table) [][]byte {
			return [][]byte{tb.avro(2, row{keyColumn: nil, "id": "a", "ts": 5, "v": "new"}), deletion(2, "id:b,ts:5", unordered)}
		}},
		"log compaction and change data": {want: "a 6 new|b 5 y", blocks: func(tb *table) [][]byte {
			return [][]byte{tb.avro(2, item("a", 6, "new")), tb.avroWith(header{compactedKey: at(1)}, 2, item("a", 6, "old")), blockOf(changeBlock, 2, nil)}
		}},
		"null ordering": {refusal: "null in the ordering field", blocks: func(tb *table) [][]byte { return [][]byte{tb.avro(2, row{"id": "a"})} }},
		"ordering of another type": {refusal: "ordering value is a string", blocks: func(*table) [][]byte {
			return [][]byte{deletion(2, "a", append(numbers(7, 1), '9'))}
		}},
		"HFile": {refusal: "HFile log blocks", blocks: func(*table) [][]byte { return [][]byte{blockOf(hfileBlock, 2, nil)} }},
		"later deletes": {refusal: "delete blocks of version 4", blocks: func(*table) [][]byte {
			return [][]byte{blockOf(deleteBlock, 2, []byte{0, 0, 0, 4, 0, 0, 0, 0})}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, 9, strings.Fields(c.properties)...)
			tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 5, "x"), item("b", 5, "y")))
			tb.fields += " " + c.fields
			tb.commit(upsert, 2, tb.log("g", 1, 2, c.blocks(tb)...))
			if c.refusal == "" {
				tb.wantRows(1, strings.Split(c.want, "|")...)
				return
			}
			tb.wantError(1, c.refusal, "not supported")
			tb.wantRows(0, "a 5 x", "b 5 y")
		})
	}
}

func TestOnlyTheFirstRowOfARepeatedKeyIsUpdated(t *testing.T) {
	tb := newTable(t, 9)
	tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x"), item("a", 1, "y")))
	tb.commit(upsert, 2, tb.log("g", 1, 2, tb.avro(2, item("a", 2, "new"))))
	tb.commit(upsert, 3, tb.log("g", 1, 3, tb.avroWith(header{positionsKey: "?"}, 3, item("a", 3, "newer"))))
	tb.wantRows(1, "a 1 y", "a 2 new")
	tb.wantError(2, "updates by position")
}

func TestOlderFilesTakeTheSchemaOfTheVersion(t *testing.T) {
	tb := newTable(t, 8)
	tb.fields = "id:string ts:int v:float"
	tb.commit(upsert, 1, tb.base("g", 1, 0, row{"id": "a", "ts": 5, "v": 0.5}, row{"id": "b", "ts": 5}))
	tb.commit(upsert, 2, tb.log("g", 1, 2, tb.avro(2, row{"id": "c", "ts": 1, "v": 1.5}), tb.parquet(2, row{"id": "d", "ts": 1})))
	tb.fields = "id:string added:string ts:long v:double"
	tb.commit(upsert, 3, tb.log("g", 1, 3, tb.avro(3, row{"id": "a", "ts": 4}, row{"id": "b", "ts": 1 << 40, "added": "yes"})))
	tb.wantRows(1, "a 5 0.5", "b 5 -", "c 1 1.5", "d 1 -")
	tb.wantRows(2, "a - 5 0.5", "b yes 1099511627776 -", "c - 1 1.5", "d - 1 -")

	tb.options.ShowsMetaColumns = true
	tb.reader = NewReader(tablefolder.Local(tb.dir), tb.options)
	tb.wantRows(1, "- - a - - a 5 0.5", "- - b - - b 5 -", "- - c - - c 1 1.5", "- - d - - d 1 -")
}

func TestDamagedCacheIsMadeAgain(t *testing.T) {
	tb := newTable(t, 9)
	tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")))
	tb.commit(upsert, 2, tb.log("g", 1, 2, tb.avro(2, item("a", 2, "some text"))))
	tb.wantRows(1, "a 2 some text")
	entry := must(filepath.Glob(filepath.Join(must(tb.options.Cache.Files.Load().Dir()), "*")))[0]
	made := string(must(os.ReadFile(entry)))
	must(0, os.WriteFile(entry, []byte(strings.ReplaceAll(made, "some text", "more text")), 0o600))
	if tb.wantRows(1, "a 2 some text"); string(must(os.ReadFile(entry))) != made {
		t.Error("the rows were merged to other bytes")
	}
}

func BenchmarkMergeFileSlice(b *testing.B) {
	const baseRows, updatedEvery = 100_000, 10
	var rows, updates []row
	for i := range baseRows {
		if rows = append(rows, item(fmt.Sprint("k", i), 1, "old")); i%updatedEvery == 0 {
			updates = append(updates, item(fmt.Sprint("k", i), 2, "new"))
		}
	}
	tb := newTable(b, 9)
	tb.commit(upsert, 1, tb.base("g", 1, 0, rows...))
	tb.commit(upsert, 2, tb.log("g", 1, 2, tb.avro(2, updates...)))
	files := must(must(tb.reader.Log(b.Context())).Version(b.Context(), 1)).Files
	merged := files[slices.IndexFunc(files, func(f manifest.File) bool { return f.Bitmap == nil })].Foreign.(*mergedSlice)
	for b.Loop() {
		if _, superseded, err := merged.merge(b.Context(), io.Discard); err != nil || superseded.GetCardinality() != uint64(len(updates)) {
			b.Fatalf("got %v, %v", superseded, err)
		}
	}
}
