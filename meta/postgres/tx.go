package postgres

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"lakefs-mount/meta/kv"
)

// tx is a kv.Tx. It buffers its writes until the commit, so that they cost no round trips.
type tx struct {
	store    *Store
	ctx      context.Context
	conn     *pgxpool.Conn // nil once it has ended
	isUpdate bool

	revision int64 // the number of the newest update
	after    int64 // the id of that update
	sweeps   int64 // how many updates have read the leases
	now      time.Time
	format   int         // of the lake
	cache    *entryCache // nil once some writes have been sent

	pending      map[string][]byte // nil for a delete
	pendingBytes int
	hasChanged   bool
	err          error // the first error, after which nothing is sent
}

func (t *tx) exchange(build func(*pgx.Batch)) error {
	if t.err == nil {
		t.err = t.store.explain(t.store.exchange(t.ctx, t.conn, build))
	}
	return t.err
}

func (t *tx) Now() time.Time { return t.now }
func (t *tx) Format() int    { return t.format }

func (t *tx) Get(key []byte) ([]byte, error) {
	if value, isPending := t.pending[string(key)]; isPending {
		return value, nil
	}
	w, err := t.windowAt(key, successor(key), 1, true)
	if i := w.position(key); err == nil && i < len(w.entries) && bytes.Equal(w.entries[i].Key, key) {
		return w.entries[i].Value, nil
	}
	return nil, err
}

// Scan implements kv.Tx. Its first page is small, since most callers stop after a few entries. Here, visit may write.
func (t *tx) Scan(from, to []byte, visit func(key, value []byte) error) error {
	const firstPage, laterPage, mostToOverlay = 128, 1024, 4096
	for size := firstPage; isBelow(from, to); size = laterPage {
		if len(t.pending) > mostToOverlay && t.exchange(t.queuePending) != nil {
			return t.err
		}
		w, err := t.windowAt(from, to, size, size == firstPage)
		if err != nil {
			return err
		}
		for _, e := range t.withPending(w.within(from, to)) {
			if err := visit(e.Key, e.Value); err != nil {
				return err
			}
		}
		if from = w.to; from == nil {
			break
		}
	}
	return nil
}

// withPending returns the entries of a window as the pending writes leave them. Sending those writes would make the cache useless.
func (t *tx) withPending(w window) []entry {
	var written []entry
	for key, value := range t.pending {
		if key >= string(w.from) && (w.to == nil || key < string(w.to)) {
			written = append(written, entry{[]byte(key), value})
		}
	}
	if written == nil {
		return w.entries
	}
	all := slices.Concat(written, w.entries) // of equal keys, the first stays
	slices.SortStableFunc(all, func(a, b entry) int { return bytes.Compare(a.Key, b.Key) })
	all = slices.CompactFunc(all, func(a, b entry) bool { return bytes.Equal(a.Key, b.Key) })
	return slices.DeleteFunc(all, func(e entry) bool { return e.Value == nil })
}

// windowAt returns a window that from lies in, without the pending writes. Unless the cache has one, it asks
// for at most size entries below to. For a new read, it also asks for as many neighbours as the cache advises.
func (t *tx) windowAt(from, to []byte, size int, isNewRead bool) (w window, err error) {
	var found bool
	var neighbours int
	if t.cache != nil {
		if w, found, neighbours = t.cache.find(from); found {
			return w, t.err
		}
	}
	w = window{from: append([]byte{}, from...), to: bytes.Clone(to)} // a nil from would be null
	var before []entry
	err = t.exchange(func(batch *pgx.Batch) {
		if neighbours > 0 && isNewRead && from[0] < math.MaxUint8 {
			queueEntries(batch, &before, "key < $1 AND key >= $2 ORDER BY key DESC LIMIT $3", w.from, from[:1], neighbours)
			if w.from, size = []byte{from[0]}, max(size, neighbours); to != nil && to[0] == from[0] {
				w.to = []byte{from[0] + 1}
			}
		}
		if from = append([]byte{}, from...); w.to == nil {
			queueEntries(batch, &w.entries, "key >= $1 ORDER BY key LIMIT $2", from, size)
		} else {
			queueEntries(batch, &w.entries, "key >= $1 AND key < $3 ORDER BY key LIMIT $2", from, size, w.to)
		}
	})
	if err != nil {
		return window{}, err
	}
	if len(w.entries) == size {
		w.to = successor(w.entries[size-1].Key)
	}
	if slices.Reverse(before); len(before) > 0 && len(before) == neighbours {
		w.from = before[0].Key
	}
	if w.entries = append(before, w.entries...); t.cache != nil {
		t.cache.add(w)
	}
	return w, nil
}

func queueEntries(batch *pgx.Batch, into *[]entry, condition string, arguments ...any) {
	batch.Queue("SELECT key, value FROM entries WHERE "+condition, arguments...).Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, pgx.RowToStructByPos[entry])
		return err
	})
}

func (t *tx) Put(key, value []byte) error {
	const mostPendingBytes, entryBytes = 4 << 20, 100
	if !t.isUpdate {
		return kv.ErrReadOnly
	}
	if t.hasChanged = true; t.pending == nil {
		t.pending = map[string][]byte{}
	}
	t.pending[string(key)] = value
	if t.pendingBytes += entryBytes + len(key) + len(value); t.pendingBytes < mostPendingBytes {
		return nil
	}
	return t.exchange(t.queuePending)
}

func (t *tx) Delete(key []byte) error { return t.Put(key, nil) }

func (t *tx) queuePending(batch *pgx.Batch) {
	var deleted, keys, values [][]byte
	for key, value := range t.pending {
		if value == nil {
			deleted = append(deleted, []byte(key))
		} else {
			keys, values = append(keys, []byte(key)), append(values, value)
		}
	}
	if len(t.pending) > 0 {
		t.cache = nil
	}
	if t.pending, t.pendingBytes = nil, 0; len(deleted) > 0 {
		batch.Queue("DELETE FROM entries WHERE key = ANY($1)", deleted)
	}
	if len(keys) > 0 {
		batch.Queue("INSERT INTO entries SELECT * FROM unnest($1::bytea[], $2::bytea[]) ON CONFLICT (key) DO UPDATE SET value = excluded.value", keys, values)
	}
}
