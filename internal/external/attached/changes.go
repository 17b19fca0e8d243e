package attached

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// Changes is what one commit did to rows. It never changes.
type Changes struct {
	*SchemaChange
	// Rows has first those that left, and then those that came. They are ready to be shown in the columns After, and have no Time.
	Rows []manifest.Selection
	// growth is by how many rows the files have grown.
	growth int64
}

// Bytes implements memo.Heavy.
func (c *Changes) Bytes() int {
	total := selectionBytes * (1 + len(c.Previous)/10)
	for i := range c.Rows {
		if total += selectionBytes; c.Rows[i].Only != nil {
			total += int(c.Rows[i].Only.Size)
		}
	}
	return total
}

// Count returns the number of rows with some Change.
func (c *Changes) Count(change string) (rows int64) {
	for i := range c.Rows {
		if c.Rows[i].Change == change {
			rows += c.Rows[i].Rows
		}
	}
	return rows
}

// Changes reads rows only if the commit has recorded them, or has both removed and added some.
func (h *History) Changes(ctx context.Context, version int64) (*Changes, error) {
	c, err := h.changes.Get(h.log.Epoch(), version, func() (*Changes, error) {
		step, err := h.log.Diff(ctx, version)
		if err != nil {
			return nil, err
		}
		return h.changesOf(ctx, step, version)
	})
	return c, h.goneIfMissing(version-1, err)
}

func (h *History) changesOf(ctx context.Context, step *foreign.Diff, version int64) (c *Changes, err error) {
	c = &Changes{SchemaChange: CompareSchemas(step.Before, step.After, step.Rewrites)}
	removed, err := withRowCounts(ctx, h.Source, step.Removed)
	if err != nil {
		return nil, err
	}
	if c.isRenamed {
		naming := c.earlierNaming(c.After.Schema.Fields, c.After.Naming)
		for i := range removed {
			removed[i].Naming = naming
		}
	}
	added, err := withRowCounts(ctx, h.Source, step.Added)
	if err != nil {
		return nil, err
	}
	c.growth = rowsIn(added) - rowsIn(removed)
	c.Rows, err = h.readChangeData(ctx, step.ChangeData)
	// Writers have been seen to record changes that they did not make. The files are what a version holds.
	isSound := c.Count(manifest.Insert)+c.Count(manifest.Postimage)-c.Count(manifest.Delete)-c.Count(manifest.Preimage) == c.growth
	if err == nil && (len(step.ChangeData) == 0 || !isSound) {
		c.Rows, err = h.difference(ctx, c.After, removed, added, !c.DropsValues && (!step.IsExact || len(step.ChangeData) > 0))
	}
	var leaving, coming []manifest.Selection
	for _, rows := range c.Rows {
		switch rows.Version = version; {
		case rows.Rows == 0:
		case rows.Leaves():
			leaving = append(leaving, rows)
		default:
			coming = append(coming, rows)
		}
	}
	c.Rows = slices.Concat(leaving, coming)
	return c, err
}

// selectionOf takes positions that nobody changes afterwards.
func selectionOf(f manifest.File, change string, positions *roaring.Bitmap) manifest.Selection {
	s := manifest.Selection{File: f, Change: change, Rows: int64(positions.GetCardinality())}
	if s.Rows > 0 && s.Rows < f.Rows {
		s.Only = view.BitmapOf(positions)
	}
	return s
}

// readChangeData sorts the rows of change data by their kind.
func (h *History) readChangeData(ctx context.Context, files []manifest.File) (rows []manifest.Selection, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	kinds := []string{manifest.Delete, manifest.Preimage, manifest.Postimage, manifest.Insert}
	columns, _ := foreign.ColumnsOf([]schema.Field{{Name: view.ChangeColumn, Type: schema.Type{Kind: schema.String}, Required: true}})
	shape, err := h.ShapeOf(columns, view.VersionFolder)
	if err == nil {
		files, err = withRowCounts(ctx, h.Source, files)
	}
	for i := 0; i < len(files) && err == nil; i++ {
		positions := make([]roaring.Bitmap, len(kinds))
		err = shape.RelationOfFiles(files[i : i+1]).ScanAll(ctx).EachWithIDs(func(b *batch.Batch, places []view.RowID) error {
			for row, place := range places {
				kind := slices.Index(kinds, string(b.Columns[0].Value(row)))
				if kind < 0 {
					return view.BlobError(&files[i].Blob, fmt.Errorf("it has the unknown %s %.40q", view.ChangeColumn, b.Columns[0].Value(row)))
				}
				positions[kind].Add(place.Position())
			}
			return nil
		})
		for kind, change := range kinds {
			rows = append(rows, selectionOf(files[i], change, &positions[kind]))
		}
	}
	return rows, err
}

