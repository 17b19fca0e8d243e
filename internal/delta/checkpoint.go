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

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/foreign"
	"lakefs-mount/internal/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// readLogFile visits the actions of a commit, or of a file of a checkpoint.
func readLogFile(ctx context.Context, folder foreign.Folder, name string, visit func(*Action) error) error {
	object, err := folder.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	if r := io.NewSectionReader(object, 0, object.Size()); strings.HasSuffix(name, ".json") {
		err = readActions(r, visit)
	} else {
		err = readParquetActions(ctx, r, visit)
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return folder.Fault(name, err)
}

// checkpointFields lists what a reader needs of each action. Tombstones are only for vacuum.
var checkpointFields = map[string][]string{
	"add":      {"path", "partitionValues", "size", "modificationTime", "stats", "deletionVector"},
	"metaData": {"id", "name", "description", "format", "schemaString", "partitionColumns", "configuration", "createdTime"},
	"protocol": {"minReaderVersion", "minWriterVersion", "readerFeatures", "writerFeatures"},
	"sidecar":  {"path"},
}

// neededOf returns the part of a checkpoint that is read, and its leaves in the file.
func neededOf(file *parquetio.File) (_ *batch.Layout, leaves []int) {
	var needed schema.Schema
	for _, column := range batch.NewLayout(file.Schema()).Columns {
		action := column.Field
		action.Type.Fields = nil
		for _, member := range column.Children {
			if action.Type.Kind != schema.Struct || !slices.Contains(checkpointFields[action.Name], member.Field.Name) {
				continue
			}
			action.Type.Fields = append(action.Type.Fields, asText(member.Field))
			for leaf := member.First; leaf < member.End; leaf++ {
				leaves = append(leaves, leaf)
			}
		}
		if len(action.Type.Fields) > 0 {
			needed.Fields = append(needed.Fields, action)
		}
	}
	return batch.NewLayout(needed), leaves
}

// asText allows for writers that do not mark their strings.
func asText(f schema.Field) schema.Field {
	if f.Type.Kind == schema.Binary && f.Type.Length == 0 {
		f.Type.Kind = schema.String
	}
	f.Type.Fields = slices.Clone(f.Type.Fields)
	for i := range f.Type.Fields {
		f.Type.Fields[i] = asText(f.Type.Fields[i])
	}
	return f
}

// readParquetActions goes through JSON, so that both forms of an action have one parser.
func readParquetActions(ctx context.Context, r *io.SectionReader, visit func(*Action) error) error {
	file, _, err := parquetio.OpenForeign(r, r.Size())
	if err != nil {
		return err
	}
	layout, leaves := neededOf(file)
	if len(leaves) == 0 {
		return nil
	}
	var text []byte
	visitRows := func(b *batch.Batch) error {
		needed := &batch.Batch{Rows: b.Rows}
		for _, leaf := range leaves {
			needed.Columns = append(needed.Columns, b.Columns[leaf])
		}
		rows := textio.NewJSONRows(layout, needed)
		for range b.Rows {
			var action Action
			text = rows.Next(text[:0])
			if err := json.Unmarshal(text, &action, lenient); err != nil {
				return corrupt("%w", err)
			}
			if err := visit(&action); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
	for group := 0; group < file.Groups() && err == nil; group++ {
		err = file.Group(group).ScanLeaves(os.TempDir(), leaves, visitRows)
	}
	return err
}

// load returns the state that a checkpoint holds.
func (c *checkpoint) load(ctx context.Context, folder foreign.Folder) (*state, error) {
	s, files := newState(folder, c.version), slices.Clone(c.files)
	for i := 0; i < len(files); i++ {
		err := readLogFile(ctx, folder, files[i], func(a *Action) error {
			if a.Sidecar == nil {
				return s.take(a)
			} else if i >= len(c.files) {
				return corrupt("a sidecar names another")
			}
			name, err := nameOf(a.Sidecar.Path)
			files = append(files, path.Join(Marker, "_sidecars", path.Base(name))) // they are always there, however the path is spelled
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return s, folder.Fault(c.files[0], s.checkWhole())
}
