package commit_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge"
	"lakefs-mount/internal/catalog/commit"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

var id, v = field(1, "id", "long"), field(2, "v", "long")

func schemaOf(identifiers string, fields ...string) string {
	return fmt.Sprintf(`"schema":{"type":"struct","identifier-field-ids":[%s],"fields":[%s]}`, identifiers, strings.Join(fields, ","))
}

func partitionedBy(transform string, source int) string {
	return fmt.Sprintf(`{"spec-id":1,"fields":[{"name":"p","transform":%q,"source-id":%d}]}`, transform, source)
}

func TestCreate(t *testing.T) {
	f := plain(t)
	columns := schemaOf("7", field(7, "id", "int", required, `,"doc":"the key"`), field(3, "at", "timestamptz"), field(0, "p", "string"))
	made := must(f.create(fmt.Sprintf(`{"name":"u",%s,"partition-spec":%s,"location":%q,"properties":{"precombine":"at","retain":"3d","owner":"me",`+
		`"format-version":"2","gc.enabled":"false"}}`, columns, partitionedBy("identity", 0), f.Lake.Store.Locate(lake.LocationsFolder+"/u-123"))))
	d := made.Definition
	expect(t, d.Schema.String(), "id int32 not null, at timestamp(us, UTC), p string")
	expect(t, fmt.Sprint(d.Key, d.Precombine, d.PartitionColumns(), d.Options, d.Properties), "[1] [2] [3] map[retain:3d] map[owner:me]")
	expect(t, made.Metadata.Properties["owner"]+made.Metadata.Properties["retain"], "me3d")
	expect(t, made.Metadata.CurrentSchema().Fields[0].Doc, "the key")

	for _, stage := range []string{"true", "false"} {
		_, err := f.create(`{"name":"U","stage-create":` + stage + "," + columns + "}")
		expect(t, errors.Is(err, lake.ErrExists), true)
	}
	for words, rest := range map[string]string{
		"no schema":        `"properties":{}`,
		"bucket[4]":        columns + `,"partition-spec":` + partitionedBy("bucket[4]", 7),
		"sort order":       columns + `,"write-order":{"order-id":1,"fields":[{"source-id":7}]}`,
		"chooses":          columns + `,"location":"s3://elsewhere/t"`,
		"format version 2": columns + `,"properties":{"format-version":"3"}`,
		"differ":           columns + `,"properties":{"key":"p"}`,
		"length of time":   columns + `,"properties":{"retain":"long"}`,
		"variant":          schemaOf("", field(1, "a", "variant")),
		"default":          schemaOf("", field(1, "a", "int", `,"write-default":1`)),
		"same name":        schemaOf("", field(1, "a", "int"), field(2, "A", "int")),
		"table's name":     columns + `,"name":"../w"`,
	} {
		_, err := f.create(`{"name":"w",` + rest + "}")
		expectRefusal(t, err, words)
	}
}

// stage starts CREATE TABLE AS SELECT, which sends the staged metadata back as updates.
func (f *fixture) stage(name string) *engine {
	m := must(f.create(fmt.Sprintf(`{"name":%q,"stage-create":true,%s,"properties":{"key":"id","comment":"c"}}`, name, schemaOf("", id, v)))).Metadata
	e := f.beginOn(name, m)
	e.request.Requirements = []commit.Requirement{{Type: "assert-create"}}
	return e.update(
		fmt.Sprintf(`{"action":"assign-uuid","uuid":%q}`, m.TableUUID), `{"action":"upgrade-format-version","format-version":2}`,
		fmt.Sprintf(`{"action":"add-schema","schema":%s}`, must(json.Marshal(m.CurrentSchema()))), `{"action":"set-current-schema","schema-id":-1}`,
		`{"action":"add-spec","spec":{"spec-id":0,"fields":[]}}`, `{"action":"set-default-spec","spec-id":-1}`,
		`{"action":"add-sort-order","sort-order":{"order-id":0,"fields":[]}}`, `{"action":"set-default-sort-order","sort-order-id":-1}`,
		fmt.Sprintf(`{"action":"set-location","location":%q}`, m.Location), fmt.Sprintf(`{"action":"set-properties","updates":%s}`, must(json.Marshal(m.Properties))))
}

