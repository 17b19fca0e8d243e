package hudi

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

type row = map[string]any

// item is a row of the usual fields.
func item(id string, ts int64, v string) row { return row{"id": id, "ts": ts, "v": v} }

const usualFields = "id:string ts:long v:string"

// recordSchema takes fields as name:type, and lets each be null.
func recordSchema(fields string) string {
	var list []string
	for field := range strings.FieldsSeq(fields) {
		name, kind, _ := strings.Cut(field, ":")
		if kind[0] != '{' {
			kind = `"` + kind + `"`
		}
		list = append(list, fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null}`, name, kind))
	}
	return `{"type":"record","name":"r","fields":[` + strings.Join(list, ",") + `]}`
}

// table writes a table as Hudi would. Its instants are named by the second at which they begin.
type table struct {
	testing.TB
	reader    tablelog.Reader
	options   tablelog.Options
	dir       string
	version   int
	fields    string // of what is written next
	partition string
	extra     map[string]string
}

func newTable(t testing.TB, version int, more ...string) *table {
	tb := &table{TB: t, options: newOptions(t), dir: t.TempDir(), version: version, fields: usualFields}
	lines := []string{"table.version=" + fmt.Sprint(version), "table.type=MERGE_ON_READ", "table.recordkey.fields=id",
		"table.precombine.field=ts", "table.create.schema=" + recordSchema(usualFields)}
	tb.write(propertiesFile, []byte("hoodie."+strings.Join(append(lines, more...), "\nhoodie.")))
	tb.write(path.Join(tb.timelineDir(), ".keep"), nil)
	tb.reader = NewReader(tablefolder.Local(tb.dir), tb.options)
	return tb
}

func at(second int) string { return fmt.Sprintf("2025010100%02d%02d000", second/60, second%60) }

func (tb *table) timelineDir() string {
	if tb.version < 8 {
		return MetaDir
	}
	return MetaDir + "/timeline"
}

func (tb *table) write(name string, data []byte) {
	name = filepath.Join(tb.dir, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		tb.Fatal(err)
	} else if err := os.WriteFile(name, data, 0o600); err != nil {
		tb.Fatal(err)
	}
}

func (tb *table) content(name string) []byte {
	data, _ := os.ReadFile(filepath.Join(tb.dir, name))
	return data
}

// remove deletes the files that match a pattern, of which there must be some.
func (tb *table) remove(pattern string) {
	names := must(filepath.Glob(filepath.Join(tb.dir, pattern)))
	for _, name := range names {
		if err := os.Remove(name); err != nil {
			tb.Fatal(err)
		}
	}
	if len(names) == 0 {
		tb.Fatalf("no file matches %s", pattern)
	}
}

// mark puts an empty file in the timeline, and drop removes all the files of some instants.
func (tb *table) mark(second int, suffix string) {
	tb.write(path.Join(tb.timelineDir(), at(second)+"."+suffix), nil)
}

func (tb *table) drop(seconds ...int) {
	for _, second := range seconds {
		tb.remove(path.Join(tb.timelineDir(), at(second)+"*"))
	}
}

func (tb *table) fileSchema() string { return recordSchema(keyColumn + ":string " + tb.fields) }

func (tb *table) encode(rows []row) (records [][]byte) {
	written := avro.MustParse(tb.fileSchema())
	for _, r := range rows {
		r = maps.Clone(r)
		if _, has := r[keyColumn]; !has {
			r[keyColumn] = r["id"]
		}
		records = append(records, must(written.Encode(r)))
	}
	return records
}

func parquetOf(avroSchema string, records [][]byte) []byte {
	written := must(avroio.Parse(avroSchema))
	rows := written.Layout.NewBatch()
	for _, record := range records {
		must(written.Append(rows, record))
	}
	var out bytes.Buffer
	file := parquetio.NewWriter(&out)
	if rows.Rows > 0 {
		must(0, file.WriteRowGroup(int64(rows.Rows), must(parquetio.EncodeBatch(written.Layout, rows))))
	}
	must(file.Close(written.Layout.Schema))
	return out.Bytes()
}

func schemaOfFile(data []byte) schema.Schema {
	return must(parquetio.Open(bytes.NewReader(data), int64(len(data)))).Schema()
}

// base writes a base file that supersedes the slice of the second prior, or none if that is 0.
func (tb *table) base(group string, second, prior int, rows ...row) writeStat {
	stat := writeStat{Path: path.Join(tb.partition, group+"_0-1-2_"+at(second)+".parquet"), PrevCommit: "null"}
	if prior > 0 {
		stat.PrevCommit = at(prior)
	}
	tb.write(path.Join(tb.partition, partitionMetadataFile), nil)
	tb.write(stat.Path, parquetOf(tb.fileSchema(), tb.encode(rows)))
	return stat
}

// log appends blocks to the log file that the table's version has for a slice and a write.
func (tb *table) log(group string, slice, second int, blocks ...[]byte) writeStat {
	if tb.version < 8 {
		second = slice
	}
	name, added := path.Join(tb.partition, "."+group+"_"+at(second)+".log.1_0-1-2"), slices.Concat(blocks...)
	data := append(tb.content(name), added...)
	tb.write(path.Join(tb.partition, partitionMetadataFile), nil)
	tb.write(name, data)
	return writeStat{Path: name, WrittenBytes: int64(len(added)), FileBytes: int64(len(data))}
}

type header = map[uint32]string

func appendSized(dst, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
}

func blockOf(kind uint32, second int, content []byte, headers ...header) []byte {
	all := header{instantKey: at(second)}
	for _, h := range headers {
		maps.Copy(all, h)
	}
	body := must(binary.Append(nil, binary.BigEndian, []uint32{formatVersion, kind, uint32(len(all))}))
	for _, key := range slices.Sorted(maps.Keys(all)) {
		body = appendSized(binary.BigEndian.AppendUint32(body, key), []byte(all[key]))
	}
	body = append(append(binary.BigEndian.AppendUint64(body, uint64(len(content))), content...), 0, 0, 0, 0)
	block := append(binary.BigEndian.AppendUint64([]byte(magic), uint64(len(body)+8)), body...)
	return binary.BigEndian.AppendUint64(block, uint64(len(block)))
}

func avroContent(records [][]byte) []byte {
	content := binary.BigEndian.AppendUint32([]byte{0, 0, 0, contentVersion}, uint32(len(records)))
	for _, record := range records {
		content = appendSized(content, record)
	}
	return content
}

func (tb *table) avro(second int, rows ...row) []byte { return tb.avroWith(nil, second, rows...) }

func (tb *table) avroWith(h header, second int, rows ...row) []byte {
	return blockOf(avroBlock, second, avroContent(tb.encode(rows)), header{schemaKey: tb.fileSchema()}, h)
}

func (tb *table) parquet(second int, rows ...row) []byte {
	return blockOf(parquetBlock, second, parquetOf(tb.fileSchema(), tb.encode(rows)), header{schemaKey: tb.fileSchema()})
}

// numbers encodes longs as Avro does.
func numbers(list ...int64) (data []byte) {
	for _, n := range list {
		data = binary.AppendVarint(data, n)
	}
	return data
}

// The ordering values of a delete.
var unordered = numbers(2, 0)

func orderedAt(ts int64) []byte { return numbers(3, ts) }

func deletion(second int, key string, ordering []byte) []byte {
	list := slices.Concat(numbers(1, 1, int64(len(key))), []byte(key), numbers(0), ordering, numbers(0))
	return blockOf(deleteBlock, second, appendSized([]byte{0, 0, 0, contentVersion}, list))
}

func rollback(second, of int) []byte {
	return blockOf(commandBlock, second, nil, header{targetKey: at(of), commandKey: "0"})
}

// change is a write. It completes at once, unless completed is set.
type change struct {
	action, operation string
	completed         int
	replaces          []string
}

var (
	upsert     = change{action: "deltacommit", operation: "UPSERT"}
	compaction = change{action: "commit", operation: "COMPACT"}
	commitType = must(avro.SchemaFor[commitMetadata]())
)

func (tb *table) metadata(c change, stats ...writeStat) []byte {
	m := commitMetadata{
		Writes: map[string][]writeStat{tb.partition: stats}, Replaced: map[string][]string{tb.partition: c.replaces},
		Extra: map[string]string{"schema": recordSchema(tb.fields)}, Operation: c.operation,
	}
	if maps.Copy(m.Extra, tb.extra); tb.version < 8 {
		return must(json.Marshal(m))
	}
	var out bytes.Buffer
	file := must(ocf.NewWriter(&out, commitType))
	must(0, file.Encode(&m))
	must(0, file.Close())
	return out.Bytes()
}

func (tb *table) commit(c change, second int, stats ...writeStat) (file string) {
	if file = at(second); tb.version >= 8 {
		file += "_" + at(max(second, c.completed))
	}
	file = path.Join(tb.timelineDir(), file+"."+c.action)
	tb.mark(second, c.action+".requested")
	tb.write(file, tb.metadata(c, stats...))
	return file
}

func (tb *table) wantRows(version int64, want ...string) {
	tb.Helper()
	if got, err := read(tb, tb.reader, version); err != nil || !slices.Equal(got, want) {
		tb.Fatalf("v%d has %q (%v), want %q", version, got, err, want)
	}
}

func (tb *table) wantError(version int64, parts ...string) {
	tb.Helper()
	rows, err := read(tb, tb.reader, version)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			tb.Fatalf("v%d has %q (%v), want an error with %q", version, rows, err, part)
		}
	}
}

func (tb *table) wantVersions(want string) {
	tb.Helper()
	if got := must(tb.reader.Log(tb.Context())).Versions().String(); got != want {
		tb.Fatalf("the versions are %s, want %s", got, want)
	}
}

func inEachLayout(t *testing.T, test func(*table)) {
	for _, version := range []int{6, 9} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) { test(newTable(t, version)) })
	}
}
