package hudi

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/avroio"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

const (
	metaPrefix      = "_hoodie_"
	keyColumn       = "_hoodie_record_key"
	operationColumn = "_hoodie_operation"
	deletedColumn   = "_hoodie_is_deleted"
)

// definition is the columns of a version.
type definition struct {
	tablelog.Columns
	// stored and aliased name their fields by alias. stored has every column that data files may have, shown or not.
	stored, aliased schema.Schema
	defaults        avroio.Defaults
}

// snapshot is one version of a history.
type snapshot struct {
	*history
	writeSet
	*definition
}

func (h *history) snapshot(version int64) (_ *snapshot, err error) {
	if err := h.check(version); err != nil {
		return nil, err
	}
	s := &snapshot{history: h, writeSet: h.writesAt(version)}
	text, file, begun := h.createSchema, propertiesFile, ""
	var internal *internalSchema
	switch c := s.schemaCommit(); {
	case c != nil:
		text, file, begun, internal = c.schema.Value(), c.file, c.begun, c.internal
	case text == "" && version+1 < int64(len(h.entries)):
		return nil, &tablelog.GoneError{Version: version, Reason: "neither " + file + " nor a commit has its schema"}
	case text == "":
		return nil, h.folder.Fault(file, errors.New("neither it nor a commit has the table's schema; write some rows first"))
	}
	key, names := definitionKey{schema: text}, h.namingAt(begun)
	if names.evolution != nil {
		key.begun = begun
	}
	s.definition, err = h.definitions.Get(h.epoch, key, func() (*definition, error) {
		if internal != nil {
			return h.define(internal.fields, names)
		}
		return h.defineByAvro(text, names)
	})
	return s, h.fileError(file, err)
}

// definitionKey includes the instant only under schema-on-read, where the same names may stand for other fields.
type definitionKey struct{ schema, begun string }

// fileError turns an error into one that names a file, or an unsupported feature.
func (r *reader) fileError(file string, err error) error {
	if feature, is := errors.AsType[tablelog.FeatureError](err); is {
		return tablelog.Unsupported(r.folder, string(feature))
	} else if feature, is := errors.AsType[unsupported](err); is {
		return tablelog.Unsupported(r.folder, string(feature)+" (in "+file+")")
	}
	return r.folder.Fault(file, err)
}

// unsupported is the name of an unsupported feature that one data file needs.
type unsupported string

func (u unsupported) Error() string { return string(u) }

// schemaCommit returns the version's newest commit that has a schema. A table service may record the schema from when it was planned, so
// it counts only if no other commit has one.
func (s *snapshot) schemaCommit() (last *commit) {
	for begun, c := range s.commits {
		if c.internal == nil && !strings.HasPrefix(strings.TrimSpace(c.schema.Value()), "{") || !s.includes(begun) {
			continue
		}
		if last == nil || last.isTableService() && !c.isTableService() ||
			last.isTableService() == c.isTableService() && c.completed+c.begun > last.completed+last.begun {
			last = c
		}
	}
	return last
}

func (h *history) defineByAvro(text string, names writtenNames) (*definition, error) {
	written, err := avroio.Parse(text)
	if err != nil {
		return nil, err
	}
	fields := written.Layout.Schema.Fields
	d, err := h.define(fields, names)
	if err != nil {
		return nil, err
	}
	d.defaults = written.Defaults(names.Renamed(fields))
	d.Naming.Defaults = defaultsByID(d.defaults, d.aliased.Fields, false)
	return d, nil
}

func (h *history) define(fields []schema.Field, names writtenNames) (_ *definition, err error) {
	var all schema.Schema
	for _, name := range []string{"commit_time", "commit_seqno", "record_key", "partition_path", "file_name"} {
		all.Fields = append(all.Fields, textField(metaPrefix+name))
	}
	meta := all
	for _, f := range fields {
		if meta.Find(f.Name) < 0 {
			all.Fields = append(all.Fields, f)
		}
	}
	d := &definition{stored: schema.Schema{Fields: names.Renamed(slices.Clone(all.Fields))}}
	if h.dropsColumns {
		d.stored.Fields = slices.DeleteFunc(d.stored.Fields, func(f schema.Field) bool { return slices.Contains(h.partitionBy, f.Name) })
		for _, name := range h.partitionBy {
			if all.Find(name) < 0 {
				all.Fields = append(all.Fields, h.droppedField(name))
			}
		}
	}
	if !h.ShowsMetaColumns {
		all.Fields = slices.DeleteFunc(all.Fields, func(f schema.Field) bool { return strings.HasPrefix(f.Name, metaPrefix) })
	}
	if d.Columns, err = tablelog.ColumnsOf(all.Fields); err != nil {
		return nil, err
	}
	d.aliased.Fields, d.Coercer = names.Renamed(d.Schema.Fields), promotions{}
	d.Naming.PartitionsInFiles, d.Naming.Aliases = true, map[int32]manifest.Alias{}
	d.noteAliases(d.Schema.Fields, d.aliased.Fields)
	d.PartitionBy, d.Key, d.Precombine = d.scalarColumns(h.partitionBy), d.scalarColumns(h.key), d.scalarColumns(h.ordering)
	if len(d.Key) < len(h.key) {
		d.Key = nil
	}
	// An import must not let the ordering fields drop a later write that Hudi would store.
	if len(d.Precombine) < len(h.ordering) || h.laterWins {
		d.Precombine = nil
	}
	return d, nil
}

func (d *definition) noteAliases(fields, aliased []schema.Field) {
	for i := range fields {
		if fields[i].Name != aliased[i].Name {
			d.Naming.Aliases[fields[i].ID] = manifest.Alias{Name: aliased[i].Name}
		}
		d.noteAliases(fields[i].Type.Fields, aliased[i].Type.Fields)
	}
}

func textField(name string) schema.Field {
	return schema.Field{Name: name, Type: schema.Type{Kind: schema.String}}
}

// droppedField returns a partition column that the commits' schemas leave out. As in Hudi, it is a string if its type is unknown.
func (h *history) droppedField(name string) schema.Field {
	if created, err := avroio.Parse(h.createSchema); err == nil {
		if i := created.Layout.Schema.Find(name); i >= 0 {
			return created.Layout.Schema.Fields[i]
		}
	}
	return textField(name)
}

// scalarColumns returns the names among fields that are scalar columns of the version.
func (d *definition) scalarColumns(fields []string) (columns []string) {
	for _, name := range fields {
		if i := d.Schema.Find(name); i >= 0 && !d.Schema.Fields[i].Type.Kind.IsNested() && !slices.Contains(columns, d.Schema.Fields[i].Name) {
			columns = append(columns, d.Schema.Fields[i].Name)
		}
	}
	return columns
}

// defaultsByID returns the defaults by field id, for fields that are named by alias.
//
// A base file gets only the defaults of required fields. Hudi's queries read a base file as plain Parquet, where an absent column is null,
// but decode a log block with Avro, which fills in every default.
func defaultsByID(defaults avroio.Defaults, fields []schema.Field, isOfLog bool) map[int32]convert.Default {
	found := map[int32]convert.Default{}
	for i := range fields {
		d := defaults[fields[i].Name]
		if d.Value.IsSet && (d.IsRequired || isOfLog) {
			found[fields[i].ID] = d.Value
		}
		maps.Copy(found, defaultsByID(d.Members, fields[i].Type.Fields, isOfLog))
	}
	return found
}
