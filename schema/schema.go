// Package schema describes the columns of a table: names, types and field ids.
//
// Names match in any letter case, so two fields of one struct never differ by
// case alone. A field id is unique in its table, nested fields included, and is
// never reused. The package does no I/O, and no method changes its receiver's
// fields, so a Schema can be shared between goroutines.
package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on a schema.
const (
	MaxColumns   = 10_000 // counting every scalar inside nested types
	MaxDepth     = 32     // lists, maps and structs inside one another
	MaxPrecision = 38     // the widest decimal that common readers keep exact
)

// Field is a column, or a member of a nested type.
type Field struct {
	ID       int32 // 0 until the field belongs to a table
	Name     string
	Type     Type
	Required bool // "not null"
	// Masked asks pandas for its nullable dtype (Int64, boolean, Float64).
	// Without it, pandas reads integers as floats as soon as one is null.
	Masked bool
	// Untyped marks a field that holds only nulls and has no declared type. It takes the type of its first values. Until then, Type
	// is a string, or float64 if the field came from pandas.
	Untyped bool
	// Inferred marks a precombine column that is a string although nobody has declared it
	// one. Its values compare by what they spell, so that "10" follows "9".
	Inferred bool
	// Declared marks a precombine column that was declared a string, so that it compares as
	// text. Older releases set neither mark.
	Declared bool
}

// String returns the field as Parse reads it.
func (f Field) String() string {
	text := quoteName(f.Name) + " " + f.Type.String()
	if f.Required {
		text += " not null"
	}
	return text
}

// Schema is an ordered list of columns.
type Schema struct {
	Fields []Field
}

// String returns the schema as Parse reads it.
func (s Schema) String() string {
	texts := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		texts[i] = f.String()
	}
	return strings.Join(texts, ", ")
}

// Find returns the position of the column with this name in any letter case, or -1.
func (s Schema) Find(name string) int {
	return slices.IndexFunc(s.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Validate reports why s cannot describe rows: a missing or repeated name, or a limit.
func (s Schema) Validate() error {
	if len(s.Fields) == 0 {
		return errors.New("there are no columns")
	}
	columns := 0
	return validate(s.Fields, 0, &columns)
}

var errTooDeep = fmt.Errorf("types are nested more than %d deep, which is the limit; flatten them", MaxDepth)

func validate(fields []Field, depth int, columns *int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	seen := make(map[string]string, len(fields))
	for i, f := range fields {
		if f.Name == "" {
			return fmt.Errorf("column %d has no name; give it one", i+1)
		}
		if !utf8.ValidString(f.Name) || strings.ContainsRune(f.Name, 0) {
			return fmt.Errorf("the column name %q is not UTF-8 text; rename it", f.Name)
		}
		folded := Fold(f.Name)
		if other, repeated := seen[folded]; repeated {
			return fmt.Errorf("columns %q and %q have the same name, as letter case does not count; rename one", other, f.Name)
		}
		seen[folded] = f.Name

		switch {
		case !f.Type.Kind.IsNested():
			if *columns++; *columns > MaxColumns {
				return fmt.Errorf("there are more than %d columns, which is the limit; split the table or use a map", MaxColumns)
			}
		case len(f.Type.Fields) == 0:
			return fmt.Errorf("%q is a %s with no fields, which Parquet cannot hold; remove it", f.Name, f.Type.Kind)
		case f.Type.Kind == Map && f.Type.Fields[0].Type.Kind == JSON:
			return fmt.Errorf("%q is a map with json keys, of which two may mean the same; make them strings", f.Name)
		default:
			if err := validate(f.Type.Fields, depth+1, columns); err != nil {
				return err
			}
		}
	}
	return nil
}

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func quoteName(name string) string {
	if name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) }) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// MismatchError says that an input's columns do not fit a table.
type MismatchError struct {
	Reason string // what does not fit, and the way out
	// Unknown is the input's column that the table lacks, if that is the reason.
	Unknown string
	Table   Schema
	Input   Schema
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("%s\n  table schema: %s\n  input schema: %s", e.Reason, e.Table, e.Input)
}

// Fold returns a name's case-folded form. Two names match exactly when their folded forms are equal.
func Fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// Index finds columns by name in constant time. Use it in place of Schema.Find for many lookups.
type Index struct{ positions map[string]int }

// Index returns an Index of the columns.
func (s Schema) Index() Index {
	positions := make(map[string]int, len(s.Fields))
	for i, f := range s.Fields {
		positions[Fold(f.Name)] = i
	}
	return Index{positions}
}

// Find returns the position of the column with this name in any letter case, or -1.
func (x Index) Find(name string) int {
	if i, found := x.positions[Fold(name)]; found {
		return i
	}
	return -1
}
