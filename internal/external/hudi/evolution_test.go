package hudi

import (
	"fmt"
	"strings"
	"testing"

	"lakefs-mount/internal/base/testutil"
)

// internalJSON takes fields as id:name:type.
func internalJSON(version, fields string) string {
	var list []string
	for field := range strings.FieldsSeq(fields) {
		parts := strings.SplitN(field, ":", 3)
		if parts[2][0] != '{' {
			parts[2] = `"` + parts[2] + `"`
		}
		list = append(list, fmt.Sprintf(`{"id":%s,"name":%q,"optional":true,"type":%s}`, parts[0], parts[1], parts[2]))
	}
	return fmt.Sprintf(`{"version_id":%s,"type":"record","fields":[%s]}`, version, strings.Join(list, ","))
}

// evolver alters a table under schema-on-read. schemas has the newest first.
type evolver struct {
	*table
	schemas []string
}

func (e *evolver) alter(second int, internal, fields string) {
	e.schemas = append([]string{internalJSON(at(second), internal)}, e.schemas...)
	e.fields, e.extra = fields, map[string]string{"latest_schema": e.schemas[0]}
	e.write(schemaDir+"/"+at(second)+".schemacommit", []byte(`{"schemas":[`+strings.Join(e.schemas, ",")+`]}`))
	e.commit(change{action: "deltacommit", operation: "ALTER_SCHEMA"}, second)
}

func TestSchemaOnReadFollowsFieldsByID(t *testing.T) {
	inEachLayout(t, func(tb *table) {
		const keys, ids = "id:string ts:long ", "0:id:string 1:ts:long "
		tb.fields = keys + "a:string b:int"
		tb.commit(upsert, 1, tb.base("g", 1, 0, row{"id": "k", "ts": 1, "a": "ka", "b": 1}))
		tb.commit(upsert, 2, tb.log("g", 1, 2, tb.avro(2, row{"id": "l", "ts": 1, "a": "la", "b": 2}), tb.parquet(2, row{"id": "m", "ts": 1, "a": "ma", "b": 3})))
		e := evolver{tb, []string{internalJSON("0", ids+"2:a:string 3:b:int")}}
		e.alter(3, ids+"3:a:int 2:b:string", keys+"a:int b:string")
		tb.commit(upsert, 4, tb.log("g", 1, 4, tb.avro(4, row{"id": "n", "ts": 1, "a": 4, "b": "na"})))
		e.alter(5, ids+"3:a:string 4:b:long", keys+"a:string b:long")
		tb.commit(upsert, 6, tb.base("h", 6, 0, row{"id": "o", "ts": 1, "a": "five", "b": 6}))
		tb.wantRows(1, "k 1 ka 1", "l 1 la 2", "m 1 ma 3")
		tb.wantRows(3, "k 1 1 ka", "l 1 2 la", "m 1 3 ma", "n 1 4 na")
		want := []string{"k 1 1 -", "l 1 2 -", "m 1 3 -", "n 1 4 -", "o 1 five 6"}
		tb.wantNewest(want...)
		tb.commit(upsert, 7)
		tb.archive(1, 2, 3, 4, 5, 6)
		tb.wantNewest(want...)

		e.alter(8, ids+"3:undone:string", keys+"undone:string")
		tb.drop(8)
		tb.wantNewest(want...)
	})
}

func TestSchemaOnReadRenamesInsideLists(t *testing.T) {
	avroList := func(name string) string {
		return `id:string s:{"type":"array","items":{"type":"record","name":"e","fields":[{"name":"` + name + `","type":["null","int"]}]}}`
	}
	internalList := func(name string) string {
		return `0:id:string 1:s:{"type":"array","element_id":2,"element":` + internalJSON("0", "3:"+name+":int") + `}`
	}
	plain, tb := newTable(t, 6), newTable(t, 6)
	plain.fields, tb.fields = avroList("y"), avroList("x")
	for name, tb := range map[string]*table{"y": plain, "x": tb} {
		tb.commit(upsert, 1, tb.base("g", 1, 0, row{"id": "a", "s": []row{{name: 7}}}), tb.log("g", 1, 1, tb.avro(1, row{"id": "b", "s": []row{{name: 8}}})))
	}
	(&evolver{tb, []string{internalJSON("0", internalList("x"))}}).alter(2, internalList("y"), avroList("y"))
	tb.wantRows(1, must(read(t, plain.reader, 0))...)
}

