// Package remote is what the clients of servers have in common: how long they wait, how they try again, and how they fail.
//
// A server's failure says nothing of the lake, so it never passes for damage, for a missing file or for an errno.
package remote

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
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

// IsOfTheWay reports whether a read has failed or been given up before it got to the data.
func IsOfTheWay(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, context.Canceled)
}

// TimeoutVariable is the environment variable that sets Timeout.
const TimeoutVariable = "LAKEFS_MOUNT_TIMEOUT"

// Timeout returns how long a server may stay silent or keep failing, and how long this process may before it is taken for dead.
func Timeout() (time.Duration, error) {
	text := os.Getenv(TimeoutVariable)
	if text == "" {
		return 30 * time.Second, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < time.Second || timeout > 24*time.Hour {
		return 0, Unavailable("%s takes a length of time from 1s to 24h, like 30s or 2m, not %q", TimeoutVariable, text)
	}
	return timeout, nil
}

// Patient returns a context that ends with ctx, but not in its first second. Any signal
// to a reader of the mount cancels its request, and must not fail one that is quick.
func Patient(ctx context.Context) (context.Context, context.CancelFunc) {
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

// Briefly returns a context for tidying up, in which each request gets only that second, so that a server that is down is not waited for twice.
func Briefly(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

// RestartTime is how long a server that refuses connections is waited for, unless it is known to be there.
const RestartTime = 3 * time.Second

// Backoff spaces the attempts at one thing. Its zero value allows no second one.
type Backoff struct {
	deadline time.Time
	pause    time.Duration
}

// NewBackoff allows attempts for some time from now.
func NewBackoff(budget time.Duration) Backoff {
	return Backoff{time.Now().Add(budget), 20 * time.Millisecond}
}

// Wait pauses, for longer each time, and reports whether to try again.
func (b *Backoff) Wait(ctx context.Context) bool {
	const longest = 2 * time.Second
	left := time.Until(b.deadline)
	if left <= 0 {
		return false
	}
	pause := min(b.pause/2+rand.N(b.pause), left)
	b.pause = min(2*b.pause, longest)
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
