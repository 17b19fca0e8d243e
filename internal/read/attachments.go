package read

import (
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
)

// Attachments reads the Delta Lake and Hudi tables that are attached to a lake. Package external implements it.
type Attachments interface {
	// Open returns a table with every commit that its source has finished.
	Open(ctx context.Context, t *Table) (Attached, error)
	// Resolve returns the node at a path in a table.
	Resolve(ctx context.Context, t *Table, segments []string) (*Node, error)
}

// Attached is an attached table at one moment.
type Attached interface {
	TableState
	// Versions returns the versions that the source still has.
	Versions() manifest.SpanSet
	// Snapshot returns a version, without counting its changes.
	Snapshot(version string) (*Snapshot, error)
	// Commits yields the commits, newest first.
	Commits(yield func(lake.Commit, error) bool)
}
