package keyindex

import (
	"bytes"
	"context"

	"lakefs-mount/internal/storage"
)

// Tidy returns an index with the same meaning as runs, which are given newest first, but
// with the newest merged into one if enough of them are alike in size. That keeps both
// the number of runs and the times that an entry is copied logarithmic.
func Tidy(ctx context.Context, draft *storage.Draft, runs []Run, isLive func(Entry) (bool, error)) ([]Run, error) {
	const leastMerged = 4
	n, entries := 0, int64(0)
	for ; n < len(runs) && (n == 0 || runs[n].Entries <= 2*entries); n++ {
		entries += runs[n].Entries
	}
	if n < leastMerged {
		return runs, nil
	}
	x, err := Open(ctx, draft, runs[:n])
	if err != nil {
		return nil, err
	}
	defer func() { _ = x.Close() }()
	w := NewWriter(ctx, draft)
	err = x.each(func(key []byte, e Entry) error {
		// Above other runs, the entry of a dead row may still hide an older marker.
		if n == len(runs) && !e.IsMarker() {
			if live, err := isLive(e); !live || err != nil {
				return err
			}
		}
		return w.Add(key, e)
	})
	if err != nil {
		return nil, err
	}
	merged, err := w.Finish()
	return append(merged, runs[n:]...), err
}

// each visits the newest entry of every key, in order.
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
		e, err := due[0].run.parseEntry(due[0].value)
		if err == nil {
			err = visit(due[0].key, e)
		}
		if err != nil {
			return err
		}
	}
}
