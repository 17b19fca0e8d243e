package external

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// replayedCommit is one commit of the source, as a schema change and row edits of the native table.
//
// A commit that changes a column's kind of type and also writes rows, or that brings a dropped column back, becomes a drop and an add of
// the column, and replaces every row.
type replayedCommit struct {
	// Edit is the schema change. It converts stored values only if the commit touches no rows.
	Edit *evolve.Editor

	from     *attached.History
	version  int64
	changes  *attached.Changes
	replaces bool // every row is replaced, since the old rows cannot be compared with the new
}

// newReplayedCommit takes the native table's schema, and the greatest field id that the table has ever had.
func newReplayedCommit(ctx context.Context, from *attached.History, version int64, native schema.Schema, lastID int32) (*replayedCommit, error) {
	changes, err := from.Changes(ctx, version)
	if err != nil {
		return nil, err
	}
	c := &replayedCommit{from: from, version: version, changes: changes, replaces: changes.ReplacesType}
	c.replaces = c.replaces || c.changesOldValues(changes.After.Schema.Fields)
	if !c.replaces {
		c.replaces, err = c.revivesValues(ctx)
	}
	t := schemaTranslator{SchemaChange: changes.SchemaChange, native: map[int32]*schema.Field{}, lastID: lastID, converts: !c.touchesRows()}
	c.Edit = t.edit(native)
	c.replaces = c.replaces || t.replaces
	return c, err
}

// changesOldValues reports whether the source now shows other values in its old files than a
// native table would, by a default or a promotion.
func (c *replayedCommit) changesOldValues(fields []schema.Field) bool {
	before, after := c.changes.Before, c.changes.After
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		was := c.changes.Previous[f.ID]
		if was == nil { // deleted rows would show the new field's default; revivesValues checks the other rows
			return after.Naming.Defaults[f.ID].IsSet && c.deletes()
		}
		return after.Coercer != nil && after.Coercer.Coercion(&was.Type, &f.Type) != nil ||
			!reflect.DeepEqual(before.Naming.Defaults[was.ID], after.Naming.Defaults[f.ID]) || c.changesOldValues(f.Type.Fields)
	})
}

// revivesValues reports whether a new field has values in rows that the commit does not touch, as when a restore undoes a drop.
func (c *replayedCommit) revivesValues(ctx context.Context) (bool, error) {
	var columns []int
	for column, f := range c.changes.After.Schema.Fields {
		if convert.AnyField(func(f schema.Field) bool { return c.changes.Previous[f.ID] == nil }, f) {
			columns = append(columns, column)
		}
	}
	if len(columns) == 0 {
		return false, nil
	}
	all, err := rowsAt(ctx, c.from, c.version)
	if err != nil {
		return false, err
	}
	var counts [2]int
	for i, rows := range []view.Relation{all, all.Projection.RelationOfSelections(c.having(manifest.Insert, manifest.Postimage))} {
		scan := rows.NewScan(ctx, columns)
		err = errors.Join(err, scan.Each(func(b *batch.Batch) error {
			counts[i] += c.countNew(b, scan.Layout.Columns)
			return nil
		}))
	}
	return counts[0] != counts[1], err
}

// countNew counts the entries at which a new field is not null.
func (c *replayedCommit) countNew(b *batch.Batch, nodes []batch.Node) (count int) {
	for i := range nodes {
		n := &nodes[i]
		if c.changes.Previous[n.Field.ID] != nil {
			count += c.countNew(b, n.Children)
			continue
		}
		for _, def := range b.Columns[n.First].Def {
			if def >= n.Def {
				count++
			}
		}
	}
	return count
}

func (c *replayedCommit) touchesRows() bool { return c.replaces || len(c.changes.Rows) > 0 }

// deletes reports whether apply must read the native rows.
func (c *replayedCommit) deletes() bool {
	return c.replaces || len(c.having(manifest.Delete, manifest.Preimage)) > 0
}

func (c *replayedCommit) having(changes ...string) []manifest.Selection {
	return slices.DeleteFunc(slices.Clone(c.changes.Rows), func(rows manifest.Selection) bool { return !slices.Contains(changes, rows.Change) })
}

// apply edits the native rows, which already have the schema of the commit's Edit.
func (c *replayedCommit) apply(ctx context.Context, edits *edit.Edits, sorter *spill.Sorter) error {
	table, columns := edits.Rows.Projection.Layout, c.changes.After
	if c.replaces {
		return c.replaceAll(ctx, edits)
	}
	columns.Schema.Fields = withNullability(columns.Schema.Fields, table.Schema.Fields)
	projection, err := c.from.Projection(columns, view.VersionFolder)
	if err != nil {
		return err
	}
	var replaced []view.RowID
	if c.deletes() {
		if replaced, err = removeRows(ctx, projection.RelationOfSelections(c.having(manifest.Delete, manifest.Preimage)), edits, sorter); err != nil {
			return err
		}
	}
	if err := copyRows(ctx, projection.RelationOfSelections(c.having(manifest.Insert)), table, nil, edits.Insert); err != nil {
		return err
	}
	return updateRows(ctx, projection.RelationOfSelections(c.having(manifest.Postimage)), replaced, edits)
}

func (c *replayedCommit) replaceAll(ctx context.Context, edits *edit.Edits) error {
	rows, err := rowsAt(ctx, c.from, c.version)
	if err != nil {
		return err
	}
	err = edits.Rows.NewScan(ctx, nil).EachWithIDs(func(_ *batch.Batch, ids []view.RowID) error {
		edits.Delete(ids)
		return nil
	})
	if err != nil {
		return err
	}
	return copyRows(ctx, rows, edits.Rows.Projection.Layout, nil, edits.Insert)
}

var errNotInTable = errors.New("its change data has rows that the version before does not; leave out --history")

// removeRows deletes the native rows that equal deleted rows, and returns the ids of the native rows that equal preimages.
func removeRows(ctx context.Context, leaving view.Relation, edits *edit.Edits, sorter *spill.Sorter) (replaced []view.RowID, err error) {
	missing := leaving.Count()
	matcher := view.Matcher{Scans: []*view.Scan{edits.Rows.ScanAll(ctx), leaving.ScanAll(ctx)}, Cancel: func(native, id view.RowID) {
		if missing--; leaving.Files[id.File()-len(edits.Rows.Files)].Selections()[0].Change == manifest.Preimage {
			replaced = append(replaced, native)
		} else {
			edits.Delete([]view.RowID{native})
		}
	}}
	if err = matcher.Run(sorter); err == nil && missing > 0 {
		err = errNotInTable
	}
	return replaced, err
}

// updateRows pairs the postimages with the ids in any order, since a version records which rows were updated, but not to what.
func updateRows(ctx context.Context, postimages view.Relation, ids []view.RowID, edits *edit.Edits) error {
	if postimages.Count() != int64(len(ids)) {
		edits.Delete(ids)
		return copyRows(ctx, postimages, edits.Rows.Projection.Layout, nil, edits.Insert)
	}
	all := make([]int, len(edits.Rows.Projection.Layout.Columns))
	for column := range all {
		all[column] = column
	}
	assignment := edits.Assign(all)
	return copyRows(ctx, postimages, assignment.Layout, nil, func(b *batch.Batch) error {
		defer func() { ids = ids[b.Rows:] }()
		return edits.Update(ids[:b.Rows], assignment, b)
	})
}
