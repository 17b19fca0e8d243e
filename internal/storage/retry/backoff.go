package retry

import (
	"context"
	"math/rand/v2"
	"os"
	"time"

	"lakefs-mount/internal/storage"
)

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
		return 0, storage.Unavailable("%s takes a length of time from 1s to 24h, like 30s or 2m, not %q", TimeoutVariable, text)
	}
	return timeout, nil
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
