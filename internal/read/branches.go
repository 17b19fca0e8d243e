package read

import (
	"cmp"
	"context"
	"strings"

	"lakefs-mount/meta"
)

// BranchesFolder holds a folder for each branch, main included. The top of the tree does not list it, so that a copy or
// a pattern of the whole tree takes in one branch only. No table can have the name, as it starts with a dot.
const BranchesFolder = ".branches"

// SplitBranch splits a path like ".branches/nightly/people/v3". The rest is "." for the branch's own folder.
// For any other path, branch is empty and rest is the path.
func SplitBranch(path string) (branch, rest string) {
	below, isInside := strings.CutPrefix(path, BranchesFolder+"/")
	if !isInside {
		return "", path
	}
	branch, rest, _ = strings.Cut(below, "/")
	return branch, cmp.Or(rest, ".")
}

// Follow returns the tree of the branch that a path leads into, and the path in that tree.
// A path that leads to no table is returned as it is.
func (tr *Tree) Follow(path string) (*Tree, string) {
	branch, rest := SplitBranch(path)
	if branch == "" || strings.HasPrefix(rest, ".") {
		return tr, path
	}
	return tr.On(branch), rest
}

// branchFolder returns BranchesFolder or a branch's folder. The path starts with BranchesFolder, and leads to no table.
func (tr *Tree) branchFolder(ctx context.Context, path string) (*Node, error) {
	name, rest := SplitBranch(path)
	if name == "" {
		n := tr.root()
		n.List = tr.listBranches
		return n, nil
	} else if rest != "." {
		return nil, tr.On(name).NoTable(rest)
	}
	if _, err := meta.Query(ctx, tr.On(name), (*meta.Tx).Branch); err != nil {
		return nil, err
	}
	return tr.On(name).root(), nil
}

func (tr *Tree) listBranches(ctx context.Context) (children []Child, err error) {
	branches, err := meta.Query(ctx, tr, (*meta.Tx).Branches)
	for _, b := range branches {
		children = append(children, Child{Name: b.Name, isDir: true})
	}
	return children, err
}
