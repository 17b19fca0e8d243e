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

func TestSpreadCallsEachNumberOnceAndReturnsTheFirstError(t *testing.T) {
	calls := make([]int, 100)
	if err := Spread(len(calls), 3, func(i int) error { calls[i]++; return nil }); err != nil || !slices.Equal(calls, slices.Repeat([]int{1}, len(calls))) {
		t.Errorf("got %v and the calls %v", err, calls)
	}
	failures := []error{40: io.EOF, 41: io.ErrShortWrite, 99: nil}
	if err := Spread(len(failures), 3, func(i int) error { return failures[i] }); !errors.Is(err, io.EOF) || spreading.Load() != 0 {
		t.Errorf("got %v, and %d goroutines still count as busy", err, spreading.Load())
	}
}
