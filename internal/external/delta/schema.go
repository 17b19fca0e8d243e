package delta

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

// Primitives has Delta's scalar types other than decimals, by name.
var Primitives = map[string]schema.Type{
	"boolean": {Kind: schema.Bool}, "string": {Kind: schema.String}, "binary": {Kind: schema.Binary}, "date": {Kind: schema.Date},
	"byte": {Kind: schema.Int8}, "short": {Kind: schema.Int16}, "integer": {Kind: schema.Int32}, "long": {Kind: schema.Int64},
	"float": {Kind: schema.Float32}, "double": {Kind: schema.Float64},
	"timestamp": {Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"}, "timestamp_ntz": {Kind: schema.Timestamp, Unit: schema.Micro},
}

// The values of delta.columnMapping.mode, other than "none".
const mappingByName, mappingByID = "name", "id"

// columnRules are the keys in a column's metadata that writers must check or fill in.
var columnRules = []struct{ key, name string }{
	{"delta.invariants", "invariant"}, {"delta.generationExpression", "generating expression"},
	{"delta.identity.start", "identity"}, {"CURRENT_DEFAULT", "default"},
}

type object = map[string]any

// schemaParser numbers fields as it parses them, and keeps the first error.
type schemaParser struct {
	mapping  string
	lastID   int32
	aliases  map[int32]manifest.Alias
	defaults map[int32]convert.Default
	rules    []string
	err      error
}

func parseSchema(text, mapping string) (tablelog.Columns, error) {
	var root any
	if err := json.Unmarshal([]byte(text), &root, lenient); err != nil {
		return tablelog.Columns{}, err
	}
	p := schemaParser{mapping: mapping, aliases: map[int32]manifest.Alias{}, defaults: map[int32]convert.Default{}}
	t := p.typeOf(root, "", 0)
	if t.Kind != schema.Struct {
		p.fail(errors.New("it is not a struct"))
	}
	s := schema.Schema{Fields: t.Fields}
	if p.err == nil {
		p.err = s.Validate()
	}
	return tablelog.Columns{Schema: s, Naming: &manifest.Naming{Aliases: p.aliases, Defaults: p.defaults}, Rules: p.rules}, p.err
}

func (p *schemaParser) fail(err error) schema.Type {
	p.err = cmp.Or(p.err, err)
	return schema.Type{}
}

func (p *schemaParser) typeOf(value any, column string, depth int) schema.Type {
	if name, isName := value.(string); isName {
		return p.primitive(name, column)
	}
	o, _ := value.(object)
	switch depth++; {
	case depth > schema.MaxDepth+1:
		return p.fail(tablelog.FeatureError(fmt.Sprintf("types that are nested more than %d deep", schema.MaxDepth)))
	case o["type"] == "udt":
		return p.typeOf(o["sqlType"], column, depth)
	case o["type"] == "variant": // the protocol's own example spells it as an object
		return p.primitive("variant", column)
	case o["type"] == "array":
		return schema.ListOf(p.field(o["elementType"], o["containsNull"], column, depth))
	case o["type"] == "map":
		key := p.field(o["keyType"], false, column, depth)
		return schema.MapOf(key, p.field(o["valueType"], o["valueContainsNull"], column, depth))
	case o["type"] == "struct":
		t := schema.Type{Kind: schema.Struct}
		members, _ := o["fields"].([]any)
		for _, member := range members {
			t.Fields = append(t.Fields, p.member(member, depth))
		}
		return t
	}
	return p.fail(fmt.Errorf("column %q has no type", column))
}

func (p *schemaParser) field(t, nullable any, column string, depth int) schema.Field {
	p.lastID++
	id := p.lastID
	return schema.Field{ID: id, Type: p.typeOf(t, column, depth), Required: nullable == false && t != "void"}
}

func (p *schemaParser) member(value any, depth int) schema.Field {
	o, _ := value.(object)
	name, _ := o["name"].(string)
	metadata, _ := o["metadata"].(object)
	f := p.field(o["type"], o["nullable"], name, depth)
	f.Name = name
	p.checkWidenings(metadata, name)
	if sql, has := metadata[existsDefaultKey].(string); has && depth == 1 && p.err == nil { // Spark fills no field of a struct
		p.defaults[f.ID] = existsDefault(&f.Type, sql)
	}
	for _, rule := range columnRules {
		if metadata[rule.key] != nil {
			p.rules = append(p.rules, fmt.Sprintf("the %s of column %q", rule.name, name))
		}
	}
	if p.mapping == "" {
		return f
	}
	physical, _ := metadata["delta.columnMapping.physicalName"].(string)
	id, _ := metadata["delta.columnMapping.id"].(float64)
	alias := manifest.Alias{Name: physical}
	if p.mapping == mappingByID && id >= 1 && id <= math.MaxInt32 {
		alias.ID = int32(id)
	}
	if p.aliases[f.ID] = alias; physical == "" || p.mapping == mappingByID && alias.ID == 0 {
		p.fail(fmt.Errorf("column %q has no mapping", name))
	}
	return f
}

func (p *schemaParser) checkWidenings(metadata object, column string) {
	changes, _ := metadata["delta.typeChanges"].([]any)
	for _, change := range changes {
		o, _ := change.(object)
		from, to := p.primitive(fmt.Sprint(o["fromType"]), column), p.primitive(fmt.Sprint(o["toType"]), column)
		if isDate := from.Kind == schema.Date && o["toType"] == "timestamp_ntz"; p.err == nil && !isDate && !convert.Widens(&from, &to) {
			p.fail(tablelog.FeatureError(fmt.Sprintf("a typeWidening of column %q from %s to %s", column, o["fromType"], o["toType"])))
		}
	}
}

func (p *schemaParser) primitive(name, column string) schema.Type {
	t, isKnown := Primitives[name]
	switch family, _, _ := strings.Cut(name, "("); {
	case isKnown:
		return t
	case name == "void", family == "char", family == "varchar": // a void column has only nulls, which any type holds
		return Primitives["string"]
	case name == "variant":
		return schema.Type{Kind: schema.JSON}
	case name == "decimal":
		return schema.Type{Kind: schema.Decimal, Precision: 10}
	}
	_, err := fmt.Sscanf(strings.ReplaceAll(name, " ", ""), "decimal(%d,%d)", &t.Precision, &t.Scale)
	if t.Kind = schema.Decimal; err != nil || t.Precision < 1 || t.Precision > schema.MaxPrecision || t.Scale < 0 || t.Scale > t.Precision {
		return p.fail(tablelog.FeatureError(fmt.Sprintf("the type %.80q in column %q", name, column)))
	}
	return t
}

// SchemaString returns a schema as Delta's JSON. Its scalar types must all be decimals or Primitives.
func SchemaString(s schema.Schema) (string, error) {
	text, err := json.Marshal(typeJSON(&schema.Type{Kind: schema.Struct, Fields: s.Fields}), json.Deterministic(true))
	return string(text), err
}

func typeJSON(t *schema.Type) any {
	switch t.Kind {
	case schema.List:
		return object{"type": "array", "elementType": typeJSON(&t.Fields[0].Type), "containsNull": !t.Fields[0].Required}
	case schema.Map:
		key, value := &t.Fields[0], &t.Fields[1]
		return object{"type": "map", "keyType": typeJSON(&key.Type), "valueType": typeJSON(&value.Type), "valueContainsNull": !value.Required}
	case schema.Struct:
		members := make([]object, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = object{"name": f.Name, "type": typeJSON(&f.Type), "nullable": !f.Required, "metadata": object{}}
		}
		return object{"type": "struct", "fields": members}
	}
	return TypeName(t)
}

// TypeName returns Delta's name for a decimal or one of the Primitives.
func TypeName(t *schema.Type) string {
	for name, primitive := range Primitives {
		if primitive.Kind == t.Kind && primitive.Zone == t.Zone {
			return name
		}
	}
	return t.String()
}

// HasColumns reports whether the table's schema equals a result of SchemaString, ignoring column comments and spacing.
func (m *Metadata) HasColumns(schemaString string) bool {
	a, errA := parseSchema(m.SchemaString, "")
	b, errB := parseSchema(schemaString, "")
	return errA == nil && errB == nil && reflect.DeepEqual(a.Schema, b.Schema)
}
