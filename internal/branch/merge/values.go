package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// These checks find where one side has written values that the other side's change of a column would lose.

// checkDrops finds the columns that one side has dropped, and whose values the other has changed.
func (t *tableMerge) checkDrops(ctx context.Context) error {
	for _, f := range t.dropped {
		keeper := f.dropper().other()
		if f.isAltered() {
			t.droppedAndChanged(f, "altered it")
		} else if changes, err := t.changesField(ctx, keeper, f.pathOn(keeper)); err != nil {
			return err
		} else if changes {
			t.droppedAndChanged(f, "changed its values")
		}
	}
	return nil
}

// checkConversions fails with a *view.ValueError if a side has written a value that the other side's new type cannot hold.
func (t *tableMerge) checkConversions(ctx context.Context) error {
	for f := range t.all() {
		for _, s := range []side{sourceSide, targetSide, baseSide} {
			if !f.converts(s) || convert.CanConvert(&f.on[s].Type, &f.Type) {
				continue
			} else if s == baseSide {
				return errNoBase
			}
			return &view.ValueError{Column: strings.Join(f.path(), "."), Err: fmt.Errorf("%s does not convert to %s", f.on[s].Type, f.Type)}
		}
	}
	return cmp.Or(t.checkNewValues(ctx, sourceSide), t.checkNewValues(ctx, targetSide))
}

// checkNewValues converts the values that a side has written since the base. Its other values the converting side has seen.
func (t *tableMerge) checkNewValues(ctx context.Context, s side) error {
	var positions []int
	var names []string
	for f := range t.all() {
		if at := t.positionOf(f); t.mayMisfit(f, s) && !slices.Contains(positions, at) {
			positions, names = append(positions, at), append(names, f.pathOn(s)[0])
		}
	}
	if len(positions) == 0 {
		return nil
	}
	var narrow func([]schema.Field) []schema.Field
	key := t.head.Definition.Key // with a preference or a misfit key, a whole row is at stake
	if len(key) > 0 && t.merger.prefer == threeway.Neither && !slices.ContainsFunc(positions, func(at int) bool { return slices.Contains(key, t.fields[at].ID) }) {
		narrow = func(fields []schema.Field) []schema.Field {
			return slices.DeleteFunc(fields, func(f schema.Field) bool { return !slices.Contains(names, f.Name) })
		}
	}
	d, err := t.compare(ctx, t.on[baseSide], t.on[s], narrow)
	if err != nil {
		return err
	}
	strict := t.view(s, t.on[s], t.txn.Pending)
	last := &strict.History[len(strict.History)-1]
	last.NullsMisfits, last.IsPending = nil, true
	projection, err := view.NewProjection(strict, view.VersionFolder)
	if err != nil {
		return err
	}
	return projection.RelationOfFiles(d.New.Files).NewScan(ctx, positions).Only(d.New.Own.Without(d.New.Matched)).Each(func(*batch.Batch) error { return nil })
}
