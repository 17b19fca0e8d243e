package delta

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// readLogFile visits the actions of a commit or a checkpoint file. From a Parquet file, it reads only the wanted fields.
func readLogFile(ctx context.Context, folder tablefolder.Folder, name string, wanted fieldsByAction, visit func(*Action) error) error {
	object, err := folder.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	if r := io.NewSectionReader(object, 0, object.Size()); strings.HasSuffix(name, ".json") {
		err = readActions(r, visit)
	} else {
		err = readParquetActions(ctx, r, wanted, visit)
	}
	if errors.Is(err, errStopReading) {
		return nil
	}
	return folder.Fault(name, err)
}

// load returns the state that a checkpoint holds.
func (c *checkpoint) load(ctx context.Context, folder tablefolder.Folder) (*state, error) {
	s, files := newState(folder, c.version), slices.Clone(c.files)
	for i := 0; i < len(files); i++ {
		err := readLogFile(ctx, folder, files[i], readerFields, func(a *Action) error {
			if a.Sidecar == nil {
				return s.apply(a)
			} else if i >= len(c.files) {
				return corrupt("a sidecar names another")
			}
			name, err := nameOf(folder, a.Sidecar.Path)
			files = append(files, path.Join(LogDir, "_sidecars", path.Base(name))) // sidecars are always in this folder, however the path is spelled
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return s, folder.Fault(c.files[0], s.checkComplete())
}

// fieldsByAction names the columns to read from a Parquet checkpoint.
type fieldsByAction map[string][]string

// writerFields are the fields that a new checkpoint must carry over for other writers.
var writerFields = fieldsByAction{"txn": {"appId", "version", "lastUpdated"}, "remove": {"path", "deletionTimestamp"}}

// readerFields are the fields that a reader needs. Tombstones matter only to vacuum.
var readerFields = fieldsByAction{
	"add":      {"path", "partitionValues", "size", "modificationTime", "stats", "deletionVector"},
	"metaData": {"id", "name", "description", "format", "schemaString", "partitionColumns", "configuration", "createdTime"},
	"protocol": {"minReaderVersion", "minWriterVersion", "readerFeatures", "writerFeatures"},
	"sidecar":  {"path"},
}

// perFileFields has a setter, by column name and type, for each field of an Add that differs from file to file.
var perFileFields = map[[2]string]func(*Add, []byte){
	{"path", "string"}:            func(a *Add, value []byte) { a.Path = string(value) },
	{"stats", "string"}:           func(a *Add, value []byte) { a.Stats = Stats(value) },
	{"size", "int64"}:             func(a *Add, value []byte) { a.Size = batch.Int(value) },
	{"modificationTime", "int64"}: func(a *Add, value []byte) { a.ModificationTime = batch.Int(value) },
}

// rowReader reads the actions of a Parquet checkpoint. It takes the perFileFields straight from their columns. The other fields go through
// JSON, so that actions have one parser, and are parsed once for all the files of a partition.
type rowReader struct {
	own        []func(*Add, []byte)
	ownLeaves  []int
	rest       *batch.Layout
	restLeaves []int

	parsed map[string]Action
	text   []byte
	picker batch.Picker
}

func newRowReader(file *parquetio.File, wanted fieldsByAction) *rowReader {
	r, rest := &rowReader{parsed: map[string]Action{}}, schema.Schema{}
	for _, column := range batch.NewLayout(file.Schema()).Columns {
		action := column.Field
		action.Type.Fields = nil
		for _, member := range column.Children {
			field := tablelog.MapScalars([]schema.Field{member.Field}, asText)[0]
			switch set := perFileFields[[2]string{field.Name, field.Type.String()}]; {
			case action.Type.Kind != schema.Struct || !slices.Contains(wanted[action.Name], field.Name):
			case action.Name == "add" && set != nil:
				r.own, r.ownLeaves = append(r.own, set), append(r.ownLeaves, member.First)
				if field.Name == "stats" { // a bound may be cut inside a character
					file.AllowAnyBytes(member.First)
				}
			default:
				action.Type.Fields = append(action.Type.Fields, field)
				for leaf := member.First; leaf < member.End; leaf++ {
					r.restLeaves = append(r.restLeaves, leaf)
				}
			}
		}
		if len(action.Type.Fields) > 0 {
			rest.Fields = append(rest.Fields, action)
		}
	}
	r.rest = batch.NewLayout(rest)
	return r
}

// asText turns binary into string, as some writers do not annotate their strings.
func asText(t schema.Type) schema.Type {
	if t.Kind == schema.Binary && t.Length == 0 {
		t.Kind = schema.String
	}
	return t
}

func readParquetActions(ctx context.Context, data *io.SectionReader, wanted fieldsByAction, visit func(*Action) error) error {
	file, _, err := parquetio.OpenExternal(data, data.Size())
	if err != nil {
		return err
	}
	r := newRowReader(file, wanted)
	leaves := slices.Sorted(slices.Values(slices.Concat(r.ownLeaves, r.restLeaves)))
	for group := 0; group < file.NumRowGroups() && len(leaves) > 0 && err == nil; group++ {
		err = file.RowGroup(group).ScanLeaves(os.TempDir(), leaves, func(b *batch.Batch) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return r.read(b, visit)
		})
	}
	return err
}

func only(b *batch.Batch, leaves []int) *batch.Batch {
	some := &batch.Batch{Rows: b.Rows}
	for _, leaf := range leaves {
		some.Columns = append(some.Columns, b.Columns[leaf])
	}
	return some
}

func (r *rowReader) read(b *batch.Batch, visit func(*Action) error) error {
	clear(r.parsed)
	r.picker.Index(only(b, r.ownLeaves))
	rest := textio.NewJSONRows(r.rest, only(b, r.restLeaves))
	for row := range b.Rows {
		r.text = rest.Next(r.text[:0])
		action, isParsed := r.parsed[string(r.text)]
		if !isParsed {
			var fresh Action
			if err := json.Unmarshal(r.text, &fresh, lenient); err != nil {
				return corrupt("%w", err)
			}
			action, r.parsed[string(r.text)] = fresh, fresh
		}
		if action.Add != nil {
			action.Add = new(*action.Add)
		}
		for i, set := range r.own {
			if value, isSet := r.picker.Scalar(i, row); isSet {
				if action.Add == nil {
					action.Add = new(Add)
				}
				set(action.Add, value)
			}
		}
		if err := visit(&action); err != nil {
			return err
		}
	}
	return nil
}
