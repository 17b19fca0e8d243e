package hudi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/foreign"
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
	if err != nil && !foreign.IsMissing(err) {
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
