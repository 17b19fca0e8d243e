package attached

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// Changes is what one commit did to rows. It is immutable.
type Changes struct {
	*SchemaChange
	// Rows has the removed rows and then the added rows. They can be read with the columns After, and have no Time.
	Rows []manifest.Selection
	// growth is the net number of rows that the commit's files add.
	growth int64
}

// Bytes implements base.Heavy.
func (c *Changes) Bytes() int {
	total := selectionBytes * (1 + len(c.Previous)/10)
	for i := range c.Rows {
		if total += selectionBytes; c.Rows[i].Only != nil {
			total += int(c.Rows[i].Only.Size)
		}
	}
	return total
}

// Count returns the number of rows with a kind of change.
func (c *Changes) Count(change string) (rows int64) {
	for i := range c.Rows {
		if c.Rows[i].Change == change {
			rows += c.Rows[i].Rows
		}
	}
	return rows
}

// Changes returns what a commit did to rows. It reads data files only if the commit has change data, or both removes and adds rows.
func (h *History) Changes(ctx context.Context, version int64) (*Changes, error) {
	c, err := h.changes.Get(h.log.Epoch(), version, func() (*Changes, error) {
		diff, err := h.log.Diff(ctx, version)
		if err != nil {
			return nil, err
		}
		return h.changesOf(ctx, diff, version)
	})
	return c, h.goneIfMissing(version-1, err)
}

func (h *History) changesOf(ctx context.Context, diff *tablelog.Diff, version int64) (c *Changes, err error) {
	c = &Changes{SchemaChange: CompareSchemas(diff.Before, diff.After, diff.Rewrites)}
	removed, err := withRowCounts(ctx, h.Source, diff.Removed)
	if err != nil {
		return nil, err
	}
	if c.isRenamed {
		naming := c.earlierNaming(c.After.Schema.Fields, c.After.Naming)
		for i := range removed {
			removed[i].Naming = naming
		}
	}
	added, err := withRowCounts(ctx, h.Source, diff.Added)
	if err != nil {
		return nil, err
	}
	c.growth = manifest.RowsIn(added) - manifest.RowsIn(removed)
	c.Rows, err = h.readChangeData(ctx, diff.ChangeData)
	// Writers have been seen to record changes that they did not make, so change data that does not add up to the files is ignored.
	isSound := c.Count(manifest.Insert)+c.Count(manifest.Postimage)-c.Count(manifest.Delete)-c.Count(manifest.Preimage) == c.growth
	if err == nil && (len(diff.ChangeData) == 0 || !isSound) {
		areComparable := !c.DropsValues || diff.IsAltered && !c.ReplacesType
		c.Rows, err = h.difference(ctx, c.After, removed, added, areComparable && (!diff.IsExact || len(diff.ChangeData) > 0))
	}
	var leaving, coming []manifest.Selection
	for _, rows := range c.Rows {
		switch rows.Version = version; {
		case rows.Rows == 0:
		case rows.IsRemoval():
			leaving = append(leaving, rows)
		default:
			coming = append(coming, rows)
		}
	}
	c.Rows = slices.Concat(leaving, coming)
	return c, err
}

// readChangeData selects the rows of change data files by their kind of change.
func (h *History) readChangeData(ctx context.Context, files []manifest.File) (rows []manifest.Selection, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	kinds := []string{manifest.Delete, manifest.Preimage, manifest.Postimage, manifest.Insert}
	columns, _ := tablelog.ColumnsOf([]schema.Field{{Name: view.ChangeColumn, Type: schema.Type{Kind: schema.String}, Required: true}})
	projection, err := h.Projection(columns, view.VersionFolder)
	if err == nil {
		files, err = withRowCounts(ctx, h.Source, files)
	}
	for i := 0; i < len(files) && err == nil; i++ {
		positions := make([]roaring.Bitmap, len(kinds))
		err = projection.RelationOfFiles(files[i : i+1]).ScanAll(ctx).EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
			for row, id := range ids {
				kind := slices.Index(kinds, string(b.Columns[0].Value(row)))
				if kind < 0 {
					return view.BlobError(&files[i].Blob, fmt.Errorf("it has the unknown %s %.40q", view.ChangeColumn, b.Columns[0].Value(row)))
				}
				positions[kind].Add(id.Position())
			}
			return nil
		})
		for kind, change := range kinds {
			rows = append(rows, view.SelectionOf(files[i], change, &positions[kind]))
		}
	}
	return rows, err
}

// difference returns the rows that differ between removed and added files. It compares positions and, if compares is set, values too.
func (h *History) difference(ctx context.Context, compared tablelog.Columns, removed, added []manifest.File, compares bool) ([]manifest.Selection, error) {
	if len(removed) == 0 {
		return whole(added, manifest.Insert), nil
	}
	compared.Schema.Fields = Nullable(compared.Schema.Fields)
	projection, err := h.Projection(compared, view.VersionFolder)
	if err != nil {
		return nil, err
	}
	d := view.Diff{Old: view.DiffSide{Projection: projection, Files: removed}, New: view.DiffSide{Projection: projection, Files: added}}
	if err = d.FindUnshared(ctx); err == nil && compares {
		err = d.Match(ctx, view.MatchOptions{NewSorter: h.NewSorter, Key: projection.Key()})
	}
	return slices.Concat(d.New.Changes(manifest.Insert, manifest.Postimage), d.Old.Changes(manifest.Delete, manifest.Preimage)), err
}

func whole(files []manifest.File, change string) []manifest.Selection {
	rows := make([]manifest.Selection, len(files))
	for i, f := range files {
		rows[i] = manifest.Whole(f, change)
	}
	return rows
}
