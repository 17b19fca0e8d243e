package lake

import (
	"errors"

	"lakefs-mount/internal/storage"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// The errors that callers test for with errors.Is. Package versions says what each means.
var (
	ErrNotFound       = meta.ErrNotFound
	ErrExists         = errors.New("already exists")
	ErrNotRows        = errors.New("not rows")
	ErrNotNewest      = errors.New("not the newest version")
	ErrConflict       = errors.New("conflict")
	ErrAttached       = errors.New("attached")
	ErrDamaged        = storage.ErrDamaged
	ErrUnavailable    = storage.ErrUnavailable
	ErrCopy           = errors.New("a copy")
	ErrClosed         = errors.New("closed")
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// Errorf is storage.Errorf, for the errors above.
func Errorf(kind error, format string, args ...any) error {
	return storage.Errorf(kind, format, args...)
}

// UnknownIfInDoubt turns kv.ErrInDoubt into ErrOutcomeUnknown, with advice. It is for a transaction that leaves no commit to look for.
func UnknownIfInDoubt(err error, wayOut string) error {
	switch {
	case !errors.Is(err, kv.ErrInDoubt):
		return err
	case errors.Is(err, ErrUnavailable):
		return Errorf(ErrOutcomeUnknown, "%v\nthe change may or may not have been made, so %s", err, wayOut)
	}
	return Errorf(ErrOutcomeUnknown, "%v; the change may or may not last, so check the disk and %s", err, wayOut)
}

// NotFound returns an error that matches ErrNotFound.
func NotFound(format string, args ...any) error { return Errorf(ErrNotFound, format, args...) }

// NotNewest returns the error of a write that expects another version to be the newest.
func NotNewest(table string, newest, expected int64) error {
	return Errorf(ErrNotNewest, "the newest version of %s is v%d, not v%d; read it again, then retry", table, newest, expected)
}
