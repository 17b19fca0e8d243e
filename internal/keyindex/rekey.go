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

// CollisionError is two rows whose keys would become equal. It has the keys as they were.
type CollisionError struct{ A, B []byte }

func (*CollisionError) Error() string { return "two keys would become equal" }

// Rekey returns an index of the newest entry of each key, under the key that change returns, or left
// out if that is nil. change may replace the entry's Order. Where keys become equal, a row
// wins over markers, and among those the greatest Order, and then the newest. Two rows are a *Clash.
func Rekey(ctx context.Context, draft *storage.Pending, runs []manifest.IndexRun, sorter *spill.Sorter, change func(key []byte, e *Entry) ([]byte, error)) ([]manifest.IndexRun, error) {
	var record []byte
	err := Each(ctx, draft, runs, func(old []byte, e Entry) error {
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
	r := rekeyer{Writer: NewWriter(ctx, draft)}
	if err = sorter.Each(r.take); err == nil {
		err = r.conclude()
	}
	if err != nil {
		return nil, err
	}
	return r.Finish()
}

// rekeyer writes the best of the records of each key. A record is the old key, sized, and then the entry.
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
		err := r.conclude()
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

func (r *rekeyer) conclude() error {
	if r.key == nil {
		return nil
	}
	_, best := parseRecord(r.best)
	return r.Add(r.key, best)
}
