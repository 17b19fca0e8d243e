package keyindex

import (
	"bytes"
	"cmp"
	"context"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// MergeNewest merges the newest runs into one, if enough of them are alike in size. That keeps logarithmic both the number
// of runs and how often an entry is copied. The runs are given and returned newest first.
func MergeNewest(ctx context.Context, pending *storage.Pending, runs []manifest.IndexRun, isLive func(Entry) (bool, error)) ([]manifest.IndexRun, error) {
	const leastMerged = 4
	n, entries := 0, int64(0)
	for ; n < len(runs) && (n == 0 || runs[n].Entries <= 2*entries); n++ {
		entries += runs[n].Entries
	}
	if n < leastMerged {
		return runs, nil
	}
	if n == len(runs) {
		return MergeAll(ctx, pending, runs, isLive)
	}
	// Dead entries stay, since above other runs they may still hide an older tombstone.
	merged, err := Merge(ctx, pending, runs[:n], func([]byte, Entry) (bool, error) { return true, nil })
	return append(merged, runs[n:]...), err
}

// MergeAll merges all the runs of an index, and leaves out the dead entries.
func MergeAll(ctx context.Context, pending *storage.Pending, runs []manifest.IndexRun, isLive func(Entry) (bool, error)) ([]manifest.IndexRun, error) {
	return Merge(ctx, pending, runs, func(_ []byte, e Entry) (bool, error) { return isLive(e) })
}

// Merge writes a run with the newest entry of each key, if keeps accepts that entry. It returns no run if no entry is left.
func Merge(ctx context.Context, pending *storage.Pending, runs []manifest.IndexRun, keeps func(key []byte, e Entry) (bool, error)) ([]manifest.IndexRun, error) {
	return Write(ctx, pending, func(w *Writer) error {
		return Each(ctx, pending, runs, func(key []byte, e Entry) error {
			if kept, err := keeps(key, e); !kept || err != nil {
				return err
			}
			return w.Add(key, &e)
		})
	})
}

// Each visits the newest entry of every key, in order. The bytes are valid during the call.
func Each(ctx context.Context, store storage.Store, runs []manifest.IndexRun, visit func(key []byte, e Entry) error) error {
	x, err := Open(ctx, store, runs)
	if err != nil {
		return err
	}
	defer func() { _ = x.Close() }()
	// smallest holds the cursors that are at the smallest key, newest first.
	for smallest := append([]*cursor{}, x.cursors...); ; {
		for _, c := range smallest {
			if err := c.next(); err != nil {
				return err
			}
		}
		smallest = smallest[:0]
		for _, c := range x.cursors {
			order := -1
			if len(smallest) > 0 {
				order = bytes.Compare(c.key, smallest[0].key)
			}
			switch {
			case c.key == nil:
			case order < 0:
				smallest = append(smallest[:0], c)
			case order == 0:
				smallest = append(smallest, c)
			}
		}
		if len(smallest) == 0 {
			return nil
		}
		e, err := parseRunEntry(&smallest[0].run, smallest[0].value)
		if err == nil {
			err = visit(smallest[0].key, e)
		}
		if err != nil {
			return err
		}
	}
}

// Salvage writes a run with the entries of a damaged run that can still be read. It returns no run if there are none.
func Salvage(ctx context.Context, pending *storage.Pending, damaged manifest.IndexRun) ([]manifest.IndexRun, error) {
	c, err := openCursor(ctx, pending, damaged)
	if err != nil {
		return nil, nil //nolint:nilerr // without its root, nothing of a run can be read
	}
	defer func() { _ = c.object.Close() }()
	return Write(ctx, pending, func(w *Writer) (err error) {
		for err == nil {
			switch {
			case c.next() != nil: // the next call goes on after the damaged block
			case c.key == nil:
				return nil
			default:
				err = w.Add(c.key, new(parseStored(&damaged, c.value)))
			}
		}
		return err
	})
}

// CollisionError means that the keys of two rows would become equal. A and B are the old keys.
type CollisionError struct{ A, B []byte }

func (*CollisionError) Error() string { return "two keys would become equal" }

// Rekey writes an index with the newest entry of each key, under the key that change returns. A nil key drops the entry,
// and change may replace the entry's Order. Where keys become equal, a row wins over tombstones. Among tombstones, the
// greatest Order wins, and then the newest. Two rows are a *CollisionError.
func Rekey(ctx context.Context, pending *storage.Pending, runs []manifest.IndexRun, sorter *spill.Sorter, change func(key []byte, e *Entry) ([]byte, error)) ([]manifest.IndexRun, error) {
	var record []byte
	err := Each(ctx, pending, runs, func(old []byte, e Entry) error {
		key, err := change(old, &e)
		if key == nil || err != nil {
			return err
		}
		record = e.appendTo(batch.AppendSized(record[:0], old))
		return cmp.Or(sorter.Add(key, record), ctx.Err())
	})
	if err != nil {
		return nil, err
	}
	return Write(ctx, pending, func(w *Writer) error { return writeWinners(w, sorter) })
}

// parseRecord parses a record of Rekey: the old key, prefixed by its size, and then the entry.
func parseRecord(record []byte) (old []byte, e Entry) {
	old, value := batch.CutSized(record)
	return old, parseEntry(value)
}

// writeWinners writes the winning record of each new key.
func writeWinners(w *Writer, sorter *spill.Sorter) error {
	var key, winner []byte
	endKey := func() error {
		if key == nil {
			return nil
		}
		_, best := parseRecord(winner)
		return w.Add(key, &best)
	}
	err := sorter.Each(func(next, record []byte) error {
		if !bytes.Equal(next, key) {
			err := endKey()
			key, winner = append(key[:0], next...), append(winner[:0], record...)
			return err
		}
		old, e := parseRecord(record)
		switch bestOld, best := parseRecord(winner); {
		case !e.IsTombstone() && !best.IsTombstone():
			return &CollisionError{bytes.Clone(bestOld), bytes.Clone(old)}
		case !e.IsTombstone() || best.IsTombstone() && cmp.Or(bytes.Compare(e.Order, best.Order), cmp.Compare(e.Version, best.Version)) > 0:
			winner = append(winner[:0], record...)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return endKey()
}
