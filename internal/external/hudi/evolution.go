package hudi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/schema"
)

const schemaDir = MetaDir + "/.schema"

var schemaFileName = base.LazyRegexp(`^\d+(?:_\d+)?\.schemacommit$`)

// evolution follows the fields of a table with schema-on-read through their renames. It is empty for any other table.
//
// Each field has an alias: its first name, plus its id if an earlier field had that name. Files and versions are both read under aliases,
// so their fields match whatever their names, even in files from before schema-on-read was turned on.
type evolution struct {
	schemas []*internalSchema // oldest first
	aliases map[int32]string  // by id
	taken   map[aliasIn]bool
}

// aliasIn is a case-folded alias among the members of a parent field.
type aliasIn struct {
	parent int32
	alias  string
}

const topLevel = -1

// loadEvolution collects the schemas of the timeline's commits, and the older schemas from the
// newest file in schemaDir, which has them all.
func (h *history) loadEvolution(ctx context.Context, list lister) error {
	entries, err := list(schemaDir)
	if err != nil && !tablefolder.IsMissing(err) {
		return err
	}
	var newest string
	for _, entry := range entries {
		if schemaFileName().MatchString(entry.Name) {
			newest = max(newest, entry.Name)
		}
	}
	var schemas []*internalSchema
	if newest != "" {
		file := path.Join(schemaDir, newest)
		if schemas, err = h.readSchemas(ctx, file); err != nil {
			return h.fileError(file, err)
		}
	}
	for _, at := range h.timeline.byCompletion() {
		if s := h.commits[at.begun].internal; s != nil {
			schemas = append(schemas, s)
		}
	}
	slices.SortStableFunc(schemas, func(a, b *internalSchema) int { return cmp.Compare(a.version, b.version) })
	h.evolution = evolution{schemas, map[int32]string{}, map[aliasIn]bool{}}
	for _, s := range schemas {
		h.evolution.assignAliases(s.fields, topLevel)
	}
	return nil
}

// readSchemas returns the schemas in a file of schemaDir, except the schemas of unfinished writes.
func (h *history) readSchemas(ctx context.Context, file string) (schemas []*internalSchema, _ error) {
	data, err := h.folder.Read(ctx, file, maxCommitBytes)
	if err != nil {
		return nil, err
	}
	var all struct{ Schemas []internalType }
	if err := json.Unmarshal(data, &all); err != nil {
		return nil, fmt.Errorf("its schemas are corrupt: %w", err)
	}
	newest := h.writesAt(int64(len(h.entries) - 1))
	for i := range all.Schemas {
		if version := all.Schemas[i].Version; version > 0 && !newest.includes(strconv.FormatInt(version, 10)) {
			continue
		}
		s, err := all.Schemas[i].schema()
		if err != nil {
			return nil, err
		}
		schemas = append(schemas, s)
	}
	return schemas, nil
}

func (e *evolution) assignAliases(fields []schema.Field, parent int32) {
	for i := range fields {
		f := &fields[i]
		if e.aliases[f.ID] == "" {
			e.aliases[f.ID] = e.unusedAlias(f.Name, parent, strconv.Itoa(int(f.ID)))
			e.taken[aliasIn{parent, schema.Fold(e.aliases[f.ID])}] = true
		}
		e.assignAliases(f.Type.Fields, f.ID)
	}
}

func (e *evolution) unusedAlias(name string, parent int32, suffix string) string {
	if e.taken[aliasIn{parent, schema.Fold(name)}] {
		return name + "#" + suffix
	}
	return name
}

// namingAt returns the names that a write gave the fields. A write older than all schemas used the first schema's names, as only
// schema-on-read can rename.
func (h *history) namingAt(begun string) writtenNames {
	e := &h.evolution
	if len(e.schemas) == 0 {
		return writtenNames{}
	} else if c := h.commits[begun]; c != nil && c.internal != nil {
		return writtenNames{e, c.internal.fields}
	}
	// A compaction is named for when it was planned, but has the schema of when it ran.
	version, _ := strconv.ParseInt(begun, 10, 64)
	if recorded := h.archived[begun].schemaID; recorded != nil {
		version = *recorded
	}
	later, _ := slices.BinarySearchFunc(e.schemas, version+1, func(s *internalSchema, version int64) int { return cmp.Compare(s.version, version) })
	return writtenNames{e, e.schemas[max(later-1, 0)].fields}
}

// writtenNames is the names that one write gave the fields. It implements view.Renamer.
type writtenNames struct {
	evolution *evolution
	known     []schema.Field
}

// Renamed returns some fields of the write under their aliases.
func (n writtenNames) Renamed(fields []schema.Field) []schema.Field {
	if n.evolution == nil {
		return fields
	}
	return n.evolution.renamed(fields, n.known, topLevel)
}

func (e *evolution) renamed(fields, known []schema.Field, parent int32) []schema.Field {
	fields, byName := slices.Clone(fields), schema.Schema{Fields: known}.Index()
	for i := range fields {
		f := &fields[i]
		if found := byName.Find(f.Name); found >= 0 {
			f.Name, f.Type = e.aliases[known[found].ID], e.renamedIn(f.Type, &known[found])
		} else { // a writer without schema-on-read added the field
			f.Name = e.unusedAlias(f.Name, parent, "")
		}
	}
	return fields
}