func TestAStagedCreateIsVersion0(t *testing.T) {
	f := plain(t)
	e, rival := f.stage("u"), f.stage("u")
	_, err := f.Lake.Table(t.Context(), "u")
	expect(t, errors.Is(err, lake.ErrNotFound), true)
	s := e.append(row(1, 1))
	made := e.mustCommit()
	f.Expect("u/v0", row(1, 1))
	expect(t, fmt.Sprint(made.Metadata.CurrentSnapshotID, made.Metadata.TableUUID), fmt.Sprint(s.ID, e.base.TableUUID))
	expect(t, fmt.Sprint(made.Head.Operation, made.Definition.Key, made.Definition.Options, made.Definition.Properties), "create[1] map[] map[comment:c]")
	expect(t, errors.Is(rival.commit(), lake.ErrExists), true)

	must(write.Drop{}.Run(t.Context(), f.Lake, "u", write.Options{}))
	for _, taken := range []string{e.base.TableUUID, f.begin().base.TableUUID} {
		again := f.stage("w")
		again.request.Updates[0].UUID = taken
		expect(t, errors.Is(again.commit(), lake.ErrExists), true)
	}
}

func TestATableKeepsItsLocation(t *testing.T) {
	e := plain(t).begin()
	e.update(fmt.Sprintf(`{"action":"set-location","location":%q}`, e.base.Location+"-new"))
	expectRefusal(t, e.commit(), "location = '"+e.base.Location+"'")
}

func TestColumnsChangeByFieldID(t *testing.T) {
	columns := must(schema.Parse("a uint8, b json, s struct<x int16, y string>, gone string"))
	f := newFixture(t, writetest.New(t, write.Create{Schema: columns, Inputs: writetest.JSON(`{"a":1,"b":[2],"s":{"x":3,"y":"4"},"gone":"5"}`)}))
	list := `{"type":"list","element-id":9,"element":"int","element-required":false}`
	members := `{"type":"struct","fields":[` + field(4, "x", "long") + "," + field(8, "y", "int") + `]}`
	e := f.begin().setSchema(field(7, "gone", list, `,"doc":"new"`), field(1, "b", "int"), field(2, "a", "string"), field(3, "s", members))
	e.append(`{"gone":[6],"b":7,"a":"8","s":{"x":9,"y":10}}`)
	after := e.mustCommit()
	expect(t, after.Entry.Head, 1)
	expect(t, after.Definition.Schema.String(), "gone list<int32>, b uint8, a json, s struct<x int64, y int32>")
	expect(t, after.Metadata.CurrentSchema().Fields[0].Doc, "new")
	f.Expect("t/latest", `{"gone":null,"b":1,"a":[2],"s":{"x":3,"y":null}}`, `{"gone":[6],"b":7,"a":8,"s":{"x":9,"y":10}}`)
}

// Spark's mergeSchema commits the schema, and then writes files with the ids that it has chosen.
func TestNewFieldsKeepTheEnginesIDs(t *testing.T) {
	f := plain(t)
	must(branch.Create{Name: "side"}.Run(t.Context(), f.Lake))
	l := f.Lake.On("side")
	side := newFixture(t, &writetest.Table{Table: must(l.Table(t.Context(), "t")), Tree: read.NewTree(l, nil)})
	expect(t, f.load("t").Metadata.LastColumnID, 2)

	e, store := f.begin().setSchema(id, v, field(3, "a", "long")), f.Lake.Store
	f.Lake.Store = meanwhile{store, e.snapshot(spec.Append, nil).ManifestList, func() {
		must(writetest.Alteration("add other int64").Run(t.Context(), side.Table.Table, write.Options{}))
	}}
	expectStale(t, e.commit())
	f.Lake.Store = store
	expect(t, f.load("t").Metadata.LastColumnID, 3)
	inStruct := func(member string) string { return `{"type":"struct","fields":[` + member + `]}` }
	expectRefusal(t, f.begin().setSchema(id, v, field(4, "s", inStruct(field(3, "x", "long")))).commit(), "another field has had")
	expectRefusal(t, f.begin().setSchema(id, v, field(1<<31-1, "a", "long")).commit(), "from 4")

	e = f.begin().setSchema(id, v, field(6, "a", "long"), field(4, "s", inStruct(field(7, "x", "long"))), field(5, "b", "long"))
	must(0, e.commit())
	writer := f.begin()
	writer.schema = e.schema
	writer.snapshot(spec.Overwrite, writer.live(spec.Data), writer.data(`{"id":9,"v":0,"a":1,"s":{"x":2},"b":3}`))
	must(0, writer.commit())
	f.Expect("t/latest", `{"id":9,"v":0,"a":1,"s":{"x":2},"b":3}`)
	expect(t, side.load("t").Metadata.LastColumnID, 7)
}

