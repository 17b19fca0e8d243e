//go:build cgo

package duck

// By default the bindings export all of DuckDB's symbols, for extensions. No extension is ever loaded, and
// resolving those symbols would take a quarter of the time of every small command.

// #cgo LDFLAGS: -Wl,--no-export-dynamic
import "C"
