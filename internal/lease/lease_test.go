package lease

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"lakefs-mount/internal/spans"
)

func expectTaken(t *testing.T, b Board, name string, want ...spans.Span) {
	t.Helper()
	if got, err := b.Taken(t.Context(), nil, name); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s has the leases %v, %v; want %v", name, got, err, want)
	}
}

func take(t *testing.T, h *Holder, b Board, name string, first, last int64) {
	if err := h.Take(t.Context(), b, nil, name, spans.Span{First: first, Last: last}); err != nil {
		t.Fatal(err)
	}
}

func TestLeasesOverlapAndEndWithTheirHolder(t *testing.T) {
	b := Folder(t.TempDir())
	var one, other Holder
	take(t, &one, b, "t", 5, 9)
	take(t, &one, b, "t", Most, Most)
	take(t, &other, b, "t", 0, 0)
	take(t, &other, b, "t", 7, 12)
	take(t, &other, b, "u", 3, 3)
	expectTaken(t, b, "t", spans.Of(0), spans.Span{First: 5, Last: 12}, spans.Of(Most))
	other.Release()
	expectTaken(t, b, "t", spans.Span{First: 5, Last: 9}, spans.Of(Most))
	expectTaken(t, b, "u")
	if !one.Has(b, "t", spans.Of(9)) || one.Has(b, "t", spans.Of(10)) || other.Has(b, "t", spans.Of(0)) {
		t.Error("the holders are wrong about what they have")
	}
	one.Release()
}

func TestATimedLeaseLastsItsTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, timed := Folder(t.TempDir()), Timed{Term: time.Hour}
		take(t, timed.Holder(), b, "t", 1, 1)
		time.Sleep(9 * time.Minute)
		take(t, timed.Holder(), b, "t", 3, 3)
		time.Sleep(time.Hour)
		take(t, timed.Holder(), b, "t", 5, 5)
		expectTaken(t, b, "t", spans.Of(1), spans.Of(3), spans.Of(5))
		time.Sleep(2 * time.Minute)
		expectTaken(t, b, "t", spans.Of(5))
		time.Sleep(2 * time.Hour)
		expectTaken(t, b, "t")
	})
}