func TestReorderingIsAVersion(t *testing.T) {
	f := keyed(t)
	e := f.begin()
	key := string(must(json.Marshal(e.schema.Fields[0])))
	expect(t, fmt.Sprint(e.setSchema(v, key).mustCommit().Head.Altered), "[reordered the columns]")
	f.Do(write.Upsert{Inputs: writetest.CSV(1, 4, 1, 0)})
	f.Do(write.Delete{Inputs: writetest.CSV(2, 4, 1, 0)})
	f.Expect("t/latest", `{"v":0,"id":0}`, `{"v":0,"id":1}`)
}

func TestChangesThatATableCannotHaveAreRefused(t *testing.T) {
	f := newFixture(t, writetest.New(t, write.Create{Inputs: writetest.JSON(`{"id":1,"v":1,"w":2}`, `{"id":2,"v":null,"w":2}`), PartitionBy: []string{"id"}}))
	f.Alter("drop w")
	set := func(name, value string) func(*engine) {
		return func(e *engine) { e.update(fmt.Sprintf(`{"action":"set-properties","updates":{%q:%q}}`, name, value)) }
	}
	for words, build := range map[string]func(*engine){
		"partition column": func(e *engine) { e.setSchema(v) },
		"would be null":    func(e *engine) { e.setSchema(id, v, field(4, "n", "int", required)) },
		"null":             func(e *engine) { e.setSchema(id, field(2, "v", "long", required)) },
		"comes back only":  func(e *engine) { e.setSchema(id, v, field(3, "w", "long")) },
		"which cannot change": func(e *engine) {
			e.schema.IdentifierFieldIDs = []int32{1}
			e.setSchema(id, v)
		},
		"partitioning cannot change": func(e *engine) {
			e.update(`{"action":"add-spec","spec":`+partitionedBy("identity", 2)+`}`, `{"action":"set-default-spec","spec-id":1}`)
		},
		"make a namespace":  func(e *engine) { e.setRef("audit", spec.Branch, *e.parent) },
		"staged snapshot":   func(e *engine) { e.snapshot(spec.Append, nil); e.request.Updates = e.request.Updates[:1] },
		"no snapshot 5":     func(e *engine) { e.setRef("old", spec.Tag, 5) },
		"number of a":       func(e *engine) { e.update(`{"action":"remove-snapshot-ref","ref-name":"v0"}`) },
		"vacuum":            func(e *engine) { e.update(`{"action":"remove-snapshots","snapshot-ids":[1]}`) },
		"not 3":             func(e *engine) { e.update(`{"action":"upgrade-format-version","format-version":3}`) },
		"add-encryption":    func(e *engine) { e.update(`{"action":"add-encryption-key"}`) },
		"limit is 65536":    func(e *engine) { e.snapshot(spec.Append, nil).Summary["k"] = strings.Repeat("x", 1<<16) },
		"limit is 1048576":  set("k", strings.Repeat("x", 1<<20)),
		"may delete":        set("gc.enabled", "true"),
		"only Parquet":      set("write.format.default", "orc"),
		"only files under":  set("write.data.path", "/elsewhere"),
		"key cannot change": set("key", "id"),
	} {
		e := f.begin()
		build(e)
		expectRefusal(t, e.commit(), words)
	}
	expect(t, f.load("t").Entry.Head, 1)
}

func TestPropertiesRoundTripAndMerge(t *testing.T) {
	f := plain(t)
	set := func(f *fixture, updates string) *mirror.Table {
		return f.begin().update(`{"action":"set-properties","updates":` + updates + `}`).mustCommit()
	}
	after := set(f, `{"a":"1","b":"1","merge":"on-write","write.delete.mode":"copy-on-write"}`)
	expect(t, fmt.Sprint(after.Head.Operation, after.Definition.Options), "altermap[merge:on-write]")
	expect(t, after.Metadata.Properties["write.delete.mode"], "copy-on-write")
	expect(t, set(f, `{"a":"1"}`).Entry.Head, 1)

	must(branch.Create{Name: "side"}.Run(t.Context(), f.Lake))
	l := f.Lake.On("side")
	side := newFixture(t, &writetest.Table{Table: must(l.Table(t.Context(), "t")), Tree: read.NewTree(l, nil)})
	set(side, `{"a":"2","c":"2"}`)
	side.begin().setSchema(id, field(2, "v", "long", `,"doc":"from the branch"`)).update(`{"action":"remove-properties","removals":["b","merge"]}`).mustCommit()
	set(f, `{"a":"3"}`)
	must(merge.Merge{Source: "side"}.Run(t.Context(), f.Lake, write.Options{}))
	after = f.load("t")
	expect(t, fmt.Sprint(after.Definition.Options, after.Definition.Properties), "map[] map[a:3 c:2 write.delete.mode:copy-on-write]")
	expect(t, after.Metadata.CurrentSchema().Fields[1].Doc, "from the branch")
}

