package merge

import (
	"context"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// ancestry is the merge bases of two sides, with all that it takes to combine them.
type ancestry struct {
	moments []meta.Moment // oldest first
	bases   []state       // at those moments
	// below has an entry for each base after the first: the ancestry of that base and of those before it.
	below []*ancestry
}

// doubts is where the parts of a virtual base conflict, by the origin of the table.
type doubts struct {
	unsettled map[string]bool // the base says nothing of these tables
	disputes  map[string]threeway.Disputes
}

// readAncestry finds the merge bases of two moments, and leases their tables.
func readAncestry(ctx context.Context, l *lake.Lake, tx *meta.Tx, source, target meta.Moment) (*ancestry, error) {
	graph, err := branch.ReadGraph(tx)
	if err != nil {
		return nil, err
	}
	var read func(a, b []meta.Moment) (*ancestry, error)
	read = func(a, b []meta.Moment) (*ancestry, error) {
		moments := graph.Bases(a, b)
		found := &ancestry{moments: moments}
		if len(moments) == 0 {
			return nil, lake.Errorf(lake.ErrDamaged, "the lake's metadata is damaged (restore it from a copy): two branches have no merge base")
		}
		for i, moment := range moments {
			point, err := branch.PointOf(tx, moment)
			if err != nil {
				return nil, err
			}
			base, err := leasePoint(ctx, l, tx, point)
			if found.bases = append(found.bases, base); err == nil && i > 0 {
				var below *ancestry
				below, err = read(moments[:i], moments[i:i+1])
				found.below = append(found.below, below)
			}
			if err != nil {
				return nil, err
			}
		}
		return found, nil
	}
	return read([]meta.Moment{source}, []meta.Moment{target})
}

func (a *ancestry) isCrissCross() bool { return len(a.bases) > 1 }

// virtualBase merges the bases with one another in a private lake, as git's recursive merge does.
//
// Where they conflict, each side has since settled that in its own way, and the virtual base must agree with neither. So it
// marks those rows and cells as disputed. Any other conflict leaves its table unsettled.
func (a *ancestry) virtualBase(ctx context.Context, private *lake.Private, predicate Predicate) (state, error) {
	if !a.isCrissCross() {
		return a.bases[0], nil
	}
	l, err := private.NewBranch(ctx)
	if err != nil {
		return state{}, err
	}
	err = l.Update(ctx, func(tx *meta.Tx) (err error) {
		for i := 0; i < len(a.bases[0].tables) && err == nil; i++ {
			_, err = private.Fork(tx, a.bases[0].tables[i].entry, a.bases[0].tables[i].number)
		}
		return err
	})
	found := doubts{map[string]bool{}, map[string]threeway.Disputes{}}
	for i := 0; i < len(a.below) && err == nil; i++ {
		var base state
		if base, err = a.below[i].virtualBase(ctx, private, predicate); err == nil {
			_, err = commit(ctx, l, lake.OpMerge, write.Options{}, func(ctx context.Context, m *merger) (write.JointResult, error) {
				m.base, m.source, m.doubts, m.predicate = base, a.bases[i+1], found, predicate
				return m.runOnTarget(ctx)
			})
		}
	}
	if err != nil {
		return state{}, err
	}
	return meta.Query(ctx, l, func(tx *meta.Tx) (state, error) {
		point, err := branch.Now(tx)
		if err != nil {
			return state{}, err
		}
		merged, err := leasePoint(ctx, l, tx, point)
		merged.doubts = found
		return merged, err
	})
}
