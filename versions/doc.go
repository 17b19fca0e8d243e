// Package versions is the Go API of lakefs-mount: lakes of versioned tables.
//
// Every write is one atomic commit, durable when it returns, and serializable
// with those of all other goroutines and processes. A write that fails changes
// nothing, unless its error is ErrOutcomeUnknown. A version's rows never change
// except by a purge, and a read sees every commit that returned before it began.
//
// All types are safe for concurrent use.
package versions
