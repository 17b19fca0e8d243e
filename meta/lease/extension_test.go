package lease

import (
	"errors"
	"slices"
	"testing"

	"lakefs-mount/internal/manifest"
)

// refusing is a registry that can be made to refuse new leases.
type refusing struct {
	Registry
	isDown bool
}

func (r *refusing) Open() (Group, error) {
	if r.isDown {
		return nil, errors.New("the registry is down")
	}
	return r.Registry.Open()
}

func TestAnExtendedLeaseOutlastsItsHolder(t *testing.T) {
	for _, isDown := range []bool{false, true} {
		registry, all, kept := &refusing{Registry: Folder(t.TempDir())}, manifest.Span{First: 1, Last: 9}, manifest.SpanOf(3)
		expect := func(want ...manifest.Span) {
			t.Helper()
			if got, err := registry.Taken(t.Context(), nil, "t"); err != nil || !slices.Equal(got, want) {
				t.Errorf("the leases are %v, %v; want %v", got, err, want)
			}
		}
		var holder Holder
		if err := holder.Take(t.Context(), registry, nil, "t", all); err != nil {
			t.Fatal(err)
		}
		if holder.Extend(registry, "t", manifest.SpanOf(10)) != nil {
			t.Error("a lease that was never taken can be extended")
		}
		holder.Extend(registry, "t", manifest.SpanOf(5))()
		first, second := holder.Extend(registry, "t", kept), holder.Extend(registry, "t", kept)
		if registry.isDown = isDown; isDown {
			kept = all
		}
		holder.Release()
		first()
		first()
		expect(kept)
		second()
		expect()
	}
}
