package keyless

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/stage"
)

// disputedUpdate is the last update of a row on which the parts of a virtual base conflict, so that it equals the row of no side.
// The number of a real write is odd.
const disputedUpdate = 4

// take gives some rows the state that they have on a side. A row that the side lacks is deleted.
func (m *merger) take(ctx context.Context, from *side, rows *names) error {
	updated := roaring64.And(roaring64.And(rows, from.rows), m.target.rows)
	if err := m.remove(ctx, rows, updated); err != nil {
		return err
	}
	wanted, err := from.locate(ctx, rows)
	if err != nil {
		return err
	}
	updates, err := from.locateAmong(ctx, updated, wanted)
	if err != nil {
		return err
	}
	renewed, err := from.locateAmong(ctx, m.renewed, wanted)
	if err != nil {
		return err
	}
	adopts, copier := m.Adopter(), copier{merger: m, from: from, updates: updates, renewedRows: renewed}
	for _, file := range slices.Sorted(maps.Keys(wanted)) {
		f, positions := from.files[file], wanted[file]
		if from != m.source || renewed[file] != nil || !adopts(&f, int64(positions.GetCardinality())) {
			copier.add(file, positions)
			continue
		}
		if copier.partitions[from.partitionOf(file)] { // a partition's rows keep their order
			if err := copier.flush(ctx); err != nil {
				return err
			}
		}
		adopted, err := m.Revision.Adopt(ctx, f)
		if err != nil {
			return err
		}
		if adopted.Unused.Or(roaring.AndNot(from.live[file], positions)); updates[file] != nil {
			adopted.Updates.Or(updates[file])
		}
	}
	return copier.flush(ctx)
}

// remove notes that some rows leave the target, and which of them are updated.
func (m *merger) remove(ctx context.Context, rows, updated *names) error {
	leaving, err := m.target.locate(ctx, rows)
	if err != nil {
		return err
	}
	replaced, err := m.target.locateAmong(ctx, updated, leaving)
	if err != nil {
		return err
	}
	for file, positions := range leaving {
		stored, err := m.Revision.FileOf(ctx, m.target.files[file].Seq, positions.Minimum())
		if err != nil {
			return err
		} else if stored == nil {
			return fmt.Errorf("%s has changed during the merge; try again", m.Target.Entry.Name)
		}
		if stored.Deleted.Or(positions); replaced[file] != nil {
			stored.Deleted.AndNot(replaced[file])
			stored.Replaced.Or(replaced[file])
		}
	}
	return nil
}

// copier collects the rows that are written again, so that those of many files can share one.
type copier struct {
	*merger
	from                 *side
	updates, renewedRows view.RowSet
	waiting              view.RowSet
	partitions           map[string]bool // of the waiting rows
}

func (c *copier) add(file int, positions *roaring.Bitmap) {
	if c.waiting == nil {
		c.waiting, c.partitions = view.RowSet{}, map[string]bool{}
	}
	c.waiting[file], c.partitions[c.from.partitionOf(file)] = positions, true
}

// flush adds the waiting rows to the revision.
func (c *copier) flush(ctx context.Context) error {
	if c.waiting == nil {
		return nil
	}
	staged := stage.NewWriter(ctx, c.Txn.FileOptions(c.Definition, batch.NewLayout(c.Definition.Schema)).Stage)
	tracker := edit.NewTracker(staged)
	var successors []edit.Successor
	err := c.from.scan(ctx, c.waiting, func(b *batch.Batch, ids []view.RowID, tracked []view.TrackedRow) error {
		successors = successors[:0]
		for i, id := range ids {
			if c.from == c.base {
				tracked[i].Update = disputedUpdate
			} else if c.renewedRows.Has(id) {
				tracked[i] = c.Revision.Updated(tracked[i])
			}
			successors = append(successors, edit.Successor{TrackedRow: tracked[i], IsUpdate: c.updates.Has(id)})
		}
		return tracker.Add(b, successors)
	})
	if c.waiting, c.partitions = nil, nil; err != nil {
		return staged.Abandon(err)
	}
	files, _, err := staged.Finish()
	if err == nil {
		tracker.Mark(c.Revision.AddUnkeyed(files, manifest.NoRows))
	}
	return err
}
