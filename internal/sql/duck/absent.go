//go:build !cgo

package duck

import "errors"

// Open fails, as DuckDB is not in this build.
func Open(string) (Engine, error) {
	return nil, errors.New("this build has no SQL, as it was made without cgo; install a C++ compiler, and build again with CGO_ENABLED=1")
}