func (e *evolution) renamedIn(t schema.Type, known *schema.Field) schema.Type {
	switch {
	case t.Kind != known.Type.Kind:
	case t.Kind == schema.Struct:
		t.Fields = e.renamed(t.Fields, known.Type.Fields, known.ID)
	default:
		t.Fields = slices.Clone(t.Fields)
		for i := range t.Fields {
			t.Fields[i].Type = e.renamedIn(t.Fields[i].Type, &known.Type.Fields[i])
		}
	}
	return t
}

// internalSchema is a schema of a table with schema-on-read. Its fields have Hudi's ids, which survive renames and changes of type. Data
// files have only names.
type internalSchema struct {
	version int64 // the instant that made it, or 0 for the schema from before schema-on-read
	fields  []schema.Field
}

// internalType is a type in JSON: a name or an object. A whole schema is a record type.
type internalType struct {
	Version int64  `json:"version_id"`
	Kind    string `json:"type"`
	Fields  []struct {
		ID       int32
		Name     string
		Optional bool
		Type     *internalType
	}
	Element, Key, Value *internalType
	ElementOptional     bool  `json:"element_optional"`
	ValueOptional       bool  `json:"value_optional"`
	ElementID           int32 `json:"element_id"`
	KeyID               int32 `json:"key_id"`
	ValueID             int32 `json:"value_id"`
}

func (t *internalType) UnmarshalJSON(data []byte) error {
	type object internalType
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Kind)
	}
	return json.Unmarshal(data, (*object)(t))
}

func parseInternalSchema(text string) (*internalSchema, error) {
	var root internalType
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		return nil, fmt.Errorf("its internal schema is corrupt: %w", err)
	}
	return root.schema()
}

func (t *internalType) schema() (*internalSchema, error) {
	root, err := t.field(0, "", false, 0)
	if err != nil {
		return nil, err
	} else if root.Type.Kind != schema.Struct || len(root.Type.Fields) == 0 {
		return nil, fmt.Errorf("its internal schema %d has no columns", t.Version)
	}
	return &internalSchema{t.Version, root.Type.Fields}, nil
}

func (t *internalType) field(id int32, name string, isOptional bool, depth int) (f schema.Field, err error) {
	if t == nil || depth > schema.MaxDepth {
		return f, fmt.Errorf("its internal schema has no type, or one that is too deep, for %q", name)
	}
	f = schema.Field{ID: id, Name: name, Required: !isOptional}
	member := func(t *internalType, id int32, name string, isOptional bool) (m schema.Field) {
		if err == nil {
			m, err = t.field(id, name, isOptional, depth+1)
		}
		return m
	}
	switch t.Kind {
	case "record":
		f.Type.Kind = schema.Struct
		for _, m := range t.Fields {
			f.Type.Fields = append(f.Type.Fields, member(m.Type, m.ID, m.Name, m.Optional))
		}
	case "array":
		f.Type = schema.ListOf(member(t.Element, t.ElementID, name, t.ElementOptional))
	case "map":
		f.Type = schema.MapOf(member(t.Key, t.KeyID, name, false), member(t.Value, t.ValueID, name, t.ValueOptional))
	default:
		f.Type, err = internalScalar(t.Kind, name)
		f.Masked = isOptional && f.Type.Kind.IsInteger() && depth == 1
	}
	return f, err
}

var (
	internalScalars = map[string]schema.Type{
		"boolean": {Kind: schema.Bool}, "int": {Kind: schema.Int32}, "long": {Kind: schema.Int64},
		"float": {Kind: schema.Float32}, "double": {Kind: schema.Float64}, "date": {Kind: schema.Date},
		"string": {Kind: schema.String}, "binary": {Kind: schema.Binary}, "uuid": {Kind: schema.Binary, Length: 16},
		"time": {Kind: schema.Time, Unit: schema.Micro}, "time-millis": {Kind: schema.Time, Unit: schema.Milli},
		"timestamp":              {Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"},
		"timestamp-millis":       {Kind: schema.Timestamp, Unit: schema.Milli, Zone: "UTC"},
		"local-timestamp-micros": {Kind: schema.Timestamp, Unit: schema.Micro},
		"local-timestamp-millis": {Kind: schema.Timestamp, Unit: schema.Milli},
	}
	sizedScalar = base.LazyRegexp(`^(?:fixed\[(\d{1,9})\]|decimal(?:_bytes|_fixed)?\((\d\d?), *(\d\d?)\)(?:\[\d+\])?)$`)
)

func internalScalar(kind, name string) (schema.Type, error) {
	if t, is := internalScalars[strings.ToLower(kind)]; is {
		return t, nil
	} else if parts := sizedScalar().FindStringSubmatch(strings.ToLower(kind)); parts != nil {
		t.Length, _ = strconv.Atoi(parts[1])
		t.Precision, _ = strconv.Atoi(parts[2])
		t.Scale, _ = strconv.Atoi(parts[3])
		if t.Kind = schema.Binary; t.Length > 0 {
			return t, nil
		} else if t.Kind = schema.Decimal; t.Precision > 0 && t.Precision <= schema.MaxPrecision && t.Scale <= t.Precision {
			return t, nil
		}
	}
	return schema.Type{}, tablelog.FeatureError(fmt.Sprintf("the type %s (in %q)", kind, name))
}
