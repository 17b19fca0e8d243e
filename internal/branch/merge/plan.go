package merge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// table is what a merge does with the tables of one origin.
type table struct {
	origin string
	on     [3]*version // nil where a side lacks the table
	name   string      // after the merge; empty if the target will lack the table
	// merges means that the table is on both sides, and that the source may have changed its rows or its definition.
	merges bool
	// needsHead means that the plan holds only while the target has no newer version.
	needsHead bool
	conflicts []threeway.Conflict // of the plan, which are reported once it is known to hold
	records   *write.Transactions // of the source, for the target to keep
}

func (t *table) nameOn(s side) string {
	if t.on[s] == nil {
		return ""
	}
	return t.on[s].entry.Name
}

// label is the table's name in a conflict.
func (t *table) label() string {
	return cmp.Or(t.nameOn(targetSide), t.nameOn(sourceSide), t.nameOn(baseSide))
}

// isInvolved reports whether the outcome depends on the table's name on the target, or on its absence there.
func (t *table) isInvolved() bool {
	return t.merges || t.nameOn(sourceSide) != t.nameOn(baseSide) || t.on[targetSide] == nil
}

// plan decides which tables the target will have, and under which names.
func (m *merger) plan(ctx context.Context) error {
	byOrigin := map[string]*table{}
	for s, side := range [...]state{m.base, m.source, m.target} {
		for _, v := range side.tables {
			t := byOrigin[v.entry.Origin]
			if t == nil {
				t = &table{origin: v.entry.Origin}
				byOrigin[t.origin], m.tables = t, append(m.tables, t)
			}
			t.on[s] = v
		}
	}
	slices.SortStableFunc(m.tables, func(a, b *table) int { return cmp.Compare(a.label(), b.label()) })
	for _, t := range m.tables {
		if err := m.planTable(ctx, t); err != nil {
			return err
		}
	}
	m.planNames()
	return nil
}

func (m *merger) planTable(ctx context.Context, t *table) (err error) {
	isUnsettled := m.base.unsettled[t.origin]
	if isUnsettled {
		t.on[baseSide] = nil
	}
	base, source, target := t.on[baseSide], t.on[sourceSide], t.on[targetSide]
	var agree bool
	t.name, agree = threeWay(t.nameOn(baseSide), t.nameOn(sourceSide), t.nameOn(targetSide))
	keeper := sourceSide
	if source == nil {
		keeper = targetSide
	}
	switch {
	case source != nil && target != nil:
		if !agree {
			m.settle(t, "the two sides gave the table different names; rename one to match the other")
		}
		isSame := source.entry.Attachment != nil
		if base != nil {
			isSame, err = source.isSameAs(ctx, base)
		}
		t.merges = !isSame
	case source == nil && target == nil:
	case isUnsettled:
		m.settle(t, fmt.Sprintf("the branches have merged each other and settled a conflict differently, and only the %s has the table", keeper))
	case base != nil:
		change := "renamed"
		if agree {
			if differs, err := m.differ(ctx, base, t.on[keeper]); err != nil || !differs {
				t.needsHead = target != nil
				return err
			}
			change = "changed"
		}
		m.settle(t, fmt.Sprintf("the %s dropped the table, and the %s %s it", keeper.other(), keeper, change))
	}
	return err
}

// settle gives a table the name that the preferred side has for it, or none if that side lacks it. Without a preference it is a conflict.
func (m *merger) settle(t *table, reason string) {
	if t.name = t.nameOn(winner(m.prefer)); m.prefer == threeway.Neither {
		t.conflicts = append(t.conflicts, tableConflict(t, reason))
	} else {
		m.resolved++
	}
}

func tableConflict(t *table, reason string) threeway.Conflict {
	var texts [3]json.RawMessage
	for s, v := range t.on {
		if v != nil {
			texts[s] = jsonText(fmt.Sprintf("%s v%d", v.entry.Name, v.number))
		}
	}
	return threeway.Conflict{Kind: threeway.KindTable, Base: texts[baseSide], Source: texts[sourceSide], Target: texts[targetSide], Reason: reason}
}

// planNames finds the names that two tables would have. One of the two has it from the source, and the other on the target. A
// preference leaves out the other side's table if that is a new one.
func (m *merger) planNames() {
	for again := true; again; {
		again = false
		holders := map[string]*table{}
		for _, t := range m.tables {
			other := holders[schema.Fold(t.name)]
			if holders[schema.Fold(t.name)] = t; t.name == "" || other == nil {
				continue
			}
			fromSource, onTarget := t, other
			if schema.Fold(other.nameOn(targetSide)) != schema.Fold(t.name) {
				fromSource, onTarget = other, t
			}
			again = true
			switch {
			case m.prefer == threeway.Source && onTarget.on[baseSide] == nil && onTarget.on[sourceSide] == nil:
				onTarget.name, m.resolved = "", m.resolved+1
			case m.prefer == threeway.Target:
				fromSource.name, m.resolved = fromSource.nameOn(targetSide), m.resolved+1
			default:
				if len(onTarget.conflicts) == 0 { // otherwise the clash follows from that conflict
					clash := &table{on: [3]*version{nil, fromSource.on[sourceSide], onTarget.on[targetSide]}}
					onTarget.conflicts = append(onTarget.conflicts, tableConflict(clash, "the two sides gave this name to different tables; rename or drop one of them"))
				}
				if fromSource.name = fromSource.nameOn(targetSide); m.unsettled != nil {
					m.unsettled[fromSource.origin] = true
				}
			}
			break
		}
	}
}

// checkPlan fails with branch.ErrMoved if the target is no longer as the plan needs it.
func (m *merger) checkPlan(tx *meta.Tx) error {
	if m.check != nil {
		if err := m.check(tx); err != nil {
			return err
		}
	}
	entries, err := tx.Tables()
	if err != nil {
		return err
	}
	byOrigin, byName := map[string]meta.Table{}, map[string]meta.Table{}
	for _, entry := range entries {
		byOrigin[entry.Origin], byName[schema.Fold(entry.Name)] = entry, entry
	}
	planned := map[string]string{} // by id, the names that the plan has seen
	for _, v := range m.target.tables {
		planned[v.entry.ID] = v.entry.Name
	}
	for _, t := range m.tables {
		var was meta.Table
		if t.on[targetSide] != nil {
			was = t.on[targetSide].entry
		}
		now := byOrigin[t.origin]
		if (t.isInvolved() || t.name != was.Name) && (now.ID != was.ID || now.Name != was.Name || t.needsHead && now.Head != was.Head) {
			return branch.ErrMoved
		}
		if holder, isTaken := byName[schema.Fold(t.name)]; isTaken && t.name != was.Name && planned[holder.ID] != holder.Name {
			return branch.ErrMoved
		}
	}
	return nil
}
