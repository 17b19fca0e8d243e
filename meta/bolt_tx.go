package meta

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	berrors "go.etcd.io/bbolt/errors"

	"lakefs-mount/meta/kv"
)

type boltTx struct {
	bucket  *bbolt.Bucket
	guard   pageGuard
	changed bool
	// pending buffers the writes, with nil for a delete, so that bbolt gets them in key order. bbolt splits pages
	// only in the commit, so each write out of order would move all the earlier writes.
	pending map[string][]byte
}

func (*boltTx) Now() time.Time { return time.Now() }

func (t *boltTx) Format() int {
	if t.guard.tree.bucket == oldBucketName {
		return kv.Format - 1
	}
	return kv.Format
}

func (t *boltTx) Get(key []byte) ([]byte, error) {
	if value, isPending := t.pending[string(key)]; isPending {
		return value, nil
	}
	if _, err := t.guard.beforeSeek(key); err != nil {
		return nil, err
	}
	return t.bucket.Get(key), nil
}

func (t *boltTx) Scan(from, to []byte, visit func(key, value []byte) error) error {
	if !below(from, to) {
		return nil
	}
	if err := t.flush(); err != nil {
		return err
	}
	ahead, err := t.guard.beforeSeek(from)
	if err == nil {
		ahead, err = t.guard.beforeLeaving(ahead, to)
	}
	if err != nil {
		return err
	}
	cursor := t.bucket.Cursor()
	for key, value := cursor.Seek(from); key != nil && below(key, to); key, value = cursor.Next() {
		if err := visit(key, value); err != nil {
			return err
		}
		if ahead.page != nil && bytes.Compare(key, ahead.key(0)) >= 0 {
			if ahead, err = t.guard.beforeLeaving(ahead, to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *boltTx) Put(key, value []byte) error {
	if !t.bucket.Writable() {
		return berrors.ErrTxNotWritable
	}
	if t.changed = true; t.pending == nil {
		t.pending = map[string][]byte{}
	}
	t.pending[string(key)] = value
	return nil
}

func (t *boltTx) Delete(key []byte) error { return t.Put(key, nil) }

func (t *boltTx) flush() (err error) {
	for _, text := range slices.Sorted(maps.Keys(t.pending)) {
		if key, value := []byte(text), t.pending[text]; value == nil {
			if err = t.guard.beforeDelete(key); err == nil {
				err = t.bucket.Delete(key)
			}
		} else if err = t.guard.beforePut(key, value); err == nil {
			err = t.bucket.Put(key, value)
		}
		if err != nil {
			return err
		}
	}
	t.pending = nil
	return nil
}
