// Package read presents a lake as one tree of paths, which the mount, export, show, SQL and the Go API share.
// A table's folder holds row folders (latest, v3, tags/NAME, at/TIME, changes/A..B, incremental/A..B, diff/A..B) and JSON documents.
//
// A read sees every commit that returned before it began. The rows that it gets are of one whole version, and are leased, so
// vacuum keeps them. A file name from any listing keeps its content for as long as its version is kept, even after latest/ has moved on.
//
// This package resolves a path to manifest entries or changes, takes the leases, and exports rows.
// Package view turns those entries into served files and batches of rows.
package read
