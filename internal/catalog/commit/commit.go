// Package commit turns the create and update requests of Iceberg's REST spec into ordinary versions.
//
// A request's updates are applied to a draft of the table's Iceberg metadata. What the draft's last snapshot has, and the current one has
// not, says which rows come and go, and write.Ingest commits that under the table's rules. So:
//
//   - a request is atomic, and makes at most one version of a table, which has the id of the request's last snapshot;
//   - a request can make the catalog read or delete only files under its table's location, or files that were shown for that table;
//   - after a commit, the engine's files are deleted, as the lake has its own. After a failure they stay, as the engine may retry with them.
//
// A stale request fails with lake.ErrNotNewest. Only lake.ErrOutcomeUnknown means that something may have been committed.
package commit

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// maxTables limits the tables of one transaction.
const maxTables = 1000

// Create makes a table on a lake's branch. A staged table is only described, and has no MetadataLocation.
func Create(ctx context.Context, m *mirror.Mirror, l *lake.Lake, r CreateRequest, options write.Options) (*mirror.Table, error) {
	d, _ := newDraft(&spec.Metadata{CurrentSnapshotID: spec.NoSnapshot}, nil)
	d.schema, d.spec, d.location = r.Schema, r.Spec, r.Location
	maps.Copy(d.properties, r.Properties)
	if err := checkUnsorted(r.Order); err != nil {
		return nil, err
	}
	c, err := planCreate(ctx, l.NewTable(r.Name), d)
	if err != nil {
		return nil, err
	} else if r.Stage {
		return c.staged()
	} else if err := commitAll(ctx, l, []*change{c}, options); err != nil {
		return nil, err
	}
	return reload(ctx, m, c.table)
}

// staged describes the table that a change would create. Nothing is stored, since the request that creates it repeats all this.
func (c *change) staged() (*mirror.Table, error) {
	d := c.shown.Definition
	if err := c.write.Alter(evolve.NewEditor(d.Schema, d.LastFieldID), &d, false); err != nil {
		return nil, err
	}
	return &mirror.Table{Definition: d, Metadata: mirror.Staged(c.table.Lake, c.table.ID, d)}, nil
}

// Update commits a request to the table with a name, which the request may create, and returns the table as it is afterwards.
func Update(ctx context.Context, m *mirror.Mirror, l *lake.Lake, name string, r UpdateRequest, options write.Options) (*mirror.Table, error) {
	r.Identifier.Name = name
	tables, err := updateAll(ctx, m, l, []UpdateRequest{r}, options)
	if err != nil {
		return nil, err
	}
	return reload(ctx, m, tables[0])
}

// Transaction commits requests to several tables of a lake's branch, all or none.
func Transaction(ctx context.Context, m *mirror.Mirror, l *lake.Lake, r TransactionRequest, options write.Options) error {
	if len(r.TableChanges) > maxTables {
		return fmt.Errorf("the transaction has more than %d tables, which is the limit; split it", maxTables)
	}
	names := map[string]bool{}
	for _, change := range r.TableChanges {
		switch id := change.Identifier; {
		case id.Name == "":
			return errors.New("each change of a transaction needs the identifier of its table")
		case !slices.Equal(id.Namespace, r.TableChanges[0].Identifier.Namespace):
			return errors.New("a transaction's tables must be in one namespace; commit to each namespace on its own")
		case names[schema.Fold(id.Name)]:
			return fmt.Errorf("the transaction changes %.140q twice; put its updates in one change", id.Name)
		}
		names[schema.Fold(change.Identifier.Name)] = true
	}
	_, err := updateAll(ctx, m, l, r.TableChanges, options)
	return err
}

func reload(ctx context.Context, m *mirror.Mirror, table *lake.Table) (*mirror.Table, error) {
	shown, err := m.Load(ctx, table)
	if err != nil {
		return nil, lake.Errorf(lake.ErrOutcomeUnknown, "the commit was made, so do not repeat it, but the table cannot be loaded: %v", err)
	}
	return shown, nil
}

