package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// merger is one attempt at a merge.
type merger struct {
	joint                *write.Joint // on the target
	base, source, target state
	sourceName           string // empty unless the source is a branch
	prefer               threeway.Preference
	predicate            Predicate
	// doubts is set in the merge that makes a virtual base. It takes the conflicts, and the merge goes on.
	doubts
	nameRecords []write.NameRecord // of the source, for the target to keep
	check       func(*meta.Tx) error
	finish      func(tx *meta.Tx, micros int64) error
	accept      func(meta.Table, write.Effect) error

	tables    []*table
	conflicts conflicts
	resolved  int64
}

func (m *merger) readTarget(ctx context.Context, tx *meta.Tx) (meta.Moment, error) {
	point, err := branch.Now(tx)
	if err == nil {
		m.target, err = leasePoint(ctx, m.joint.Lake, tx, point)
	}
	return point.Moment, err
}

// runOnTarget is run for a merge that leaves no link. It needs only the target's tables that share an origin or a name with the other sides.
func (m *merger) runOnTarget(ctx context.Context) (write.JointResult, error) {
	origins, names := map[string]bool{}, map[string]bool{}
	for _, v := range slices.Concat(m.base.tables, m.source.tables) {
		origins[v.entry.Origin], names[schema.Fold(v.entry.Name)] = true, true
	}
	err := m.joint.Lake.View(ctx, func(tx *meta.Tx) error {
		point, err := branch.Now(tx)
		if err != nil {
			return err
		}
		point.Tables = slices.DeleteFunc(point.Tables, func(t meta.TableAt) bool { return !origins[t.Origin] && !names[schema.Fold(t.Name)] })
		m.target, err = leasePoint(ctx, m.joint.Lake, tx, point)
		return err
	})
	if err != nil {
		return write.JointResult{}, err
	}
	return m.run(ctx)
}

// run plans the merge of the three states, and commits it.
func (m *merger) run(ctx context.Context) (none write.JointResult, err error) {
	if err := m.plan(ctx); err != nil {
		return none, err
	}
	var locked []string
	for _, t := range m.tables {
		if target := t.on[targetSide]; target != nil && (t.merges || t.name != target.entry.Name) {
			locked = append(locked, target.entry.ID)
		}
	}
	if err := m.joint.Lock(ctx, locked...); err != nil {
		return none, err
	}
	if err := m.joint.Lake.View(ctx, m.checkPlan); err != nil {
		return none, err
	}
	for _, t := range m.tables { // first, as a new table may take a name that another gives up
		if target := t.on[targetSide]; target != nil && t.name == "" {
			m.joint.Drop(target.entry)
		} else if target != nil && t.name != target.entry.Name {
			m.joint.Rename(target.entry, t.name)
		}
		if err := m.report(t, t.conflicts...); err != nil {
			return none, err
		}
	}
	for _, t := range m.tables {
		if t.merges {
			err = m.mergeTable(ctx, t)
		} else if t.on[targetSide] == nil && t.name != "" && m.conflicts.err.Count == 0 {
			err = m.bring(ctx, t)
		}
		if errors.Is(err, lake.ErrNotFound) || errors.Is(err, lake.ErrExists) { // a free name has no lock, and a dry run has none at all
			err = cmp.Or(m.joint.Lake.View(ctx, m.checkPlan), err)
		}
		if err != nil && (m.conflicts.err.Count == 0 || !errors.Is(err, branch.ErrMoved)) {
			return none, err
		}
	}
	if m.conflicts.err.Count > 0 {
		return none, &m.conflicts.err
	}
	if m.accept != nil {
		if err := m.joint.EachEffect(m.accept); err != nil {
			return none, err
		}
	}
	return m.joint.Commit(ctx, m.checkPlan, func(tx *meta.Tx, micros int64) error {
		if err := m.keepRecords(tx); err != nil || m.finish == nil {
			return err
		}
		return m.finish(tx, micros)
	})
}

func (m *merger) report(t *table, conflicts ...threeway.Conflict) (err error) {
	for i := 0; i < len(conflicts) && err == nil; i++ {
		if conflicts[i].Table = t.label(); m.unsettled == nil {
			err = m.conflicts.add(conflicts[i])
		} else {
			m.conflicts.mutex.Lock()
			m.unsettled[t.origin] = true
			m.conflicts.mutex.Unlock()
		}
	}
	return err
}

// bring gives the target a table that only the source has, as a table of the same origin with one version.
func (m *merger) bring(ctx context.Context, t *table) error {
	source, l := t.on[sourceSide], m.joint.Lake
	from := source.lake.TableOf(source.entry)
	from.ByID = true
	txn := m.joint.NewCreateTxn(l.NewTable(t.name), 0, source.entry.Attachment)
	if err := m.describe(ctx, t, &txn.Record); err != nil {
		return err
	}
	if _, err := (write.Clone{From: from, Version: fmt.Sprint(source.number), KeepsOrigin: true}).RunIn(ctx, txn); err != nil {
		return err
	}
	return m.findRecords(ctx, t)
}

// describe makes a commit's record say what it takes from a branch.
func (m *merger) describe(ctx context.Context, t *table, record *meta.Commit) (err error) {
	if m.sourceName == "" {
		return nil
	}
	base, source, target := t.on[baseSide], t.on[sourceSide], t.on[targetSide]
	record.Merged = &meta.Merged{Branch: m.sourceName, Version: source.number}
	isFastForward := target == nil
	if target != nil && base != nil {
		isFastForward, err = target.isSameAs(ctx, base)
	}
	if isFastForward && err == nil && source.entry.Attachment == nil {
		record.SameAs = new(meta.VersionID)
		*record.SameAs, err = source.contentID(ctx)
	}
	return err
}
