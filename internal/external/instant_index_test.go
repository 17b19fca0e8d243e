package external

import (
	"fmt"
	"slices"
	"testing"
)

func TestAnInstantIndexThatIsOvertakenNumbersAgain(t *testing.T) {
	table := newFixture(t).table
	ours, theirs := &storedInstantIndex{table: table}, &storedInstantIndex{table: table}
	got := must(ours.Extend(t.Context(), func(known []string) []string {
		if len(known) == 0 {
			must(theirs.Extend(t.Context(), func([]string) []string { return []string{"theirs"} }))
		}
		return []string{fmt.Sprint("ours after ", len(known))}
	}))
	stored := must(theirs.Extend(t.Context(), func([]string) []string { return nil }))
	if want := []string{"theirs", "ours after 1"}; !slices.Equal(got, want) || !slices.Equal(stored, want) {
		t.Errorf("got %q and stored %q; want %q", got, stored, want)
	}
}
