package mirror

import "testing"

// Shrink makes manifests and splits small for the length of a test.
func Shrink(t *testing.T, entries int, split int64) {
	wasEntries, wasSplit := manifestEntries, splitBytes
	manifestEntries, splitBytes = entries, split
	t.Cleanup(func() { manifestEntries, splitBytes = wasEntries, wasSplit })
}
