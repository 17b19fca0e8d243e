package schema

import "strings"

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
