package branch

import (
	"cmp"
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// Info is documented as versions.BranchInfo.
type Info struct {
	Name     string          `json:"name"`
	From     string          `json:"from,omitempty"`
	Created  *lake.Timestamp `json:"created,omitempty"`
	User     string          `json:"user,omitempty"`
	Tables   int             `json:"tables"`
	Unmerged int64           `json:"unmerged"`
	Deleted  *lake.Timestamp `json:"deleted,omitempty"`
}

func infoOf(b meta.Branch, tables int, unmerged int64) Info {
	timestamp := func(micros int64) *lake.Timestamp {
		if micros == 0 {
			return nil
		}
		return &lake.Timestamp{Time: lake.TimeOf(micros)}
	}
	return Info{Name: b.Name, From: b.From, Created: timestamp(b.Created), User: b.User, Tables: tables, Unmerged: unmerged, Deleted: timestamp(b.Deleted)}
}

// List describes main, and then the other branches ordered by name.
func List(ctx context.Context, l *lake.Lake) ([]Info, error) {
	return list(ctx, l, (*meta.Tx).Branches)
}

// ListDeleted describes the branches that can be brought back, the last deleted first.
func ListDeleted(ctx context.Context, l *lake.Lake) ([]Info, error) {
	return list(ctx, l, deletedBranches)
}

func list(ctx context.Context, l *lake.Lake, read func(*meta.Tx) ([]meta.Branch, error)) ([]Info, error) {
	return meta.Query(ctx, l, func(tx *meta.Tx) ([]Info, error) {
		branches, err := read(tx)
		if err != nil {
			return nil, err
		}
		return describeAll(tx, branches)
	})
}

// Describe describes one branch, which may be deleted.
func Describe(tx *meta.Tx, b meta.Branch) (Info, error) {
	infos, err := describeAll(tx, []meta.Branch{b})
	return infos[0], err
}

func describeAll(tx *meta.Tx, branches []meta.Branch) ([]Info, error) {
	living, err := tx.Branches()
	g, graphErr := ReadGraph(tx)
	infos, err := make([]Info, len(branches)), cmp.Or(err, graphErr)
	for i := 0; i < len(branches) && err == nil; i++ {
		var tables []meta.Table
		tables, err = tx.TablesOf(branches[i])
		infos[i] = infoOf(branches[i], len(tables), g.unmerged(branches[i], living))
	}
	return infos, err
}

// unmerged counts the writes that a branch has, its own and those of deleted branches, and that no other living branch has
// taken in. A branch that was made from it does not count, since having its commits was nobody's decision.
func (g *Graph) unmerged(b meta.Branch, living []meta.Branch) (writes int64) {
	if b.ID == "" {
		return 0
	}
	var others []meta.Moment
	for _, other := range living {
		if !g.wasMadeFrom(other.ID, b.ID) {
			others = append(others, HeadOf(other))
		}
	}
	merged := g.contents(others...)
	for id, has := range g.contents(HeadOf(b)) {
		writes += max(has.Writes-merged[id].Writes, 0)
	}
	return writes
}

// wasMadeFrom reports whether a branch is another, or was made from it through any number of steps.
func (g *Graph) wasMadeFrom(id, other string) bool {
	for id != other && id != "" && len(g.into[id]) > 0 {
		id = g.creation(id).From.Branch
	}
	return id == other
}
