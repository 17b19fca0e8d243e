package keyless

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
)

// report passes on the unresolvable conflicts, each with its row as the three sides have it.
func (m *merger) report(ctx context.Context, c *comparison) error {
	sorter := m.Txn.NewSorter()
	defer sorter.Close()
	for number, s := range []*side{m.base, m.source, m.target} {
		if err := s.sortRows(ctx, c.unresolvable, byte(number), sorter); err != nil {
			return err
		}
	}
	var name uint64
	var states [3][]byte
	flush := func() error {
		rows := threeway.Rows{Base: states[0], Source: states[1], Target: states[2]}
		if states = [3][]byte{}; rows.Base == nil && rows.Source == nil && rows.Target == nil {
			return nil
		}
		return m.RowConflict(rows, m.reason(c, name))
	}
	err := sorter.Each(func(key, cells []byte) (err error) {
		if next := binary.BigEndian.Uint64(key); next != name {
			err, name = flush(), next
		}
		states[key[len(key)-1]] = slices.Clone(cells)
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}

// sortRows adds the cells of some rows to a sorter, each under its name and a suffix.
func (s *side) sortRows(ctx context.Context, rows *names, suffix byte, into *spill.Sorter) error {
	positions, err := s.locate(ctx, rows)
	if err != nil {
		return err
	}
	var picker batch.Picker
	var key, cells []byte
	return s.scan(ctx, positions, func(b *batch.Batch, _ []view.RowID, tracked []view.TrackedRow) (err error) {
		picker.Index(b)
		for row := 0; row < b.Rows && err == nil; row++ {
			key = append(binary.BigEndian.AppendUint64(key[:0], s.births.nameOf(tracked[row])), suffix)
			cells = picker.AppendRow(cells[:0], s.Projection.Layout.Columns, row)
			err = into.Add(key, cells)
		}
		return err
	})
}

func (m *merger) reason(c *comparison, name uint64) string {
	action := func(s *side) string {
		switch overwritten := c.overwritten[s]; {
		case s.rows.Contains(name):
			return "updated"
		case overwritten != nil && overwritten.Contains(name):
			return "overwrote"
		}
		return "deleted"
	}
	var reason string
	switch source, target := action(m.source), action(m.target); {
	case !m.base.rows.Contains(name) && source == target:
		reason = "both sides restored the row, in different states"
	case !m.base.rows.Contains(name):
		reason = "both sides made an overwrite, and the other side's would replace this new row"
	case source == target:
		reason = fmt.Sprintf("both sides %s the row", source)
	default:
		reason = fmt.Sprintf("the source %s the row, and the target %s it", source, target)
	}
	if m.Prefer != threeway.Neither {
		_, loser := m.winnerAndLoser()
		reason += fmt.Sprintf("; without a key, nothing tells which rows of the %s's overwrite must give way, "+
			"so restore one side's table to before its change, merge, and make that change again", loser.name)
	}
	return reason
}
