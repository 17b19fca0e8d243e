package keyed

import (
	"bytes"
	"cmp"
	"slices"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
)

// verdict is what becomes of a key.
type verdict byte

const (
	needsRows   verdict = iota // only the values can tell, or both sides have changed the row and neither is newer
	keepTarget                 // the source adds nothing
	staleSource                // the target's row or tombstone is newer
	takeSource                 // the target gets the source's row, or its delete and tombstone
)

// likenesses compare a key's rows: the source's and the target's with the base's, and those two with each other.
type likenesses struct{ source, target, across likeness }

// judge holds the rules for whole rows. Precombine values count only between two changes, so a change on one side alone
// applies even if it makes the row older, as an overwrite or a restore may.
func (m *merger) judge(k *states, are likenesses) verdict {
	ours, theirs := &k[target], &k[source]
	switch {
	case !theirs.hasRow && !ours.hasRow: // the newer tombstone counts
		if isNew := k[base].hasRow || k.isDated(source); theirs.hasTombstone && isNew && (!ours.hasTombstone || m.rank(theirs.order, ours.order) > 0) {
			return takeSource
		}
		return keepTarget
	case !k[base].hasRow && theirs.hasRow != ours.hasRow: // one side has inserted the key, and the other may have a new tombstone for it
		switch rank := m.rankChanges(k); {
		case theirs.hasRow && rank < 0:
			return staleSource
		case theirs.hasRow || rank > 0:
			return takeSource
		}
		return keepTarget
	case are.source == alike, are.across == alike:
		return keepTarget
	case are.source == unknown, are.target == unknown:
		return needsRows
	case are.target == alike:
		return takeSource
	}
	return [...]verdict{staleSource, needsRows, takeSource}[m.rankChanges(k)+1]
}

// rankChanges compares the source's change with the target's by their precombine values. It returns 0 if they cannot tell.
func (m *merger) rankChanges(k *states) int {
	if !k.isDated(source) || !k.isDated(target) {
		return 0
	}
	return cmp.Compare(m.rank(k[source].order, k[target].order), 0)
}

// isDated reports whether a side's precombine values tell when it changed a key. A delete that gives no values of its own
// leaves those of the deleted row in its tombstone, and may have come before or after the other side's update.
func (k *states) isDated(s int) bool {
	return k[s].hasRow || k[s].hasTombstone && !bytes.Equal(k[s].order, k[base].order)
}

// rowMerger decides keys by their rows.
type rowMerger struct {
	*merger
	format   *batch.RowFormat
	cells    [3][][]byte // by side; nil for a null
	merged   [][]byte
	disputed []int // the columns in conflict
	row      []byte
}

// decide takes a key's row on each side, which is empty if that side lacks it.
func (m *rowMerger) decide(key []byte, k *states, rows [3][]byte) error {
	compare := func(a, b int) likeness {
		if bytes.Equal(rows[a], rows[b]) && (a != base || !k[base].hasRow || m.Base.Disputes[string(key)] == nil) {
			return alike
		}
		return unlike
	}
	if v := m.judge(k, likenesses{compare(base, source), compare(base, target), compare(source, target)}); v != needsRows {
		return m.apply(v, key, k)
	}
	for s, row := range rows {
		m.cells[s] = m.format.Split(m.cells[s], row)
	}
	if k[source].hasRow && k[target].hasRow {
		return m.mergeCells(key, k, rows)
	}
	switch {
	case m.Prefer == threeway.Base:
		for column, was := range m.cells[base] {
			if k[source].hasRow && !bytes.Equal(was, m.cells[source][column]) || k[target].hasRow && !bytes.Equal(was, m.cells[target][column]) {
				m.dispute(key, column)
			}
		}
	case m.Prefer == threeway.Neither && k[source].hasRow:
		return m.RowConflict(m.conflictOver(k), "the source updated the row, and the target deleted it")
	case m.Prefer == threeway.Neither:
		return m.RowConflict(m.conflictOver(k), "the source deleted the row, and the target updated it")
	}
	m.outcome.Resolved++
	return m.settle(key, k, rows, rows[preferred[m.Prefer]])
}

var preferred = map[threeway.Preference]int{threeway.Base: base, threeway.Source: source, threeway.Target: target}

// dispute notes that the virtual base that is being made has no value for a cell.
func (m *rowMerger) dispute(key []byte, column int) {
	m.Disputes[string(key)] = append(m.Disputes[string(key)], m.Definition.Schema.Fields[column].ID)
}

// settle gives the target a row for a key, or none if it is empty.
func (m *rowMerger) settle(key []byte, k *states, rows [3][]byte, row []byte) error {
	switch {
	case m.Disputes[string(key)] != nil: // a row at a new position makes the real merge look at the key
	case bytes.Equal(row, rows[target]):
		return nil
	case bytes.Equal(row, rows[source]):
		return m.apply(takeSource, key, k)
	}
	return m.put(k, row)
}

// mergeCells merges two changed rows. If both are inserts, no cell has a value in the base, not even null.
func (m *rowMerger) mergeCells(key []byte, k *states, rows [3][]byte) error {
	m.merged, m.disputed = append(m.merged[:0], m.cells[target]...), m.disputed[:0]
	for column, theirs := range m.cells[source] {
		hasBase := k[base].hasRow && !slices.Contains(m.Base.Disputes[string(key)], m.Base.View.Schema.Fields[column].ID)
		switch was, ours := m.cells[base][column], m.cells[target][column]; {
		case bytes.Equal(theirs, ours), hasBase && bytes.Equal(theirs, was):
		case hasBase && bytes.Equal(ours, was):
			m.merged[column] = theirs
		default:
			m.disputed = append(m.disputed, column)
		}
	}
	if len(m.disputed) > 0 && m.Prefer == threeway.Neither {
		return m.CellConflict(m.conflictOver(k), m.disputed...)
	}
	for _, column := range m.disputed {
		if m.outcome.Resolved++; k[preferred[m.Prefer]].hasRow {
			m.merged[column] = m.cells[preferred[m.Prefer]][column]
		}
		if m.Prefer == threeway.Base {
			m.dispute(key, column)
		}
	}
	m.row = m.format.Join(m.row[:0], m.merged)
	return m.settle(key, k, rows, m.row)
}

// conflictOver notes that the merge has failed, and returns the current key's rows with their nulls filled in.
func (m *rowMerger) conflictOver(k *states) threeway.Rows {
	m.result.hasConflicts = true
	var rows [3][]byte
	for s, layout := 0, m.options.Stage.Table; s < len(rows); s++ {
		for column := 0; column < len(m.cells[s]) && k[s].hasRow; column++ {
			if rows[s] = append(rows[s], m.cells[s][column]...); m.cells[s][column] == nil {
				rows[s] = layout.AppendNullCell(rows[s], layout.Node(column))
			}
		}
	}
	return threeway.Rows{Base: rows[base], Source: rows[source], Target: rows[target]}
}
