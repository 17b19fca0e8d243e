package keyless

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/read/view"
)

// eachRow visits some rows as the three sides have them.
func (m *merger) eachRow(ctx context.Context, wanted *names, visit func(name uint64, states threeway.Rows) error) error {
	sorter := m.Txn.NewSorter()
	defer sorter.Close()
	for number, s := range []*side{m.base, m.source, m.target} {
		if err := s.sortRows(ctx, wanted, byte(number), sorter); err != nil {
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
		return visit(name, rows)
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

// noteReinterpreted counts as updated the rows that show other values on the source although no write has touched them.
func (m *merger) noteReinterpreted(ctx context.Context) error {
	const update = 2 // the number of a real write is odd
	changed := roaring64.New()
	err := m.eachRow(ctx, roaring64.AndNot(m.base.rows, differing(m.base, m.source)), func(name uint64, row threeway.Rows) error {
		if row.Source != nil && !bytes.Equal(row.Source, row.Base) && !bytes.Equal(row.Source, row.Target) {
			changed.Add(name)
		}
		return nil
	})
	for _, updated := range m.source.byUpdate {
		updated.AndNot(changed)
	}
	m.source.byUpdate[update] = changed
	return err
}
