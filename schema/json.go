package schema

import (
	"encoding/json"
	"fmt"
	"strings"

	fastjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type fieldJSON struct {
	ID       int32       `json:"id"`
	Name     string      `json:"name"`
	Type     string      `json:"type"`
	Nullable bool        `json:"nullable"`
	Masked   bool        `json:"masked,omitempty"`
	Untyped  bool        `json:"untyped,omitempty"`
	Inferred bool        `json:"inferred,omitempty"`
	Declared bool        `json:"declared,omitempty"`
	Fields   []fieldJSON `json:"fields,omitempty"`
}

// MarshalJSON writes an array with the id, name, type and nullability of each
// column. Nested types also list their members, which carry ids of their own.
func (s Schema) MarshalJSON() ([]byte, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(toJSON(s.Fields))
	return []byte(text.String()), err
}

// asEncodingJSON makes the faster decoder accept what encoding/json does. Every write decodes its table's schema several times.
var asEncodingJSON = fastjson.JoinOptions(fastjson.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Schema) UnmarshalJSON(data []byte) error {
	var fields []fieldJSON
	err := fastjson.Unmarshal(data, &fields, asEncodingJSON)
	if err == nil {
		s.Fields, err = fromJSON(fields)
	}
	return err
}

func toJSON(fields []Field) []fieldJSON {
	out := make([]fieldJSON, len(fields))
	for i, f := range fields {
		out[i] = fieldJSON{f.ID, f.Name, f.Type.String(), !f.Required, f.Masked, f.Untyped, f.Inferred, f.Declared, toJSON(f.Type.Fields)}
	}
	return out
}

func fromJSON(fields []fieldJSON) ([]Field, error) {
	out := make([]Field, len(fields))
	for i, f := range fields {
		t, err := f.readType()
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		out[i] = Field{ID: f.ID, Name: f.Name, Type: t, Required: !f.Nullable, Masked: f.Masked, Untyped: f.Untyped, Inferred: f.Inferred, Declared: f.Declared}
	}
	return out, nil
}

func (f fieldJSON) readType() (t Type, err error) {
	name, _, _ := strings.Cut(f.Type, "<")
	switch t.Kind = Kind(name); {
	case t.Kind == List && len(f.Fields) != 1, t.Kind == Map && len(f.Fields) != 2:
		return t, fmt.Errorf("a %s cannot have %d members", t.Kind, len(f.Fields))
	case t.Kind.IsNested():
		t.Fields, err = fromJSON(f.Fields)
		return t, err
	}
	// A stored zone stays valid on a machine whose zone database lacks it.
	p := parser{rest: f.Type, anyZone: true}
	if t, err = p.scalar(strings.ToLower(p.word())); err == nil && p.rest != "" {
		err = p.expected("the end of the type")
	}
	return t, err
}
