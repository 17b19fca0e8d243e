package evolve

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"lakefs-mount/schema"
)

// Path is the names that lead from a column down to a field.
type Path []string

func endsName(r rune) bool { return r == '.' || r == '=' || unicode.IsSpace(r) }

// CutPath splits a leading path such as a."b.c".d off a text, and trims the space around it. Names are quoted as for schema.Parse.
func CutPath(text string) (path Path, rest string, err error) {
	rest = strings.TrimSpace(text)
	for more := true; more; rest, more = strings.CutPrefix(rest, ".") {
		var name string
		if name, rest, err = cutName(rest); err != nil {
			return nil, "", err
		}
		path = append(path, name)
	}
	return path, strings.TrimSpace(rest), nil
}

func cutName(text string) (name, rest string, err error) {
	if rest = strings.TrimLeftFunc(text, func(r rune) bool { return !endsName(r) }); rest == text {
		return "", "", errors.New("a name is missing")
	}
	quote := text[:1]
	if quote != `"` && quote != "`" {
		return text[:len(text)-len(rest)], rest, nil
	}
	var parts []string // between doubled quotes
	for rest = text; strings.HasPrefix(rest, quote); {
		part, after, closed := strings.Cut(rest[1:], quote)
		if !closed {
			return "", "", fmt.Errorf("a closing %s is missing", quote)
		}
		parts, rest = append(parts, part), after
	}
	return strings.Join(parts, quote), rest, nil
}

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// String returns the path as CutPath reads it.
func (p Path) String() string {
	names := slices.Clone(p)
	for i, name := range names {
		if strings.ContainsFunc(name, endsName) || strings.ContainsAny(name, "\"`") {
			names[i] = quoted(name)
		}
	}
	return strings.Join(names, ".")
}

func (p Path) with(name string) Path { return append(slices.Clip(p), name) }

// ParseField parses a type and its nullability, for the field at the end of the path.
func (p Path) ParseField(text string) (schema.Field, error) {
	s, err := schema.Parse(quoted(p[len(p)-1]) + " " + text)
	if err == nil && len(s.Fields) > 1 {
		err = errors.New("it has more than one column")
	}
	if err != nil {
		return schema.Field{}, err
	}
	return s.Fields[0], nil
}

// slot is a position among the columns, or among the members of a nested type.
type slot struct {
	parent *schema.Type
	index  int  // -1 if there is no such member
	path   Path // in full, and spelled as in the schema
	inKey  bool // within a map's key
}

func (p slot) field() *schema.Field { return &p.parent.Fields[p.index] }

func find(t *schema.Type, name string) int { return schema.Schema{Fields: t.Fields}.Find(name) }

// enter returns the slot of a member of the field at p.
func (p slot) enter(name string) slot {
	t := &p.field().Type
	inner := slot{parent: t, index: find(t, name), inKey: p.inKey}
	if inner.index >= 0 {
		name = inner.field().Name
	}
	inner.path, inner.inKey = p.path.with(name), p.inKey || t.Kind == schema.Map && inner.index == 0
	return inner
}

// locate follows a path, whose last name need not exist. The path may leave out a list's "element" and a map's "value".
func (e *Editor) locate(path Path) (slot, error) {
	at := e.top()
	for _, name := range path {
		if at.index < 0 {
			return at, at.missing()
		}
		for {
			t := &at.field().Type
			if !t.Kind.IsNested() {
				return at, fmt.Errorf("%s is %s, so it has no field %q", at.path, t, name)
			}
			if t.Kind == schema.Struct || find(t, name) >= 0 {
				break
			}
			at = at.enter(t.Fields[len(t.Fields)-1].Name)
		}
		at = at.enter(name)
	}
	return at, nil
}

// existing is locate for a field that must be there.
func (e *Editor) existing(path Path) (slot, error) {
	at, err := e.locate(path)
	if err == nil && at.index < 0 {
		err = at.missing()
	}
	return at, err
}

func (p slot) missing() error {
	return fmt.Errorf("there is no %s among (%s); a name with a dot in it goes in double quotes", p.path, schema.Schema{Fields: p.parent.Fields})
}
