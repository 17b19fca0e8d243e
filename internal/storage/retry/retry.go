// Package retry repeats requests to servers while they fail in a way that may pass.
//
// A backend marks such a failure as [Transient], and [Wrap] repeats the backend's calls. Attempts are limited by time,
// not by number, and a broken download resumes where it stopped; the AWS SDK's own retries do neither.
// A backend calls [Do] itself only for the steps of an operation with many requests, such as the parts of an upload.
package retry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/cenkalti/backoff/v5"

	"lakefs-mount/internal/storage"
)

// Transient is a failure that may pass, so that its request is worth repeating.
type Transient struct {
	Err error
	// Budget is how long to keep trying. It counts from the first failure, which may be a stall that took a whole timeout.
	Budget time.Duration

	madeProgress bool // the budget starts again
}

func (t Transient) Error() string { return t.Err.Error() }
func (t Transient) Unwrap() error { return t.Err }

// Do calls attempt until its result is not Transient, or the budget is spent. Its own error is never Transient.
func Do(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := storage.WithGracePeriod(ctx)
	defer cancel()
	var pauses *Backoff
	for {
		err := attempt(ctx)
		failure, isTransient := errors.AsType[Transient](err)
		if !isTransient {
			return err
		}
		if pauses == nil || failure.madeProgress {
			pauses = new(NewBackoff(failure.Budget))
		}
		if !pauses.Wait(ctx) {
			return cmp.Or(ctx.Err(), failure.Err)
		}
	}
}

// Value is Do for an attempt that has a result.
func Value[T any](ctx context.Context, attempt func(context.Context) (T, error)) (result T, err error) {
	err = Do(ctx, func(ctx context.Context) (err error) {
		result, err = attempt(ctx)
		return err
	})
	return result, err
}

// Wrap returns a backend that repeats the calls of another. It leaves Create to the backend, because only
// the backend can send part of a file again, or find out whether a write with no reply has succeeded.
func Wrap(backend storage.Backend) storage.Backend { return retrying{backend} }

type retrying struct{ storage.Backend }

func (r retrying) Unwrap() storage.Backend { return r.Backend }

func (r retrying) Stat(ctx context.Context, name string) (storage.Info, error) {
	return Value(ctx, func(ctx context.Context) (storage.Info, error) { return r.Backend.Stat(ctx, name) })
}

func (r retrying) List(ctx context.Context, folder string) ([]storage.Entry, error) {
	return Value(ctx, func(ctx context.Context) ([]storage.Entry, error) { return r.Backend.List(ctx, folder) })
}

func (r retrying) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	return Value(ctx, func(ctx context.Context) ([]byte, error) { return r.Backend.ReadFile(ctx, name, limit) })
}

func (r retrying) Sync(ctx context.Context, folder string) error {
	return Do(ctx, func(ctx context.Context) error { return r.Backend.Sync(ctx, folder) })
}

func (r retrying) Delete(ctx context.Context, name string) error {
	return Do(ctx, func(ctx context.Context) error { return r.Backend.Delete(ctx, name) })
}

func (r retrying) Fetch(ctx context.Context, name string, whole storage.Range, w io.Writer) error {
	download := &download{w, whole}
	return Do(ctx, func(ctx context.Context) error {
		before := download.rest
		err := r.Backend.Fetch(ctx, name, before, download)
		failure, isTransient := errors.AsType[Transient](err)
		switch {
		case !isTransient:
			return err
		case download.rest.Size == 0:
			return nil
		}
		failure.madeProgress = download.rest != before
		return failure
	})
}

// download passes bytes on, and tracks the range that is still to come.
type download struct {
	to   io.Writer
	rest storage.Range
}

func (d *download) Write(data []byte) (int, error) {
	n, err := d.to.Write(data)
	d.rest.Offset += int64(n)
	d.rest.Size -= int64(n)
	return n, err
}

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
