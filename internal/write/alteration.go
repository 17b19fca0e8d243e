package write

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// AlterKind is a kind of Alteration. Its value is the flag of the alter command.
type AlterKind string

// The kinds of alteration, with the text that each takes.
const (
	AlterAdd    AlterKind = "add"    // address.zip string
	AlterRename AlterKind = "rename" // address.zip=postcode
	AlterDrop   AlterKind = "drop"   // address.zip
	AlterType   AlterKind = "type"   // id=int64, with "not null" or "null" to change that too, or with only those
	AlterSet    AlterKind = "set"    // merge=on-write, or merge= for the default
)

// Alteration is one change to a table's schema or options.
type Alteration struct {
	kind AlterKind
	text string

	path        evolve.Path
	field       schema.Field
	name, value string
}

// ParseAlteration reads the text of an alteration. versions.ParseAlteration has the syntax.
func ParseAlteration(kind AlterKind, text string) (Alteration, error) {
	a := Alteration{kind: kind, text: text}
	if err := a.parse(); err != nil {
		return Alteration{}, a.fault(err)
	}
	return a, nil
}

// AlterationError says why an alteration cannot be made.
type AlterationError struct {
	Kind AlterKind
	Text string
	Err  error
}

func (e *AlterationError) Error() string { return fmt.Sprintf("--%s %q: %v", e.Kind, e.Text, e.Err) }
func (e *AlterationError) Unwrap() error { return e.Err }

func (a *Alteration) fault(err error) error { return &AlterationError{a.kind, a.text, err} }

func malformed(example string) error {
	return fmt.Errorf(`write it like %s; a name with a dot, a space or "=" goes in double quotes`, example)
}

func (a *Alteration) parse() (err error) {
	if a.kind == AlterSet {
		var found bool
		if a.name, a.value, found = strings.Cut(a.text, "="); !found {
			return errors.New("write it like merge=on-write, or merge= for the default")
		}
		return lake.CheckOption(a.name, a.value)
	}
	var rest string
	if a.path, rest, err = evolve.CutPath(a.text); err != nil {
		return err
	}
	value, assigns := strings.CutPrefix(rest, "=")
	switch a.kind {
	case AlterAdd:
		if rest == "" || assigns {
			return malformed("'email string'")
		}
		a.field, err = a.path.ParseField(rest)
	case AlterType:
		if !assigns {
			return malformed("id=int64")
		}
		if only := onlyNullability().FindStringSubmatch(value); only != nil {
			a.field.Required = only[1] != ""
		} else {
			a.field, err = a.path.ParseField(value)
		}
	case AlterRename:
		to, after, err := evolve.CutPath(value)
		staysPut := len(to) == 1 || len(to) > 1 && slices.EqualFunc(to[:len(to)-1], a.path[:len(a.path)-1], strings.EqualFold)
		if !assigns || err != nil || after != "" || !staysPut {
			return malformed("old=new, or address.old=new for a field, which stays in its struct")
		}
		a.name = to[len(to)-1]
	case AlterDrop:
		if rest != "" {
			return malformed("email, or address.zip for a field")
		}
	default:
		err = errors.New("there is no such alteration")
	}
	return err
}

var (
	saysNullability = base.LazyRegexp(`(?i)\bnull\s*$`)
	onlyNullability = base.LazyRegexp(`(?i)^\s*(not\s+)?null\s*$`)
)

// apply makes the alteration in a schema.
func (a *Alteration) apply(e *evolve.Editor, hasRows bool) error {
	switch a.kind {
	case AlterAdd:
		return e.Add(a.path, a.field, hasRows)
	case AlterRename:
		return e.Rename(a.path, a.name)
	case AlterDrop:
		return e.Drop(a.path)
	case AlterType:
		return e.Retype(a.path, a.field, !saysNullability().MatchString(a.text))
	}
	return errors.New("it does not come from ParseAlteration")
}
