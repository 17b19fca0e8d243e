package avroio

import (
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// Defaults holds, by field name, the value that each field shows in a file that lacks it. A required field with
// no usable default makes reading such a file an error.
type Defaults map[string]fieldDefault

type fieldDefault struct {
	Value      convert.Default
	IsRequired bool
	Members    Defaults
}

// Defaults returns the schema's defaults. renamed is the schema's fields, under the names that the result is to have.
func (s *Schema) Defaults(renamed []schema.Field) Defaults {
	return defaultsOf(s.columns, s.Layout.Schema.Fields, renamed)
}

func defaultsOf(encodings []encoding, fields, renamed []schema.Field) Defaults {
	found := Defaults{}
	for i, how := range encodings {
		d := fieldDefault{Value: defaultOf(&fields[i].Type, &how, how.byDefault), IsRequired: fields[i].Required}
		d.Members = defaultsOf(how.children, fields[i].Type.Fields, renamed[i].Type.Fields)
		if d.Value.IsSet || len(d.Members) > 0 {
			found[renamed[i].Name] = d
		}
	}
	return found
}

// defaultOf converts a default as avro.SchemaField has it.
func defaultOf(t *schema.Type, how *encoding, given any) convert.Default {
	d, width := convert.Default{IsSet: given != nil}, 0
	if !t.Kind.IsNested() {
		width = batch.Width(t)
	}
	fits := true
	switch v := given.(type) {
	case nil:
	case bool:
		if d.Value = []byte{0}; v {
			d.Value[0] = 1
		}
	case int32:
		d.Value = batch.AppendInt(nil, int64(v), width)
	case int64:
		d.Value = batch.AppendInt(nil, v, width)
	case float32:
		d.Value = scalar.AppendFloat(nil, float64(v), width)
	case float64:
		d.Value = scalar.AppendFloat(nil, v, width)
	case string:
		d.Value, fits = []byte(v), t.Kind == schema.String
	case []byte:
		if d.Value = v; t.Kind == schema.Decimal {
			var in Input
			d.Value = in.Decimal(nil, v, width)
			fits = in.Err == nil
		}
	case []any:
		fits = len(v) == 0
	case map[string]any:
		fits = t.Kind == schema.Struct || t.Kind == schema.Map && len(v) == 0
		for i := 0; t.Kind == schema.Struct && i < len(t.Fields); i++ {
			member, isGiven := v[t.Fields[i].Name]
			if !isGiven {
				member = how.children[i].byDefault
			}
			d.Members = append(d.Members, defaultOf(&t.Fields[i].Type, &how.children[i], member))
			fits = fits && (member != nil || !t.Fields[i].Required)
		}
	default:
		fits = false
	}
	if !fits {
		d.Fault = "is not supported: only a single value, a record of those, or an empty array or map is"
	}
	return d
}
