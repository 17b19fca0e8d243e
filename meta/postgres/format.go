package postgres

import (
	"github.com/jackc/pgx/v5"

	"lakefs-mount/meta/kv"
)

// Format returns the lake's format, as one of this store's transactions found it.
func (s *Store) Format(in kv.Tx) int { return in.(*tx).format }

// RaiseFormat gives the lake at least some format, if the transaction commits.
func (s *Store) RaiseFormat(in kv.Tx, format int) error {
	t := in.(*tx)
	if t.format >= format {
		return nil
	}
	t.format, t.hasChanged = format, true
	return t.exchange(func(batch *pgx.Batch) { batch.Queue("UPDATE lake SET format = $1", format) })
}
