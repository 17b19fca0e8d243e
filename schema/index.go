package schema

import "strings"

// Fold returns what names that differ only in letter case have in common.
func Fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// Index finds many columns by name, in less time than Schema.Find.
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
