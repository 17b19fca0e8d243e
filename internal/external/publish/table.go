package publish

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/schema"
)

// table is the exported rows in types that Delta has.
type table struct {
	schema schema.Schema
	// layout differs from schema only in keeping durations, which are stored like the int64 that they become.
	layout          *batch.Layout
	plan            convert.Plan // nil if the served files can be copied as they are
	hasTimestampNTZ bool
	partitionBy     []int // columns
	partitionNames  []string
	files           []*dataFile
	source          storage.Store // has their stored files
	notices         []string
}

// dataFile is a served file that becomes a data file of the Delta table.
type dataFile struct {
	*view.ServedFile
	id        string
	partition [][]byte // nil for null
}

func newTable(rows view.Relation) (t *table, err error) {
	t = &table{source: rows.Projection.Store()}
	shown := rows.Projection.Layout
	t.layout = batch.NewLayout(schema.Schema{Fields: tablelog.MapScalars(shown.Schema.Fields, deltaType)})
	t.schema.Fields = tablelog.MapScalars(t.layout.Schema.Fields, durationAsInt)
	for i := range shown.Leaves {
		was, is := shown.Leaves[i].Field.Type, durationAsInt(t.layout.Leaves[i].Field.Type)
		t.hasTimestampNTZ = t.hasTimestampNTZ || is.Kind == schema.Timestamp && is.Zone == ""
		if was.String() != is.String() {
			t.notice("column %q is %s, which Delta lacks, so it is published as %s, with the same values", shown.Leaves[i].Name(), was, delta.TypeName(&is))
		}
	}
	if len(t.notices) > 0 {
		if t.plan, err = convert.NewPlan(shown, t.layout, convert.Options{Assigned: true}); err != nil {
			return nil, err
		}
	}
	if i := slices.IndexFunc(shown.Leaves, func(l batch.Leaf) bool { return strings.ContainsAny(l.Name(), " ,;{}()=\n\t") }); i >= 0 {
		t.notice("column %q has a space or one of ,;{}()= in its name, which some engines refuse; if yours does, rename it", shown.Leaves[i].Name())
	}
	for _, data := range rows.Files {
		if len(data.Selections()) > 0 {
			t.files = append(t.files, &dataFile{ServedFile: data})
		}
	}
	t.partition(rows.Projection)
	for _, data := range t.files {
		data.id = fmt.Sprintf("%x", xxh3.Hash128(fmt.Appendf(nil, "%s %v %s", data.Name(), t.partitionBy, t.schema)).Bytes())
	}
	return t, nil
}

func (t *table) notice(format string, args ...any) {
	t.notices = append(t.notices, fmt.Sprintf(format, args...))
}

var substitutes = map[schema.Kind]schema.Type{
	schema.Uint8: {Kind: schema.Int16}, schema.Uint16: {Kind: schema.Int32}, schema.Uint32: {Kind: schema.Int64},
	schema.Uint64: {Kind: schema.Decimal, Precision: 20}, schema.Float16: {Kind: schema.Float32},
	schema.UUID: {Kind: schema.String}, schema.Time: {Kind: schema.String}, schema.JSON: {Kind: schema.String},
	schema.Binary: {Kind: schema.Binary},
}

func deltaType(t schema.Type) schema.Type {
	if substitute, has := substitutes[t.Kind]; has {
		return substitute
	}
	switch {
	case t.Kind != schema.Timestamp:
		return t
	case t.Zone == "":
		return delta.Primitives["timestamp_ntz"]
	}
	return delta.Primitives["timestamp"]
}

func durationAsInt(t schema.Type) schema.Type {
	if t.Kind == schema.Duration {
		return schema.Type{Kind: schema.Int64}
	}
	return t
}

var errNoPartition = errors.New("the source's files do not say which value their rows have")

