package postgres

import (
	"github.com/jackc/pgx/v5"

	"lakefs-mount/meta/kv"
)

// Format implements kv.Tx.
func (t *tx) Format() int { return t.format }

// SetFormat changes the lake's format number, if the transaction commits.
func (s *Store) SetFormat(in kv.Tx, format int) error {
	t := in.(*tx)
	t.hasChanged = true
	return t.exchange(func(batch *pgx.Batch) { batch.Queue("UPDATE lake SET format = $1", format) })
}
