// Package base holds the few small helpers that every layer uses: a buffer pool, an LRU memo, patterns
// that compile on first use, escaping for terminals, a parallel loop, and the notice of a long wait.
//
// It knows nothing about tables, and imports no other package of the project. Below it, metrics holds the
// Prometheus metrics, listen opens ports, and testutil has the helpers that tests share.
package base
