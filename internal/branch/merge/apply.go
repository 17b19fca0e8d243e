package merge

import (
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// Apply is a merge between points that the caller gives, which leaves no link. A SQL transaction commits so.
type Apply struct {
	// Base and Source need only the tables that differ. The source's objects must stay until Run returns.
	Base, Source Snapshot
	Operation    string
	// Check may refuse the merge. It is called once the target's tables are locked, and again in the commit's transaction.
	Check func(*meta.Tx) error
	// Accept sees the effect on each table before the commit, and may refuse it. The effect may name objects of the source.
	Accept func(meta.Table, write.Effect) error
}

// Snapshot is a point, and the lake that has the metadata of its tables.
type Snapshot struct {
	Lake  *lake.Lake
	Point meta.Point
}

// Run commits to the branch of a lake. In a dry run, that lake's store must read the source's objects.
func (op Apply) Run(ctx context.Context, target *lake.Lake, options write.Options) (write.JointResult, error) {
	return commit(ctx, target, op.Operation, options, func(ctx context.Context, m *merger) (_ write.JointResult, err error) {
		if m.base, err = op.Base.lease(ctx); err != nil {
			return write.JointResult{}, err
		}
		if m.source, err = op.Source.lease(ctx); err != nil {
			return write.JointResult{}, err
		}
		m.check, m.accept = op.Check, op.Accept
		return m.runOnTarget(ctx)
	})
}
