package external

import (
	"fmt"
	"slices"
	"testing"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/schema"
)

func TestALedgerThatIsOvertakenNumbersAgain(t *testing.T) {
	l := must(lake.OpenOrNew(t.TempDir()))
	must(write.Create{Schema: must(schema.Parse("id int64"))}.Run(t.Context(), l, "t", write.Options{}))
	table := must(l.Table(t.Context(), "t"))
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

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
