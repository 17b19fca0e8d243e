// Package remote is what the clients of servers have in common: how long they wait, how they try again, and how they fail.
//
// A server's failure says nothing of the lake, so it never passes for damage, for a missing file or for an errno.
package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakefs-mount/internal/base"
)

// ErrUnavailable means that a server did not do what it was asked, for a reason that is not in the data.
var ErrUnavailable = errors.New("a server is unavailable")

type unavailable string

func (u unavailable) Error() string { return string(u) }
func (unavailable) Unwrap() error   { return ErrUnavailable }

// Unavailable returns an ErrUnavailable that keeps only the text of its causes.
func Unavailable(format string, args ...any) error { return unavailable(fmt.Sprintf(format, args...)) }

// IsUnreachable reports whether a read has failed or been given up before it got to the data.
func IsUnreachable(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, context.Canceled)
}

// WithGracePeriod returns a context that ends with ctx, but not in its first second. Any signal
// to a reader of the mount cancels its request, and must not fail one that is quick.
func WithGracePeriod(ctx context.Context) (context.Context, context.CancelFunc) {
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	timer := time.AfterFunc(base.QuietWait, func() {
		select {
		case <-ctx.Done():
			cancel()
		case <-patient.Done():
		}
	})
	return patient, func() {
		timer.Stop()
		cancel()
	}
}

// CleanupContext returns a context for tidying up, in which each request gets only that second, so that a server that is down is not waited for twice.
func CleanupContext(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}
