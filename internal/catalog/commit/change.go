package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// A change is what a request does to one table, in the lake's terms.
type change struct {
	table    *lake.Table
	shown    *mirror.Table // as the engine has seen it; for a new table, only its Metadata and Definition
	draft    *draft
	location *location

	write    write.Ingest
	record   meta.Commit // its Operation is empty if the change makes no version
	restores *int64      // the version that a rollback brings back, in place of write
	// isPinned is set if the change depends on the table's rows, so that no other commit may come between the shown version and its own.
	isPinned  bool
	leftovers []string // the URLs of the files that are of no use after the commit
}

func (c *change) creates() bool { return c.write.Create != nil }

// planUpdate works out the change to a table that exists, and checks its requirements.
func planUpdate(ctx context.Context, m *mirror.Mirror, table *lake.Table, r *UpdateRequest) (c *change, err error) {
	c = &change{table: table, location: locationOf(table)}
	if c.shown, err = m.Load(ctx, table); err != nil {
		return nil, err
	}
	base := c.shown.Metadata
	for _, requirement := range r.Requirements {
		if err := requirement.check(base); err != nil {
			return nil, err
		}
		c.isPinned = c.isPinned || requirement.Ref == spec.MainBranch
	}
	if c.draft, err = newDraft(base, r.Updates); err != nil {
		return nil, err
	} else if c.draft.uuid != "" && !strings.EqualFold(c.draft.uuid, base.TableUUID) {
		return nil, errors.New("a table's UUID cannot change")
	}
	start, err := c.draft.start()
	replaces := start == spec.NoSnapshot && start != base.CurrentSnapshotID
	if err = cmp.Or(err, c.location.checkKept(c.draft.location), c.draft.checkRoles(replaces), c.planAlter(replaces)); err != nil {
		return nil, err
	}
	switch {
	case replaces || start == base.CurrentSnapshotID:
		err = c.planSnapshots(ctx, replaces)
	case len(c.draft.snapshots) > 0:
		err = stale("the new snapshot builds on the snapshot %d, and the current one is %d", start, base.CurrentSnapshotID)
	case c.write.Alter != nil:
		err = errors.New("a rollback also brings back the snapshot's columns; commit it on its own")
	default:
		c.restores, c.record.Operation, c.isPinned = new(versionOf(base.Snapshot(start))), lake.OpRestore, true
	}
	return c, err
}

func versionOf(s *spec.Snapshot) int64 { return s.SequenceNumber - 1 }

// planCreate works out the change that creates a table from a draft.
func planCreate(ctx context.Context, table *lake.Table, d *draft) (*change, error) {
	op, err := d.newTable()
	if err = cmp.Or(lake.CheckName(table.Name, "table"), err); err != nil {
		return nil, err
	}
	definition, err := op.Definition()
	if err != nil {
		return nil, err
	}
	c := &change{table: table, location: locationOf(table), draft: d, write: write.Ingest{Create: &op}}
	c.shown = &mirror.Table{Definition: definition, Metadata: mirror.Staged(table.Lake, table.ID, definition)}
	delete(d.properties, mirror.KeyProperty)
	delete(d.properties, mirror.PrecombineProperty)
	start, err := d.start()
	if err == nil && start != spec.NoSnapshot {
		err = errors.New("a new table's first snapshot cannot have a parent")
	}
	if err = cmp.Or(err, c.location.checkRequested(d.location), table.Lake.View(ctx, c.checkFree), c.planAlter(false)); err != nil {
		return nil, err
	}
	err = c.planSnapshots(ctx, false)
	c.record.Operation = lake.OpCreate
	return c, err
}

// checkFree fails if a table has the new table's name, or its id, which the engine may have made up.
func (c *change) checkFree(tx *meta.Tx) error {
	if other, isTaken, err := tx.Table(c.table.Name); isTaken || err != nil {
		return cmp.Or(err, lake.Errorf(lake.ErrExists, "the table %q already exists", other.Name))
	}
	isUsed, err := tx.UsesID(c.table.ID)
	if isUsed && err == nil {
		err = lake.Errorf(lake.ErrExists, "another table has had the UUID %s; stage the table again", c.draft.uuid)
	}
	return err
}

