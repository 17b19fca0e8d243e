package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// Alteration is documented as versions.DiffAlteration.
type Alteration struct {
	Change string `json:"change"`
	Name   string `json:"name,omitempty"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// The values of Alteration.Change that concern one column.
const (
	addColumn    = "add"
	dropColumn   = "drop"
	renameColumn = "rename"
	retypeColumn = "type"
)

// String gives the alteration in words.
func (a Alteration) String() string {
	switch a.Change {
	case addColumn, dropColumn:
		return fmt.Sprintf("%s column %s %s", a.Change, label(a.Name), a.Before+a.After)
	case renameColumn:
		return fmt.Sprintf("rename column %s to %s", label(a.Before), label(a.After))
	}
	subject := strings.ReplaceAll(a.Change, "_", " ")
	if a.Change == retypeColumn {
		subject = "column"
	}
	if a.Name != "" {
		subject += " " + label(a.Name)
	}
	return fmt.Sprintf("%s: %s -> %s", subject, cmp.Or(a.Before, "(none)"), cmp.Or(a.After, "(none)"))
}

// alterations lists how the definitions of two versions differ.
func alterations(columns *view.Alignment, old, current *side) []Alteration {
	all := []Alteration{}
	newNames := map[string]string{} // of the renamed columns
	for _, c := range columns.Changes {
		path := func(f *schema.Field) string { return strings.Join(append(slices.Clip(c.Parent), f.Name), ".") }
		switch {
		case c.Old == nil:
			all = append(all, Alteration{Change: addColumn, Name: path(c.New), After: typeOf(c.New)})
		case c.New == nil:
			all = append(all, Alteration{Change: dropColumn, Name: path(c.Old), Before: typeOf(c.Old)})
		default:
			if c.Old.Name != c.New.Name {
				all, newNames[path(c.Old)] = append(all, Alteration{renameColumn, path(c.New), path(c.Old), path(c.New)}), path(c.New)
			}
			if c.IsRetyped() {
				all = append(all, Alteration{retypeColumn, path(c.New), typeOf(c.Old), typeOf(c.New)})
			}
		}
	}
	compareColumns := func(change string, before, after []string) {
		if !slices.EqualFunc(before, after, func(was, is string) bool { return cmp.Or(newNames[was], was) == is }) {
			all = append(all, Alteration{Change: change, Before: strings.Join(before, ","), After: strings.Join(after, ",")})
		}
	}
	was, is := old.rows.Projection.Table(), current.rows.Projection.Table()
	compareColumns("key", keyNames(was), keyNames(is))
	compareColumns("partition_by", was.PartitionBy, is.PartitionBy)
	if a, b := old.definition, current.definition; a != nil && b != nil {
		compareColumns("precombine", a.NamesOf(a.Precombine), b.NamesOf(b.Precombine))
		names := slices.AppendSeq(slices.Collect(maps.Keys(a.Options)), maps.Keys(b.Options))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			if a.Options[name] != b.Options[name] {
				all = append(all, Alteration{"option", name, a.Options[name], b.Options[name]})
			}
		}
	}
	return all
}

func typeOf(f *schema.Field) string {
	switch {
	case f.Untyped:
		return "untyped"
	case f.Required:
		return f.Type.String() + " not null"
	}
	return f.Type.String()
}

func keyNames(t view.Table) (names []string) {
	for _, column := range t.Key {
		names = append(names, t.Schema.Fields[column].Name)
	}
	return names
}

// label returns a name as it is, or in quotes if it could be taken for part of the line around it.
func label(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	}) {
		return strconv.Quote(name)
	}
	return name
}
