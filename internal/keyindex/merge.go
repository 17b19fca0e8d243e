package keyindex

import (
	"bytes"
	"context"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// MergeNewest returns an index with the same meaning as runs, which are given newest first, but
// with the newest merged into one if enough of them are alike in size. That keeps both
// the number of runs and the times that an entry is copied logarithmic.
func MergeNewest(ctx context.Context, draft *storage.Pending, runs []manifest.IndexRun, counts func(Entry) (bool, error)) ([]manifest.IndexRun, error) {
	const leastMerged = 4
	n, entries := 0, int64(0)
	for ; n < len(runs) && (n == 0 || runs[n].Entries <= 2*entries); n++ {
		entries += runs[n].Entries
	}
	if n < leastMerged {
		return runs, nil
	}
	if n == len(runs) {
		return MergeAll(ctx, draft, runs, counts)
	}
	// Above other runs, an entry that no longer counts may still hide an older marker.
	merged, err := Merge(ctx, draft, runs[:n], func([]byte, Entry) (bool, error) { return true, nil })
	return append(merged, runs[n:]...), err
}

// MergeAll merges all the runs of an index, and leaves out the entries that no longer count.
func MergeAll(ctx context.Context, draft *storage.Pending, runs []manifest.IndexRun, counts func(Entry) (bool, error)) ([]manifest.IndexRun, error) {
	return Merge(ctx, draft, runs, func(_ []byte, e Entry) (bool, error) { return counts(e) })
}

// Merge returns a run of the newest entry of each key, or none. It leaves out those that keeps refuses.
func Merge(ctx context.Context, draft *storage.Pending, runs []manifest.IndexRun, keeps func(key []byte, e Entry) (bool, error)) ([]manifest.IndexRun, error) {
	w := NewWriter(ctx, draft)
	err := Each(ctx, draft, runs, func(key []byte, e Entry) error {
		if kept, err := keeps(key, e); !kept || err != nil {
			return err
		}
		return w.Add(key, e)
	})
	if err != nil {
		return nil, err
	}
	return w.Finish()
}

// Each visits the newest entry of every key, in order. The bytes are valid during the call.
func Each(ctx context.Context, store storage.Store, runs []manifest.IndexRun, visit func(key []byte, e Entry) error) error {
	x, err := Open(ctx, store, runs)
	if err != nil {
		return err
	}
	defer func() { _ = x.Close() }()
	return x.each(visit)
}

// Salvage returns a run of the entries that can still be read of a damaged one, or none.
func Salvage(ctx context.Context, draft *storage.Pending, damaged manifest.IndexRun) ([]manifest.IndexRun, error) {
	w := NewWriter(ctx, draft)
	c, err := openCursor(ctx, draft, damaged)
	if err != nil {
		return w.Finish()
	}
	defer func() { _ = c.object.Close() }()
	for {
		switch err := c.next(); {
		case err != nil: // the next call goes on after that block
		case c.key == nil:
			return w.Finish()
		default:
			if err := w.Add(c.key, parseEntry(c.value)); err != nil {
				return nil, err
			}
		}
	}
}

func (x *Index) each(visit func(key []byte, e Entry) error) error {
	for due := append([]*cursor{}, x.cursors...); ; {
		for _, c := range due {
			if err := c.next(); err != nil {
				return err
			}
		}
		due = due[:0]
		for _, c := range x.cursors {
			order := -1
			if len(due) > 0 {
				order = bytes.Compare(c.key, due[0].key)
			}
			switch {
			case c.key == nil:
			case order < 0:
				due = append(due[:0], c)
			case order == 0:
				due = append(due, c)
			}
		}
		if len(due) == 0 {
			return nil
		}
		e, err := parseRunEntry(&due[0].run, due[0].value)
		if err == nil {
			err = visit(due[0].key, e)
		}
		if err != nil {
			return err
		}
	}
}