func updateAll(ctx context.Context, m *mirror.Mirror, l *lake.Lake, requests []UpdateRequest, options write.Options) (tables []*lake.Table, err error) {
	ctx, done := lake.Reading(ctx)
	defer done()
	changes := make([]*change, len(requests))
	var locks []string
	for i := range requests {
		r := &requests[i]
		var table *lake.Table
		if r.creates() {
			changes[i], err = planStagedCreate(ctx, l, r)
		} else if table, err = l.Find(ctx, r.Identifier.Name); err == nil {
			locks = append(locks, table.ID+lake.CatalogLock)
		}
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	// Engines queue, so that of two commits on one snapshot the second is refused before any of its files is read.
	if len(locks) > 0 {
		db, err := l.Readable(ctx)
		if err != nil {
			return nil, err
		}
		unlock, err := db.Lock(ctx, slices.Compact(slices.Sorted(slices.Values(locks)))...)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	for i, table := range tables {
		if table == nil {
			tables[i] = changes[i].table
		} else if changes[i], err = planUpdate(ctx, m, table, &requests[i]); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(tables[:i], func(other *lake.Table) bool { return other.ID == tables[i].ID }) {
			return nil, errors.New("the transaction has two tables with one UUID; stage each table on its own")
		}
	}
	return tables, commitAll(ctx, l, changes, options)
}

// planStagedCreate works out the change that creates a staged table. Its UUID is the table's id, which names the location of its files.
func planStagedCreate(ctx context.Context, l *lake.Lake, r *UpdateRequest) (*change, error) {
	d, err := newDraft(&spec.Metadata{CurrentSnapshotID: spec.NoSnapshot}, r.Updates)
	if err != nil {
		return nil, err
	} else if len(r.Requirements) > 1 {
		return nil, fmt.Errorf("a request that has the requirement %s can have no other", assertCreate)
	}
	table := l.NewTable(r.Identifier.Name)
	if d.uuid != "" {
		id, err := uuid.Parse(d.uuid)
		if err != nil {
			return nil, fmt.Errorf("%.80q is no UUID", d.uuid)
		}
		table.ID = hex.EncodeToString(id[:])
	}
	return planCreate(ctx, table, d)
}

// commitAll commits some changes at once, and then deletes the engine's files.
func commitAll(ctx context.Context, l *lake.Lake, changes []*change, options write.Options) error {
	var err error
	if slices.ContainsFunc(changes, func(c *change) bool { return c.record.Operation != "" || len(c.draft.tags) > 0 }) {
		j := write.NewJoint(l, lake.OpTransaction, options)
		_, err = j.Run(ctx, func(ctx context.Context) (write.JointResult, error) { return runJoint(ctx, j, changes) })
	}
	switch {
	case write.IsRedefined(err):
		return stale("another branch has added a column meanwhile")
	case errors.Is(err, lake.ErrExists) && !slices.ContainsFunc(changes, (*change).creates): // as of a lake tag; no retry would help
		return errors.New(err.Error())
	case err != nil:
		return err
	}
	ctx = context.WithoutCancel(ctx)
	for _, c := range changes {
		c.location.remove(ctx, append(c.namedByEarlier(ctx), c.leftovers...))
	}
	if slices.ContainsFunc(changes, func(c *change) bool { return len(c.draft.tags) > 0 }) {
		l.AwaitLookups()
	}
	return nil
}

func runJoint(ctx context.Context, j *write.Joint, changes []*change) (write.JointResult, error) {
	// A pinned change would fail if another writer came between, so that writer waits. An append alone locks only once its files are read.
	var ids []string
	for _, c := range changes {
		if c.write.Compacts && len(changes) > 1 { // its compaction lock would come after the write locks
			return write.JointResult{}, errors.New("a rewrite of files cannot be part of a transaction; commit it on its own")
		} else if !c.creates() && (c.isPinned || len(changes) > 1) {
			ids = append(ids, c.table.ID)
		}
	}
	err := j.Lock(ctx, ids...)
	each := func(do func(*change) error) (err error) {
		for i := 0; i < len(changes) && err == nil; i++ {
			err = do(changes[i])
		}
		return err
	}
	if err == nil {
		err = each(func(c *change) error { return c.run(ctx, j) })
	}
	if err != nil {
		return write.JointResult{}, err
	}
	return j.Commit(ctx,
		func(tx *meta.Tx) error { return each(func(c *change) error { return c.check(ctx, tx) }) },
		func(tx *meta.Tx, micros int64) error {
			return each(func(c *change) error { return c.retag(tx, j, micros) })
		})
}
