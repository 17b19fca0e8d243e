package external

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"

	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// storedInstantIndex is a table's instant index in the lake's metadata. A process that cannot write there extends the index in memory.
type storedInstantIndex struct {
	table   *lake.Table
	unsaved tablelog.MemoryInstantIndex
}

// Extend implements tablelog.InstantIndex. As more may wait for a server, it is called outside any transaction, and again if another
// process has extended the index meanwhile.
func (s *storedInstantIndex) Extend(ctx context.Context, more func(known []string) []string) (names []string, err error) {
	t := s.table
	var known []string
	for isStored := false; !isStored && err == nil; {
		err = t.Lake.View(ctx, func(tx *meta.Tx) (err error) {
			known, err = tx.Instants(t.ID)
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

// store appends names to the index, unless its length has changed.
func (s *storedInstantIndex) store(ctx context.Context, length int, names []string) (isStored bool, err error) {
	t := s.table
	err = t.Lake.Update(ctx, func(tx *meta.Tx) error {
		if isKept, err := tx.HasEntries(t.ID); !isKept || err != nil {
			return cmp.Or(err, t.Lake.NoTable(t.Name))
		}
		now, err := tx.Instants(t.ID)
		if isStored = len(now) == length; !isStored || err != nil {
			return err
		}
		return tx.PutInstants(t.ID, int64(length), names)
	})
	return isStored, err
}
