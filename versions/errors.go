package versions

import (
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/purge"
)

// Errors to test for with errors.Is. An input whose columns do not fit gives a *schema.MismatchError.
var (
	// ErrNotFound means that there is no such lake, table, version or path.
	ErrNotFound = lake.ErrNotFound
	// ErrExists means that a table's name, or an export's destination, is taken.
	ErrExists = lake.ErrExists
	// ErrNotRows means that a path is not a row folder or a file in one.
	ErrNotRows = lake.ErrNotRows
	// ErrNotNewest means that WriteOptions.IfVersion did not hold.
	ErrNotNewest = lake.ErrNotNewest
	// ErrConflict means that a merge changed nothing, as both sides have changed the same thing. The error is a *ConflictError.
	ErrConflict = lake.ErrConflict
	// ErrAttached means that a table cannot be written to, as it shows a table of another format.
	ErrAttached = lake.ErrAttached
	// ErrDamaged means that a file or the metadata of the lake cannot be read.
	ErrDamaged = lake.ErrDamaged
	// ErrUnavailable means that a server could not be reached, or has refused. Trying again later may succeed.
	ErrUnavailable = lake.ErrUnavailable
	// ErrCopy means that a lake may only be read, as it is a copy of a lake that has servers. See Lake.TakeOver.
	ErrCopy = lake.ErrCopy
	// ErrClosed means that the lake has been closed.
	ErrClosed = lake.ErrClosed
	// ErrOutcomeUnknown means that a write may or may not have committed.
	ErrOutcomeUnknown = lake.ErrOutcomeUnknown
	// ErrNotAllPurged means that a purge has erased what it could, but the error names places that may still hold the rows.
	// Deal with those places, and repeat the purge. Such an error is also an ErrOutcomeUnknown.
	ErrNotAllPurged = purge.ErrNotAllPurged
)
