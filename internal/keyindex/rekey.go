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
	return Write(ctx, pending, func(w *Writer) error {
		r := rekeyer{Writer: w}
		if err := sorter.Each(r.take); err != nil {
			return err
		}
		return r.endKey()
	})
}

// rekeyer writes the winning record of each new key. A record is the old key, prefixed by its size, and then the entry.
type rekeyer struct {
	*Writer
	key, best []byte
}

func parseRecord(record []byte) (old []byte, e Entry) {
	old, value := batch.CutSized(record)
	return old, parseEntry(value)
}

func (r *rekeyer) take(key, record []byte) error {
	if !bytes.Equal(key, r.key) {
		err := r.endKey()
		r.key, r.best = append(r.key[:0], key...), append(r.best[:0], record...)
		return err
	}
	old, e := parseRecord(record)
	switch bestOld, best := parseRecord(r.best); {
	case !e.IsTombstone() && !best.IsTombstone():
		return &CollisionError{bytes.Clone(bestOld), bytes.Clone(old)}
	case !e.IsTombstone() || best.IsTombstone() && cmp.Or(bytes.Compare(e.Order, best.Order), cmp.Compare(e.Version, best.Version)) > 0:
		r.best = append(r.best[:0], record...)
	}
	return nil
}

func (r *rekeyer) endKey() error {
	if r.key == nil {
		return nil
	}
	_, best := parseRecord(r.best)
	return r.Add(r.key, best)
}