// planAlter gives the write the draft's columns, comments and properties, if they differ from those that were shown.
func (c *change) planAlter(replaces bool) error {
	base, wanted := c.shown.Metadata, c.draft.schema
	settings, err := newSettings(c.draft.properties, base.Properties)
	if err != nil {
		return err
	}
	if !c.creates() && wanted != nil && reflect.DeepEqual(wanted.Fields, base.CurrentSchema().Fields) {
		wanted = nil
	}
	if wanted == nil && len(settings) == 0 {
		return nil
	}
	was := c.shown.Definition
	r := reshaping{lastID: base.LastColumnID, replaces: replaces, roles: slices.Concat(was.Key, was.Precombine, was.PartitionColumns())}
	var fields []schema.Field
	if wanted != nil {
		if c.write.FileSchema, err = ownSchema(wanted); err == nil && !c.creates() {
			var shown schema.Schema
			if shown, err = base.CurrentSchema().Own(); err == nil {
				fields, err = r.fields(c.write.FileSchema.Fields, shown.Fields, was.Schema.Fields)
			}
		}
	}
	c.record.Operation = lake.OpAlter
	c.write.Alter = func(editor *evolve.Editor, d *meta.Definition, hasRows bool) error {
		if r.addsIDs && editor.LastID > r.lastID {
			return stale("the new field ids have been taken meanwhile")
		} else if fields != nil {
			// With a key, even the rows that leave are read in the new columns, to compare them with those that replace them.
			if err := editor.Reshape(fields, hasRows && (!replaces || len(d.Key) > 0)); err != nil {
				return err
			} else if err := write.CheckRoles(*d, editor.Schema()); err != nil {
				return fmt.Errorf("a column cannot be dropped or changed: %w", err)
			}
		}
		steps := applySettings(d, settings)
		if wanted != nil {
			if comments := withComments(d.Comments, wanted.Fields, editor.Schema().Fields); !maps.Equal(comments, d.Comments) {
				d.Comments, steps = comments, append(steps, "set comments")
			}
		}
		if !c.creates() {
			editor.Steps = append(editor.Steps, steps...)
		}
		return checkAnnotations(d)
	}
	return err
}

// planSnapshots gives the write the rows that the draft's snapshots add and remove. If it replaces the table, it may have none.
func (c *change) planSnapshots(ctx context.Context, replaces bool) (err error) {
	c.leftovers = c.draft.statistics
	if len(c.draft.snapshots) == 0 && !replaces {
		return nil
	}
	if c.record.Snapshot, err = recordOf(c.draft.snapshots); err != nil {
		return err
	}
	last := c.draft.snapshot(c.draft.main)
	d, err := c.diffFiles(ctx, last)
	if err != nil {
		return err
	}
	w, says := &c.write, c.draft.operation()
	c.leftovers, w.AlwaysCommits, w.Compacts = append(c.leftovers, d.named...), true, says == spec.Replace && !replaces && !c.creates()
	if w.Compacts && w.Alter != nil {
		return errors.New("a rewrite of files cannot change columns or properties too; commit it on its own")
	} else if err := c.planRows(ctx, d); err != nil {
		return err
	}
	if replaces {
		w.Replaces = manifest.AllRows
	} else if last.Summary["replace-partitions"] == "true" && len(c.draft.snapshots) == 1 {
		w.Replaces = manifest.WrittenPartitions
	}
	c.record.Operation = operationOf(w, says)
	c.isPinned = !w.Compacts && (c.record.Operation != lake.OpAppend || says != spec.Append)
	return nil
}

// operationOf names a write for the history. Iceberg calls an UPDATE, a MERGE and a copy-on-write DELETE an overwrite, and so does this.
func operationOf(w *write.Ingest, engineSays string) string {
	switch adds, removes := len(w.Files) > 0, len(w.Removed)+len(w.Matches) > 0; {
	case w.Compacts:
		return lake.OpCompact
	case w.Replaces != manifest.NoRows:
		return lake.OpOverwrite
	case !adds && (removes || engineSays == spec.Delete):
		return lake.OpDelete
	case !removes:
		return lake.OpAppend
	case len(w.Matches) > 0:
		return lake.OpUpsert
	}
	return lake.OpOverwrite
}

// checkHead fails if another writer has made the change stale since it was planned. An append does not depend on the rows, so it goes
// on top of whatever the lake's own writers have committed meanwhile. They would otherwise keep a long one from ever finishing.
func (c *change) checkHead(_ context.Context, s write.State) error {
	if c.isPinned && s.Entry.Head != c.shown.Entry.Head || !write.SameColumns(s.Definition.Schema, c.shown.Definition.Schema) {
		return stale("%s has changed, and is now at v%d", s.Entry.Name, s.Entry.Head)
	}
	return nil
}

// run sets the change's version aside in a joint commit.
func (c *change) run(ctx context.Context, j *write.Joint) (err error) {
	if c.record.Operation == "" {
		return nil
	}
	txn := j.NewTxn(c.table)
	if c.creates() {
		txn = j.NewCreateTxn(c.table, 0, nil)
	} else {
		c.write.Check = c.checkHead
	}
	if txn.Record = c.record; c.restores != nil {
		_, err = restore.Restore{Version: fmt.Sprintf("v%d", *c.restores)}.RunIn(ctx, txn)
	} else {
		_, err = c.write.RunIn(ctx, txn)
	}
	return err
}

// check repeats, in the commit's transaction, the checks that no lock covers.
func (c *change) check(ctx context.Context, tx *meta.Tx) error {
	if c.creates() {
		return c.checkFree(tx)
	}
	s, err := write.NewTxn(c.table, "", write.Options{}).Inspect(tx)
	if err != nil {
		return err
	}
	return cmp.Or(c.checkHead(ctx, s), c.checkTags(tx))
}
