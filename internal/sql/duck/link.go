//go:build cgo

package duck

// The bindings export all of DuckDB's symbols, for extensions. None is ever loaded, and resolving
// those symbols would take a quarter of the time of every small command.

// #cgo LDFLAGS: -Wl,--no-export-dynamic
import "C"