// difference finds the rows that differ between some removed and added files: by their places, and if it compares, by their values.
func (h *History) difference(ctx context.Context, compared foreign.Columns, removed, added []manifest.File, compares bool) ([]manifest.Selection, error) {
	if len(removed) == 0 {
		return whole(added, manifest.Insert), nil
	}
	compared.Schema.Fields = Nullable(compared.Schema.Fields)
	shape, err := h.ShapeOf(compared, view.VersionFolder)
	if err != nil {
		return nil, err
	}
	coming, leaving := whole(added, manifest.Insert), whole(removed, manifest.Delete)
	if err := dropUnmovedRows(ctx, shape, coming, leaving); err != nil {
		return nil, err
	}
	isEmpty := func(s manifest.Selection) bool { return s.Rows == 0 }
	coming, leaving = slices.DeleteFunc(coming, isEmpty), slices.DeleteFunc(leaving, isEmpty)
	rows := slices.Concat(coming, leaving)
	if len(coming) == 0 || len(leaving) == 0 || !compares {
		return rows, nil
	}
	var key []int
	for _, name := range compared.Key {
		key = append(key, compared.Schema.Find(name))
	}
	return h.matchRows(ctx, shape, rows, key)
}

func whole(files []manifest.File, change string) []manifest.Selection {
	rows := make([]manifest.Selection, len(files))
	for i, f := range files {
		rows[i] = manifest.Whole(f, change)
	}
	return rows
}

// dropUnmovedRows takes from both sides the rows that they have at one position of one file.
func dropUnmovedRows(ctx context.Context, shape *view.Projection, coming, leaving []manifest.Selection) error {
	identity := func(f *manifest.File) string { return f.Object + "\x00" + shape.Partition(f).Key() }
	byFile := make(map[string]*manifest.Selection, len(leaving))
	for i := range leaving {
		byFile[identity(&leaving[i].File)] = &leaving[i]
	}
	for i := range coming {
		is, was := &coming[i], byFile[identity(&coming[i].File)]
		if was == nil {
			continue
		}
		before, err := view.SelectedPositions(ctx, was, nil)
		if err != nil {
			return err
		}
		after, err := view.SelectedPositions(ctx, is, nil)
		if err != nil {
			return err
		}
		*was, *is = selectionOf(was.File, was.Change, roaring.AndNot(before, after)), selectionOf(is.File, is.Change, roaring.AndNot(after, before))
	}
	return nil
}

// matchRows leaves out each row that comes and later leaves. With a key, the others that have the same become updates.
func (h *History) matchRows(ctx context.Context, shape *view.Projection, rows []manifest.Selection, key []int) (settled []manifest.Selection, err error) {
	cancelled, paired := make([]roaring.Bitmap, len(rows)), make([]roaring.Bitmap, len(rows))
	noteIn := func(sets []roaring.Bitmap) func(coming, leaving view.RowID) {
		return func(coming, leaving view.RowID) {
			sets[coming.File()].Add(coming.Position())
			sets[leaving.File()].Add(leaving.Position())
		}
	}
	matcher := view.Matcher{Scans: []*view.Scan{shape.RelationOfSelections(rows).ScanAll(ctx)}, Cancel: noteIn(cancelled), Key: key, Pair: noteIn(paired)}
	if err := matcher.Run(h.NewSorter()); err != nil {
		return nil, err
	}
	for i, all := range rows {
		rest, err := view.SelectedPositions(ctx, &all, nil)
		if err != nil {
			return nil, err
		}
		rest.AndNot(roaring.Or(&cancelled[i], &paired[i]))
		update := manifest.Postimage
		if all.Leaves() {
			update = manifest.Preimage
		}
		for _, some := range []manifest.Selection{selectionOf(all.File, update, &paired[i]), selectionOf(all.File, all.Change, rest)} {
			if some.Version, some.Time = all.Version, all.Time; some.Rows > 0 {
				settled = append(settled, some)
			}
		}
	}
	return settled, nil
}