func TestReplaceTable(t *testing.T) {
	old := []string{`{"id":1,"v":"text","w":null}`, `{"id":2,"v":null,"w":3}`}
	f := newFixture(t, writetest.New(t, write.Create{Inputs: writetest.JSON(old...)}))
	e := f.begin().replace().setSchema(field(4, "n", "int", required), id, v, field(3, "w", "long", required))
	e.append(`{"n":0,"id":2,"v":5,"w":6}`)
	e.mustCommit()
	f.Expect("t/latest", `{"n":0,"id":2,"v":5,"w":6}`)
	f.Expect("t/v0", old...)
	expect(t, f.changes(1), "delete 1 <nil>, delete 2 <nil>, insert 2 5")

	f = newFixture(t, writetest.New(t, write.Create{Inputs: writetest.JSON(old...), Key: []string{"id"}}))
	expectRefusal(t, f.begin().replace().setSchema(field(4, "other", "int")).commit(), "key column")
	expectRefusal(t, f.begin().replace().setSchema(id, field(4, "n", "int", required)).commit(), "nullable")
	e = f.begin().replace().setSchema(id, v)
	e.append(row(2, 5))
	e.mustCommit()
	expect(t, f.changes(1), "delete 1 <nil>, update_postimage 2 5, update_preimage 2 <nil>")
	expect(t, f.begin().replace().mustCommit().Head.Rows, 0)
}

func TestTagsAndRollback(t *testing.T) {
	f := plain(t)
	first := *f.begin().parent
	f.Do(write.Append{Inputs: writetest.CSV(4, 5, 1, 0)})
	second := *f.begin().parent
	expect(t, f.begin().setRef("a", spec.Tag, first).setRef("b", spec.Tag, first).mustCommit().Entry.Head, 1)
	f.Expect("t/tags/a", writetest.Lines(0, 4, 0)...)
	refs := f.begin().setRef("a", spec.Tag, second).update(`{"action":"remove-snapshot-ref","ref-name":"b"}`).mustCommit().Metadata.Refs
	expect(t, fmt.Sprint(refs["a"].SnapshotID, refs["b"].SnapshotID), fmt.Sprint(second, 0))

	after := f.begin().setRef("main", spec.Branch, first).mustCommit()
	expect(t, fmt.Sprint(after.Head.Operation, after.Entry.Head), "restore2")
	f.Expect("t/latest", writetest.Lines(0, 4, 0)...)
}

// FuzzRequest sends any request to a table, and to a name that has none. $LIST stands for the manifest list of an append.
func FuzzRequest(f *testing.F) {
	e := keyed(f).stage("u").setSchema(v, id, field(3, "m", `{"type":"map","key-id":4,"key":"int","value-id":5,"value":"date","value-required":true}`))
	e.snapshot(spec.Append, nil).ManifestList = "$LIST"
	e.setRef("tag", spec.Tag, *e.parent).update(`{"action":"remove-properties","removals":["a"]}`)
	f.Add(string(must(json.Marshal(e.request))))
	f.Add(string(must(json.Marshal(commit.UpdateRequest{Updates: e.request.Updates[9:]}))))
	f.Add(`{"name":"u",` + schemaOf("1", id, v) + `,"partition-spec":` + partitionedBy("identity", 2) + `}`)
	f.Fuzz(func(t *testing.T, text string) {
		if !json.Valid([]byte(text)) {
			return
		}
		l := plain(t)
		text = strings.ReplaceAll(text, "$LIST", l.begin().append(row(4, 0)).ManifestList)
		var create commit.CreateRequest
		var update commit.UpdateRequest
		var errs [3]error
		if json.Unmarshal([]byte(text), &create) == nil {
			_, errs[0] = commit.Create(t.Context(), l.mirror, l.Lake, create, write.Options{})
		}
		if json.Unmarshal([]byte(text), &update) == nil {
			_, errs[1] = commit.Update(t.Context(), l.mirror, l.Lake, "w", update, write.Options{})
			if _, errs[2] = commit.Update(t.Context(), l.mirror, l.Lake, "t", update, write.Options{}); errs[2] != nil {
				expect(t, l.load("t").Entry.Head, 0)
			}
		}
		if err := errors.Join(errs[:]...); errors.Is(err, lake.ErrOutcomeUnknown) {
			t.Fatal(err)
		}
		l.Expect("t/v0", writetest.Lines(0, 4, 0)...)
		writetest.Rows(t, l.Tree, "t/latest")
	})
}
