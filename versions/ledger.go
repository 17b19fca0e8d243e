package versions

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"lakefs-mount/internal/foreign"
	"lakefs-mount/meta"
)

// storedLedger keeps the numbers of commits in the lake. A process that may not write to that keeps them in memory.
type storedLedger struct {
	table   *Table
	unsaved foreign.MemoryLedger
}

// Extend implements foreign.Ledger.
func (s *storedLedger) Extend(ctx context.Context, more func(known []string) []string) (names []string, err error) {
	t, stored := s.table, 0
	extend := func(tx *meta.Tx) (err error) {
		names, err = tx.Instants(t.id)
		stored, names = len(names), append(names, more(slices.Clip(names))...)
		return err
	}
	if err := t.lake.view(ctx, extend); err != nil || len(names) == stored {
		return names, err
	}
	known := names[:stored]
	err = t.lake.update(ctx, func(tx *meta.Tx) error {
		if isKept, err := tx.Knows(t.id); !isKept || err != nil {
			return errors.Join(err, t.lake.noTable(t.name))
		}
		if err := extend(tx); err != nil {
			return err
		}
		return tx.PutInstants(t.id, int64(stored), names[stored:])
	})
	if !errors.Is(err, syscall.EACCES) && !errors.Is(err, syscall.EROFS) && !errors.Is(err, syscall.ENOSPC) {
		return names, err
	}
	return s.unsaved.Extend(ctx, func(own []string) []string {
		all := slices.Concat(own, known[min(len(own), len(known)):])
		return append(all, more(slices.Clip(all))...)[len(own):]
	})
}
