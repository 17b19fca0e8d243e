package postgres

import (
	"context"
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
	format   int // of the lake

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

func (t *tx) Get(key []byte) (value []byte, err error) {
	if value, isPending := t.pending[string(key)]; isPending {
		return value, nil
	}
	ask := func() (cachedValue, error) {
		err := t.exchange(func(batch *pgx.Batch) {
			queueRow(batch, "SELECT (SELECT value FROM entries WHERE key = $1)", []any{key}, &value)
		})
		return value, err
	}
	if t.hasChanged {
		return ask()
	}
	return t.store.values.Get(uint64(t.after), string(key), ask)
}

// cachedValue is an entry's value as of one update. Transactions ask for the same few entries again and again.
type cachedValue []byte

// Bytes implements base.Heavy.
func (r cachedValue) Bytes() int { return 256 + len(r) }

// Scan implements kv.Tx. Its pages start small and grow, since most callers stop after a few entries. Here, visit may write.
func (t *tx) Scan(from, to []byte, visit func(key, value []byte) error) error {
	const firstPage, largestPage = 16, 1024
	type entry struct{ Key, Value []byte }
	from = append([]byte{}, from...) // nil would be null
	for size := firstPage; ; size = min(8*size, largestPage) {
		var page []entry
		err := t.exchange(func(batch *pgx.Batch) {
			t.queuePending(batch)
			query, arguments := "SELECT key, value FROM entries WHERE key >= $1 ORDER BY key LIMIT $2", []any{from, size}
			if to != nil {
				query, arguments = "SELECT key, value FROM entries WHERE key >= $1 AND key < $3 ORDER BY key LIMIT $2", append(arguments, to)
			}
			batch.Queue(query, arguments...).Query(func(rows pgx.Rows) (err error) {
				page, err = pgx.CollectRows(rows, pgx.RowToStructByPos[entry])
				return err
			})
		})
		for i := 0; i < len(page) && err == nil; i++ {
			err = visit(page[i].Key, page[i].Value)
		}
		if err != nil || len(page) < size {
			return err
		}
		from = slices.Concat(page[size-1].Key, []byte{0})
	}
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
	if t.pending, t.pendingBytes = nil, 0; len(deleted) > 0 {
		batch.Queue("DELETE FROM entries WHERE key = ANY($1)", deleted)
	}
	if len(keys) > 0 {
		batch.Queue("INSERT INTO entries SELECT * FROM unnest($1::bytea[], $2::bytea[]) ON CONFLICT (key) DO UPDATE SET value = excluded.value", keys, values)
	}
}
