package purge

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/meta"
)

// image is one change of a commit, with the positions of its rows that stay and of its rows that go.
type image struct {
	manifest.Selection
	kept, erased *roaring.Bitmap
	unpaired     roaring.Bitmap // the rows that stay, but whose other half of an update goes
}

// amendChanges amends the changes of a commit, and its counts of them. m is any member that keeps them.
func (a *amender) amendChanges(ctx context.Context, m *member, c *meta.Commit) error {
	listed, err := meta.Query(ctx, m.DB, func(tx *meta.Tx) ([]manifest.Selection, error) { return tx.Changes(m.Entry, *c) })
	if err != nil {
		return err
	}
	images := make([]*image, len(listed))
	for i, change := range listed {
		positions, err := view.SelectedPositions(ctx, &change, a.txn.Pending)
		if err != nil {
			return err
		}
		erased := a.erasedIn(&change.File)
		images[i] = &image{Selection: change, kept: roaring.AndNot(positions, erased), erased: roaring.And(positions, erased)}
	}
	if err := m.job.findUnpaired(ctx, images); err != nil {
		return err
	}
	counts, changes := map[string]int64{}, []manifest.Selection{}
	for _, image := range images {
		rest, err := a.amendImage(ctx, image)
		if err != nil {
			return err
		}
		for _, change := range rest {
			counts[change.Change], changes = counts[change.Change]+change.Rows, append(changes, change)
			change.Objects(a.need)
		}
	}
	c.Inserted, c.Updated, c.Deleted = counts[manifest.Insert], counts[manifest.Postimage], counts[manifest.Delete]
	owner := m.Entry.OwnerOf(c.Version)
	a.update(func(tx *meta.Tx) error {
		return errors.Join(tx.DeleteChanges(owner, c.Version), tx.PutChanges(owner, c.Version, changes))
	})
	return nil
}

// alone is what one half of an update becomes without the other half.
var alone = map[string]string{manifest.Preimage: manifest.Delete, manifest.Postimage: manifest.Insert}

func (a *amender) amendImage(ctx context.Context, image *image) (rest []manifest.Selection, err error) {
	s := image.Selection
	if s.File, err = a.without(ctx, s.File); err != nil {
		return nil, err
	}
	add := func(change string, positions *roaring.Bitmap, isAsBefore bool) {
		if s.Change, s.Rows = change, int64(positions.GetCardinality()); s.Rows == 0 || err != nil {
			return
		}
		if !isAsBefore { // otherwise the old bitmap serves, as dropped rows do not count
			s.Only, err = a.bitmaps.Write(ctx, positions)
		}
		rest = append(rest, s)
	}
	add(image.Change, roaring.AndNot(image.kept, &image.unpaired), image.unpaired.IsEmpty())
	add(alone[image.Change], &image.unpaired, false)
	return rest, err
}

// findUnpaired finds the updates of which just one half is purged. Without a key, halves cannot be paired, so if the purged
// halves do not balance, all the commit's updates count as unpaired.
func (j *job) findUnpaired(ctx context.Context, images []*image) error {
	halves := slices.DeleteFunc(slices.Clone(images), func(i *image) bool { return alone[i.Change] == "" })
	var files []manifest.File
	erased, kept, counts := map[int]*roaring.Bitmap{}, map[int]*roaring.Bitmap{}, map[string]uint64{}
	for i, half := range halves {
		files, erased[i], kept[i] = append(files, half.File), half.erased, half.kept
		counts[half.Change] += half.erased.GetCardinality()
	}
	switch {
	case j.where == nil || counts[manifest.Preimage]+counts[manifest.Postimage] == 0:
		return nil
	case len(j.key) == 0:
		for i := 0; i < len(halves) && counts[manifest.Preimage] != counts[manifest.Postimage]; i++ {
			halves[i].unpaired.Or(halves[i].kept)
		}
		return nil
	}
	var keys digestSet
	if err := j.eachKey(ctx, files, erased, func(key []byte, _ view.RowID) { keys.add(key) }); err != nil {
		return err
	}
	return j.eachKey(ctx, files, kept, func(key []byte, id view.RowID) {
		if keys.has(key) {
			halves[id.File()].unpaired.Add(id.Position())
		}
	})
}
