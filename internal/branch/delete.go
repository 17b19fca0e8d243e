package branch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// ErrUnmerged is documented as versions.ErrUnmerged.
var ErrUnmerged = errors.New("unmerged commits")

// Delete takes a branch's name away. The branch can be brought back until vacuum frees it.
type Delete struct {
	Name  string
	Force bool // delete it even if it has unmerged commits
	// Check, if set, sees the branch in the transaction that would delete it, and may refuse.
	Check func(Info) error
}

// Run commits the operation.
func (op Delete) Run(ctx context.Context, l *lake.Lake) (info Info, err error) {
	if meta.IsMain(op.Name) {
		return info, errors.New("the branch main cannot be deleted")
	} else if err := checkIsLake(l); err != nil {
		return info, err
	}
	defer l.AwaitLookups()
	err = l.Update(ctx, func(tx *meta.Tx) error {
		b, err := tx.On(op.Name).Branch()
		if err != nil {
			return err
		}
		deleted := b
		deleted.Deleted = tx.Now().UnixMicro()
		if info, err = Describe(tx, deleted); err != nil {
			return err
		} else if info.Unmerged > 0 && !op.Force {
			return lake.Errorf(ErrUnmerged, "the branch %q has %s; merge it first, or delete it with --force",
				b.Name, english.Plural(int(info.Unmerged), "unmerged commit", ""))
		}
		if op.Check != nil {
			if err := op.Check(info); err != nil {
				return err
			}
		}
		return tx.ReplaceBranch(b, deleted)
	})
	return info, lake.UnknownIfInDoubt(err, "list the branches before you retry")
}

// Undelete brings back the branch of a name that was deleted last.
type Undelete struct {
	Name string
	As   string // if set, the branch's new name
}

// Run commits the operation.
func (op Undelete) Run(ctx context.Context, l *lake.Lake) (info Info, err error) {
	if err := cmp.Or(CheckName(cmp.Or(op.As, op.Name)), checkIsLake(l)); err != nil {
		return info, err
	}
	err = l.Update(ctx, func(tx *meta.Tx) error {
		deleted, err := deletedBranches(tx)
		at := slices.IndexFunc(deleted, func(b meta.Branch) bool { return b.HasName(op.Name) })
		if err == nil && at < 0 {
			err = lake.NotFound("there is no deleted branch %q; vacuum may have freed it", op.Name)
		}
		if err != nil {
			return err
		}
		b := deleted[at]
		b.Name, b.Deleted = cmp.Or(op.As, b.Name), 0
		if err := checkIsFree(tx, b.Name); errors.Is(err, lake.ErrExists) {
			return lake.Errorf(lake.ErrExists, "another branch is named %q now; bring the deleted one back under a new name with --as", b.Name)
		} else if err != nil {
			return err
		}
		if info, err = Describe(tx, b); err != nil {
			return err
		}
		return tx.ReplaceBranch(deleted[at], b)
	})
	return info, lake.UnknownIfInDoubt(err, "list the branches before you retry")
}

// deletedBranches returns the branches that can be brought back, the last deleted first.
func deletedBranches(tx *meta.Tx) ([]meta.Branch, error) {
	deleted, err := tx.DeletedBranches()
	slices.SortFunc(deleted, func(a, b meta.Branch) int { return cmp.Compare(b.Deleted, a.Deleted) })
	return deleted, err
}
