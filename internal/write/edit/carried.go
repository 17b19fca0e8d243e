package edit

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// KeepCarriedRows is for an engine's write to a table without a key. Each new row that equals a deleted one is left out, and the stored
// row stays, with its lineage and row tracking. Any of the other new rows may then be an update of a deleted row, which their births note.
func (r *Revision) KeepCarriedRows(ctx context.Context, projection *view.Projection, newSorter func() *spill.Sorter) error {
	d := view.Diff{Old: view.DiffSide{Projection: projection, Own: view.RowSet{}}, New: view.DiffSide{Projection: projection, Own: view.RowSet{}}}
	for _, seq := range slices.Sorted(maps.Keys(r.stored)) {
		if f := r.stored[seq]; f != nil && !f.Deleted.IsEmpty() {
			d.Old.Own[len(d.Old.Files)] = &f.Deleted
			d.Old.Files = append(d.Old.Files, f.File)
		}
	}
	for i, f := range r.added {
		d.New.Own[i], d.New.Files = roaring.Flip(roaring.New(), 0, uint64(f.Rows)), append(d.New.Files, f.File)
	}
	if err := d.Match(ctx, view.MatchOptions{NewSorter: newSorter}); err != nil {
		return err
	}
	for i, carried := range d.Old.Matched {
		d.Old.Own[i].AndNot(carried)
	}
	for i, f := range r.added {
		if carried := d.New.Matched[i]; carried != nil {
			f.Unused.Or(carried)
		}
	}
	if d.Old.Own.Count() > 0 {
		for _, f := range r.added {
			f.Birth.Replaces, f.Birth.Txn = manifest.UnknownRows, 0
		}
	}
	return nil
}