func logical(physical, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, physical, name)
}

func TestOldValuesArePromotedAsInHudi(t *testing.T) {
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`
	for _, c := range []struct {
		from, to string
		value    any
		want     string
	}{
		{"float", "double", float32(1.1), "1.1"},
		{"int", "float", 1<<24 + 1, "1.6777216e+07"},
		{"long", "double", 1<<53 + 1, "9.007199254740992e+15"},
		{"long", "string", -5, "-5"},
		{"float", "string", float32(3), "3.0"},
		{"double", "string", 1e10, "1.0E10"},
		{"double", "string", -0.00012, "-1.2E-4"},
		{"double", decimal, 1.255, "1.26"},
		{"int", decimal, 7, "7.00"},
		{"string", decimal, "-0.005", "-0.01"},
		{"string", logical("int", "date"), "2020-1-2", "2020-01-02"},
		{logical("int", "date"), "string", 1, "1970-01-02"},
		{strings.Replace(decimal, ":2", ":9", 1), "string", []byte{12}, "1.2E-8"},
		{"bytes", "string", []byte("é"), "é"},
		{logical("long", "timestamp-micros"), logical("long", "timestamp-millis"), 1577836800001, "2020-01-01T00:00:00.001Z"},
		{logical("long", "timestamp-millis"), logical("long", "timestamp-micros"), 1577836800001, "2020-01-01T00:00:00.001Z"},
		{"long", logical("long", "local-timestamp-millis"), 1577836800001, "2020-01-01T00:00:00.001"},
	} {
		t.Run(c.from+c.to, func(t *testing.T) {
			tb := newTable(t, 6)
			tb.fields = "id:string v:" + c.from
			tb.commit(upsert, 1, tb.base("g", 1, 0, row{"id": "a", "v": c.value}),
				tb.log("g", 1, 1, tb.avro(1, row{"id": "b", "v": c.value}), tb.parquet(1, row{"id": "c", "v": c.value})))
			tb.fields = "id:string v:" + c.to
			tb.commit(upsert, 2)
			tb.wantRows(1, "a "+c.want, "b "+c.want, "c "+c.want)
		})
	}
}

// withFields adds fields, in Avro's JSON, to the schema of a row that has only an id.
func withFields(fields string) string {
	return strings.TrimSuffix(recordSchema("id:string"), "]}") + "," + fields + "]}"
}

func TestAddedColumnsTakeTheirDefaults(t *testing.T) {
	tb := newTable(t, 6)
	tb.fields = "id:string"
	tb.commit(upsert, 1, tb.base("g", 1, 0, row{"id": "a"}), tb.log("g", 1, 1, tb.avro(1, row{"id": "b"})))
	tb.extra = map[string]string{"schema": withFields(`{"name":"n","type":"int","default":7},{"name":"s","type":"string","default":"é"},` +
		`{"name":"d","type":` + logical("int", "date") + `,"default":1},{"name":"f","type":"double","default":2},{"name":"optional","type":["long","null"],"default":9}`)}
	tb.commit(upsert, 2)
	tb.wantRows(1, "a 7 é 1970-01-02 2 -", "b 7 é 1970-01-02 2 9")
	tb.extra["schema"] = withFields(`{"name":"n","type":"int"}`)
	tb.commit(upsert, 3)
	tb.wantError(2, "g_0-1-2_", "null")
	tb.extra["schema"] = withFields(`{"name":"list","type":{"type":"array","items":"int"},"default":[1]}`)
	tb.commit(upsert, 4)
	tb.wantError(3, `"list"`, "default is not supported")
}

func TestNestedDefaultsReadAsIfTheyWereStored(t *testing.T) {
	const (
		list   = `{"type":"array","items":"int"}`
		member = `{"name":"x","type":"boolean","default":true}`
		record = `{"type":"record","name":"s","fields":[` + member + `,{"name":"y","type":"float"}]}`
	)
	element := func(more string) string {
		return `{"type":"array","items":{"type":"record","name":"e","fields":[{"name":"n","type":"int"}` + more + `]}}`
	}
	old, stored := newTable(t, 6), newTable(t, 6)
	old.fields, stored.fields = "id:string e:"+element(""), "id:string e:"+element(","+member)+" l:"+list+" r:"+record
	for _, tb := range []*table{old, stored} {
		rows := func(id string) row {
			if tb == old {
				return row{"id": id, "e": []row{{"n": 1}, {"n": 2}}}
			}
			return row{"id": id, "e": []row{{"n": 1, "x": true}, {"n": 2, "x": true}}, "l": []int{}, "r": row{"x": true, "y": 1.5}}
		}
		tb.extra = map[string]string{"schema": withFields(`{"name":"e","type":["null",` + element(","+member) + `]},` +
			`{"name":"l","type":` + list + `,"default":[]},{"name":"r","type":` + record + `,"default":{"y":1.5}}`)}
		tb.commit(upsert, 1, tb.base("g", 1, 0, rows("a")), tb.log("g", 1, 1, tb.avro(1, rows("b"))))
	}
	old.wantRows(0, must(read(t, stored.reader, 0))...)
}

func FuzzDefaults(f *testing.F) {
	f.Add(`{"name":"n","type":{"type":"bytes","logicalType":"decimal","precision":3},"default":"\u0001"},{"name":"m","type":{"type":"map","values":"int"},"default":{}}`)
	f.Add(`{"name":"r","type":{"type":"record","name":"s","fields":[{"name":"x","type":"boolean","default":true},{"name":"y","type":"float"}]},"default":{"y":1}}`)
	f.Add(`{"name":"f","type":{"type":"fixed","name":"f","size":2},"default":"ab"},{"name":"e","type":{"type":"enum","name":"e","symbols":["A"]},"default":"A"}`)
	f.Fuzz(func(t *testing.T, fields string) {
		tb := newTable(t, 6)
		tb.fields, tb.extra = "id:string", map[string]string{"schema": withFields(fields)}
		tb.commit(upsert, 1, tb.base("g", 1, 0, row{"id": "a"}), tb.log("g", 1, 1, tb.avro(1, row{"id": "b"})))
		if rows, err := read(t, tb.reader, 0); err == nil && len(rows) != 2 {
			t.Errorf("two rows are read as %q", rows)
		}
	})
}

func FuzzInternalSchema(f *testing.F) {
	f.Add(internalJSON("1", `0:a:decimal(9,2) 1:b:fixed[3] 2:c:{"type":"map","key_id":3,"key":"string","value_id":4,"value":{"type":"array","element_id":5,"element":"date"}}`),
		internalJSON("2", "0:b:string 6:a:"+internalJSON("0", "7:x:timestamp")))
	f.Fuzz(func(t *testing.T, older, newer string) {
		testutil.LimitAllocation(t, 64<<20+10_000*(len(older)+len(newer)), func() {
			h := &history{reader: new(reader), config: new(config), evolution: evolution{aliases: map[int32]string{}, taken: map[aliasIn]bool{}}}
			for _, text := range []string{older, newer} {
				s, err := parseInternalSchema(text)
				if err != nil {
					return
				}
				h.evolution.assignAliases(s.fields, topLevel)
				d, err := h.define(s.fields, writtenNames{&h.evolution, s.fields})
				if err == nil && d.aliased.Find("") >= 0 {
					t.Errorf("a column of %s has no alias", d.Schema)
				}
			}
		})
	})
}
