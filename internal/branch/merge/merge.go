// Package merge takes the changes of one branch into another, three-way, as one joint commit.
//
// A merge reads the source and the merge base at one moment, and leases them, so the source's writers go on. It pairs tables by
// their origin, and decides names, drops and creates. It then locks the target's tables that the source has changed, and for each
// merges the definition and has package keyed or keyless merge the rows. The commit checks that the names and merge bases which the plan
// relied on still hold. If they do not, the merge is planned again.
//
// Nothing is committed if there is any conflict, but the merge still goes through all tables, so that it reports them all.
package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Merge takes in all that a branch has changed since the merge base.
type Merge struct {
	Source string // a branch
	Prefer threeway.Preference
	// Conflict, if set, gets every conflict. An error from it ends the merge.
	Conflict  func(threeway.Conflict) error
	Predicate Predicate
}

// Predicate is documented as threeway.Table.Predicate. Without one, overwrites with predicates are taken to overlap.
type Predicate = func(table, text string) *edit.Predicate

// LakeResult gives the field that Result embeds its public name.
type LakeResult = write.JointResult

// Result is documented as versions.MergeResult.
type Result struct {
	Source string `json:"source"`
	Target string `json:"target"`
	LakeResult
	Resolved int64 `json:"resolved,omitempty"`
}

// Run merges into the branch of a lake.
func (op Merge) Run(ctx context.Context, target *lake.Lake, options write.Options) (Result, error) {
	result := Result{Source: cmp.Or(op.Source, meta.Main), Target: cmp.Or(target.Branch, meta.Main)}
	switch {
	case !slices.Contains([]threeway.Preference{threeway.Neither, threeway.Source, threeway.Target}, op.Prefer):
		return result, fmt.Errorf("a merge can prefer the source or the target, not %q", op.Prefer)
	case schema.Fold(result.Source) == schema.Fold(result.Target):
		return result, fmt.Errorf("%s cannot be merged into itself; name another branch as the source", result.Source)
	case options.IfVersion != nil:
		return result, errors.New("a merge takes no expected version, as each table has its own")
	}
	var err error
	result.LakeResult, err = commit(ctx, target, lake.OpMerge, options, func(ctx context.Context, m *merger) (write.JointResult, error) {
		m.prefer, m.conflicts.report, m.predicate = op.Prefer, op.Conflict, op.Predicate
		defer func() { result.Resolved = m.resolved }()
		return op.attempt(ctx, m)
	})
	return result, err
}

func (op Merge) attempt(ctx context.Context, m *merger) (write.JointResult, error) {
	l := m.joint.Lake
	var (
		from     meta.Branch
		point    meta.Point
		ancestry *ancestry
	)
	err := l.View(ctx, func(tx *meta.Tx) (err error) {
		source := tx.On(op.Source)
		if from, err = source.Branch(); err != nil {
			return err
		}
		if point, err = branch.Now(source); err != nil {
			return err
		}
		if m.source, err = leasePoint(ctx, l.On(op.Source), tx, point); err != nil {
			return err
		}
		if m.nameRecords, err = write.NameTransactions(source, tx); err != nil {
			return err
		}
		into, err := m.readTarget(ctx, tx)
		if err == nil {
			ancestry, err = readAncestry(ctx, l, tx, point.Moment, into)
		}
		return err
	})
	if err != nil {
		return write.JointResult{}, err
	}
	if ancestry.isCrissCross() {
		var private *lake.Private
		if ctx, private, err = l.Private(ctx, m.joint.Options.DryRun); err != nil {
			return write.JointResult{}, err
		}
		defer private.Close(nil)
		if m.base, err = ancestry.virtualBase(ctx, private, op.Predicate); err != nil {
			return write.JointResult{}, fmt.Errorf("the branches have several merge bases, which cannot be combined: %w", err)
		}
		if m.joint.Options.DryRun { // only the private lake reads the objects of its dry run
			m.joint.Lake = private.Lake
		}
	} else {
		m.base = ancestry.bases[0]
	}

	m.sourceName = from.Name
	m.check = func(tx *meta.Tx) error {
		now, err := tx.On(op.Source).Branch()
		if errors.Is(err, lake.ErrNotFound) || err == nil && now.ID != from.ID {
			return lake.NotFound("the branch %q has been deleted meanwhile, so nothing was merged", from.Name)
		}
		return cmp.Or(err, branch.CheckMerge(tx, point, ancestry.moments))
	}
	m.finish = func(tx *meta.Tx, micros int64) error { return branch.RecordMerge(tx, point, micros) }
	return m.run(ctx)
}

// commit makes attempts at a joint commit until one is not overtaken. Each that is means that another write has succeeded.
func commit(ctx context.Context, target *lake.Lake, operation string, options write.Options,
	attempt func(context.Context, *merger) (write.JointResult, error),
) (write.JointResult, error) {
	for {
		m := &merger{joint: write.NewJoint(target, operation, options)}
		result, err := m.joint.Run(ctx, func(ctx context.Context) (write.JointResult, error) {
			if !options.DryRun && !target.IsPrivate() {
				unlock, err := target.SharedLock(ctx, lake.FamilyLock)
				if err != nil {
					return write.JointResult{}, err
				}
				defer unlock()
			}
			return attempt(ctx, m)
		})
		if !errors.Is(err, branch.ErrMoved) && !write.IsRedefined(err) {
			result.Tables = slices.DeleteFunc(result.Tables, func(t write.TableResult) bool { return t.Unchanged })
			return result, err
		}
	}
}
