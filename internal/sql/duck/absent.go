//go:build !cgo

package duck

// Open fails, as DuckDB is not in this build.
func Open(string) (Engine, error) { return nil, ErrAbsent }