// partition keeps each partition column whose values every reader can parse back from their text. Any other becomes an ordinary column,
// with a notice, which loses nothing because the data files have every column.
func (t *table) partition(projection *view.Projection) {
	names, isExact := projection.PartitionBy()
	given := make([]manifest.Partition, len(t.files))
	for i, data := range t.files {
		given[i] = projection.Partition(&data.Selections()[0].File)
		isExact = isExact && len(given[i]) == len(names)
	}
	for position, name := range names {
		column, values := t.schema.Find(name), make([][]byte, len(t.files))
		err := t.checkPartitionColumn(column)
		if !isExact {
			err = errNoPartition
		}
		for i := 0; i < len(values) && err == nil; i++ {
			if text := given[i][position]; text != nil {
				values[i], err = t.partitionValue(column, &projection.Layout.Schema.Fields[column].Type, *text)
			}
		}
		if err != nil {
			t.notice("column %q is an ordinary column in the Delta table, not a partition column: %v", name, err)
			continue
		}
		t.partitionBy, t.partitionNames = append(t.partitionBy, column), append(t.partitionNames, t.schema.Fields[column].Name)
		for i, data := range t.files {
			data.partition = append(data.partition, values[i])
		}
	}
}

func (t *table) checkPartitionColumn(column int) error {
	switch is := &t.schema.Fields[column].Type; {
	case is.Kind == schema.Binary || is.Kind.IsFloat() || is.Kind.IsNested() || is.Zone != "":
		return errors.New("readers differ in how they spell its type in a partition")
	case len(t.partitionBy)+1 == len(t.schema.Fields):
		return errors.New("one column must be left")
	}
	return nil
}

func (t *table) partitionValue(column int, was *schema.Type, text string) ([]byte, error) {
	value, err := scalar.Parse([]byte{}, was, []byte(text))
	is := &t.layout.Schema.Fields[column]
	if cast, _ := (convert.History{}).Cast(was, is); cast != nil && err == nil {
		value, err = cast([]byte{}, value)
	}
	switch kind := is.Type.Kind; {
	case err != nil:
	case kind == schema.String && (text == "" || text == manifest.NullPartition):
		err = fmt.Errorf("its value %q would be read as null", text)
	case kind == schema.Decimal && is.Type.Scale > 0 && strings.HasPrefix(text, "-"):
		err = fmt.Errorf("its value %s is a negative decimal, on which some readers fail", text)
	case (kind == schema.Date || kind == schema.Timestamp) && !hasPlainYear(instantOf(&is.Type, value)):
		err = fmt.Errorf("its value %s is outside the years 1 to 9999", text)
	}
	return value, err
}

func instantOf(t *schema.Type, value []byte) time.Time {
	if t.Kind == schema.Date {
		return time.Unix(batch.Int(value)*scalar.SecondsPerDay, 0).UTC()
	}
	return time.UnixMicro(batch.Int(value)).UTC()
}

func hasPlainYear(t time.Time) bool { return t.Year() >= 1 && t.Year() <= 9999 }

// place returns a file's partition values as the log has them, and its folder with a trailing slash.
func (t *table) place(data *dataFile) (values map[string]*string, folder string) {
	values = map[string]*string{}
	for i, column := range t.partitionBy {
		f, text := &t.schema.Fields[column], manifest.NullPartition
		if values[f.Name] = nil; data.partition[i] != nil {
			text = string(scalar.Format(nil, &f.Type, data.partition[i]))
			if f.Type.Kind == schema.Timestamp {
				text = instantOf(&f.Type, data.partition[i]).Format("2006-01-02 15:04:05.000000")
			}
			values[f.Name] = &text
		}
		folder += folderName(f.Name, text) + "/"
	}
	return values, folder
}

// folderName returns a partition's folder. Readers take the values from the log, so a long name can be cut.
func folderName(column, text string) string {
	const mostBytes = 200
	name := escape(column) + "=" + escape(text)
	if name[0] == '_' || name[0] == '.' { // readers and vacuum skip such folders as hidden
		name = fmt.Sprintf("%%%02X%s", name[0], name[1:])
	}
	if len(name) <= mostBytes {
		return name
	}
	end := mostBytes
	if split := strings.IndexByte(name[end-2:end], '%'); split >= 0 {
		end += split - 2
	}
	return fmt.Sprintf("%s~%016x", name[:end], xxh3.HashString(name))
}

// escape percent-encodes every byte but letters, digits, "-", "_" and ".".
func escape(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), "~", "%7E")
}
