package merge

import (
	"cmp"
	"context"

	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// A load that was done on the source must count as done on the target, or its retry would be applied twice.

// findRecords finds the transaction records that the source's table has gained since the base.
func (m *merger) findRecords(ctx context.Context, t *table) (err error) {
	if base, target := t.on[baseSide], t.on[targetSide]; m.sourceName != "" {
		t.records, err = t.on[sourceSide].tableVersion().TransactionsFor(ctx, cmp.Or(base, target).tableVersion(), target.tableVersion())
	}
	return err
}

func (v *version) tableVersion() *write.TableVersion {
	if v == nil {
		return nil
	}
	return &write.TableVersion{Lake: v.lake, Entry: v.entry, Version: v.number}
}

// keepRecords stores the source's transaction records for the target, whose tables have been saved.
func (m *merger) keepRecords(tx *meta.Tx) error {
	ids := map[string]string{} // by origin, the target's table
	for _, t := range m.tables {
		if t.on[targetSide] != nil {
			ids[t.origin] = t.on[targetSide].entry.ID
		}
		if t.name == "" || t.records == nil && t.on[targetSide] != nil {
			continue
		}
		entry, _, err := tx.Table(t.name)
		if err == nil && entry.Attachment != nil {
			err = copyInstants(tx, t.on[sourceSide].entry, entry)
		}
		if ids[t.origin] = entry.ID; err == nil && t.records != nil {
			err = t.records.Adopt(tx, entry)
		}
		if err != nil {
			return err
		}
	}
	return write.AdoptNameTransactions(tx, m.nameRecords, ids)
}

// copyInstants gives the versions of an attached Hudi or Iceberg table the numbers that they have on the source.
func copyInstants(tx *meta.Tx, from, to meta.Table) error {
	instants, err := tx.Instants(from.ID)
	if err != nil {
		return err
	}
	return tx.PutInstants(to.ID, 0, instants)
}
