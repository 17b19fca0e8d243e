package keyless

import (
	"bytes"
	"context"
	"fmt"

	"lakefs-mount/internal/branch/merge/threeway"
)

// report passes on the unresolvable conflicts, each with its row as the three sides have it.
func (m *merger) report(ctx context.Context, c *comparison) error {
	return m.eachRow(ctx, c.unresolvable, []*side{m.base, m.source, m.target}, func(name uint64, cells [][]byte) error {
		rows := threeway.Rows{Base: cells[0], Source: cells[1], Target: cells[2]}
		return m.RowConflict(rows, m.reason(c, name, rows))
	})
}

func (m *merger) reason(c *comparison, name uint64, rows threeway.Rows) string {
	if c.doubled.Contains(name) {
		return "both sides ran a load with the same transaction id, so its rows would be there twice"
	}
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
	case rows.Source != nil && bytes.Equal(rows.Source, rows.Target):
		reason = "both sides updated the row, and without a key equal updates conflict too; either --prefer settles it"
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
