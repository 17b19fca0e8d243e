package attached

import (
	"context"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// fillRange adds the files of a range of commits to a folder, which has the columns of the range's last version.
func (h *History) fillRange(ctx context.Context, f *Folder, key folderKey) (err error) {
	commits, err := h.commitsIn(ctx, key)
	if err != nil {
		return err
	}
	fields := slices.Clone(f.Columns.Schema.Fields)
	changesSchema := func(c *Changes) bool {
		return len(c.Before.Schema.Fields) > 0 && (c.DropsValues || c.Before.Schema.String() != c.After.Schema.String())
	}
	if slices.ContainsFunc(commits, changesSchema) {
		fields = Nullable(fields)
	}
	for i := range fields {
		fields[i].Masked = fields[i].Type.Kind.IsInteger() && !fields[i].Required // a deleted row may have a null
	}
	f.Columns.Schema.Fields = fields
	if f.Projection, err = h.Projection(f.Columns, key.kind); err != nil {
		return err
	}
	rows, err := h.rowsOf(ctx, commits, f.Columns)
	if err == nil && key.kind == view.IncrementalFolder {
		rows, err = h.surviving(ctx, f.Columns, rows)
	}
	if err != nil {
		return h.goneIfMissing(key.after, err)
	}
	for _, block := range view.Blocks(key.after+1, key.upTo) {
		end := sort.Search(len(rows), func(i int) bool { return rows[i].Version > block.Last() })
		f.Files, rows = append(f.Files, f.Projection.ServeChanges(block, rows[:end])...), rows[end:]
	}
	return nil
}

// commitsIn returns the changes of the commits in a range, oldest first.
func (h *History) commitsIn(ctx context.Context, key folderKey) (commits []*Changes, err error) {
	if err := h.Check(manifest.Span{First: max(key.after, 0), Last: key.upTo}); err != nil {
		return nil, err
	}
	for version := key.after + 1; version <= key.upTo; version++ {
		c, err := h.Changes(ctx, version)
		if err != nil {
			return nil, err
		}
		if key.kind == view.IncrementalFolder && c.ReplacesType {
			// After an overwrite with other types, the earlier rows do not matter, and could not be compared.
			if total, err := h.RowCount(ctx, version); storage.IsUnreachable(err) {
				return nil, err
			} else if err == nil && total == c.Count(manifest.Insert) {
				commits = nil
			}
		}
		commits = append(commits, c)
	}
	return commits, nil
}

// rowsOf returns the changed rows of some commits, each with its commit's time and with the names that its file has for the shown columns.
func (h *History) rowsOf(ctx context.Context, commits []*Changes, shown tablelog.Columns) (rows []manifest.Selection, err error) {
	after := shown.Naming
	for _, c := range slices.Backward(commits) {
		before := c.earlierNaming(shown.Schema.Fields, after)
		for _, change := range slices.Backward(c.Rows) {
			naming := after
			if change.File.Naming != nil {
				naming = before
			}
			if change.File.Naming = nil; naming != shown.Naming {
				change.File.Naming = naming
			}
			if change.Time, err = h.Time(ctx, change.Version); err != nil {
				return nil, err
			}
			rows = append(rows, change)
		}
		after = before
	}
	slices.Reverse(rows)
	return rows, nil
}

// surviving returns the rows that some changes added and did not remove again.
func (h *History) surviving(ctx context.Context, columns tablelog.Columns, rows []manifest.Selection) ([]manifest.Selection, error) {
	leaves := func(s manifest.Selection) bool { return s.IsRemoval() }
	for len(rows) > 0 && leaves(rows[0]) { // no row has been added yet
		rows = rows[1:]
	}
	if !slices.ContainsFunc(rows, leaves) {
		return rows, nil
	}
	projection, err := h.Projection(columns, view.VersionFolder)
	if err != nil {
		return nil, err
	}
	cancelled := view.RowSet{}
	matcher := view.Matcher{Scans: []*view.Scan{projection.RelationOfSelections(rows).ScanAll(ctx)}, Cancel: func(coming, _ view.RowID) { cancelled.Add(coming) }}
	if err := matcher.Run(h.NewSorter()); err != nil {
		return nil, err
	}
	for i := range cancelled {
		positions, err := view.SelectedPositions(ctx, &rows[i], nil)
		if err != nil {
			return nil, err
		}
		rest := view.SelectionOf(rows[i].File, rows[i].Change, roaring.AndNot(positions, cancelled[i]))
		rows[i].Only, rows[i].Rows = rest.Only, rest.Rows
	}
	return slices.DeleteFunc(rows, func(s manifest.Selection) bool { return leaves(s) || s.Rows == 0 }), nil
}
