package threeway

import "lakefs-mount/internal/manifest"

// Adopter returns a function that reports whether some number of a source file's rows should reach the target through
// edit.Revision.Adopt, rather than as a copy. The target must want at least half of the file, and must not have that file
// already, since an Identity and a position name one row of a version.
func (t *Table) Adopter() func(f *manifest.File, rows int64) bool {
	held := make(map[string]bool, len(t.Target.Files))
	for i := range t.Target.Files {
		held[t.Target.Files[i].File.Identity()] = true
	}
	return func(f *manifest.File, rows int64) bool {
		stored := f.Rows
		if f.Growth != nil {
			stored = f.Growth.Rows
		}
		return t.Source.Adoptable && 2*rows >= stored && !held[f.Identity()]
	}
}
