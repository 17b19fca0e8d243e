package versions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/meta"
)

// storedLedger keeps the numbers of commits in the lake. A process that may not write to that keeps them in memory.
type storedLedger struct {
	table   *Table
	unsaved foreign.MemoryLedger
}

// Extend implements foreign.Ledger. As more may ask a server, it is called
// between transactions, and again if another process has been first.
func (s *storedLedger) Extend(ctx context.Context, more func(known []string) []string) (names []string, err error) {
	t := s.table
	var known []string
	for isStored := false; !isStored && err == nil; {
		err = t.lake.view(ctx, func(tx *meta.Tx) (err error) {
			known, err = tx.Instants(t.id)
			return err
		})
		if err != nil {
			return nil, err
		}
		if names = slices.Concat(known, more(slices.Clip(known))); len(names) == len(known) {
			return names, nil
		}
		isStored, err = s.store(ctx, len(known), names[len(known):])
	}
	if !errors.Is(err, syscall.EACCES) && !errors.Is(err, syscall.EROFS) && !errors.Is(err, syscall.ENOSPC) {
		return names, err
	}
	return s.unsaved.Extend(ctx, func(own []string) []string {
		all := slices.Concat(own, known[min(len(own), len(known)):])
		return append(all, more(slices.Clip(all))...)[len(own):]
	})
}

// store appends some names, if the ledger still has a length.
func (s *storedLedger) store(ctx context.Context, length int, names []string) (isStored bool, err error) {
	t := s.table
	err = t.lake.update(ctx, func(tx *meta.Tx) error {
		if isKept, err := tx.Knows(t.id); !isKept || err != nil {
			return cmp.Or(err, t.lake.noTable(t.name))
		}
		now, err := tx.Instants(t.id)
		if isStored = len(now) == length; !isStored || err != nil {
			return err
		}
		return tx.PutInstants(t.id, int64(length), names)
	})
	return isStored, err
}
