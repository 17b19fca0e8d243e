package schema

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Parse reads a list of columns such as `id int64 not null, tags list<string>`.
// It accepts the common SQL spellings of types. A name that is not a single
// word goes in double quotes or backticks.
func Parse(text string) (Schema, error) {
	p := &parser{rest: text}
	fields, err := p.fields(0)
	if err == nil && strings.TrimSpace(p.rest) != "" {
		err = p.expected("a comma")
	}
	s := Schema{Fields: fields}
	if err == nil {
		err = s.Validate()
	}
	if err != nil {
		return Schema{}, fmt.Errorf("schema: %w", err)
	}
	return s, nil
}

type parser struct {
	rest    string
	anyZone bool
}

func (p *parser) expected(what string) error {
	if rest := strings.TrimSpace(p.rest); rest != "" {
		return fmt.Errorf("expected %s at %.30q", what, rest)
	}
	return fmt.Errorf("expected %s at the end", what)
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace) }

func (p *parser) take(symbol string) bool {
	p.skipSpace()
	rest, found := strings.CutPrefix(p.rest, symbol)
	p.rest = rest
	return found
}

func (p *parser) word() string {
	p.skipSpace()
	rest := strings.TrimLeftFunc(p.rest, isWordRune)
	word := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	return word
}

// keywords consumes a phrase, in any letter case, and reports whether it came next. It never consumes only some of the words.
func (p *parser) keywords(phrase string) bool {
	start := p.rest
	for keyword := range strings.FieldsSeq(phrase) {
		if !strings.EqualFold(p.word(), keyword) {
			p.rest = start
			return false
		}
	}
	return true
}

func (p *parser) name() (string, error) {
	for _, quote := range []string{`"`, "`"} {
		if !p.take(quote) {
			continue
		}
		var name strings.Builder
		for {
			part, rest, closed := strings.Cut(p.rest, quote)
			if !closed {
				return "", p.expected("a closing " + quote)
			}
			name.WriteString(part)
			var doubled bool
			if p.rest, doubled = strings.CutPrefix(rest, quote); !doubled {
				return name.String(), nil
			}
			name.WriteString(quote)
		}
	}
	if name := p.word(); name != "" {
		return name, nil
	}
	return "", p.expected("a column name")
}

func (p *parser) fields(depth int) ([]Field, error) {
	var fields []Field
	for {
		name, err := p.name()
		if err != nil {
			return nil, err
		}
		p.take(":")
		f, err := p.member(depth)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", name, err)
		}
		f.Name = name
		fields = append(fields, f)
		if !p.take(",") {
			return fields, nil
		}
	}
}

// member reads a type and its nullability.
func (p *parser) member(depth int) (Field, error) {
	t, err := p.fieldType(depth)
	required := p.keywords("not null")
	if !required {
		p.keywords("null")
	}
	return Field{Type: t, Required: required}, err
}

func (p *parser) fieldType(depth int) (t Type, err error) {
	if depth > MaxDepth {
		return t, errTooDeep
	}
	switch word := strings.ToLower(p.word()); word {
	case "":
		err = p.expected("a type")
	case "list", "array":
		t, err = p.nested(List, depth+1)
	case "map":
		t, err = p.nested(Map, depth+1)
	case "struct", "row":
		t, err = p.nested(Struct, depth+1)
	default:
		t, err = p.scalar(word)
	}
	for err == nil && p.take("[]") {
		t = ListOf(Field{Type: t})
	}
	return t, err
}

func (p *parser) nested(kind Kind, depth int) (t Type, err error) {
	closer := ">"
	if p.take("(") {
		closer = ")"
	} else if !p.take("<") {
		return t, p.expected(`"<" after ` + string(kind))
	}
	switch kind {
	case List:
		var element Field
		element, err = p.member(depth)
		t = ListOf(element)
	case Map:
		t, err = p.mapMembers(depth)
	default:
		t.Kind = Struct
		t.Fields, err = p.fields(depth)
	}
	if err == nil && !p.take(closer) {
		err = p.expected(`"` + closer + `"`)
	}
	return t, err
}

func (p *parser) mapMembers(depth int) (Type, error) {
	key, err := p.member(depth)
	if err != nil {
		return Type{}, err
	}
	if !p.take(",") {
		return Type{}, errors.New("a map needs a key type and a value type, as in map<string, int64>")
	}
	key.Required = true
	value, err := p.member(depth)
	return MapOf(key, value), err
}

// arguments reads a list such as "(a, b)" or "[a, b]". It returns nil if no list comes next.
func (p *parser) arguments() ([]string, error) {
	p.skipSpace()
	closer := ")"
	if !strings.HasPrefix(p.rest, "[]") && p.take("[") {
		closer = "]"
	} else if !p.take("(") {
		return nil, nil
	}
	inside, rest, closed := strings.Cut(p.rest, closer)
	if !closed {
		return nil, p.expected(`a closing "` + closer + `"`)
	}
	p.rest = rest
	args := strings.Split(inside, ",")
	for i := range args {
		args[i] = strings.TrimSpace(args[i])
	}
	return args, nil
}
