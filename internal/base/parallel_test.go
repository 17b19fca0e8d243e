package base

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
)

func TestParallelStartsNoCallAfterAnErrorOrACancel(t *testing.T) {
	var called []int
	do := func(_ context.Context, i int) error {
		if called = append(called, i); i == 2 {
			return io.EOF
		}
		return nil
	}
	if err := Parallel(t.Context(), 5, 1, do); !errors.Is(err, io.EOF) || !slices.Equal(called, []int{0, 1, 2}) {
		t.Errorf("after an error, got %v and the calls %v", err, called)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Parallel(ctx, 5, 1, do); !errors.Is(err, context.Canceled) || len(called) != 3 {
		t.Errorf("after a cancel, got %v and the calls %v", err, called)
	}
}
