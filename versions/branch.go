package versions

import (
	"cmp"
	"context"

	"lakefs-mount/internal/branch"
	"lakefs-mount/meta"
)

// MainBranch is the name of the branch that every lake has, and that Open gives.
const MainBranch = meta.Main

// ErrUnmerged means that a branch was not deleted, as it has commits that no merge has taken to another branch.
var ErrUnmerged = branch.ErrUnmerged

// Branch returns the same lake on a branch. Every method then works on that branch's tables. If there is no such branch, the error
// wraps ErrNotFound. The two share their caches and connections, so closing one closes both.
func (l *Lake) Branch(ctx context.Context, name string) (*Lake, error) {
	b, err := meta.Query(ctx, l.engine().On(name), (*meta.Tx).Branch)
	if err != nil {
		return nil, err
	}
	return (*Lake)(l.engine().On(b.Name).Handle()), nil
}

// BranchName returns the name of the branch that the lake is on.
func (l *Lake) BranchName() string { return cmp.Or(l.engine().Branch, MainBranch) }

// BranchInfo describes a branch.
//
//	Name     string
//	From     string     // the branch that it was made from; empty for main
//	Created  *Timestamp // nil for main
//	User     string     // who made it
//	Tables   int
//	Unmerged int64      // its commits, drops and renames that no merge has taken to another branch
//	Deleted  *Timestamp // nil unless it is deleted
type BranchInfo = branch.Info

// BranchOptions are the options of CreateBranch.
type BranchOptions struct {
	// From is a branch, or a tag of the whole lake, or a time. If it is empty, it is the lake's own branch as it is now.
	From string
	User string // as in WriteOptions
}

// CreateBranch makes a branch with every table and its history. It copies no data. If the name is taken, the error wraps ErrExists.
func (l *Lake) CreateBranch(ctx context.Context, name string, options BranchOptions) (BranchInfo, error) {
	return branch.Create{Name: name, From: options.From, User: options.User}.Run(ctx, l.engine().Lake)
}

// DeleteBranch deletes a branch. Unless force is set, it fails with ErrUnmerged if commits would be lost.
func (l *Lake) DeleteBranch(ctx context.Context, name string, force bool) (BranchInfo, error) {
	return branch.Delete{Name: name, Force: force}.Run(ctx, l.engine().Lake)
}

// UndeleteBranch brings back the branch of a name that was deleted last, unless vacuum has freed it. If as is not empty, it is the new name.
func (l *Lake) UndeleteBranch(ctx context.Context, name, as string) (BranchInfo, error) {
	return branch.Undelete{Name: name, As: as}.Run(ctx, l.engine().Lake)
}

// Branches describes main, and then the other branches ordered by name.
func (l *Lake) Branches(ctx context.Context) ([]BranchInfo, error) {
	return branch.List(ctx, l.engine().Lake)
}

// DeletedBranches describes the branches that UndeleteBranch can bring back, the last to be deleted first.
func (l *Lake) DeletedBranches(ctx context.Context) ([]BranchInfo, error) {
	return branch.ListDeleted(ctx, l.engine().Lake)
}
