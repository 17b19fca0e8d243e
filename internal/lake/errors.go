package lake

import (
	"errors"
	"fmt"

	"lakefs-mount/internal/storage"
	"lakefs-mount/meta/kv"
)

// Errors to test for with errors.Is. An input whose columns do not fit gives a *schema.MismatchError.
var (
	// ErrNotFound means that there is no such lake, table, version or path.
	ErrNotFound = errors.New("not found")
	// ErrExists means that a table's name, or an export's destination, is taken.
	ErrExists = errors.New("already exists")
	// ErrNotRows means that a path is not a row folder or a file in one.
	ErrNotRows = errors.New("not rows")
	// ErrNotNewest means that WriteOptions.IfVersion did not hold.
	ErrNotNewest = errors.New("not the newest version")
	// ErrAttached means that a table cannot be written to, because it shows a Delta or Hudi table.
	ErrAttached = errors.New("attached")
	// ErrDamaged means that a file or the metadata of the lake cannot be read.
	ErrDamaged = storage.ErrDamaged
	// ErrUnavailable means that a server could not be reached, or has refused. Trying again later may succeed.
	ErrUnavailable = storage.ErrUnavailable
	// ErrCopy means that a lake may only be read, as it is a copy of one that has servers. See Lake.TakeOver.
	ErrCopy = errors.New("a copy")
	// ErrClosed means that Lake.Close has been called.
	ErrClosed = errors.New("closed")
	// ErrOutcomeUnknown means that a write may or may not have committed.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// kindError is a message for the user that also matches one of the errors above.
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
