package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakefs-mount/internal/base"
)

var (
	// ErrDamaged means that something which the lake has stored cannot be read.
	ErrDamaged = errors.New("the lake is damaged")
	// ErrUnavailable means that a server did not do what it was asked, for a reason that is not in the data.
	ErrUnavailable = errors.New("a server is unavailable")
	// ErrInDoubt marks a failed Commit that may have written the file all the same.
	ErrInDoubt = errors.New("the object may have been written")
)

// Damage is an ErrDamaged that says what is damaged.
type Damage string

func (d Damage) Error() string { return string(d) }
func (Damage) Unwrap() error   { return ErrDamaged }

type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return e.message }
func (e *kindError) Unwrap() error { return e.kind }

// Errorf returns an error that has the formatted message alone, and matches kind.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

// Unavailable returns an ErrUnavailable that keeps only the text of its causes.
func Unavailable(format string, args ...any) error { return Errorf(ErrUnavailable, format, args...) }

// TooLarge returns the error of Backend.ReadFile for a file over the limit.
func TooLarge(limit int64) error {
	return fmt.Errorf("it has more than %d bytes, which is the limit", limit)
}

// IsUnreachable reports whether an error says nothing about the data, because a server failed or the caller gave up.
func IsUnreachable(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, context.Canceled)
}

// WithGracePeriod returns a context that ends with ctx, but not before base.QuietWait has passed.
// Any signal to a reader of the mount cancels its request, and that must not fail a quick request.
func WithGracePeriod(ctx context.Context) (context.Context, context.CancelFunc) {
	graced, cancel := context.WithCancel(context.WithoutCancel(ctx))
	timer := time.AfterFunc(base.QuietWait, func() {
		select {
		case <-ctx.Done():
			cancel()
		case <-graced.Done():
		}
	})
	return graced, func() {
		timer.Stop()
		cancel()
	}
}

// CleanupContext returns a canceled context for cleaning up after a failure.
// Each request gets only its grace period, so a server that is down is not waited for a second time.
func CleanupContext(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}
