package retry

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/cenkalti/backoff/v5"

	"lakefs-mount/internal/storage"
)

const timeoutVariable = "LAKEFS_MOUNT_TIMEOUT"

// Timeout returns how long a server may stay silent or keep failing. A server takes this process for dead after the same time.
func Timeout() (time.Duration, error) {
	text := cmp.Or(os.Getenv(timeoutVariable), "30s")
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < time.Second || timeout > 24*time.Hour {
		return 0, storage.Unavailable("%s takes a length of time from 1s to 24h, like 30s or 2m, not %q", timeoutVariable, text)
	}
	return timeout, nil
}

// RestartTime is how long to wait for a server that refuses connections and has never answered this process.
const RestartTime = 3 * time.Second

// Backoff is an exponential backoff that ends at a deadline. The last pause is shortened, so that an attempt is made at the deadline.
type Backoff struct {
	pauses   backoff.ExponentialBackOff
	deadline time.Time
}

// NewBackoff allows attempts for some time from now.
func NewBackoff(budget time.Duration) Backoff {
	pauses := backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 2 * time.Second}
	return Backoff{pauses, time.Now().Add(budget)}
}

// Wait pauses, and reports whether to try again.
func (b *Backoff) Wait(ctx context.Context) bool {
	left := time.Until(b.deadline)
	if left <= 0 {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(min(b.pauses.NextBackOff(), left)):
		return true
	}
}
