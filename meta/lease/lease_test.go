package lease

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"lakefs-mount/internal/manifest"
)

func expectTaken(t *testing.T, b Registry, name string, want ...manifest.Span) {
	t.Helper()
	if got, err := b.Taken(t.Context(), nil, name); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s has the leases %v, %v; want %v", name, got, err, want)
	}
}

func take(t *testing.T, h *Holder, b Registry, name string, first, last int64) {
	if err := h.Take(t.Context(), b, nil, name, manifest.Span{First: first, Last: last}); err != nil {
		t.Fatal(err)
	}
}

func TestLeasesOverlapAndEndWithTheirHolder(t *testing.T) {
	b := Folder(t.TempDir())
	var one, other Holder
	take(t, &one, b, "t", 5, 9)
	take(t, &one, b, "t", MaxNumber, MaxNumber)
	take(t, &other, b, "t", 0, 0)
	take(t, &other, b, "t", 7, 12)
	take(t, &other, b, "u", 3, 3)
	expectTaken(t, b, "t", manifest.SpanOf(0), manifest.Span{First: 5, Last: 12}, manifest.SpanOf(MaxNumber))
	other.Release()
	expectTaken(t, b, "t", manifest.Span{First: 5, Last: 9}, manifest.SpanOf(MaxNumber))
	expectTaken(t, b, "u")
	if !one.Has(b, "t", manifest.SpanOf(9)) || one.Has(b, "t", manifest.SpanOf(10)) || other.Has(b, "t", manifest.SpanOf(0)) {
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
		expectTaken(t, b, "t", manifest.SpanOf(1), manifest.SpanOf(3), manifest.SpanOf(5))
		time.Sleep(2 * time.Minute)
		expectTaken(t, b, "t", manifest.SpanOf(5))
		time.Sleep(2 * time.Hour)
		expectTaken(t, b, "t")
	})
}
