package hudi

import (
	"bytes"
	"path"
	"testing"
)

func TestDamageIsNamed(t *testing.T) {
	cut := func(tb *table, name string) { tb.write(name, tb.content(name)[:len(tb.content(name))-9]) }
	remove := (*table).remove
	for name, c := range map[string]struct {
		file   string
		damage func(*table, string)
	}{
		"missing base file": {"base", remove},
		"short base file":   {"base", cut},
		"missing log file":  {"log", remove},
		"short log file":    {"log", cut},
		"corrupt block": {"log", func(tb *table, name string) {
			tb.write(name, bytes.Replace(tb.content(name), []byte(magic), []byte("#HUDY#"), 1))
		}},
		"corrupt record": {"log", func(tb *table, name string) {
			tb.write(name, bytes.Replace(tb.content(name), []byte("\x06new"), []byte("\x7enew"), 1))
		}},
		"short archived log file": {"log", func(tb *table, name string) {
			tb.drop(1, 2, 3)
			cut(tb, name)
		}},
		"short commit": {"commit", cut},
		"empty commit": {"commit", func(tb *table, name string) { tb.write(name, nil) }},
		"missing commit": {"commit", func(tb *table, _ string) {
			tb.wantVersions("v0-v3")
			tb.drop(3)
		}},
		"missing partition marker": {"marker", func(tb *table, name string) {
			tb.drop(1, 2, 3)
			tb.remove(name)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inEachLayout(t, func(tb *table) {
				tb.commit(upsert, 1, tb.base("g", 1, 0, item("a", 1, "x")))
				base, log := tb.base("g", 2, 1, item("a", 2, "y")), tb.log("g", 2, 3, tb.avro(3, item("a", 3, "new")), deletion(3, "b", unordered))
				tb.commit(upsert, 2, base)
				file := map[string]string{"base": base.Path, "log": log.Path, "commit": tb.commit(upsert, 3, log), "marker": partitionMetadataFile}[c.file]
				tb.commit(upsert, 4)
				c.damage(tb, file)
				tb.wantError(newest, path.Join(tb.dir, file))
			})
		})
	}
}

func TestFeaturesAreRefusedByName(t *testing.T) {
	for property, name := range map[string]string{
		"table.version=2":            "table version 2",
		"table.base.file.format=ORC": "ORC base files",
		"bootstrap.base.path=/data":  "bootstrapping",
		"table.format=iceberg":       "table format iceberg",
		"table.create.schema=" + `{"type":"record","name":"r","fields":[{"name":"u","type":["int","string"]}]}`:                    "union",
		"datasource.write.drop.partition.columns=true\nhoodie.table.partition.fields=ts\nhoodie.table.keygenerator.type=TIMESTAMP": "key generator timestamp",
	} {
		newTable(t, 9, property).wantError(newest, name, "not supported")
	}
	tb := newTable(t, 9)
	tb.write("g_0-1-2_"+at(1)+".orc", nil)
	tb.commit(upsert, 1, writeStat{Path: "g_0-1-2_" + at(1) + ".orc"})
	tb.wantError(0, "ORC base files")
	tb.extra = map[string]string{"latest_schema": `{"type":"record","fields":[{"name":"v","type":"vector"}]}`}
	tb.commit(overwrite, 2)
	tb.wantError(1, "the type vector", "not supported")
	tb.drop(2)
	tb.extra = nil
	tb.commit(upsert, 3, writeStat{Path: "../g_0-1-2_" + at(3) + ".parquet"})
	tb.wantError(2, "no base or log file in the table")
}
