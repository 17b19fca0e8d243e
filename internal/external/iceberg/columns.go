package iceberg

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

// definition is one schema of a table. It is immutable.
type definition struct {
	tablelog.Columns
	*history
	source *spec.Schema
	types  map[int32]spec.Type // of the top-level columns
}

func (h *history) definitionAt(version int64) (*definition, error) {
	id := h.entries[version].schema
	if d, has := h.definitions.Load(id); has {
		return d.(*definition), nil
	}
	d, err := h.define(h.Schema(id))
	if err != nil {
		return nil, explain(h.folder, h.name, err)
	}
	d.addKey()
	d.addPartitions()
	h.definitions.Store(id, d)
	return d, nil
}

// define translates a schema. A field's name in the files is its id.
func (h *history) define(source *spec.Schema) (d *definition, err error) {
	d = &definition{history: h, source: source, types: map[int32]spec.Type{}}
	if d.Schema, err = source.Own(); err != nil {
		return nil, err
	}
	d.Schema.Fields = convert.MapFields(d.Schema.Fields, func(_ int, f *schema.Field) { f.Untyped = false })
	d.Naming = &manifest.Naming{Aliases: map[int32]manifest.Alias{}, Defaults: map[int32]convert.Default{}}
	for f := range source.All() {
		if f.ID <= 0 {
			return nil, tablelog.FeatureError(fmt.Sprintf("the field id %d (in %q)", f.ID, f.Name))
		}
		d.Naming.Aliases[f.ID] = manifest.Alias{Name: strconv.Itoa(int(f.ID)), ID: f.ID}
		if initial := initialDefault(f); initial.IsSet {
			d.Naming.Defaults[f.ID] = initial
		}
		if isSet(f.WriteDefault) {
			d.Rules = append(d.Rules, fmt.Sprintf("the default of column %q", f.Name))
		}
	}
	for _, f := range source.Fields {
		d.types[f.ID] = f.Type
	}
	return d, nil
}

// idOf is the inverse of a field's name in the files.
func idOf(alias string) int32 {
	id, _ := strconv.ParseInt(alias, 10, 32)
	return int32(id)
}

// columnName returns the name of a top-level column, or "" for any other id.
func (d *definition) columnName(id int32) string {
	if _, isColumn := d.types[id]; isColumn {
		return d.source.Field(id).Name
	}
	return ""
}

// addKey makes the identifier fields the key, unless one is inside a struct.
func (d *definition) addKey() {
	for _, id := range d.source.IdentifierFieldIDs {
		if name := d.columnName(id); name == "" {
			d.Key = nil
			return
		} else if !slices.Contains(d.Key, name) {
			d.Key = append(d.Key, name)
		}
	}
}

// addPartitions takes the partition columns from the current partition spec. A file that an older spec wrote has no partition here.
func (d *definition) addPartitions() {
	for _, p := range d.Spec(d.DefaultSpecID).Fields {
		name, source := d.columnName(p.SourceID), d.source.Field(p.SourceID)
		switch {
		case source == nil || p.Transform == spec.Void || slices.Contains(d.PartitionBy, name):
		case p.Transform == spec.Identity && name != "" && source.Type.Fields == nil:
			d.PartitionBy = append(d.PartitionBy, name)
		default:
			d.Rules = append(d.Rules, fmt.Sprintf("the partition transform %.40q of column %q", p.Transform, source.Name))
		}
	}
}

func isSet(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

// initialDefault returns a field's value in the files that lack it.
func initialDefault(f *spec.Field) convert.Default {
	if !isSet(f.InitialDefault) {
		return convert.Default{}
	}
	d, text := convert.Default{IsSet: true}, []byte(f.InitialDefault)
	own, err := f.Type.Own()
	if err == nil && f.InitialDefault.Kind() == '"' {
		text, err = jsontext.AppendUnquote(nil, f.InitialDefault)
	}
	switch {
	case err != nil:
	case own.Kind.IsNested():
		if dense := strings.Join(strings.Fields(string(text)), ""); !slices.Contains([]string{"{}", "[]", `{"keys":[],"values":[]}`}, dense) {
			err = errors.ErrUnsupported
		}
		for i := 0; own.Kind == schema.Struct && i < len(own.Fields); i++ {
			d.Members = append(d.Members, initialDefault(&f.Type.Fields[i]))
		}
	case own.Kind == schema.Binary:
		if d.Value, err = hex.AppendDecode([]byte{}, text); err == nil {
			err = scalar.CheckLength(&own, d.Value)
		}
	default:
		d.Value, err = scalar.Parse([]byte{}, &own, text)
	}
	if err != nil {
		d.Fault = "is not supported: only a single value of its type, or an empty struct, list or map is"
	}
	return d
}

// nameMappingProperty gives field ids to the columns of files that Iceberg did not write.
const nameMappingProperty = "schema.name-mapping.default"

type mappedField struct {
	ID     int32         `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields"`
}

func parseNameMapping(text string) (mapping []mappedField, err error) {
	if text != "" {
		if err = json.Unmarshal([]byte(text), &mapping); err != nil {
			err = fmt.Errorf("its %s is not valid: %v", nameMappingProperty, err) //nolint:errorlint // an io.EOF must not end a caller's reading
		}
	}
	return mapping, err
}

// withMappedIDs returns a file's fields with the ids that a name mapping gives them. Hive, and so Trino, ignores the case of a name.
func withMappedIDs(stored []schema.Field, mapping []mappedField) []schema.Field {
	fields := slices.Clone(stored)
	for i := range fields {
		f := &fields[i]
		found := slices.IndexFunc(mapping, func(m mappedField) bool { return slices.Contains(m.Names, f.Name) })
		if found < 0 {
			found = slices.IndexFunc(mapping, func(m mappedField) bool {
				return slices.ContainsFunc(m.Names, func(name string) bool { return strings.EqualFold(name, f.Name) })
			})
		}
		if found >= 0 {
			f.ID, f.Type.Fields = mapping[found].ID, withMappedIDs(f.Type.Fields, mapping[found].Fields)
		}
	}
	return fields
}
